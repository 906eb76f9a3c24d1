/** Values that outlast a call. `wit/keyvalue.wit` has the errors and limits. */

import * as host from "haft:plugin/keyvalue@1.0.0";

import { adopt, attempt, toBytes, toText } from "../boundary.ts";
import type { Data, Integer, Read, ReadWrite, Write } from "../types.ts";

export interface KeyValueGrant {
  namespace: string;
  access: ReadWrite[];
  shared: boolean;
  quota: Integer;
}

export interface Expiry {
  /** In milliseconds. Without one, the entry stays. */
  lifetime?: number;
}

function milliseconds({ lifetime }: Expiry): bigint | undefined {
  return lifetime === undefined ? undefined : BigInt(Math.max(0, Math.ceil(lifetime)));
}

export class KeyValueEntry {
  readonly key: string;
  readonly value: Uint8Array;
  /** For `swap`. */
  readonly version: bigint;
  readonly expiresAt: Date | undefined;

  /** @internal */
  constructor(entry: host.Entry) {
    this.key = entry.key;
    this.value = adopt(entry.value);
    this.version = entry.version;
    this.expiresAt = entry.expiresAt === undefined ? undefined : new Date(Number(entry.expiresAt));
  }

  text(): string {
    return toText(this.value);
  }

  json(): unknown {
    return JSON.parse(this.text());
  }
}

const PAGE = 200;

export class KeyValue<in R extends ReadWrite> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Keyvalue;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Keyvalue.open(slot));
  }

  get(this: KeyValue<Read>, key: string): KeyValueEntry | undefined {
    const entry = attempt(() => this.#handle.get(key));
    return entry && new KeyValueEntry(entry);
  }

  /** The entries whose keys start with `prefix`, in the order of their keys, fetched as they are needed. */
  *scan(
    this: KeyValue<Read>,
    prefix = "",
    { after }: { after?: string } = {},
  ): Generator<KeyValueEntry, void> {
    for (;;) {
      const page = attempt(() => this.#handle.scan(prefix, after, PAGE));
      if (page.length === 0) return;
      for (const entry of page) {
        after = entry.key;
        yield new KeyValueEntry(entry);
      }
    }
  }

  set(this: KeyValue<Write>, key: string, value: Data, expiry: Expiry = {}): void {
    attempt(() => this.#handle.set(key, toBytes(value), milliseconds(expiry)));
  }

  /** Returns whether there was an entry. */
  delete(this: KeyValue<Write>, key: string): boolean {
    return attempt(() => this.#handle.delete(key));
  }

  /**
   * Sets the entry, or with no `value` deletes it, if its version is still `expected`, or if there
   * is none and none is expected. Returns whether it did.
   */
  swap(
    this: KeyValue<ReadWrite>,
    key: string,
    expected: bigint | undefined,
    value: Data | undefined,
    expiry: Expiry = {},
  ): boolean {
    const bytes = value === undefined ? undefined : toBytes(value);
    return attempt(() => this.#handle.swap(key, expected, bytes, milliseconds(expiry)));
  }

  /** Swaps in what `change` returns, and returns it. `change` runs again if another call wrote first. */
  update<T extends Data | undefined>(
    this: KeyValue<ReadWrite>,
    key: string,
    change: (entry: KeyValueEntry | undefined) => T,
    expiry: Expiry = {},
  ): T {
    for (;;) {
      const entry = this.get(key);
      const value = change(entry);
      if (this.swap(key, entry?.version, value, expiry)) return value;
    }
  }
}
