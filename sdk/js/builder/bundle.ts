/** A plugin, its dependencies and the SDK, as one module. */

import { join } from "node:path";

import * as esbuild from "esbuild";

import { BUNDLE, type Description, ORIGINS, type Origins } from "../src/runtime/description.ts";
import { explain } from "./imports.ts";
import { origins } from "./origins.ts";
import { INDEX, SOURCE } from "./paths.ts";
import { expandProperties } from "./patterns.ts";
import { Problem } from "./problem.ts";
import type { Project } from "./project.ts";

export interface Bundle {
  code: string;
  origins: Origins;
}

async function run(root: string, entry: esbuild.BuildOptions): Promise<esbuild.OutputFile[]> {
  const loaded: string[] = [];
  const observer: esbuild.Plugin = {
    name: "observer",
    setup: (build) =>
      build.onLoad({ filter: /node_modules/ }, ({ path }) => void loaded.push(path)),
  };
  try {
    const { outputFiles } = await esbuild.build({
      ...entry,
      absWorkingDir: root,
      outfile: BUNDLE,
      write: false,
      bundle: true,
      format: "esm",
      target: "es2024",
      // The engine has a web worker's globals: neither Node's nor a DOM.
      platform: "browser",
      conditions: ["worker", "module"],
      define: { "process.env.NODE_ENV": '"production"' },
      alias: { "haft-sdk": INDEX },
      external: ["haft:*"],
      plugins: [observer],
      logLevel: "silent",
    });
    return outputFiles;
  } catch (error) {
    const { errors } = error as Partial<esbuild.BuildFailure>;
    throw errors ? new Problem(explain(errors, loaded)) : error;
  }
}

/** It comes before the type check, whose errors about the same imports would name no fix. */
export async function checkImports({ root, source }: Project): Promise<void> {
  await run(root, { entryPoints: [source] });
}

export async function bundle(
  { root, source, about }: Project,
  description: Description,
): Promise<Bundle> {
  const quoted = JSON.stringify;
  const runtime = join(SOURCE, "runtime");
  // The runtime is imported first, so that it is ready for the plugin's top level.
  const contents = `
    import { serve } from ${quoted(join(runtime, "exports.ts"))};
    import * as source from ${quoted(source)};
    const served = serve(${quoted(about)}, JSON.parse(${quoted(quoted(description))}), source);
    export const { tools, resources, prompts, completion } = served;
  `;
  const files = await run(root, {
    stdin: { contents, resolveDir: runtime, sourcefile: join(runtime, "entry.js") },
    sourcemap: "external",
    sourcesContent: false,
  });
  const text = (ending: string) => files.find(({ path }) => path.endsWith(ending))!.text;
  const table = origins(text(".js.map"), root);
  return {
    code: `${expandProperties(text(".js"))}\nglobalThis.${ORIGINS} = ${quoted(table)};\n`,
    origins: table,
  };
}
