/** JSON Schemas from types. */

import ts from "typescript";

import type { JsonObject } from "../src/types.ts";
import { commentOf, CONSTRAINTS, tagValues } from "./comments.ts";
import { literalOfType } from "./literal.ts";
import { Problem } from "./problem.ts";
import { alternatives, isAbsent, sdkClass } from "./program.ts";

/** A property of an object, or a parameter of a function. */
export interface Field {
  symbol: ts.Symbol;
  optional: boolean;
  default?: unknown;
}

/** Only a generic type that grows at each level gets this deep. */
const DEEPEST = 64;

const ADVICE: Record<string, string> = {
  bigint: "Use `Integer`, or a string.",
  Date: "Take a string with `@format date-time`.",
  Map: "Use a `Record`.",
  Set: "Use an array.",
  Promise: "Await it.",
  Uint8Array: "Use a base64 string, or return `Content`.",
  Content: "Return `new Reply(result, content)`.",
};

/** Writes one schema. Objects in an input refuse unknown fields: ignoring a misspelt `dryRun` would make a real edit. */
export class SchemaWriter {
  readonly #checker: ts.TypeChecker;
  readonly #direction: "input" | "output";
  readonly #node: ts.Node;
  /** The objects and arrays that are being written, outermost first. */
  readonly #enclosing: ts.Type[] = [];
  /** The names of the types that contain themselves. */
  readonly #recursive = new Map<ts.Type, string>();
  readonly #definitions: JsonObject = {};

  /** Problems are reported at `node`. */
  constructor(checker: ts.TypeChecker, direction: "input" | "output", node: ts.Node) {
    this.#checker = checker;
    this.#direction = direction;
    this.#node = node;
  }

  /** For a value of any of `types`. `path` is what problems call it. */
  ofTypes(types: ts.Type[], path: string): JsonObject {
    const schema = this.#union(types, path);
    const name = types.length === 1 ? this.#recursive.get(types[0]!) : undefined;
    return this.#root(name === undefined ? schema : (this.#definitions[name] as JsonObject));
  }

  ofFields(fields: Field[]): JsonObject {
    return this.#root(this.#fields(fields, ""));
  }

