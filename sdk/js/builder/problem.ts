import { relative } from "node:path";

import type ts from "typescript";

/** Something for the plugin's author to fix. Its message says what, where and how. */
export class Problem extends Error {
  static at(node: ts.Node, message: string): Problem {
    const file = node.getSourceFile();
    const { line } = file.getLineAndCharacterOfPosition(node.getStart());
    return new Problem(`${relative(".", file.fileName)}:${line + 1}: ${message}`);
  }
}
