import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

// The tests have their own config, files and audit log.
const home = mkdtempSync(join(tmpdir(), "__NAME__-"));
const workspace = mkdtempSync(join(home, "workspace-"));
after(() => rmSync(home, { recursive: true }));

const config = join(home, "haft.toml");
writeFileSync(
  config,
  `[plugins.__NAME__]
   source = ${JSON.stringify(fileURLToPath(new URL("__NAME__.wasm", import.meta.url)))}
   grants.workspace = { dir = ${JSON.stringify(workspace)} }`,
);

/** Calls a tool in the real host. */
function call(tool, args) {
  const haft = process.env.HAFT ?? "haft";
  const words = ["call", "--config", config, `__NAME__.${tool}`, JSON.stringify(args)];
  const env = { ...process.env, HAFT_STATE: join(home, "state") };
  const result = spawnSync(haft, words, { encoding: "utf8", env });
  assert.ifError(result.error && `can't run ${haft}. Put it on PATH, or set HAFT to its path.`);
  return result;
}

test("it counts lines", () => {
  writeFileSync(join(workspace, "poem.txt"), "one\ntwo\nthree\n");
  const { status, stdout, stderr } = call("count_lines", { path: "poem.txt" });
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout), { lines: 3 });
});

test("it can't read outside its directory", () => {
  assert.match(call("count_lines", { path: "../haft.toml" }).stderr, /denied/);
});
