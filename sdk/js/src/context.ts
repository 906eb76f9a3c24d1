/** The running call. None of this needs a grant. */

import * as host from "haft:plugin/context@1.0.0";

export type LogLevel =
  "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";

/** How many characters the result may have, as JSON, before the host cuts it. */
export function resultBudget(): number {
  return host.resultBudget();
}

/** Milliseconds until the host stops the call. */
export function timeLeft(): number {
  return Number(host.timeLeft());
}

/** The call's trace id, by which `undo` and the audit log know it. */
export function trace(): string {
  return host.trace();
}

/** The description of each grant in one of the tool's slots, as its capability documents it. */
export function grants(slot: string): Record<string, unknown>[] {
  return JSON.parse(host.grants(slot));
}

/** Tells the caller how far the work is. `done` must grow. The host drops reports that come too fast. */
export function progress(done: number, total?: number, message?: string): void {
  host.progress(done, total, message);
}

/** Sends the client a message, if it asked for that level. It is also in the call's trace. */
export function log(level: LogLevel, message: string): void {
  host.log(level, message);
}

/** Tells clients to fetch again one of this plugin's resources, or `tools`, `prompts` or `resources`. */
export function changed(what: string): void {
  host.changed(what);
}

/** Marks the result's data as doubtful, so that a workflow flags the step. */
export function caveat(note: string): void {
  host.caveat(note);
}
