/** The values that a function is called with. */

import * as context from "haft:plugin/context@1.0.0";

import { Client } from "../handles/client.ts";
import { Container } from "../handles/container.ts";
import { Dir } from "../handles/dir.ts";
import { Http } from "../handles/http.ts";
import { KeyValue } from "../handles/keyvalue.ts";
import { Mailbox } from "../handles/mailbox.ts";
import { Metrics } from "../handles/metrics.ts";
import { Queries } from "../handles/queries.ts";
import { Repositories } from "../handles/repository.ts";
import { Workflows } from "../handles/workflows.ts";
import type { JsonObject } from "../types.ts";
import type { HandleParameter, Kind, Parameter } from "./description.ts";

const HANDLES: Record<Kind, new (slot: string) => unknown> = {
  client: Client,
  container: Container,
  dir: Dir,
  http: Http,
  keyvalue: KeyValue,
  mailbox: Mailbox,
  metrics: Metrics,
  queries: Queries,
  repository: Repositories,
  workflows: Workflows,
};

export function isHeld(handle: HandleParameter): boolean {
  return context.holds(handle.slot, handle.rights);
}

export function settings(): JsonObject {
  return JSON.parse(context.settings()) as JsonObject;
}

export function supply(parameter: Parameter, values: JsonObject): unknown {
  switch (parameter.from) {
    case "argument":
      return Object.hasOwn(values, parameter.name) ? values[parameter.name] : undefined;
    case "arguments":
      return values;
    case "settings":
      return settings();
    case "slot":
      if (parameter.optional && !isHeld(parameter)) return undefined;
      return new HANDLES[parameter.kind](parameter.slot);
  }
}
