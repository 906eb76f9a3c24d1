/**
 * Haft plugins in TypeScript and JavaScript.
 *
 * An exported function is a tool. Its parameters of a handle type, such as {@link Dir}, name the
 * slots and rights that it needs, and the others are its arguments. The build reads all of that,
 * and the description, from the types and the comment.
 *
 * ```ts
 * import type { Dir, Read } from "haft-sdk";
 *
 * export function countLines(workspace: Dir<Read>, path: string) {
 *   return { lines: workspace.readText(path).split("\n").length - 1 };
 * }
 * ```
 */

export * from "./content.ts";
export * as context from "./context.ts";
export * from "./errors.ts";
export * from "./handles/client.ts";
export * from "./handles/container.ts";
export * from "./handles/dir.ts";
export * from "./handles/http.ts";
export * from "./handles/keyvalue.ts";
export type * from "./handles/mail-data.ts";
export * from "./handles/mailbox.ts";
export * from "./handles/metrics.ts";
export * from "./handles/queries.ts";
export * from "./handles/repository.ts";
export * from "./handles/workflows.ts";
export type * from "./types.ts";
