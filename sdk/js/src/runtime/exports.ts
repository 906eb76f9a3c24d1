/** The exports of a component, made from a plugin's module and its description. */

import type * as Completion from "haft:plugin/completion@1.0.0";
import type * as Prompts from "haft:plugin/prompts@1.0.0";
import type * as Resources from "haft:plugin/resources@1.0.0";
import type * as Tools from "haft:plugin/tools@1.0.0";

import { NotFoundError } from "../errors.ts";
import type { Family, JsonObject, Plugin } from "../types.ts";
import type { Callable, Description, Offer, Package } from "./description.ts";
import { failure } from "./failure.ts";
import { listTools, manifest } from "./listing.ts";
import { isHeld, settings, supply } from "./parameters.ts";
import { endLoading } from "./random.ts";
import { promptResult, resourceResult, toolResult } from "./results.ts";

/** The bindings wait for a promise, and take either side of a `result` as a value. */
type Outcome<T> = T | { tag: "err"; val: ReturnType<typeof failure> };

type Exported<Interface> = {
  [Name in keyof Interface]: Interface[Name] extends (...parameters: infer P) => infer R
    ? (...parameters: P) => Outcome<R> | Promise<Outcome<R>>
    : never;
};

interface Exports {
  tools: Exported<typeof Tools>;
  resources: Exported<typeof Resources>;
  prompts: Exported<typeof Prompts>;
  completion: Exported<typeof Completion>;
}

async function guarded<T>(work: () => T | Promise<T>): Promise<Outcome<T>> {
  try {
    return await work();
  } catch (thrown) {
    return { tag: "err", val: failure(thrown) };
  }
}

function parse(json: string): JsonObject {
  return JSON.parse(json) as JsonObject;
}

function declarations(offers: Offer[]): string {
  return JSON.stringify(offers.map((offer) => offer.declaration));
}

function named(offers: Offer[], name: string): Offer {
  const offer = offers.find(({ declaration }) => declaration.name === name);
  if (!offer) throw new NotFoundError(`the plugin has no \`${name}\`.`);
  return offer;
}

/** It runs in the build, and each call starts from a snapshot of what it leaves. */
export function serve(about: Package, description: Description, source: JsonObject): Exports {
  endLoading();
  const options = (source.plugin ?? {}) as Plugin;
  const manifestJson = manifest(about, description, options);
  const tools = new Map(description.tools.map((tool) => [tool.declaration.name, tool]));

  function invoke(callable: Callable, values: JsonObject): unknown {
    const run = source[callable.export] as (...parameters: unknown[]) => unknown;
    return run(...callable.parameters.map((parameter) => supply(parameter, values)));
  }

  /** The host calls only tools that were listed, so any other name is of the family whose slot this call holds. */
  function invokeMember(item: string, values: JsonObject): unknown {
    const family = description.families.find(({ handle }) => isHeld(handle));
    if (!family) throw new NotFoundError(`there is no tool \`${item}\`.`);
    const given = family.parameters.map((parameter) => supply(parameter, { item, values }));
    return (source[family.export] as Family).call(...(given as never[]));
  }

  return {
    tools: {
      manifest: () => manifestJson,
      listTools: (json) =>
        guarded(() => {
          const grants = parse(json) as Record<string, JsonObject[]>;
          options.validate?.(settings(), grants);
          return listTools(description, source, grants);
        }),
      call: (name, json) =>
        guarded(async () => {
          const tool = tools.get(name);
          return toolResult(
            await (tool ? invoke(tool, parse(json)) : invokeMember(name, parse(json))),
          );
        }),
    },
    resources: {
      listResources: () => declarations(description.resources),
      read: (name, uri, variables) =>
        guarded(async () => {
          const resource = named(description.resources, name);
          const returned = await invoke(resource, { uri, ...parse(variables) });
          return resourceResult(returned, uri, resource.declaration.mimeType);
        }),
    },
    prompts: {
      listPrompts: () => declarations(description.prompts),
      get: (name, json) =>
        guarded(async () =>
          promptResult(await invoke(named(description.prompts, name), parse(json))),
        ),
    },
    completion: {
      complete: (name, argument, typed, others) =>
        guarded(async () => {
          const from =
            description.completers.find((each) => each.name === name && each.argument === argument)
              ?.source ?? [];
          if (Array.isArray(from)) return from.filter((value) => value.startsWith(typed));
          return (await invoke(from, { typed, others: parse(others) })) as string[];
        }),
    },
  };
}
