/** The operator's commands, run in containers. `wit/container.wit` has each operation's errors and limits. */

import * as host from "haft:plugin/container@1.0.0";

import { attempt, decode, encode, toBytes } from "../boundary.ts";
import type { Data, Integer, JsonObject } from "../types.ts";

export type ContainerRight = "run" | "programs" | "start" | "follow" | "probe";

export interface ContainerGrant {
  workdir: string;
  programs: string[];
  writable: boolean;
  commands: {
    name: string;
    description: string;
    writable: boolean;
    timeout: string;
    /** A JSON Schema. */
    parameters: JsonObject;
  }[];
}

/** What is kept of one stream. */
export interface CommandOutput {
  /** All that the command wrote. */
  bytes: Integer;
  /** From the start. It is everything, unless `omitted` is above zero. */
  head: string;
  omitted: Integer;
  tail: string;
}

export interface CommandReport {
  id: string;
  running: boolean;
  /** Absent while it runs, and when the host killed it. */
  exitCode?: Integer;
  timedOut: boolean;
  oomKilled: boolean;
  durationMs: Integer;
  cwd: string;
  image: string;
  /** Sentences that the caller should see. */
  notes: string[];
  stdout: CommandOutput;
  stderr: CommandOutput;
}

function output(kept: host.Output): CommandOutput {
  return { ...kept, bytes: Number(kept.bytes), omitted: Number(kept.omitted) };
}

function report(operation: () => host.Report): CommandReport {
  const { exitCode, durationMs, stdout, stderr, ...rest } = attempt(operation);
  return {
    ...rest,
    exitCode: exitCode === undefined ? undefined : Number(exitCode),
    durationMs: Number(durationMs),
    stdout: output(stdout),
    stderr: output(stderr),
  };
}

export class Container<in R extends ContainerRight> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Container;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Container.open(slot));
  }

  /**
   * Runs the item of a `Family`, in a new container or in the `started` one. It may return while
   * the command still runs.
   */
  run(
    this: Container<"run">,
    command: string,
    parameters: JsonObject = {},
    { started }: { started?: string } = {},
  ): CommandReport {
    return report(() => this.#handle.run(command, encode(parameters), started));
  }

  /** `argv` starts with a granted program. */
  runProgram(
    this: Container<"programs">,
    argv: string[],
    { stdin, started }: { stdin?: Data; started?: string } = {},
  ): CommandReport {
    const input = stdin === undefined ? undefined : toBytes(stdin);
    return report(() => this.#handle.runProgram(argv, input, started));
  }

  wait(this: Container<"follow">, id: string): CommandReport {
    return report(() => this.#handle.wait(id));
  }

  /** As `wait`, but at once. */
  look(this: Container<"follow">, id: string): CommandReport {
    return report(() => this.#handle.look(id));
  }

  /** Starts a container that lasts between calls, and returns its id. */
  start(this: Container<"start">, { writable = false } = {}): string {
    return attempt(() => this.#handle.start(writable));
  }

  /** Takes a started container's id, or a running command's. */
  stop(this: Container<"start">, id: string): void {
    attempt(() => this.#handle.stop(id));
  }

  /** What a command would find. */
  probe(this: Container<"probe">): JsonObject {
    return decode(() => this.#handle.probe());
  }
}
