/** What the host and the author are told about an exception. */

import type { Error as HostError } from "haft:plugin/types@1.0.0";

import { isError } from "../boundary.ts";
import { HaftError } from "../errors.ts";
import { ORIGINS, type Origins } from "./description.ts";
import { frames } from "./frames.ts";

const MOST_CAUSES = 5;

/** A `HaftError` is an answer. Anything else is a fault, so its stack goes to stderr. */
export function failure(thrown: unknown): HostError {
  if (thrown instanceof HaftError) return { code: thrown.code, message: thrown.message };
  const origins = (globalThis as unknown as Record<typeof ORIGINS, Origins>)[ORIGINS];
  console.error(report(thrown, origins, MOST_CAUSES));
  return { code: "failed", message: `the plugin threw ${headline(thrown)}` };
}

function headline(thrown: unknown): string {
  try {
    if (isError(thrown)) return `${thrown.name}: ${thrown.message}`;
    return typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
  } catch {
    return "a value that can't be printed";
  }
}

function report(thrown: unknown, origins: Origins, causes: number): string {
  const lines = [headline(thrown)];
  if (isError(thrown)) {
    lines.push(...frames(thrown.stack ?? "", origins));
    if (thrown.cause !== undefined && causes > 0) {
      lines.push(`Caused by ${report(thrown.cause, origins, causes - 1)}`);
    }
  }
  return lines.join("\n");
}
