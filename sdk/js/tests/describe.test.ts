/** What the build reads from types and comments. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { describe } from "../builder/describe.ts";
import { snakeCase } from "../builder/names.ts";
import { readProject } from "../builder/project.ts";
import { project } from "./support/project.ts";
import type { Json } from "./support/session.ts";

const [string, number, integer, boolean] = ["string", "number", "integer", "boolean"].map(
  (type) => ({ type }),
);

/** The description, as the host would get it. */
function read(code: string, file = "plugin.ts"): Json {
  const prelude = file.endsWith(".ts") ? 'import * as haft from "haft-sdk";' : "";
  return JSON.parse(JSON.stringify(describe(readProject(project({ [file]: prelude + code })))));
}

function tools(code: string, file?: string): Json[] {
  return read(code, file).tools.map((tool: Json) => tool.declaration);
}

function closed(properties: Json, ...required: string[]): Json {
  return {
    type: "object",
    properties,
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}

test("names become snake case", () => {
  const names = ["countLines", "count_lines", "readHTMLPage", "listURLs", "sha256Sum", "_api"];
  assert.deepEqual(names.map(snakeCase), [
    "count_lines",
    "count_lines",
    "read_html_page",
    "list_urls",
    "sha256_sum",
    "api",
  ]);
});

test("a comment gives the descriptions, the names and the limits", () => {
  const [tool] = tools(`
    /**
     * One
     * two.
     *
     * - a
     * - b
     *
     * @param path - The file.
     * @name other
     * @title The other
     * @timeout 5s
     * @fuel 1_000_000
     * @compat
     */
    export const first = (path: string, /** How many. @minimum 1 */ count: haft.Integer = 10) => path + count;
  `);
  assert.deepEqual(tool, {
    name: "other",
    title: "The other",
    description: "One two.\n\n- a\n- b",
    uses: [],
    limits: { timeout: "5s", fuel: 1_000_000 },
    media: false,
    compat: true,
    inputSchema: closed(
      {
        path: { ...string, description: "The file." },
        count: { ...integer, description: "How many.", minimum: 1, default: 10 },
      },
      "path",
    ),
  });
});

test("each kind of type has its schema", () => {
  const cases: [string, Json][] = [
    ["boolean", boolean],
    ["unknown", {}],
    ["true", { ...boolean, enum: [true] }],
    ['"up" | "upper"', { ...string, enum: ["up", "upper"] }],
    ["Colour", { ...string, enum: ["red", "blue"] }],
    ["haft.Integer | null", { anyOf: [integer, { type: "null" }] }],
    ["readonly number[]", { type: "array", items: number }],
    [
      "[string, number?]",
      { type: "array", prefixItems: [string, number], minItems: 1, maxItems: 2 },
    ],
    ["[string, ...number[]]", { type: "array", prefixItems: [string], items: number, minItems: 1 }],
    ["Record<string, boolean>", { type: "object", properties: {}, additionalProperties: boolean }],
    ["{ a: string } & Partial<{ b: number }>", closed({ a: string, b: number }, "a")],
    [
      "{ a: 1 } | { b: string }",
      { anyOf: [closed({ a: { ...number, enum: [1] } }, "a"), closed({ b: string }, "b")] },
    ],
  ];
  const all = tools(`
    enum Colour { Red = "red", Blue = "blue" }
    ${cases.map(([type], index) => `/** T. */ export function t${index}(value: ${type}) {}`).join("\n")}
  `);
  cases.forEach(([type, schema], index) =>
    assert.deepEqual(all[index].inputSchema.properties.value, schema, type),
  );
});

test("a type that contains itself is referred to", () => {
  const [tool] = tools(`
    interface Tree { children: Tree[] }
    /** T. */ export function grow(tree: Tree) { return tree; }
  `);
  const reference = { $ref: "#/$defs/Tree" };
  const children = { type: "array", items: reference };
  assert.deepEqual(tool.inputSchema, {
    ...closed({ tree: reference }, "tree"),
    $defs: { Tree: closed({ children }, "children") },
  });
  assert.deepEqual(
    [tool.outputSchema.type, tool.outputSchema.properties],
    ["object", { children }],
  );
});

test("one object can take all the arguments", () => {
  const [destructured, named, list] = tools(`
    interface Args {
      /** The file. @pattern ^[a-z]+$ */
      path: string;
      deep?: boolean;
    }
    /** T. */ export function a({ path, deep = false }: Args) {}
    /** T. */ export function b(args: Args) {}
    /** T. */ export function c(args: string[]) {}
  `);
  const path = { ...string, description: "The file.", pattern: "^[a-z]+$" };
  assert.deepEqual(
    destructured.inputSchema,
    closed({ path, deep: { ...boolean, default: false } }, "path"),
  );
  assert.deepEqual(named.inputSchema, closed({ path, deep: boolean }, "path"));
  assert.deepEqual(list.inputSchema.required, ["args"]);
});

test("only a tool that always returns an object has an output schema", () => {
  const schemas = tools(`
    /** T. */ export async function a() { return { at: new Date(), n: [1].at(0) }; }
    /** T. */ export function b() { return new haft.Reply({ n: 1 }, haft.Content.text("")); }
    /** T. */ export function c(x: boolean) { return x ? { a: 1 } : { b: "" }; }
    /** T. */ export function d(x: boolean) { return x ? { a: 1 } : undefined; }
    /** T. */ export function e() { return ["text"]; }
    /** T. */ export function f() { return [haft.Content.text("")]; }
  `).map((tool) => tool.outputSchema);
  const open = (properties: Json, name: string) => ({
    type: "object",
    properties,
    required: [name],
  });
  assert.deepEqual(schemas, [
    open({ at: { ...string, format: "date-time" }, n: number }, "at"),
    open({ n: number }, "n"),
    { type: "object", anyOf: [open({ a: number }, "a"), open({ b: string }, "b")] },
    undefined,
    undefined,
    undefined,
  ]);
});

test("handles name slots and rights, and settings have a schema", () => {
  const description = read(`
    type Options = haft.Settings<{ loud?: boolean }>;
    /** T. @param workDir The files. */
    export function a(workDir: haft.Dir<haft.Read>, options: Options, data?: haft.Metrics) {}
    /** T. */
    export function b(workDir: haft.Dir<"write">, mail: haft.Mailbox<"draft" | "send">) {}
  `);
  assert.deepEqual(description.slots, [
    { name: "work_dir", kind: "dir", rights: ["read", "write"], reason: "The files." },
    { name: "data", kind: "metrics", rights: ["read"], reason: "" },
    { name: "mail", kind: "mailbox", rights: ["draft", "send"], reason: "" },
  ]);
  assert.deepEqual(description.settings, closed({ loud: boolean }));
  const use = (slot: string, right: string, optional: boolean) => ({
    slot,
    rights: [right],
    optional,
  });
  assert.deepEqual(
    description.tools.map((tool: Json) => tool.declaration.uses),
    [
      [use("work_dir", "read", false), use("data", "read", true)],
      [use("work_dir", "write", false), use("mail", "draft", false), use("mail", "send", true)],
    ],
  );
});

test("JavaScript has its types in comments", () => {
  const [tool] = tools(
    `/** @import { Dir, Integer } from "haft-sdk" */

     /**
      * Count.
      * @param {Dir<"read">} workspace
      * @param {string} path The file.
      * @param {Integer} [limit]
      */
     export function countLines(workspace, path, limit = 3) {
       return { lines: workspace.readText(path).split("\\n", limit).length };
     }`,
    "plugin.js",
  );
  assert.deepEqual(tool.uses, [{ slot: "workspace", rights: ["read"], optional: false }]);
  assert.deepEqual(
    tool.inputSchema,
    closed(
      { path: { ...string, description: "The file." }, limit: { ...integer, default: 3 } },
      "path",
    ),
  );
  assert.deepEqual(tool.outputSchema.properties, { lines: number });
});

const MISTAKES: [what: string, code: string, message: RegExp][] = [
  [
    "a Map",
    "/** T. */ export function t(a: { b: Map<string, 1>[] }) {}",
    /plugin.ts:2: `a.b\[\]` is a `Map<string, 1>`, which has no JSON Schema. Use a `Record`/,
  ],
  [
    "a bigint in a result",
    "/** T. */ export const t = () => ({ n: 1n });",
    /`result.n` is a `bigint`.*`Integer`/,
  ],
  [
    "bytes in a result",
    "/** T. */ export const t = () => new Uint8Array();",
    /`result` is a `Uint8Array.*base64/,
  ],
  [
    "a Date as an argument",
    "/** T. */ export function t(at: Date) {}",
    /`at` is a `Date`.*date-time/,
  ],
  ["a callback", "/** T. */ export function t(f: () => void) {}", /`f` is a `\(\) => void`/],
  [
    "a type that never ends",
    "type G<T> = { next: G<T[]> };\n/** T. */ export function t(g: G<1>) {}",
    /`g` is a `G<1>`/,
  ],
  [
    "a parameter with no type",
    "/** T. */ export function t(a) {}",
    /'a' implicitly has an 'any' type/,
  ],
  [
    "a method without its right",
    '/** T. */ export const t = (d: haft.Dir<"read">) => d.write("a", "");',
    /Add the right/,
  ],
  ["a missing comment", "export function helper() {}", /`helper` is exported, so it needs a/],
  [
    "two names that become one",
    "/** T. */ export function aB() {}\n/** T. */ export function a_b() {}",
    /`a_b` is the name of another/,
  ],
  [
    "one slot of two kinds",
    '/** T. */ export function a(x: haft.Dir<"read">) {}\n/** T. */ export function b(x: haft.Metrics) {}',
    /the slot `x` is a metrics here/,
  ],
  [
    "two types of settings",
    "/** T. */ export function a(s: haft.Settings<{ a: 1 }>) {}\n/** T. */ export function b(s: haft.Settings<{ b: 1 }>) {}",
    /one `settings` table/,
  ],
  [
    "an argument beside `args`",
    "/** T. */ export function t(args: { a: 1 }, b: string) {}",
    /`b` can't be beside it/,
  ],
  [
    "a limit that isn't a number",
    "/** T. @fuel lots */ export function t() {}",
    /`@fuel` takes a number/,
  ],
  [
    "a constraint on a function",
    "/** T. @minimum 1 */ export function t(n: number) {}",
    /`@minimum` belongs/,
  ],
  [
    "a variable that the URI lacks",
    "/** T. @resource a://{b} */ export const t = (c: string) => c;",
    /has no `\{c\}`/,
  ],
  [
    "a resource that returns an object",
    "/** T. @resource a://b */ export const t = () => ({});",
    /A resource is a string/,
  ],
  [
    "a prompt that takes a number",
    '/** T. @prompt */ export const t = (n: number) => "";',
    /`n` must be one/,
  ],
  [
    "completing what isn't there",
    '/** @completes a.b */ export const t = () => [""];',
    /must name a prompt's argument/,
  ],
  ["no exports", "", /exports no function/],
];

for (const [what, code, message] of MISTAKES) {
  test(`the build explains ${what}`, () => assert.throws(() => read(`\n${code}`), message));
}
