/** SQL statements that the operator named. `wit/queries.wit` has the errors and limits. */

import * as host from "haft:plugin/queries@1.0.0";

import { attempt, decode, encode } from "../boundary.ts";
import type { Integer, JsonObject } from "../types.ts";

export interface QueriesGrant {
  statements: {
    name: string;
    description: string;
    writes: boolean;
    max_rows: Integer;
    /** A JSON Schema. */
    parameters: JsonObject;
  }[];
}

export interface Table {
  columns: string[];
  rows: unknown[][];
  /** There were more rows than the statement's cap. */
  cut: boolean;
  /** By a statement that writes. */
  changed?: Integer | null;
}

/** It runs only the statements that the tool has as its items, so use it in a `Family`. */
export class Queries<in R extends "run" = "run"> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Queries;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Queries.open(slot));
  }

  run(statement: string, parameters: JsonObject = {}): Table {
    return decode(() => this.#handle.run(statement, encode(parameters)));
  }
}
