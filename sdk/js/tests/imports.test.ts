import assert from "node:assert/strict";
import { test } from "node:test";

import { checkImports } from "../builder/bundle.ts";
import { readProject } from "../builder/project.ts";
import { type Files, project } from "./support/project.ts";

function importing(name: string, files: Files = {}): Promise<void> {
  const plugin = `export { default } from "${name}";`;
  return checkImports(readProject(project({ "plugin.ts": plugin, ...files })));
}

test("a package with an addon is named, with the fix", async () => {
  const files = {
    "node_modules/@acme/fast/index.js": 'module.exports = require("./fast.node");',
    "node_modules/@acme/fast/fast.node": "",
  };
  await assert.rejects(
    importing("@acme/fast", files),
    /`@acme\/fast` is native code.*pure JavaScript/,
  );
});

test("an addon is blamed, and not the built-ins that its loader needs", async () => {
  const files = {
    "node_modules/fast/index.js": 'module.exports = require("loader")(__dirname);',
    "node_modules/fast/binding.gyp": "{}",
    "node_modules/loader/index.js": 'module.exports = require("fs").readdirSync;',
  };
  await assert.rejects(
    importing("fast", files),
    /^Error: the package `fast` is native code[^\n]*$/,
  );
});

test("a package that has its addon in one for each platform is named", async () => {
  const files = {
    "node_modules/fast/package.json": '{ "optionalDependencies": { "fast-linux-x64": "1" } }',
    "node_modules/fast/index.js": 'module.exports = require("os");',
  };
  await assert.rejects(importing("fast", files), /`fast` is native code/);
});

test("the plugin's own addon is named", async () => {
  await assert.rejects(
    importing("./own.node", { "own.node": "" }),
    /plugin.ts:1: `own.node` is native/,
  );
});

test("a built-in is named, with what to use in its place", async () => {
  await assert.rejects(
    importing("node:fs/promises"),
    /`node:fs\/promises` is a Node built-in.*`Dir`/,
  );
  await assert.rejects(importing("https"), /`https` is a Node built-in.*`fetch`/);
});

test("a package that needs a built-in is named", async () => {
  const files = { "node_modules/walker/index.js": 'module.exports = require("fs");' };
  await assert.rejects(importing("walker", files), /`fs` is a Node built-in.*The package `walker`/);
});

test("a package's version for browsers is used", async () => {
  await importing("both", {
    "node_modules/both/package.json": '{ "main": "node.js", "browser": "web.js" }',
    "node_modules/both/node.js": 'module.exports = require("fs");',
    "node_modules/both/web.js": "module.exports = 1;",
  });
});

test("a package that is missing says how to get it", async () => {
  await assert.rejects(importing("absent"), /`absent` can't be found. Install it/);
});
