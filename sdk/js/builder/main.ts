/**
 * The build: `describe` reads the plugin's types and comments, `bundle` joins that description with
 * the code, and `makeComponent` wraps the result in a JavaScript engine.
 */

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { generateBindings } from "./bindings.ts";
import { bundle, checkImports } from "./bundle.ts";
import { describe } from "./describe.ts";
import { digest, holds } from "./digest.ts";
import { Problem } from "./problem.ts";
import { type Project, readProject } from "./project.ts";

async function build(project: Project): Promise<void> {
  await checkImports(project);
  const bundled = await bundle(project, describe(project));

  const name = `${project.about.name}.wasm`;
  const output = join(project.root, name);
  const cache = join(project.root, "node_modules", ".cache", "haft");
  const stamp = join(cache, "digest");
  if (existsSync(output) && holds(stamp, digest(bundled.code, readFileSync(output)))) {
    console.error(`${name} is up to date.`);
    return;
  }

  console.error(`Building ${name}…`);
  // It takes seconds to load, so it waits until it is needed.
  const { makeComponent } = await import("./component.ts");
  const component = await makeComponent(bundled);
  // A running Haft reloads the file, and mustn't see half of it.
  writeFileSync(`${output}.part`, component);
  renameSync(`${output}.part`, output);
  mkdirSync(cache, { recursive: true });
  writeFileSync(stamp, digest(bundled.code, component));
  console.error(`Wrote ${name}, ${(component.length / 2 ** 20).toFixed(1)} MiB.`);
}

/** Returns the exit code. With no `directory`, it only generates the bindings' types. */
export async function main(directory: string | undefined): Promise<number> {
  try {
    generateBindings();
    if (directory !== undefined) await build(readProject(directory));
    return 0;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    console.error(`error: ${error.message}`);
    return 1;
  }
}
