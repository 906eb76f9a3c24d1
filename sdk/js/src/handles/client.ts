/** Asking the MCP client for input. `wit/client.wit` has the errors and limits. */

import * as host from "haft:plugin/client@1.0.0";

import { attempt, decode, encode } from "../boundary.ts";
import type { JsonObject } from "../types.ts";

export type ClientRight = "elicit" | "sample" | "roots";

export interface ClientGrant {
  access: ClientRight[];
}

/** An MCP request. */
export interface Question {
  method: "elicitation/create" | "sampling/createMessage" | "roots/list";
  params?: JsonObject;
}

/** An accepted form's `content` satisfies the schema that was asked for. */
export type FormAnswer<T> = { action: "accept"; content: T } | { action: "decline" | "cancel" };

/** MCP's parameters for `sampling/createMessage`, other than the messages. */
export interface SampleOptions extends JsonObject {
  /** The default is 1,000. */
  maxTokens?: number;
  systemPrompt?: string;
}

export interface SampleAnswer {
  role: string;
  model: string;
  stopReason?: string;
  content: { type: string; text?: string; data?: string; mimeType?: string };
}

/**
 * A question that has no answer yet ends the call there. When the client answers, the tool runs
 * again from its start, and the same question returns. So ask first and write afterwards.
 *
 * A `key` stands for its question for the whole call.
 */
export class Client<in R extends ClientRight> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Client;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Client.open(slot));
  }

  /** Whether the client can answer such a question. To ask one that it can't fails the call. */
  can(right: R): boolean {
    return this.#handle.can(right);
  }

  /** Asks several questions in one round, and returns MCP's results under the same keys. */
  ask<Key extends string>(questions: Record<Key, Question>): Record<Key, JsonObject> {
    return decode(() => this.#handle.ask(encode(questions)));
  }

  #one<T>(key: string, question: Question): T {
    return this.ask({ [key]: question })[key] as T;
  }

  /** Asks the user to fill in a form. `schema` is a JSON Schema for an object of plain fields. */
  elicit<T = JsonObject>(
    this: Client<"elicit">,
    key: string,
    message: string,
    schema: JsonObject,
  ): FormAnswer<T> {
    const params = { message, requestedSchema: schema };
    return this.#one(key, { method: "elicitation/create", params });
  }

  /** Asks the client's model. `prompt` is the user's text, or MCP's sampling messages. */
  sample(
    this: Client<"sample">,
    key: string,
    prompt: string | JsonObject[],
    options: SampleOptions = {},
  ): SampleAnswer {
    const messages =
      typeof prompt === "string"
        ? [{ role: "user", content: { type: "text", text: prompt } }]
        : prompt;
    const params = { ...options, maxTokens: options.maxTokens ?? 1000, messages };
    return this.#one(key, { method: "sampling/createMessage", params });
  }

  /** The client's directories. */
  roots(this: Client<"roots">, key = "roots"): { uri: string; name?: string }[] {
    type Answer = { roots: { uri: string; name?: string }[] };
    return this.#one<Answer>(key, { method: "roots/list", params: {} }).roots;
  }
}
