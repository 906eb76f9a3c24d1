/** The plugin that is written in each SDK's language, and passes the same tests in all of them. */

import { ConflictError, HaftError } from "haft-sdk";
import type { Dir, Integer, Mailbox, Read, Write } from "haft-sdk";

/** Return the text. */
export function echo(text: string) {
  return { text };
}

/**
 * Count the lines of a text file.
 *
 * @param workspace The files to read and write.
 */
export function countLines(workspace: Dir<Read>, path: string): { lines: Integer } {
  const lines = workspace.readText(path).split("\n");
  return { lines: lines.at(-1) === "" ? lines.length - 1 : lines.length };
}

/**
 * Write the newest messages' subjects to a file, one a line.
 *
 * @param mailbox The mail to list.
 */
export function saveSubjects(
  mailbox: Mailbox<Read>,
  workspace: Dir<Write>,
  path: string,
  limit: Integer = 10,
) {
  const subjects = mailbox.search({ limit }).messages.map((message) => message.subject);
  workspace.write(path, subjects.map((subject) => `${subject}\n`).join(""));
  return { subjects };
}

/** Read a file, and return the error's code, or `ok`. */
export function tryRead(workspace: Dir<Read>, path: string) {
  try {
    workspace.read(path);
    return { code: "ok" };
  } catch (error) {
    if (error instanceof HaftError) return { code: error.code };
    throw error;
  }
}

/** Return a random number. */
export function roll() {
  return { number: Math.random() };
}

/** Fail with a conflict. */
export function refuse(): never {
  throw new ConflictError("it is taken.");
}

function explode(): never {
  throw new Error("boom");
}

/** Fail with an ordinary exception. */
export function crash(): never {
  explode();
}
