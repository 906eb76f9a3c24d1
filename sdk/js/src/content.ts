/** What tools, resources and prompts return, besides plain values. */

import { toBase64 } from "./boundary.ts";
import type { Data, JsonObject } from "./types.ts";

/** An MCP content block. A tool may return one, an array of them, or a {@link Reply}. */
export class Content {
  readonly #block: JsonObject;

  private constructor(block: JsonObject) {
    this.#block = block;
  }

  static text(text: string): Content {
    return new Content({ type: "text", text });
  }

  static image(bytes: Uint8Array, mimeType: string): Content {
    return new Content({ type: "image", data: toBase64(bytes), mimeType });
  }

  static audio(bytes: Uint8Array, mimeType: string): Content {
    return new Content({ type: "audio", data: toBase64(bytes), mimeType });
  }

  /** An embedded resource. */
  static resource(uri: string, data: Data, mimeType?: string): Content {
    return new Content({ type: "resource", resource: new ResourceContents(uri, data, mimeType) });
  }

  /** A resource that the client can read if it wants to. */
  static link(
    uri: string,
    name: string,
    details: { description?: string; mimeType?: string } = {},
  ): Content {
    return new Content({ type: "resource_link", uri, name, ...details });
  }

  toJSON(): JsonObject {
    return this.#block;
  }
}

/** A result with content blocks beside it, such as an image. */
export class Reply<T> {
  readonly result: T;
  readonly content: Content[];

  constructor(result: T, ...content: Content[]) {
    this.result = result;
    this.content = content;
  }
}

/** What reading a resource gives, where its URI or its type isn't the resource's own. */
export class ResourceContents {
  readonly #fields: JsonObject;

  constructor(uri: string, data: Data, mimeType?: string) {
    const body = typeof data === "string" ? { text: data } : { blob: toBase64(data) };
    this.#fields = { uri, mimeType, ...body };
  }

  toJSON(): JsonObject {
    return this.#fields;
  }
}

/** One message of a prompt. */
export interface PromptMessage {
  role: "user" | "assistant";
  content: string | Content;
}
