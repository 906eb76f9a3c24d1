/** A source map, cut down to what a stack trace needs and can read quickly. */

import { resolve } from "node:path";

import { eachMapping, TraceMap } from "@jridgewell/trace-mapping";

import type { Origins } from "../src/runtime/description.ts";
import { isSdkSource } from "./paths.ts";

/** The SDK's own lines are left out, so that a trace shows only the author's. */
export function origins(sourceMap: string, root: string): Origins {
  const map = new TraceMap(sourceMap);
  const files = map.resolvedSources.filter((file) => !isSdkSource(resolve(root, file)));
  const numbers = new Map(files.map((file, index) => [file, index]));
  const lines: string[][] = [];
  let previous = "";
  eachMapping(map, ({ generatedLine, generatedColumn, source, originalLine }) => {
    const file = numbers.get(source ?? "");
    const here = `${generatedLine} ${file} ${originalLine}`;
    if (file === undefined || here === previous) return;
    previous = here;
    (lines[generatedLine - 1] ??= []).push(`${generatedColumn},${file},${originalLine}`);
  });
  return { files, lines: Array.from(lines, (line?: string[]) => line?.join(" ") ?? "").join(";") };
}
