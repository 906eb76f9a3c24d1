/** What an author does first, outside this checkout. */

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { directory, haft, run, succeed, write } from "./support/project.ts";

test("a new project builds with one command, bundles a dependency and passes its own test", async () => {
  const parent = directory();
  await succeed(parent, haft(), "new", "line-count", "--lang", "js");
  const root = join(parent, "line-count");
  await succeed(root, "npm", "pkg", "set", "dependencies.ms=2.1.3");
  appendFileSync(
    join(root, "plugin.ts"),
    `import ms from "ms";

     /** Convert a duration. */
     export function inMilliseconds(duration: string): { ms: number } {
       return { ms: ms(duration) };
     }`,
  );

  await succeed(root, "npm", "run", "build");
  const tested = await succeed(root, "npm", "test");
  assert.match(tested.stderr, /line-count\.wasm is up to date/);
  assert.match(tested.stdout, /pass 2/);
  const called = await succeed(
    root,
    haft(),
    "call",
    "line-count.in_milliseconds",
    '{"duration": "2m"}',
  );
  assert.deepEqual(JSON.parse(called.stdout), { ms: 120_000 });

  write(root, { "plugin.ts": 'export { readFileSync } from "node:fs";' });
  const refused = await run(root, "npm", "run", "build");
  assert.ok(!refused.ok);
  assert.match(refused.stderr, /^error: plugin\.ts:1: `node:fs` is a Node built-in/m);
});
