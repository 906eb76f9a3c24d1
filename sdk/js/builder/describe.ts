/** Reads a plugin's exports, and says what it offers and needs. */

import { isDeepStrictEqual } from "node:util";

import ts from "typescript";

import type { Description, FamilyOffer, Offer, Slot } from "../src/runtime/description.ts";
import type { JsonObject } from "../src/types.ts";
import { commentOf, CONSTRAINTS, tag } from "./comments.ts";
import { fromFunction, fromTypes, type Target } from "./completers.ts";
import * as offers from "./offers.ts";
import { Problem } from "./problem.ts";
import { compile } from "./program.ts";
import type { Project } from "./project.ts";
import { readSignature, type Signature } from "./signature.ts";

interface Export extends offers.Export {
  isFamily: boolean;
}

export function describe(project: Project): Description {
  const program = compile(project);
  const checker = program.getTypeChecker();
  const exports = readExports(program.getSourceFile(project.source)!, checker);
  if (exports.length === 0) {
    throw new Problem("the plugin exports no function. Export one, with a /** comment */.");
  }
  const signatures = exports.map(({ signature }) => signature);
  const description: Description = {
    slots: slots(signatures),
    settings: settings(signatures),
    tools: [],
    families: [],
    resources: [],
    prompts: [],
    completers: [],
  };

  const names = new Set<string>();
  const targets: Target[] = [];
  const add = (list: Offer[], offer: Offer, signature: Signature) => {
    const { declaration } = offer;
    if (names.has(declaration.name)) {
      throw Problem.at(
        signature.node,
        `\`${declaration.name}\` is the name of another export. Rename one.`,
      );
    }
    names.add(declaration.name);
    list.push(offer);
    if (list !== description.tools) targets.push({ declaration, signature });
  };
  for (const exported of exports) {
    const { comment, signature } = exported;
    const uri = tag(comment, "resource");
    if (exported.isFamily) {
      const family = offers.family(exported, checker);
      if (description.families.some((other) => overlap(family, other) || overlap(other, family))) {
        throw Problem.at(
          signature.node,
          "a family's slot can't be used by another family. Give each its own.",
        );
      }
      description.families.push(family);
    } else if (uri !== undefined) {
      add(description.resources, offers.resource(exported, uri, checker), signature);
    } else if (tag(comment, "prompt") !== undefined) {
      add(description.prompts, offers.prompt(exported, checker), signature);
    } else if (tag(comment, "completes") === undefined) {
      add(description.tools, offers.tool(exported, checker), signature);
    }
  }

  // The first that matches is used, so a function wins over a type.
  description.completers = [
    ...exports.flatMap((exported) =>
      exported.comment.tags
        .filter(([name]) => name === "completes")
        .map(([, reference]) => fromFunction(exported, reference, targets, checker)),
    ),
    ...targets.flatMap(fromTypes),
  ];
  return description;
}

/** A call finds its family by the slot that it holds, so that has to tell them apart. */
function overlap(family: FamilyOffer, other: FamilyOffer): boolean {
  return other.shared.uses.some(({ slot }) => slot === family.handle.slot);
}

/** The functions and families, in the order of the source. Other exports are left alone. */
function readExports(file: ts.SourceFile, checker: ts.TypeChecker): Export[] {
  const module = checker.getSymbolAtLocation(file);
  const exports = (module ? checker.getExportsOfModule(module) : []).flatMap((exported) => {
    const symbol =
      exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const node = symbol.valueDeclaration;
    if (!node) return [];
    const type = checker.getTypeOfSymbol(symbol);
    const call = type.getProperty("members") && type.getProperty("call");
    if (!call && type.getCallSignatures().length === 0) return [];

    const comment = commentOf(symbol, checker);
    const misplaced = Object.values(CONSTRAINTS)
      .flat()
      .find((name) => tag(comment, name) !== undefined);
    if (misplaced) {
      throw Problem.at(
        node,
        `\`@${misplaced}\` belongs in a comment just before its parameter or property.`,
      );
    }
    const signature = readSignature(call ? checker.getTypeOfSymbol(call) : type, node, checker, {
      positional: Boolean(call) || tag(comment, "completes") !== undefined,
    });
    return [{ name: exported.name, comment, signature, isFamily: Boolean(call) }];
  });
  const place = ({ signature: { node } }: Export) =>
    node.getSourceFile() === file ? node.pos : file.end;
  return exports.sort((a, b) => place(a) - place(b));
}

function slots(signatures: Signature[]): Slot[] {
  const all = new Map<string, Slot>();
  for (const { needs, node } of signatures) {
    for (const { handle, extra, reason } of needs) {
      const { slot: name, kind } = handle;
      const slot = all.get(name) ?? { name, kind, rights: [], reason };
      if (slot.kind !== kind) {
        throw Problem.at(
          node,
          `the slot \`${name}\` is a ${kind} here, and a ${slot.kind} elsewhere. Rename one.`,
        );
      }
      const rights = [...new Set([...slot.rights, ...handle.rights, ...extra])].sort();
      all.set(name, { ...slot, rights, reason: slot.reason || reason });
    }
  }
  return [...all.values()];
}

function settings(signatures: Signature[]): JsonObject | undefined {
  const [first, ...rest] = signatures.filter((signature) => signature.settings);
  const other = rest.find((signature) => !isDeepStrictEqual(signature.settings, first?.settings));
  if (other) {
    throw Problem.at(
      other.node,
      "a plugin has one `settings` table. Use the same `Settings<T>` everywhere.",
    );
  }
  return first?.settings;
}
