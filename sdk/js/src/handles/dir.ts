/** Files in granted directories. `wit/dir.wit` has each operation's errors and limits. */

import * as host from "haft:plugin/dir@1.0.0";

import { adopt, attempt, toBytes } from "../boundary.ts";
import { InvalidArgumentsError } from "../errors.ts";
import type { Data, Integer, Read, ReadWrite, Write } from "../types.ts";

export type FileKind = host.Kind;
export type DirRoot = host.Root;

export interface DirGrant {
  path: string;
  name: string | null;
  access: ReadWrite[];
  mount: string | null;
}

export interface FileMetadata {
  /** Where the path led: absolute, with no symbolic links. */
  path: string;
  kind: FileKind;
  size: Integer;
  /** Unix permission bits. */
  mode: Integer;
  modified: Date;
  accessed: Date;
  created?: Date;
}

export interface DirEntry {
  name: string;
  kind: FileKind;
  /** Only for files, and only when asked for. */
  size?: Integer;
}

export interface DirListing {
  entries: DirEntry[];
  /** How many entries were left out as secret or denied. */
  withheld: Integer;
}

export interface SaveOptions {
  /** What the file must still hold. It needs `read` too. */
  expected?: Data;
  /** By default an old file keeps its mode, and a new one is not executable. */
  executable?: boolean;
  /** Go ahead even if the old contents are too large to keep for `undo`. */
  permanent?: boolean;
}

export interface SavedFile {
  created: boolean;
  /** How many other names (hard links) the old file had. They keep the old contents. */
  otherNames: Integer;
  /** What to give `undo`, unless nothing was kept. */
  trace?: string;
}

export interface RemovedFiles {
  /** Links count as files. */
  files: Integer;
  directories: Integer;
  /** What to give `undo`, unless nothing was kept. */
  trace?: string;
}

/** What `undo` did to one absolute path. */
export interface RevertedPath {
  kind: "restored" | "removed" | "moved";
  path: string;
  /** Where one that was moved is now. */
  to?: string;
}

export interface UndoneCall {
  trace: string;
  /** As `plugin.tool`. */
  tool: string;
  paths: RevertedPath[];
}

function toEntry({ size, ...entry }: host.Entry): DirEntry {
  return size === undefined ? entry : { ...entry, size: Number(size) };
}

function toReverted(reverted: host.Reverted): RevertedPath {
  if (reverted.tag !== "moved") return { kind: reverted.tag, path: reverted.val };
  const [path, to] = reverted.val;
  return { kind: "moved", path, to };
}

/** The directories in one slot. A path is absolute, or relative to the first of them. */
export class Dir<in R extends ReadWrite> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Dir;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Dir.open(slot));
  }

  roots(): DirRoot[] {
    return this.#handle.roots();
  }

  /** Follows links. */
  stat(this: Dir<Read>, path: string): FileMetadata {
    const { size, modified, accessed, created, ...rest } = attempt(() => this.#handle.stat(path));
    return {
      ...rest,
      size: Number(size),
      modified: new Date(Number(modified)),
      accessed: new Date(Number(accessed)),
      created: created === undefined ? undefined : new Date(Number(created)),
    };
  }

  /** Sorted by name. */
  list(this: Dir<Read>, path = ".", { sizes = false } = {}): DirEntry[] {
    return attempt(() => this.#handle.list(path, sizes)).map(toEntry);
  }

  /** As {@link list}, and says how many entries were withheld. */
  look(this: Dir<Read>, path = ".", { sizes = false } = {}): DirListing {
    const { entries, withheld } = attempt(() => this.#handle.look(path, sizes));
    return { entries: entries.map(toEntry), withheld };
  }

  /** An open file counts against the `handles` limit until it is closed, as by `using`. */
  open(this: Dir<Read>, path: string): OpenFile {
    return new OpenFile(attempt(() => this.#handle.openFile(path)));
  }

  read(this: Dir<Read>, path: string): Uint8Array {
    const file = this.open(path);
    try {
      return file.read();
    } finally {
      file.close();
    }
  }

  /** The file must be UTF-8. A byte order mark is kept, so that writing the text back keeps it too. */
  readText(this: Dir<Read>, path: string): string {
    const bytes = this.read(path);
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch (cause) {
      throw new InvalidArgumentsError(`\`${path}\` is not UTF-8 text. Name a text file.`, {
        cause,
      });
    }
  }

  /** Atomic. Creates missing parents, and returns whether the file is new. */
  write(this: Dir<Write>, path: string, contents: Data): boolean {
    return attempt(() => this.#handle.write(path, toBytes(contents)));
  }

  /** Writes the file only if it still holds `expected`. Otherwise it throws a `ConflictError`. */
  replace(this: Dir<ReadWrite>, path: string, expected: Data, contents: Data): void {
    attempt(() => this.#handle.replace(path, toBytes(expected), toBytes(contents)));
  }

  /** As {@link write} or {@link replace}, and also writes a file that has hard links. */
  save(this: Dir<Write>, path: string, contents: Data, options: SaveOptions = {}): SavedFile {
    const { executable, permanent = false } = options;
    const expected = options.expected === undefined ? undefined : toBytes(options.expected);
    return attempt(() =>
      this.#handle.save(path, toBytes(contents), { expected, executable, permanent }),
    );
  }

  /** Returns whether that changed the file's mode. */
  setExecutable(this: Dir<Write>, path: string, executable = true): boolean {
    return attempt(() => this.#handle.setExecutable(path, executable));
  }

  /** Creates missing parents, and returns whether the directory is new. */
  createDir(this: Dir<Write>, path: string): boolean {
    return attempt(() => this.#handle.createDir(path));
  }

  /** Never overwrites. */
  rename(this: Dir<Write>, source: string, destination: string): void {
    attempt(() => this.#handle.rename(source, destination));
  }

  /** Removes a file, a link or a directory. What is too large to keep needs `permanent`. */
  remove(
    this: Dir<Write>,
    path: string,
    { recursive = false, permanent = false } = {},
  ): RemovedFiles {
    return attempt(() => this.#handle.remove(path, recursive, permanent));
  }

  /** Reverts the caller's last call that changed files here, or the one with this trace id. */
  undo(this: Dir<Write>, trace?: string): UndoneCall {
    const { paths, ...call } = attempt(() => this.#handle.undo(trace));
    return { ...call, paths: paths.map(toReverted) };
  }
}

/** The most that the host returns at once. */
const CHUNK = 16 << 20;

/** A regular file, open for reading. */
export class OpenFile implements Disposable {
  #handle: host.File | undefined;

  /** @internal */
  constructor(handle: host.File) {
    this.#handle = handle;
  }

  get #open(): host.File {
    if (!this.#handle) throw new TypeError("the file is closed");
    return this.#handle;
  }

  /** When it was opened. */
  get size(): number {
    return Number(this.#open.size());
  }

  /** Returns fewer than `length` bytes only at the end of the file. */
  read(offset = 0, length = Infinity): Uint8Array {
    const chunks: Uint8Array[] = [];
    let total = 0;
    while (total < length) {
      const wanted = Math.min(length - total, CHUNK);
      const chunk = attempt(() => this.#open.read(BigInt(offset + total), wanted));
      if (chunk.length < wanted && total === 0) return adopt(chunk);
      chunks.push(chunk);
      total += chunk.length;
      if (chunk.length < wanted) break;
    }
    const bytes = new Uint8Array(total);
    chunks.forEach((chunk, index) => bytes.set(chunk, index * CHUNK));
    return bytes;
  }

  close(): void {
    this.#handle?.[Symbol.dispose]();
    this.#handle = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
