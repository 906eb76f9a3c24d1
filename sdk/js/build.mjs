// Builds the plugin in the current directory. It is plain JavaScript because it has to run before
// anything is installed. With --prepare it only installs the tools and generates the bindings' types.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const sdk = dirname(fileURLToPath(import.meta.url));

function stop(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function readPackage(directory) {
  const path = join(directory, "package.json");
  try {
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
  } catch (error) {
    stop(`${path} can't be read: ${error.message}`);
  }
}

function npm(directory, what, ...words) {
  console.error(`Installing ${what}…`);
  const options = { cwd: directory, stdio: "inherit", shell: process.platform === "win32" };
  const { status } = spawnSync("npm", [...words, "--no-audit", "--no-fund"], options);
  if (status !== 0) stop(`\`npm ${words[0]}\` failed in ${directory}. Its output is above.`);
}

/** As Node does, it looks in each directory above too. */
function isInstalled(name, directory) {
  if (existsSync(join(directory, "node_modules", name))) return true;
  return dirname(directory) !== directory && isInstalled(name, dirname(directory));
}

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  stop(`this is Node ${process.versions.node}. Install 20.19 or later.`);
}

const pinned = Object.entries(readPackage(sdk).dependencies);
if (pinned.some(([name, pin]) => readPackage(join(sdk, "node_modules", name)).version !== pin)) {
  npm(sdk, "the build tools", "ci", "--omit=dev", "--ignore-scripts", "--loglevel=error");
}

const prepareOnly = process.argv.includes("--prepare");
const project = process.cwd();
const wanted = Object.keys(readPackage(project).dependencies ?? {});
if (!prepareOnly && !wanted.every((name) => isInstalled(name, project))) {
  npm(project, "the plugin's dependencies", "install");
}

const { register } = await import("tsx/esm/api");
register({ tsconfig: false });
const { main } = await import("./builder/main.ts");
process.exitCode = await main(prepareOnly ? undefined : project);
