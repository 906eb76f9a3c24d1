/** The engine has no Unicode tables for `\p{…}`, and refuses a whole module that has one in a pattern. */

import rewrite from "regexpu-core";
import ts from "typescript";

const PROPERTY = /\\p\{/i;

function spellOut(literal: string): string {
  const end = literal.lastIndexOf("/");
  const [pattern, flags] = [literal.slice(1, end), literal.slice(end + 1)];
  if (!PROPERTY.test(pattern) || !/[uv]/.test(flags)) return literal;
  const options = { unicodePropertyEscapes: "transform", unicodeSetsFlag: "transform" } as const;
  return `/${rewrite(pattern, flags, options)}/${flags.replace("v", "u")}`;
}

/** Replaces each such property in a literal with its ranges. Every line keeps its number. */
export function expandProperties(code: string): string {
  if (!PROPERTY.test(code)) return code;
  const file = ts.createSourceFile("bundle.js", code, ts.ScriptTarget.Latest);
  const pieces: string[] = [];
  let copied = 0;
  const visit = (node: ts.Node): void => {
    if (!ts.isRegularExpressionLiteral(node)) return ts.forEachChild(node, visit);
    pieces.push(code.slice(copied, node.getStart(file)), spellOut(node.text));
    copied = node.end;
  };
  visit(file);
  return pieces.join("") + code.slice(copied);
}
