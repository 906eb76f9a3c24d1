/** Types that the build gives a meaning to. */

export type Read = "read";
export type Write = "write";
export type ReadWrite = Read | Write;

/** A number whose schema says `integer`. */
export type Integer = number & { readonly __integer?: never };

/** The operator's `settings` table, as a parameter. `T` gives the manifest its schema. */
export type Settings<T> = T & { readonly __settings?: [T] };

export type JsonObject = Record<string, unknown>;

/** Bytes, or text to be written as UTF-8. */
export type Data = Uint8Array | string;

/** What signatures can't say. Export it as `plugin`. */
export interface Plugin {
  /** The default is the package's name. */
  name?: string;
  /** `reason` replaces the parameter's comment. `many` lets the operator put several grants in the slot. */
  slots?: Record<string, { reason?: string; many?: boolean }>;
  /** Runs when the plugin loads, and keeps it from loading by throwing. `grants` has each slot's descriptions. */
  validate?(settings: JsonObject, grants: Record<string, JsonObject[]>): void;
}

/**
 * One tool for each item of a grant, such as a container's commands. Export an object that
 * `satisfies` this.
 */
export interface Family {
  /** Takes a grant's description, such as a `ContainerGrant`. */
  members(grant: never): Member[];
  /** Takes the handle, the item's name, and the arguments as one object. */
  call(...parameters: never[]): unknown;
}

/** A tool that is named after its item, and may use that item alone. */
export interface Member {
  item: string;
  description: string;
  inputSchema: JsonObject;
}
