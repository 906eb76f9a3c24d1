import type { Dir, Integer, Read } from "haft-sdk";

/**
 * Count the lines of a text file.
 *
 * @param workspace The files to count.
 * @param path The file to count.
 */
export function countLines(workspace: Dir<Read>, path: string): { lines: Integer } {
  const lines = workspace.readText(path).split("\n");
  return { lines: lines.at(-1) === "" ? lines.length - 1 : lines.length };
}
