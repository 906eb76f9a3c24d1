/** A bundle, as a component: the JavaScript engine, with a snapshot of the loaded module. */

import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";

import { componentize } from "@bytecodealliance/componentize-js";
import * as shim from "@bytecodealliance/preview2-shim/filesystem";

import { BUNDLE } from "../src/runtime/description.ts";
import { frames } from "../src/runtime/frames.ts";
import type { Bundle } from "./bundle.ts";
import { WIT, WORLD } from "./paths.ts";
import { Problem } from "./problem.ts";

export async function makeComponent({ code, origins }: Bundle): Promise<Uint8Array> {
  // ComponentizeJS reads the WIT through this shim, which starts with no directories.
  // Its declared types are the browser's, where a directory isn't a path.
  shim._setPreopens({ "/": parse(WIT).root as never });
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "haft-")));
  const sourcePath = join(directory, BUNDLE);
  writeFileSync(sourcePath, code);
  try {
    const { component } = await componentize({
      sourcePath,
      witPath: WIT,
      worldName: WORLD,
      disableFeatures: ["fetch-event"],
    });
    return component;
  } catch (error) {
    const { message } = error as Error;
    if (!message.includes("Failed to initialize component")) throw error;
    throw new Problem(explainLoading(message, frames(message.replace(/^ +/gm, ""), origins)));
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

function explainLoading(output: string, trace: string[]): string {
  const imported = /unknown imported function: '([^'@]*)/.exec(output)?.[1];
  if (imported) {
    return `the plugin's top level uses \`${imported}\`. It runs in the build, where there is no host, so move that into a function.`;
  }
  const cause = /^.*Error: .*$/m.exec(output)?.[0].replace(/^\S+:\d+:\d+ /, "") ?? output;
  return ["the plugin's top level failed when the build ran it:", cause, ...trace].join("\n");
}
