/** One export of a plugin, as a tool, a family, a resource or a prompt. */

import ts from "typescript";

import type { Declaration, FamilyOffer, Offer, Parameter } from "../src/runtime/description.ts";
import type { JsonObject } from "../src/types.ts";
import { type Comment, LIMITS, tag, tagValues } from "./comments.ts";
import { snakeCase, VALID_NAME } from "./names.ts";
import { Problem } from "./problem.ts";
import { alternatives, sdkClass } from "./program.ts";
import { hasMedia, outputSchema, type Signature, uses } from "./signature.ts";

export interface Export {
  name: string;
  comment: Comment;
  signature: Signature;
}

export function argumentsOf({ input }: Signature): [string, JsonObject][] {
  return Object.entries((input.properties ?? {}) as Record<string, JsonObject>);
}

function limits({ comment, signature }: Export): JsonObject {
  return tagValues(comment, LIMITS, signature.node);
}

function offer(exported: Export, more: Partial<Declaration>): Offer {
  const { comment, signature } = exported;
  const name = tag(comment, "name") ?? snakeCase(exported.name);
  if (exported.name === "default" || !VALID_NAME.test(name)) {
    throw Problem.at(
      signature.node,
      `\`${name}\` can't be a name. Export a function named with letters, digits and \`_\`.`,
    );
  }
  if (!comment.text) {
    throw Problem.at(
      signature.node,
      `\`${exported.name}\` is exported, so it needs a /** comment */ that says what it does. If it is only a helper, don't export it.`,
    );
  }
  const declaration = {
    name,
    title: tag(comment, "title"),
    description: comment.text,
    uses: uses(signature),
    limits: limits(exported),
    ...more,
  };
  return { export: exported.name, parameters: signature.parameters, declaration };
}

export function tool(exported: Export, checker: ts.TypeChecker): Offer {
  return offer(exported, {
    inputSchema: exported.signature.input,
    outputSchema: outputSchema(exported.signature, checker),
    media: hasMedia(exported.signature),
    compat: tag(exported.comment, "compat") !== undefined,
  });
}

/** The signature's parameters, with its arguments taken in order from `names`. */
export function positional(
  { parameters, node }: Signature,
  names: string[],
  shape: string,
): Parameter[] {
  const left = [...names];
  return parameters.map((parameter) => {
    if (parameter.from === "slot" || parameter.from === "settings") return parameter;
    const name = left.shift();
    if (!name) throw Problem.at(node, `besides handles and settings, it can take only ${shape}.`);
    return { from: "argument", name };
  });
}

export function family(exported: Export, checker: ts.TypeChecker): FamilyOffer {
  const { signature } = exported;
  const handle = signature.needs[0]?.handle;
  if (!handle || handle.optional) {
    throw Problem.at(
      signature.node,
      "a family's `call` must first take the handle whose items are its tools.",
    );
  }
  return {
    export: exported.name,
    parameters: positional(signature, ["item", "values"], "the item's name and the arguments"),
    handle,
    shared: {
      uses: uses(signature),
      limits: limits(exported),
      outputSchema: outputSchema(signature, checker),
      media: hasMedia(signature),
    },
  };
}

function requireStrings(signature: Signature, what: string): void {
  const other = argumentsOf(signature).find(([, schema]) => schema.type !== "string");
  if (other)
    throw Problem.at(signature.node, `${what} are strings, so \`${other[0]}\` must be one.`);
}

/** Each of the result's alternatives, or each item of one that is an array, must be text or `fit`. */
function requireResult(
  { result, node }: Signature,
  checker: ts.TypeChecker,
  fit: (type: ts.Type) => boolean,
  advice: string,
): void {
  const items = alternatives(result).flatMap((type) =>
    checker.isArrayLikeType(type) ? alternatives(type.getNumberIndexType() ?? type) : [type],
  );
  const other = items.find(
    (type) => !checker.isTypeAssignableTo(type, checker.getStringType()) && !fit(type),
  );
  if (other) throw Problem.at(node, `it returns \`${checker.typeToString(other)}\`. ${advice}`);
}

export function variablesOf(uri: string): string[] {
  return [...uri.matchAll(/\{\+?([^}]*)\}/g)].map((match) => match[1]!);
}

export function resource(exported: Export, uri: string, checker: ts.TypeChecker): Offer {
  const { signature, comment } = exported;
  if (!/^[a-zA-Z][\w+.-]*:\S+$/.test(uri)) {
    throw Problem.at(
      signature.node,
      "`@resource` takes a URI, such as `notes://{name}`, on a line of its own.",
    );
  }
  requireStrings(signature, "a template's variables");
  const known = ["uri", ...variablesOf(uri)];
  const stray = argumentsOf(signature).find(([name]) => !known.includes(name));
  if (stray) {
    throw Problem.at(
      signature.node,
      `\`${uri}\` has no \`{${stray[0]}}\`. Add it, or remove the parameter.`,
    );
  }
  requireResult(
    signature,
    checker,
    (type) => type.getSymbol()?.name === "Uint8Array" || sdkClass(type) === "ResourceContents",
    "A resource is a string, a `Uint8Array` or `ResourceContents`.",
  );
  return offer(exported, { uri, mimeType: tag(comment, "mimeType") });
}

export function prompt(exported: Export, checker: ts.TypeChecker): Offer {
  const { signature } = exported;
  requireStrings(signature, "a prompt's arguments");
  requireResult(
    signature,
    checker,
    (type) =>
      sdkClass(type) === "Content" || ["role", "content"].every((key) => type.getProperty(key)),
    "A prompt is a string, `Content` or a `PromptMessage`, or an array of them.",
  );
  return offer(exported, { inputSchema: signature.input });
}
