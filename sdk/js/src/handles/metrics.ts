/** Metrics that the operator defined. `wit/metrics.wit` has each operation's errors and limits. */

import * as host from "haft:plugin/metrics@1.0.0";

import { attempt, decode, encode } from "../boundary.ts";
import type { Integer, Read } from "../types.ts";

export interface MetricsGrant {
  metrics: string[];
}

export interface MetricOutline {
  name: string;
  description?: string;
  unit?: string;
  /** sum, count, count_distinct, avg, min, max, median, percentile, last, ratio or formula. */
  kind: string;
  /** How its rows become one figure, in words. */
  aggregated?: string;
  /** Whether a change can be shared out among its groups. */
  additive: boolean;
  timezone: string;
  dimensions: string[];
  /** The dimensions that can't be filtered by. */
  masked?: string[];
}

export interface MetricSpan {
  first: string;
  last: string;
}

export interface MetricDescription {
  metric: MetricOutline;
  span?: MetricSpan | null;
  values: { name: string; count?: Integer | null; commonest: (string | null)[] }[];
}

export type Grain = "minute" | "hour" | "day" | "week" | "month" | "quarter" | "year";

export interface MetricCondition {
  not?: (string | null)[];
  prefix?: string[];
  min?: number | string;
  max?: number | string;
}

export interface MetricRequest {
  metric: string;
  from?: string;
  to: string;
  grain?: Grain;
  group_by?: string[];
  filters?: Record<string, (string | null)[]>;
  /** What else each dimension's value must be like. `min` and `max` are included. */
  conditions?: Record<string, MetricCondition>;
  /** Which range to give in place of the one that is named. */
  shift?: "previous" | "year" | "month" | "week" | "period" | "comparable";
  /** That many periods, ending with the range. With no `from`, the last whole ones before `to`. */
  last?: Integer;
}

export interface Figure {
  value?: number | null;
  numerator?: number | null;
  denominator?: number | null;
  rows: Integer;
}

export interface MetricRow extends Figure {
  /** An index into the answer's `periods`. */
  period: Integer;
  keys: (string | null)[];
}

export interface MetricQuality {
  missing_periods: Integer[];
  partial_periods: Integer[];
  nulls: Integer;
  undated: Integer;
  unfinished: boolean;
  stale: boolean;
  /** Given when the range's data is missing or ends early. */
  span?: MetricSpan | null;
  definition_changed?: string | null;
  as_of?: string | null;
  rollup: boolean;
  /** Totals, notes and repeated headers that were left out of imported files. */
  skipped?: Integer;
  /** Further reasons for doubt, in words. */
  caveats?: string[];
}

export interface MetricAnswer {
  metric: MetricOutline;
  from: string;
  to: string;
  /** The part of the range that has passed. */
  seconds: Integer;
  periods: string[];
  /** With a `shift`: the period here that each of the named range is compared with. */
  counterparts?: (Integer | null)[];
  total: Figure;
  /** For each period, over all groups. */
  series: (Figure | null)[];
  rows: MetricRow[];
  quality: MetricQuality;
}

export class Metrics<in R extends Read = Read> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Metrics;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Metrics.open(slot));
  }

  /** Those that this caller may query. */
  catalog(): MetricOutline[] {
    return decode(() => this.#handle.catalog());
  }

  describe(metric: string): MetricDescription {
    return decode(() => this.#handle.describe(metric));
  }

  query(request: MetricRequest): MetricAnswer {
    return decode(() => this.#handle.query(encode(request)));
  }
}
