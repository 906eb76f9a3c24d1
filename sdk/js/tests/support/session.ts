/** An MCP client for `haft serve`, on stdio. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { environment, haft, succeed } from "./project.ts";

// Tests compare what they read with what they expect, whatever its shape.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = any;

export class Session {
  readonly notifications: Json[] = [];
  /** Answers the server's own requests. */
  answer: (method: string, params: Json) => Json = () => ({});

  readonly #server: ChildProcessWithoutNullStreams;
  readonly #waiting = new Map<number, (message: Json) => void>();
  #lastId = 0;
  #stderr = "";

  private constructor(root: string) {
    this.#server = spawn(haft(), ["serve"], { cwd: root, env: environment });
    this.#server.stderr.on("data", (chunk) => (this.#stderr += chunk));
    this.#server.on("close", () => {
      for (const settle of this.#waiting.values()) settle({ error: { message: this.#stderr } });
    });
    createInterface(this.#server.stdout).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  static async start(root: string): Promise<Session> {
    // This compiles the plugin, which on a busy machine takes longer than a request would wait.
    await succeed(root, haft(), "tools");
    const session = new Session(root);
    await session.request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: { elicitation: {}, sampling: {}, roots: {} },
      clientInfo: { name: "tests", version: "1" },
    });
    session.#send({ method: "notifications/initialized" });
    return session;
  }

  get stderr(): string {
    return this.#stderr;
  }

  #send(message: Json): void {
    this.#server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(message: Json): void {
    const { id, method, params } = message;
    if (id === undefined) {
      this.notifications.push(message);
    } else if (method) {
      this.#send({ id, result: this.answer(method, params) });
    } else {
      this.#waiting.get(id)?.(message);
      this.#waiting.delete(id);
    }
  }

  async request(method: string, params: Json = {}): Promise<Json> {
    const id = ++this.#lastId;
    const reply = new Promise<Json>((resolve) => this.#waiting.set(id, resolve));
    this.#send({ id, method, params });
    const { result, error } = await reply;
    if (error) throw new Error(error.message);
    return result;
  }

  async close(): Promise<void> {
    if (this.#server.exitCode !== null) return;
    this.#server.stdin.end();
    await once(this.#server, "close");
  }
}
