/** What a function returned, as the JSON that the host expects. */

import { encode } from "../boundary.ts";
import { Content, type PromptMessage, Reply, ResourceContents } from "../content.ts";
import type { Data } from "../types.ts";

/** An object is structured content. A string is text, and anything else is its JSON as text. */
export function toolResult(returned: unknown): string {
  const reply = returned instanceof Reply;
  const result: unknown = reply ? returned.result : returned;
  const beside = reply ? returned.content : [];
  if (typeof result === "string") return blocks([Content.text(result), ...beside]);
  if (result instanceof Content) return blocks([result, ...beside]);
  if (Array.isArray(result) && result[0] instanceof Content) {
    return blocks([...(result as Content[]), ...beside]);
  }
  if (result === undefined) return blocks(beside);
  const json = encode(result);
  if (json[0] !== "{") return blocks([Content.text(json), ...beside]);
  return beside.length === 0
    ? `{"structuredContent":${json}}`
    : `{"structuredContent":${json},"content":${encode(beside)}}`;
}

function blocks(content: Content[]): string {
  return encode({ content });
}

export function resourceResult(returned: unknown, uri: string, mimeType?: string): string {
  const items = (Array.isArray(returned) ? returned : [returned]) as (Data | ResourceContents)[];
  const contents = items.map((item) =>
    item instanceof ResourceContents ? item : new ResourceContents(uri, item, mimeType),
  );
  return encode({ contents });
}

/** Text and content with no role are the user's. */
export function promptResult(returned: unknown): string {
  type Item = string | Content | PromptMessage;
  const messages = ((Array.isArray(returned) ? returned : [returned]) as Item[]).map((item) => {
    const { role, content } =
      typeof item === "string" || item instanceof Content ? { role: "user", content: item } : item;
    return { role, content: typeof content === "string" ? Content.text(content) : content };
  });
  return encode({ messages });
}
