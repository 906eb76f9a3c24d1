/** Git repositories. `wit/repository.wit` has each operation's errors and limits. */

import * as host from "haft:plugin/repository@1.0.0";

import { attempt, toU32 } from "../boundary.ts";
import type { Integer, Read } from "../types.ts";

export type RepositoryRight = Read | "commit" | "branch" | "push" | "delete";
export type Change = host.Change;
export type WorkTree = host.WorkTree;
export type Comparison = host.Comparison;
export type BranchInfo = host.BranchInfo;
export type Omission = host.Omission;
export type Restored = host.Restored;

/** What a commit or the index has at a path. */
export type GitContents = host.Contents;

export interface RepositoryGrant {
  path: string;
  access: RepositoryRight[];
  branches: string[];
}

/** One side of a comparison. */
export type Side =
  | { revision: string }
  | { parentOf: string }
  | { mergeBase: [string, string] }
  | "index"
  | "work-tree";

export interface CommitInfo {
  id: string;
  parents: string[];
  /** `Name <address>` */
  author: string;
  time: Date;
  /** The author's minutes east of UTC. */
  offset: Integer;
  message: string;
}

export interface DiffOptions {
  /** Files, directories and globs. The default is everything. */
  paths?: string[];
  /** Lines around each change. The default is 3. */
  context?: number;
  /** The number of the first change to have a patch. */
  first?: number;
  /** Patches stop once they pass this. */
  bytes?: number;
}

export interface LogOptions {
  /** It may be a range, `a..b`. The default is `HEAD`. */
  revision?: string;
  /** Only the commits that changed these files, directories and globs. */
  paths?: string[];
  since?: Date;
  until?: Date;
  skip?: number;
  /** The default is 100, and the most 1,000. */
  count?: number;
}

function side(given: Side): host.Side {
  if (typeof given === "string") return { tag: given };
  if ("revision" in given) return { tag: "revision", val: given.revision };
  if ("parentOf" in given) return { tag: "parent-of", val: given.parentOf };
  return { tag: "merge-base", val: given.mergeBase };
}

function seconds(date: Date | undefined): bigint | undefined {
  return date && BigInt(Math.floor(date.getTime() / 1000));
}

function commitInfo(commit: host.CommitInfo): CommitInfo {
  return { ...commit, time: new Date(Number(commit.time) * 1000) };
}

/** The repositories in one slot. */
export class Repositories<in R extends RepositoryRight> {
  readonly #slot: string;

  /** @internal */
  constructor(slot: string) {
    this.#slot = slot;
  }

  /** The one that holds `path`, or the first. */
  at(path?: string): Repository<R> {
    return new Repository(attempt(() => host.Repository.open(this.#slot, path)));
  }
}

export class Repository<in R extends RepositoryRight> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Repository;

  /** @internal */
  constructor(handle: host.Repository) {
    this.#handle = handle;
  }

  /** What the last operation left out. Pass the messages on to the caller. */
  omissions(): Omission[] {
    return this.#handle.omissions();
  }

  status(this: Repository<Read>): WorkTree {
    return attempt(() => this.#handle.status());
  }

  diff(this: Repository<Read>, from: Side, to: Side, options: DiffOptions = {}): Comparison {
    const { paths = [], context = 3, first = 0, bytes = Infinity } = options;
    return attempt(() =>
      this.#handle.diff(side(from), side(to), paths, toU32(context), toU32(first), toU32(bytes)),
    );
  }

  /** Newest first. */
  log(this: Repository<Read>, options: LogOptions = {}): CommitInfo[] {
    const { revision = "HEAD", paths = [], since, until, skip = 0, count = 100 } = options;
    return attempt(() =>
      this.#handle.history(
        revision,
        paths,
        seconds(since),
        seconds(until),
        toU32(skip),
        toU32(count),
      ),
    ).map(commitInfo);
  }

  /** A file or directory as a commit has it, or with `null` as the index does. */
  read(this: Repository<Read>, path: string, revision: string | null = "HEAD"): GitContents {
    return attempt(() => this.#handle.read(revision ?? undefined, path));
  }

  /** By name, with or without a revision in their history. */
  branches(
    this: Repository<Read>,
    { contains, lacks }: { contains?: string; lacks?: string } = {},
  ): BranchInfo[] {
    return attempt(() => this.#handle.branches(contains, lacks));
  }

  /** Stages what has changed in files, directories or globs, and returns it. */
  add(this: Repository<"commit">, paths: string[]): Change[] {
    return attempt(() => this.#handle.add(paths));
  }

  /** Unstages everything, and returns it. */
  reset(this: Repository<"commit">): Change[] {
    return attempt(() => this.#handle.reset());
  }

  /** Unstages files, directories or globs, and returns them. */
  unstage(this: Repository<"commit">, paths: string[]): Change[] {
    return attempt(() => this.#handle.unstage(paths));
  }

  /** Makes files in the work tree what they are in `source`, or else in the index. */
  restore(
    this: Repository<"commit" | "branch">,
    paths: string[],
    { source, permanent = false }: { source?: string; permanent?: boolean } = {},
  ): Restored {
    return attempt(() => this.#handle.restore(paths, source, permanent));
  }

  commit(this: Repository<"commit">, message: string): CommitInfo {
    return commitInfo(attempt(() => this.#handle.commit(message)));
  }

  /** Returns whether it is new. */
  createBranch(this: Repository<"branch">, name: string, base = "HEAD"): boolean {
    return attempt(() => this.#handle.createBranch(name, base));
  }

  checkout(this: Repository<"branch">, branch: string): void {
    attempt(() => this.#handle.checkout(branch));
  }

  /** Returns where it was. */
  deleteBranch(this: Repository<"delete">, name: string): string {
    return attempt(() => this.#handle.deleteBranch(name));
  }

  /** Returns whether anything was sent. */
  push(this: Repository<"push">, branch?: string): boolean {
    return attempt(() => this.#handle.push(branch));
  }
}