  #root(schema: JsonObject): JsonObject {
    return this.#recursive.size > 0 ? { ...schema, $defs: this.#definitions } : schema;
  }

  #refuse(type: ts.Type, path: string): never {
    const shown = this.#checker.typeToString(type);
    const advice =
      ADVICE[type.getSymbol()?.name ?? shown] ??
      "Use strings, numbers, booleans, null, arrays and plain objects.";
    throw Problem.at(
      this.#node,
      `\`${path}\` is a \`${shown}\`, which has no JSON Schema. ${advice}`,
    );
  }

  #write(type: ts.Type, path: string): JsonObject {
    return this.#union(alternatives(type), path);
  }

  #union(types: ts.Type[], path: string): JsonObject {
    if (types.some(isAnything)) return {};
    const present = types.filter((member) => !isAbsent(member));
    const values = present.map((member) => literalOfType(member, this.#checker));
    const choices = [
      ...["string", "number", "boolean"].flatMap((kind) =>
        enumeration(
          kind,
          values.filter((value) => typeof value === kind),
        ),
      ),
      ...present
        .filter((_, index) => values[index] === undefined)
        .sort((a, b) => (a.flags & ts.TypeFlags.Null) - (b.flags & ts.TypeFlags.Null))
        .map((member) => this.#single(member, path)),
    ];
    if (choices.length === 0) this.#refuse(types[0]!, path);
    return choices.length > 1 ? { anyOf: choices } : choices[0]!;
  }

  /** In an array, `JSON.stringify` writes `undefined` as null. */
  #item(type: ts.Type, path: string): JsonObject {
    if (type.flags & ts.TypeFlags.Never) return {};
    const schema = this.#write(type, path);
    const nullable = this.#direction === "output" && alternatives(type).some(isAbsent);
    return nullable ? { anyOf: [schema, { type: "null" }] } : schema;
  }

  #single(type: ts.Type, path: string): JsonObject {
    // A primitive may be intersected with a brand, as `Integer` is.
    const parts = type.isIntersection() ? type.types : [type];
    const flags = parts.reduce((all, part) => all | part.flags, 0);
    if (flags & ts.TypeFlags.Null) return { type: "null" };
    if (flags & ts.TypeFlags.StringLike) return { type: "string" };
    if (flags & ts.TypeFlags.BooleanLike) return { type: "boolean" };
    if (flags & ts.TypeFlags.NumberLike) {
      return { type: type.getProperty("__integer") ? "integer" : "number" };
    }
    if (flags & ts.TypeFlags.NonPrimitive && parts.length === 1) return { type: "object" };
    if (!(flags & ts.TypeFlags.Object)) this.#refuse(type, path);
    if (
      this.#direction === "output" &&
      type.getSymbol()?.name === "Date" &&
      type.getProperty("toJSON")
    ) {
      return { type: "string", format: "date-time" };
    }
    return this.#nested(type, path);
  }

  #nested(type: ts.Type, path: string): JsonObject {
    if (this.#enclosing.includes(type) && !this.#recursive.has(type)) {
      const name = (type.aliasSymbol ?? type.getSymbol())?.name.replace(/\W/g, "") ?? "Type";
      const taken = [...this.#recursive.values()].includes(name);
      this.#recursive.set(type, taken ? `${name}${this.#recursive.size}` : name);
    }
    if (!this.#recursive.has(type)) {
      if (this.#enclosing.length === DEEPEST)
        this.#refuse(this.#enclosing[0]!, path.split(".")[0]!);
      this.#enclosing.push(type);
      const schema = this.#composite(type, path);
      this.#enclosing.pop();
      const name = this.#recursive.get(type);
      if (name === undefined) return schema;
      this.#definitions[name] = schema;
    }
    return { $ref: `#/$defs/${this.#recursive.get(type)}` };
  }

  #composite(type: ts.Type, path: string): JsonObject {
    if (this.#checker.isTupleType(type)) return this.#tuple(type as ts.TupleTypeReference, path);
    if (this.#checker.isArrayLikeType(type)) {
      return { type: "array", items: this.#item(type.getNumberIndexType()!, `${path}[]`) };
    }
    const callable = (each: ts.Type) =>
      each.getCallSignatures().length + each.getConstructSignatures().length > 0;
    const properties = type.getProperties().filter(({ name }) => !/^(#|__#)/.test(name));
    const behaves = properties.some(
      ({ flags }) =>
        flags & ts.SymbolFlags.Method || (flags & ts.SymbolFlags.Accessor && type.isClass()),
    );
    if (behaves || callable(type) || sdkClass(type)) this.#refuse(type, path);

    const fields = properties.map((symbol) => ({
      symbol,
      optional: Boolean(symbol.flags & ts.SymbolFlags.Optional),
    }));
    const schema = this.#fields(fields, `${path}.`);
    const rest = type.getStringIndexType() ?? type.getNumberIndexType();
    if (rest && !isAbsent(rest)) schema.additionalProperties = this.#write(rest, `${path}[]`);
    return schema;
  }

  #tuple(type: ts.TupleTypeReference, path: string): JsonObject {
    const { fixedLength, minLength, elementFlags } = type.target;
    if (elementFlags.length > fixedLength + 1) this.#refuse(type, path);
    const items = this.#checker
      .getTypeArguments(type)
      .slice(0, elementFlags.length)
      .map((item, index) => this.#item(item, `${path}[${index}]`));
    const rest = items[fixedLength];
    return {
      type: "array",
      ...(fixedLength > 0 && { prefixItems: items.slice(0, fixedLength) }),
      ...(rest ? { items: rest } : { maxItems: fixedLength }),
      minItems: minLength,
    };
  }

  #fields(fields: Field[], prefix: string): JsonObject {
    const properties: [string, JsonObject][] = [];
    const required: string[] = [];
    for (const { symbol, optional, default: preset } of fields) {
      const type = this.#checker.getTypeOfSymbol(symbol);
      // Where a function returns objects of several shapes, each has the others' fields as `undefined`.
      if (alternatives(type).every(isAbsent)) continue;
      const comment = commentOf(symbol, this.#checker);
      properties.push([
        symbol.name,
        {
          ...this.#write(type, prefix + symbol.name),
          ...(comment.text && { description: comment.text }),
          ...tagValues(comment, CONSTRAINTS, symbol.valueDeclaration ?? this.#node),
          ...(preset !== undefined && { default: preset }),
        },
      ]);
      const omitted =
        alternatives(type).some(isAbsent) || (isAnything(type) && this.#direction === "output");
      if (!optional && !omitted) required.push(symbol.name);
    }
    return {
      type: "object",
      properties: Object.fromEntries(properties),
      ...(required.length > 0 && { required }),
      ...(this.#direction === "input" && { additionalProperties: false }),
    };
  }
}

function enumeration(type: string, values: unknown[]): JsonObject[] {
  if (values.length === 0) return [];
  return [type === "boolean" && values.length === 2 ? { type } : { type, enum: values }];
}

function isAnything(type: ts.Type): boolean {
  return Boolean(type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown));
}
