/** HTTP to granted URLs. `wit/http.wit` has the errors and limits. */

import * as host from "haft:plugin/http@1.0.0";

import { adopt, attempt, toBytes, toText } from "../boundary.ts";
import { FailedError } from "../errors.ts";
import type { Data, ReadWrite, Write } from "../types.ts";

export interface HttpGrant {
  url: string;
  name: string | null;
  methods: string[];
}

export interface HttpOptions {
  /** Added to the URL. Those that are undefined are left out. */
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: Data;
  /** In place of `body`. It also sets `content-type`, unless `headers` has one. */
  json?: unknown;
  /** How many to follow. The default is the most, 10. With 0, a redirect is the response. */
  redirects?: number;
}

const MOST_REDIRECTS = 10;

function withQuery(url: string, query: HttpOptions["query"] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${encodeURIComponent(name)}=${encodeURIComponent(value)}`],
  );
  if (pairs.length === 0) return url;
  const base = url.replace(/#.*/s, "");
  return `${base}${base.includes("?") ? "&" : "?"}${pairs.join("&")}`;
}

/**
 * The URLs in one slot. A URL with no scheme is put after the first grant's. A response with any
 * status is a success.
 *
 * In a tool that takes one, the global `fetch` reaches the same URLs.
 */
export class Http<in R extends ReadWrite> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Http;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Http.open(slot));
  }

  request(method: string, url: string, options: HttpOptions = {}): HttpResponse {
    const headers = Object.entries(options.headers ?? {});
    let body = options.body ?? "";
    if (options.json !== undefined) {
      body = JSON.stringify(options.json);
      if (!headers.some(([name]) => name.toLowerCase() === "content-type")) {
        headers.push(["content-type", "application/json"]);
      }
    }
    const target = withQuery(url, options.query);
    const redirects = Math.max(0, Math.min(options.redirects ?? Infinity, MOST_REDIRECTS));
    return new HttpResponse(
      attempt(() => this.#handle.send(method, target, headers, toBytes(body), redirects)),
    );
  }

  get(this: Http<"read">, url: string, options?: HttpOptions): HttpResponse {
    return this.request("GET", url, options);
  }

  head(this: Http<"read">, url: string, options?: HttpOptions): HttpResponse {
    return this.request("HEAD", url, options);
  }

  /** Needs `write`, unless the operator says that the path only reads. */
  post(url: string, options?: HttpOptions): HttpResponse {
    return this.request("POST", url, options);
  }

  put(this: Http<Write>, url: string, options?: HttpOptions): HttpResponse {
    return this.request("PUT", url, options);
  }

  patch(this: Http<Write>, url: string, options?: HttpOptions): HttpResponse {
    return this.request("PATCH", url, options);
  }

  delete(this: Http<Write>, url: string, options?: HttpOptions): HttpResponse {
    return this.request("DELETE", url, options);
  }
}

export class HttpResponse {
  /** Where it came from, after any redirects. */
  readonly url: string;
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: [string, string][];
  readonly body: Uint8Array;

  /** @internal */
  constructor(response: host.Response) {
    this.url = response.url;
    this.status = response.status;
    this.headers = response.headers;
    this.body = adopt(response.body);
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** The first of that name. */
  header(name: string): string | undefined {
    return this.headers.find(([key]) => key === name.toLowerCase())?.[1];
  }

  text(): string {
    return toText(this.body);
  }

  json(): unknown {
    try {
      return JSON.parse(this.text());
    } catch (cause) {
      throw new FailedError(`${this.url} answered ${this.status}, and not with JSON.`, { cause });
    }
  }
}
