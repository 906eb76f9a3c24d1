import ts from "typescript";

/** The JSON value of a default, if it can be known without running anything. */
export function literal(expression: ts.Expression | undefined, checker: ts.TypeChecker): unknown {
  if (!expression) return undefined;
  if (expression.kind === ts.SyntaxKind.NullKeyword) return null;
  if (ts.isArrayLiteralExpression(expression)) {
    const items = expression.elements.map((item) => literal(item, checker));
    return items.includes(undefined) ? undefined : items;
  }
  return literalOfType(checker.getTypeAtLocation(expression), checker);
}

export function literalOfType(
  type: ts.Type,
  checker: ts.TypeChecker,
): string | number | boolean | undefined {
  if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
  if (type.flags & ts.TypeFlags.BooleanLiteral) return checker.typeToString(type) === "true";
  return undefined;
}
