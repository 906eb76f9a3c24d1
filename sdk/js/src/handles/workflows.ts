/** Runs of workflows. `wit/workflows.wit` has the errors, and each document's fields. */

import * as host from "haft:plugin/workflows@1.0.0";

import { attempt, decode, encode } from "../boundary.ts";
import type { JsonObject } from "../types.ts";

/** The workflows in one slot, and the caller's own runs of them. */
export class Workflows<in R extends "read" | "start"> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Workflows;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Workflows.open(slot));
  }

  available(this: Workflows<"read">): JsonObject[] {
    return decode(() => this.#handle.available());
  }

  progress(this: Workflows<"read">, run: string): JsonObject {
    return decode(() => this.#handle.progress(run));
  }

  evidence(this: Workflows<"read">, run: string, step: string, item?: number): JsonObject {
    return decode(() => this.#handle.evidence(run, step, item));
  }

  /** Takes a workflow's name or a plan, and returns the run's id at once. */
  start(this: Workflows<"start">, workflow: string | JsonObject, inputs: JsonObject = {}): string {
    const request = { [typeof workflow === "string" ? "workflow" : "plan"]: workflow, inputs };
    return attempt(() => this.#handle.start(encode(request)));
  }

  /** Returns whether it had not yet ended. */
  cancel(this: Workflows<"start">, run: string): boolean {
    return attempt(() => this.#handle.cancel(run));
  }
}
