/** Where the SDK's own files are. */

import { existsSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = dirname(dirname(fileURLToPath(import.meta.url)));
export const SOURCE = join(SDK, "src");
export const INDEX = join(SOURCE, "index.ts");
export const BINDINGS = join(SDK, "node_modules", ".haft", "bindings");

/** A project's copy of the SDK has the contract inside it. In Haft's repository it is at the root. */
export const WIT = existsSync(join(SDK, "wit")) ? join(SDK, "wit") : join(SDK, "..", "..", "wit");
export const WORLD = "full-plugin";

export function isSdkSource(path: string): boolean {
  return join(path).startsWith(SOURCE + sep);
}
