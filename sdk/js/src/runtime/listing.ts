/** The manifest and the list of tools. */

import { ConflictError } from "../errors.ts";
import type { Family, JsonObject, Plugin } from "../types.ts";
import type { Description, Package } from "./description.ts";

export function manifest(about: Package, description: Description, options: Plugin): string {
  for (const name of Object.keys(options.slots ?? {})) {
    if (!description.slots.some((slot) => slot.name === name)) {
      throw new Error(`\`plugin.slots\` has \`${name}\`, but no function takes such a handle.`);
    }
  }
  const offers = {
    resources: description.resources,
    prompts: description.prompts,
    completion: description.completers,
  };
  return JSON.stringify({
    ...about,
    name: options.name ?? about.name,
    slots: description.slots.map((slot) => ({ ...slot, ...options.slots?.[slot.name] })),
    settings: description.settings,
    offers: Object.entries(offers).flatMap(([name, list]) => (list.length > 0 ? [name] : [])),
  });
}

export function listTools(
  description: Description,
  source: JsonObject,
  grants: Record<string, JsonObject[]>,
): string {
  const own = description.tools.map((tool) => tool.declaration);
  const members = description.families.flatMap(({ export: name, handle: { slot }, shared }) =>
    (grants[slot] ?? [])
      .flatMap((grant) => (source[name] as Family).members(grant as never))
      .map(({ item, description, inputSchema }) => ({
        ...shared,
        name: item,
        description,
        inputSchema,
        uses: shared.uses.map((use) => (use.slot === slot ? { ...use, items: [item] } : use)),
      })),
  );
  const taken = own.find((tool) => members.some((member) => member.name === tool.name));
  if (taken) {
    throw new ConflictError(
      `\`${taken.name}\` is the name of one of the plugin's own tools, so the config must use another`,
    );
  }
  return JSON.stringify([...members, ...own]);
}
