/** Where the suggestions for prompts' arguments and templates' variables come from. */

import type ts from "typescript";

import type { Completer, Declaration } from "../src/runtime/description.ts";
import { snakeCase } from "./names.ts";
import { argumentsOf, type Export, positional, variablesOf } from "./offers.ts";
import { Problem } from "./problem.ts";
import type { Signature } from "./signature.ts";

/** A prompt or a resource. */
export interface Target {
  declaration: Declaration;
  signature: Signature;
}

/** An argument that is a choice of strings completes itself. */
export function fromTypes({ declaration: { name }, signature }: Target): Completer[] {
  return argumentsOf(signature).flatMap(([argument, schema]) =>
    schema.enum ? [{ name, argument, source: schema.enum as string[] }] : [],
  );
}

/** `reference` is the text of a `@completes` tag. */
export function fromFunction(
  { name, signature }: Export,
  reference: string,
  targets: Target[],
  checker: ts.TypeChecker,
): Completer {
  const [wanted = "", argument = ""] = reference.split(".");
  const target = targets.find(({ declaration }) =>
    [wanted, snakeCase(wanted)].includes(declaration.name),
  );
  const uri = target?.declaration.uri as string | undefined;
  const known = uri
    ? variablesOf(uri)
    : target && argumentsOf(target.signature).map(([key]) => key);
  if (!target || !known?.includes(argument)) {
    throw Problem.at(
      signature.node,
      `\`@completes ${reference}\` must name a prompt's argument or a template's variable, as \`NAME.ARGUMENT\`.`,
    );
  }
  for (const { handle } of signature.needs) {
    const covered = target.signature.needs.some(
      ({ handle: held }) =>
        held.slot === handle.slot && handle.rights.every((right) => held.rights.includes(right)),
    );
    if (!covered) {
      throw Problem.at(
        signature.node,
        `a completion has only the handles of \`${wanted}\`. Give that one \`${handle.slot}\` too, with the same rights.`,
      );
    }
  }
  const item = checker.isArrayLikeType(signature.result) && signature.result.getNumberIndexType();
  if (!item || !checker.isTypeAssignableTo(item, checker.getStringType())) {
    throw Problem.at(signature.node, "a completion must return an array of strings.");
  }
  const parameters = positional(
    signature,
    ["typed", "others"],
    "what was typed and the other arguments",
  );
  return { name: target.declaration.name, argument, source: { export: name, parameters } };
}
