/** The types of the host's interfaces, generated from the WIT so that the wrappers can't drift from it. */

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { digest, holds } from "./digest.ts";
import { BINDINGS, SDK, WIT, WORLD } from "./paths.ts";

export function generateBindings(): void {
  const [stamp, current] = [join(BINDINGS, "digest"), digest()];
  if (holds(stamp, current)) return;
  const jco = join(SDK, "node_modules", "@bytecodealliance", "jco", "dist", "jco.js");
  const words = ["guest-types", WIT, "--world-name", WORLD, "--out-dir", BINDINGS, "--quiet"];
  execFileSync(process.execPath, [jco, ...words], { stdio: "inherit" });
  writeFileSync(stamp, current);
}
