import { BUNDLE, type Origins } from "./description.ts";

/** The frames of the plugin and its dependencies, with their own files and lines. */
export function frames(stack: string, origins: Origins): string[] {
  const lines = origins.lines.split(";");
  return stack.split("\n").flatMap((frame) => {
    const [, name, file, line, column] = /^(?:async\*)?(.*?)@(.*):(\d+):(\d+)$/.exec(frame) ?? [];
    if (!file?.endsWith(BUNDLE)) return [];
    const stretches = (lines[Number(line) - 1] ?? "").split(" ").map((text) => text.split(","));
    const [, source, sourceLine] =
      stretches.findLast(([start]) => Number(start) < Number(column)) ?? stretches[0] ?? [];
    if (source === undefined) return [];
    return [`    at ${name || "<anonymous>"} (${origins.files[Number(source)]}:${sourceLine})`];
  });
}
