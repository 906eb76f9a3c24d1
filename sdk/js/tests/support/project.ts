/** Projects in temporary directories, and the programs that build and run them. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export type Files = Record<string, string>;

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "haft-js-test-")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function haft(): string {
  assert.ok(process.env.HAFT, "set HAFT to the path of the haft program");
  return process.env.HAFT;
}

export const environment: NodeJS.ProcessEnv = {
  HAFT_CACHE: join(scratch, "cache"),
  ...process.env,
  HAFT_STATE: join(scratch, "state"),
  // With this, a `node --test` inside a test would skip its files, and pass.
  NODE_TEST_CONTEXT: undefined,
};

export function write(root: string, files: Files): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}

export function directory(files: Files = {}): string {
  const root = mkdtempSync(join(scratch, "project-"));
  write(root, files);
  return root;
}

export function project(files: Files): string {
  const about = { name: "sample", version: "1.2.3", type: "module" };
  return directory({ "package.json": JSON.stringify(about), ...files });
}

export interface Ran {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export function run(cwd: string, program: string, ...words: string[]): Promise<Ran> {
  return new Promise((resolve) => {
    execFile(program, words, { cwd, env: environment }, (error, stdout, stderr) =>
      resolve({ ok: !error, stdout, stderr: stderr || (error?.message ?? "") }),
    );
  });
}

export async function succeed(cwd: string, program: string, ...words: string[]): Promise<Ran> {
  const ran = await run(cwd, program, ...words);
  assert.ok(ran.ok, `${program} ${words.join(" ")}\n${ran.stdout}\n${ran.stderr}`);
  return ran;
}
