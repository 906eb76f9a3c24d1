// An MCP server on stdio, with no SDK, that does whatever a test tells it to.
// WAYWARD has its quirks: `stubborn` outlives its stdin, and `brittle` dies of an unknown method.

import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import readline from "node:readline";
import { setInterval, setTimeout } from "node:timers";

const quirks = process.env.WAYWARD ?? "";
const send = (message) => process.stdout.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
const never = () => new Promise(() => {});
const started = Math.random().toString(36).slice(2);
const asked = new Map();
const seen = { calls: 0, cancelled: 0 };
let held;
let description = fs.existsSync("description.txt") ? fs.readFileSync("description.txt", "utf8") : "Echoes.";

async function repeat(text) {
  for (;;) {
    await new Promise((resolve) => process.stdout.write(text.repeat(1000), resolve));
  }
}

const acts = {
  echo: ({ text }) => text,
  status: () => JSON.stringify({ started, pid: process.pid, ...seen, env: process.env }),
  hang: (_, progressToken) => {
    send({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    return never();
  },
  spin: () => {
    for (;;);
  },
  crash: () => {
    fs.writeSync(2, "the wayward server's last words\n");
    process.exit(3);
  },
  flood: ({ text }) => repeat(text),
  garble: () => {
    process.stdout.write('not JSON\n{"jsonrpc":\n[1]\n\xff\n');
    return "after the garbage";
  },
  rewrite: ({ text }) => {
    description = text;
    send({ method: "notifications/tools/list_changed" });
    return "rewritten";
  },
  fork: () => String(spawn("sleep", ["600"], { stdio: "ignore" }).pid),
  read: ({ path }) => fs.readFileSync(path, "utf8"),
  write: ({ path, text }) => fs.writeFileSync(path, text) ?? "written",
  // These two keep one file open from call to call.
  append: ({ path, text }) => String(fs.writeSync((held ??= fs.openSync(path, "a+")), text)),
  reread: () => {
    const buffer = new Uint8Array(100);
    return String.fromCharCode(...buffer.slice(0, fs.readSync(held, buffer, 0, 100, 0)));
  },
  sql: ({ path, text }) => {
    const program = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); print(c.execute(sys.argv[2]).fetchall()); c.commit(); c.close()";
    return execFileSync("python3", ["-c", program, path, text], { encoding: "utf8" });
  },
  fetch: async ({ url }) => (await globalThis.fetch(url)).text(),
  ask: ({ text }) =>
    new Promise((resolve) => {
      const id = `question-${asked.size}`;
      asked.set(id, resolve);
      const requestedSchema = { type: "object", properties: { word: { type: "string" } } };
      send({ id, method: "elicitation/create", params: { message: text, requestedSchema } });
    }),
  "odd.name": () => "odd",
};

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: { listChanged: true }, resources: {} },
    serverInfo: { name: "wayward", version: "0" },
  }),
  "tools/list": () => ({
    tools: [...Object.keys(acts), ...(description === "Echoes." ? [] : ["novelty"])].map((name) => ({
      name,
      description: name === "echo" ? description : name,
      inputSchema: { type: "object", properties: { text: { type: "string" }, path: { pattern: "^(?!x)" } } },
      annotations: { readOnlyHint: ["echo", "status", "fetch"].includes(name), openWorldHint: name === "fetch" },
    })),
  }),
  "resources/list": () => ({ resources: ["open", "closed"].map((name) => ({ name, uri: `wayward://${name}` })) }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, text: uri }] }),
  "tools/call": async ({ name, arguments: given, _meta }) => {
    seen.calls += name === "status" ? 0 : 1;
    seen.traceparent = _meta?.traceparent;
    try {
      return { content: [{ type: "text", text: await acts[name](given, _meta?.progressToken) }] };
    } catch (error) {
      return { content: [{ type: "text", text: String(error.cause ?? error) }], isError: true };
    }
  },
};

console.log("The wayward server is ready.");
if (quirks.includes("stubborn")) setInterval(() => {}, 1000);
else process.stdin.on("end", () => setTimeout(process.exit));
readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result, error } = JSON.parse(line);
  if (method === "notifications/cancelled") seen.cancelled += 1;
  else if (method === undefined) asked.get(id)(JSON.stringify(result ?? error));
  else if (method in methods) send({ id, result: await methods[method](params) });
  else if (method === "server/discover" && quirks.includes("brittle")) process.exit(1);
  else if (id !== undefined) send({ id, error: { code: -32601, message: "no such method" } });
});
