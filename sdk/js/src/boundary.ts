/** Errors, JSON and bytes on their way to and from the host. */

// Ambient modules can't be imported. The build generates these from the WIT.
// eslint-disable-next-line @typescript-eslint/triple-slash-reference
/// <reference path="../node_modules/.haft/bindings/full-plugin.d.ts" />

import type { Error as HostError } from "haft:plugin/types@1.0.0";

import * as errors from "./errors.ts";
import type { Data } from "./types.ts";

const CLASSES = new Map([
  ["invalid_arguments", errors.InvalidArgumentsError],
  ["denied", errors.DeniedError],
  ["not_found", errors.NotFoundError],
  ["conflict", errors.ConflictError],
  ["timeout", errors.TimeoutError],
  ["unavailable", errors.UnavailableError],
  ["approval_required", errors.ApprovalRequiredError],
]);

/** The bindings have globals of their own, so their errors aren't instances of the plugin's `Error`. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

/** For the same reason, their bytes would fail a library's `instanceof Uint8Array`. */
export function adopt(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes);
}

/** Calls the host, and throws its error as a `HaftError`. */
export function attempt<T>(operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    if (!(isError(error) && "payload" in error)) throw error;
    const { code, message } = error.payload as HostError;
    throw new (CLASSES.get(code) ?? errors.FailedError)(message);
  }
}

/** As `attempt`, for a function that returns JSON. */
export function decode<T>(operation: () => string): T {
  return JSON.parse(attempt(operation)) as T;
}

/** JSON for the host, which refuses half of a surrogate pair. `slice` can leave one, so it is replaced. */
export function encode(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape.length === 2 ? escape : "\uFFFD"));
}

const encoder = new TextEncoder();

export function toBytes(data: Data): Uint8Array {
  return typeof data === "string" ? encoder.encode(data) : data;
}

/** Bytes that aren't UTF-8 are replaced. */
export function toText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

export function toBase64(bytes: Uint8Array): string {
  // The engine has this, whichever version of the library a project's types describe.
  return (bytes as Uint8Array & { toBase64(): string }).toBase64();
}

/** The bindings wrap a number that doesn't fit, so that 2³² would become 0. */
export function toU32(value: number): number {
  return Math.min(Math.max(value, 0), 0xffff_ffff);
}
