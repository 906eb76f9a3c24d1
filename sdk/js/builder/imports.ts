/** Why an import can't be bundled, and what to do about it. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";

import type { Message } from "esbuild";

const FILES = "Take a `Dir` parameter for files";
const HTTP = "Take an `Http` parameter, and use it or `fetch`";

const INSTEAD: Record<string, string> = {
  fs: FILES,
  http: HTTP,
  https: HTTP,
  http2: HTTP,
  child_process: "Take a `Container` parameter to run commands",
  buffer: "Use `Uint8Array`, `TextEncoder` and `TextDecoder`",
  crypto: "Use the global `crypto`",
  stream: "Use `ReadableStream`",
  url: "Use the global `URL`",
  zlib: "Use `CompressionStream`",
};

/** The package that a file is part of. */
function packageOf(file: string): { name: string; directory: string } | undefined {
  const match = /^(.*node_modules\/((?:@[^/]+\/)?[^/]+))\//.exec(file.replaceAll("\\", "/"));
  return match ? { directory: match[1]!, name: match[2]! } : undefined;
}

function isNative(directory: string): boolean {
  const path = join(directory, "package.json");
  const about = JSON.parse(existsSync(path) ? readFileSync(path, "utf8") : "{}") as {
    optionalDependencies?: object;
  };
  if (["gypfile", "napi", "binary"].some((key) => key in about)) return true;
  // Others keep the addon in a package for each platform.
  if (Object.keys(about.optionalDependencies ?? {}).some((name) => name.includes("linux-x64")))
    return true;
  const files = readdirSync(directory, { recursive: true, encoding: "utf8" });
  return files.some(
    (file) => !file.includes("node_modules") && /(\.node|^binding\.gyp)$/.test(file),
  );
}

function native(what: string): string {
  return `${what} is native code (a .node addon), which can't run in a plugin's sandbox. Use a package that is pure JavaScript, or run a native program through a \`Container\`.`;
}

function explainOne({ text, location }: Message): string {
  const place = location ? `${location.file}:${location.line}: ` : "";
  const owner = location && packageOf(location.file)?.name;
  const missing = /^Could not resolve "(.*)"/.exec(text)?.[1];
  const addon = /^No loader is configured for "\.node" files: (.*)/.exec(text)?.[1] ?? missing;
  if (addon?.endsWith(".node")) return place + native(`\`${addon}\``);
  if (missing === undefined) return place + text;
  if (isBuiltin(missing) || missing.startsWith("node:")) {
    const module = missing.replace(/^node:/, "").split("/")[0]!;
    const fix = owner
      ? `The package \`${owner}\` needs it, so replace that with one that works in a browser`
      : (INSTEAD[module] ?? "Use a package that works in a browser");
    return `${place}\`${missing}\` is a Node built-in, and a plugin doesn't run in Node. ${fix}.`;
  }
  const fix = missing.startsWith(".") ? "Check the path" : "Install it with `npm install`";
  return `${place}\`${missing}\` can't be found. ${fix}.`;
}

/** `loaded` is every file that the bundler read. */
export function explain(errors: Message[], loaded: string[]): string {
  // An addon's loader fails first on `fs` or `path`, which would hide the cause.
  if (
    errors.some(({ text, location }) => packageOf(location?.file ?? "") || text.includes(".node"))
  ) {
    const packages = new Map(
      loaded
        .flatMap((file) => packageOf(file) ?? [])
        .map(({ directory, name }) => [directory, name]),
    );
    const natives = [...packages].filter(([directory]) => isNative(directory));
    if (natives.length > 0)
      return natives.map(([, name]) => native(`the package \`${name}\``)).join("\n");
  }
  return errors.slice(0, 10).map(explainOne).join("\n");
}
