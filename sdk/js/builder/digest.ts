/** Digests, so that work whose inputs haven't changed isn't repeated. */

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { SDK, WIT } from "./paths.ts";

/** Of `parts`, the contract and the tools' versions. */
export function digest(...parts: (string | Uint8Array)[]): string {
  const wit = readdirSync(WIT).filter((name) => name.endsWith(".wit"));
  const files = [join(SDK, "package.json"), ...wit.sort().map((name) => join(WIT, name))];
  const hash = createHash("sha256");
  for (const part of [...files.map((file) => readFileSync(file)), ...parts]) hash.update(part);
  return hash.digest("hex");
}

export function holds(path: string, expected: string): boolean {
  return existsSync(path) && readFileSync(path, "utf8") === expected;
}
