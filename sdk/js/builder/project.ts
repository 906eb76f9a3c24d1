/** A plugin's directory. */

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";

import type { Package } from "../src/runtime/description.ts";
import { Problem } from "./problem.ts";

export interface Project {
  root: string;
  /** `plugin.ts` or `plugin.js`. */
  source: string;
  about: Package;
}

export function readProject(directory: string): Project {
  const root = realpathSync(directory);
  const sources = ["plugin.ts", "plugin.js"].map((name) => join(root, name)).filter(existsSync);
  const [source] = sources;
  if (!source) throw new Problem(`there is no plugin.ts or plugin.js in ${root}. Write one.`);
  if (sources.length > 1)
    throw new Problem("there is both a plugin.ts and a plugin.js. Remove one.");

  const path = join(root, "package.json");
  const text = existsSync(path) ? readFileSync(path, "utf8") : "{}";
  const { name, version = "0.0.0", description = "" } = JSON.parse(text) as Partial<Package>;
  if (!name) throw new Problem(`the plugin has no name. Put a "name" in ${path}.`);
  return { root, source, about: { name: name.replace(/^@.*\//, ""), version, description } };
}
