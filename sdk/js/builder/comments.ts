/** Doc comments: their prose, and their tags. */

import ts from "typescript";

import type { JsonObject } from "../src/types.ts";
import { Problem } from "./problem.ts";

export interface Comment {
  text: string;
  tags: [name: string, text: string][];
}

export function commentOf(symbol: ts.Symbol, checker: ts.TypeChecker): Comment {
  const prose = ts.displayPartsToString(symbol.getDocumentationComment(checker));
  // Many write `@param path - The file.`
  const isParameter = symbol.valueDeclaration && ts.isParameter(symbol.valueDeclaration);
  return {
    text: unwrapped(isParameter ? prose.replace(/^- /, "") : prose),
    tags: symbol
      .getJsDocTags(checker)
      .map((tag) => [tag.name, ts.displayPartsToString(tag.text).trim()]),
  };
}

export function tag(comment: Comment, name: string): string | undefined {
  return comment.tags.find(([each]) => each === name)?.[1];
}

/** Joins the lines of a comment's paragraphs, leaving lists and code as they are. */
export function unwrapped(comment: string): string {
  let [text, fenced, joins] = ["", false, false];
  for (const line of comment.trim().split(/\r?\n/)) {
    const fence = line.startsWith("```");
    const prose: boolean = !(fenced || fence || line === "");
    if (text) text += joins && prose && !/^([-* |]|\d+\. )/.test(line) ? " " : "\n";
    text += line;
    [fenced, joins] = [fenced !== fence, prose];
  }
  return text;
}

export const CONSTRAINTS = {
  numbers: [
    ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    ...["minLength", "maxLength", "minItems", "maxItems"],
  ],
  strings: ["pattern", "format"],
};

export const LIMITS = {
  numbers: ["fuel", "handles", "result"],
  strings: ["timeout", "memory", "output"],
};

/** The values of those tags that are in `known`. */
export function tagValues(comment: Comment, known: typeof LIMITS, node: ts.Node): JsonObject {
  const values: JsonObject = {};
  for (const [name, text] of comment.tags) {
    if (known.strings.includes(name)) {
      if (!text) throw Problem.at(node, `\`@${name}\` needs a value.`);
      values[name] = text;
    } else if (known.numbers.includes(name)) {
      const number = text ? Number(text.replaceAll("_", "")) : NaN;
      if (!Number.isFinite(number)) {
        throw Problem.at(node, `\`@${name}\` takes a number, not \`${text}\`.`);
      }
      values[name] = number;
    }
  }
  return values;
}
