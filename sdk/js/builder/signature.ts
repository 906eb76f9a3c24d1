/** What a function's parameters and result say. */

import ts from "typescript";

import {
  type HandleParameter,
  KINDS,
  type Parameter,
  type Use,
} from "../src/runtime/description.ts";
import type { JsonObject } from "../src/types.ts";
import { commentOf } from "./comments.ts";
import { literal } from "./literal.ts";
import { snakeCase } from "./names.ts";
import { Problem } from "./problem.ts";
import { alternatives, isAbsent, sdkClass } from "./program.ts";
import { type Field, SchemaWriter } from "./schema.ts";

/** A handle that a function takes. */
export interface Need {
  handle: HandleParameter;
  /** The rights that it uses if it has them, and can do without. */
  extra: string[];
  reason: string;
}

export interface Signature {
  node: ts.Node;
  parameters: Parameter[];
  needs: Need[];
  settings?: JsonObject;
  input: JsonObject;
  /** What it returns, once awaited. */
  result: ts.Type;
}

/** To send without approval is the operator's choice, and never a tool's condition. */
const IF_GRANTED = ["send"];

/** With `positional`, the function's arguments are fixed by its role, and have no schema. */
export function readSignature(
  type: ts.Type,
  node: ts.Node,
  checker: ts.TypeChecker,
  { positional }: { positional: boolean },
): Signature {
  const [signature, overload] = type.getCallSignatures();
  if (!signature || overload || signature.typeParameters) {
    throw Problem.at(node, "it needs one plain signature, with no overloads or type parameters.");
  }
  const parameters: Parameter[] = [];
  const needs: Need[] = [];
  const fields: Field[] = [];
  let settings: JsonObject | undefined;
  let whole: JsonObject | undefined;

  for (const symbol of signature.parameters) {
    const declaration = symbol.valueDeclaration;
    if (!declaration || !ts.isParameter(declaration) || declaration.dotDotDotToken) {
      throw Problem.at(
        declaration ?? node,
        "each parameter needs a name. For many values, take an array.",
      );
    }
    const declared = checker.getTypeOfSymbol(symbol);
    if (declared.flags & ts.TypeFlags.Any && !declaration.type && !ts.getJSDocType(declaration)) {
      throw Problem.at(declaration, `\`${declaration.name.getText()}\` has no type. Give it one.`);
    }
    const optional =
      checker.isOptionalParameter(declaration) ||
      declaration.initializer !== undefined ||
      alternatives(declared).some(isAbsent);
    const present = checker.getNonNullableType(declared);
    const need = readNeed(symbol, present, declaration, optional, checker);
    const table = settingsTable(present, checker);
    if (need) {
      needs.push(need);
      parameters.push(need.handle);
    } else if (table) {
      settings = objectSchema(table, "settings", declaration, checker);
      parameters.push({ from: "settings" });
    } else if (positional) {
      parameters.push({ from: "argument", name: symbol.name });
    } else if (takesAll(declaration, present, checker)) {
      if (whole) throw Problem.at(declaration, "only one parameter can take all the arguments.");
      whole = withDefaults(
        objectSchema(present, "args", declaration, checker),
        declaration,
        checker,
      );
      parameters.push({ from: "arguments" });
    } else {
      fields.push({ symbol, optional, default: literal(declaration.initializer, checker) });
      parameters.push({ from: "argument", name: symbol.name });
    }
  }

  if (whole && fields[0]) {
    throw Problem.at(
      node,
      `one parameter takes all the arguments as an object, so \`${fields[0].symbol.name}\` can't be beside it. Move it into that object.`,
    );
  }
  const input = whole ?? new SchemaWriter(checker, "input", node).ofFields(fields);
  const returned = signature.getReturnType();
  const result = checker.getAwaitedType(returned) ?? returned;
  return { node, parameters, needs, settings, input, result };
}

