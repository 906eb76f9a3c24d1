/** Mail. `wit/mailbox.wit` has each operation's errors and limits. */

import * as host from "haft:plugin/mailbox@1.0.0";

import { adopt, attempt, decode, encode, toBytes, toU32 } from "../boundary.ts";
import type { Read } from "../types.ts";
import type * as mail from "./mail-data.ts";

/** A tool uses `send` if it was granted, and is offered without it too. */
export type MailboxRight = Read | "label" | "organize" | "draft" | "preview" | "send";

/** The providers whose servers Haft knows, with the settings for an address at `domain`. */
export function mailProviders(domain: string): mail.MailProvider[] {
  return decode(() => host.providers(domain));
}

/** The mailboxes in one slot. */
export class Mailbox<in R extends MailboxRight> {
  declare protected readonly rights: (right: R) => void;
  readonly #handle: host.Mailbox;

  /** @internal */
  constructor(slot: string) {
    this.#handle = attempt(() => host.Mailbox.open(slot));
  }

  accounts(): mail.MailboxGrant[] {
    return decode(() => this.#handle.accounts());
  }

  folders(this: Mailbox<Read>, account?: string): mail.MailFolder[] {
    return decode(() => this.#handle.folders(account));
  }

  /** Lists a folder, the latest arrival first. */
  search(this: Mailbox<Read>, filter: mail.MailFilter = {}): mail.MailPage {
    const [since, until] = [filter.since, filter.until].map(
      (time) => time && Math.floor(time.getTime() / 1000),
    );
    return decode(() => this.#handle.search(encode({ ...filter, since, until })));
  }

  summary(this: Mailbox<Read>, id: string): mail.MailSummary {
    return decode(() => this.#handle.summary(id));
  }

  thread(this: Mailbox<Read>, id: string): mail.MailThread {
    return decode(() => this.#handle.thread(id));
  }

  /** Empty when only the whole message can be read. */
  parts(this: Mailbox<Read>, id: string): mail.MailPart[] {
    const parts = attempt(() => this.#handle.parts(id));
    return parts.map((part) => ({ ...part, size: Number(part.size), header: adopt(part.header) }));
  }

  /** A part's body, still in its transfer encoding. With no `section`, the whole message. */
  read(this: Mailbox<Read>, id: string, { section = "", limit = Infinity } = {}): Uint8Array {
    return adopt(attempt(() => this.#handle.read(id, section, toU32(limit))));
  }

  /** Signs in to the servers. */
  probe(
    this: Mailbox<Read>,
    options: { account?: string; incoming?: boolean; outgoing?: boolean } = {},
  ): mail.MailProbe[] {
    const { account, incoming = true, outgoing = true } = options;
    return decode(() => this.#handle.probe(account, incoming, outgoing));
  }

  /** Returns whether the server keeps it. If not, Haft does. */
  label(this: Mailbox<"label">, id: string, label: string): boolean {
    return attempt(() => this.#handle.label(id, label));
  }

  /** Returns whether the message had it. */
  unlabel(this: Mailbox<"label">, id: string, label: string): boolean {
    return attempt(() => this.#handle.unlabel(id, label));
  }

  /** `folder` is a name or a role. The message gets a new id. */
  moveTo(this: Mailbox<"organize">, id: string, folder: string): mail.MovedMail {
    return decode(() => this.#handle.moveTo(id, folder));
  }

  /** A mark that is left out stays as it is. */
  mark(this: Mailbox<"organize">, id: string, marks: { read?: boolean; flagged?: boolean }): void {
    attempt(() => {
      this.#handle.mark(id, marks.read, marks.flagged);
    });
  }

  /** Notes a thread as it stands, for a draft to answer. */
  claim(this: Mailbox<Read | "draft">, id: string): mail.Claim {
    return decode(() => this.#handle.claim(id));
  }

  draft(
    this: Mailbox<"draft">,
    request: mail.DraftRequest,
    attachments: mail.Attachment[] = [],
  ): mail.DraftPreview {
    const files = attachments.map((file) => ({ ...file, content: toBytes(file.content) }));
    return decode(() => this.#handle.draft(encode(request), files));
  }

  preview(this: Mailbox<"preview">, draft: string): mail.DraftPreview {
    return decode(() => this.#handle.preview(draft));
  }

  /** Sends a draft, at most once. An `ApprovalRequiredError` is for the caller, so let it pass. */
  commit(this: Mailbox<"draft">, draft: string): mail.SentMail {
    return decode(() => this.#handle.commit(draft));
  }
}
