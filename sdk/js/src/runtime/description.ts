/** What the build learns from a plugin's source, and hands to the code that runs it. */

import type { JsonObject } from "../types.ts";

/** Each handle's class, and the kind of its slot. */
export const KINDS = {
  Client: "client",
  Container: "container",
  Dir: "dir",
  Http: "http",
  KeyValue: "keyvalue",
  Mailbox: "mailbox",
  Metrics: "metrics",
  Queries: "queries",
  Repositories: "repository",
  Workflows: "workflows",
} as const;

export type Kind = (typeof KINDS)[keyof typeof KINDS];

export interface HandleParameter {
  from: "slot";
  slot: string;
  kind: Kind;
  /** Those that it can't do without. */
  rights: string[];
  optional: boolean;
}

/** Where a parameter's value comes from. */
export type Parameter =
  | HandleParameter
  | { from: "settings" }
  | { from: "argument"; name: string }
  | { from: "arguments" };

export interface Use {
  slot: string;
  rights: string[];
  optional?: boolean;
}

/** An exported function. */
export interface Callable {
  export: string;
  parameters: Parameter[];
}

/** An entry of one of the lists in `wit/tools.wit` and `wit/resources.wit`. */
export interface Declaration extends JsonObject {
  name: string;
  uses: Use[];
  inputSchema?: JsonObject;
  mimeType?: string;
}

export interface Offer extends Callable {
  declaration: Declaration;
}

export interface FamilyOffer extends Callable {
  handle: HandleParameter;
  /** What its members' declarations have in common. */
  shared: { uses: Use[] } & JsonObject;
}

/** Suggestions for one argument of a prompt or a template: from a function, or from its type. */
export interface Completer {
  name: string;
  argument: string;
  source: Callable | string[];
}

export interface Slot {
  name: string;
  kind: Kind;
  rights: string[];
  reason: string;
}

export interface Description {
  slots: Slot[];
  settings?: JsonObject;
  tools: Offer[];
  families: FamilyOffer[];
  resources: Offer[];
  prompts: Offer[];
  completers: Completer[];
}

export interface Package {
  name: string;
  version: string;
  description: string;
}

/** Where each line of the bundle came from. */
export interface Origins {
  files: string[];
  /** For each line, its stretches as the column, the index in `files` and the line there: `0,2,17 40,2,18`. */
  lines: string;
}

/** The name of the bundle, as stack traces have it. */
export const BUNDLE = "haft-plugin.js";

/** The build appends an {@link Origins} under this name, once it knows them. */
export const ORIGINS = "__haftOrigins";