function readNeed(
  symbol: ts.Symbol,
  type: ts.Type,
  declaration: ts.ParameterDeclaration,
  optional: boolean,
  checker: ts.TypeChecker,
): Need | undefined {
  const name = sdkClass(type);
  if (name === "Repository") {
    throw Problem.at(declaration, "take `Repositories`, and choose one with its `at()`.");
  }
  if (!name || !(name in KINDS)) return undefined;
  const named = checker
    .getTypeArguments(type as ts.TypeReference)
    .slice(0, 1)
    .flatMap(alternatives);
  const all = named.flatMap((right) => (right.isStringLiteral() ? [right.value] : [])).sort();
  const rights = all.filter((right) => !IF_GRANTED.includes(right));
  if (rights.length === 0 || !ts.isIdentifier(declaration.name)) {
    throw Problem.at(
      declaration,
      `a \`${name}\` needs its slot's name and its rights, as in \`workspace: Dir<"read">\`. \`send\` goes with \`draft\`.`,
    );
  }
  const kind = KINDS[name as keyof typeof KINDS];
  return {
    handle: { from: "slot", slot: snakeCase(symbol.name), kind, rights, optional },
    extra: all.filter((right) => IF_GRANTED.includes(right)),
    reason: commentOf(symbol, checker).text,
  };
}

/** The `T` of a `Settings<T>`. */
function settingsTable(type: ts.Type, checker: ts.TypeChecker): ts.Type | undefined {
  const brand = type.getProperty("__settings");
  const tuple = brand && checker.getNonNullableType(checker.getTypeOfSymbol(brand));
  return tuple?.getNumberIndexType();
}

/** An object that is destructured, or is named `args`. */
function takesAll(
  parameter: ts.ParameterDeclaration,
  type: ts.Type,
  checker: ts.TypeChecker,
): boolean {
  if (!ts.isIdentifier(parameter.name)) return true;
  const isObject = (each: ts.Type) =>
    (each.isIntersection() ? each.types : [each]).every(
      ({ flags }) => flags & ts.TypeFlags.Object,
    ) && !checker.isArrayLikeType(each);
  return parameter.name.text === "args" && alternatives(type).every(isObject);
}

/** The schema, saying at its root that it is an object's. Undefined if anything else satisfies it. */
function asObject(schema: JsonObject): JsonObject | undefined {
  const definitions = (schema.$defs ?? {}) as Record<string, JsonObject>;
  const choices = (schema.anyOf ?? [schema]) as { $ref?: string; type?: string }[];
  const types = choices.map(({ $ref, type }) =>
    $ref ? definitions[$ref.split("/")[2]!]?.type : type,
  );
  return types.every((type) => type === "object") ? { type: "object", ...schema } : undefined;
}

function objectSchema(
  type: ts.Type,
  path: string,
  node: ts.Node,
  checker: ts.TypeChecker,
): JsonObject {
  const schema = asObject(
    new SchemaWriter(checker, "input", node).ofTypes(alternatives(type), path),
  );
  if (!schema) throw Problem.at(node, `\`${path}\` must be an object.`);
  return schema;
}

function withDefaults(
  schema: JsonObject,
  { name }: ts.ParameterDeclaration,
  checker: ts.TypeChecker,
): JsonObject {
  if (!ts.isObjectBindingPattern(name) || !schema.properties) return schema;
  const properties = { ...(schema.properties as Record<string, JsonObject>) };
  for (const element of name.elements) {
    const key = (element.propertyName ?? element.name).getText();
    const preset = literal(element.initializer, checker);
    if (preset !== undefined && key in properties) {
      properties[key] = { ...properties[key], default: preset };
    }
  }
  return { ...schema, properties };
}

/** Only a tool that always returns an object has one, but every result must be fit for JSON. */
export function outputSchema(
  { result, node }: Signature,
  checker: ts.TypeChecker,
): JsonObject | undefined {
  const types = alternatives(result).flatMap((type) =>
    sdkClass(type) === "Reply"
      ? checker
          .getTypeArguments(type as ts.TypeReference)
          .slice(0, 1)
          .flatMap(alternatives)
      : [type],
  );
  const isContent = (type: ts.Type) => sdkClass(type.getNumberIndexType() ?? type) === "Content";
  const values = [...new Set(types)].filter((type) => !isAbsent(type) && !isContent(type));
  if (values.length === 0) return undefined;
  const schema = new SchemaWriter(checker, "output", node).ofTypes(values, "result");
  return types.every((type) => values.includes(type)) ? asObject(schema) : undefined;
}

/** Whether a result may have an image, audio or other bytes beside its object. */
export function hasMedia({ result }: Signature): boolean {
  return alternatives(result).some((type) => sdkClass(type) === "Reply");
}

export function uses({ needs }: Signature): Use[] {
  return needs.flatMap(({ handle: { slot, rights, optional }, extra }) => [
    { slot, rights, optional },
    ...extra.map((right) => ({ slot, rights: [right], optional: true })),
  ]);
}
