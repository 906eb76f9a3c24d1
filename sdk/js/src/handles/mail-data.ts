/** What the host says about mail, and what it is asked. Fields have the names that its JSON has. */

import type { Data, Integer } from "../types.ts";

export interface MailboxGrant {
  account: string;
  address: string;
  access: string[];
  /** Null is no restriction, as it is for `recipients`. */
  folders: string[] | null;
  recipients: string[] | null;
}

export interface MailFolder {
  name: string;
  /** inbox, sent, drafts, archive, junk or trash. */
  role?: string | null;
  messages?: Integer | null;
  unread?: Integer | null;
}

export interface Person {
  /** Whatever the sender wrote. It may be empty, or look like another address. */
  name?: string;
  address: string;
}

/** A message's headers. */
export interface MailSummary {
  id: string;
  folder: string;
  /** RFC 3339. */
  date: string;
  from?: Person | null;
  to: Person[];
  cc: Person[];
  reply_to: Person[];
  subject: string;
  message_id?: string | null;
  size: Integer;
  unread?: boolean | null;
  answered: boolean;
  flagged?: boolean;
  /** Whether a program or a list sent it. */
  automatic: boolean;
  labels: string[];
}

export interface MailFilter {
  account?: string;
  folder?: string;
  /** Each must occur. */
  words?: string[];
  from?: string;
  to?: string;
  since?: Date;
  until?: Date;
  has_attachment?: boolean;
  /** Part of an attachment's name. */
  attachment?: string;
  unread?: boolean;
  label?: string;
  without_label?: string;
  /** The default is 20, and the most 200. */
  limit?: Integer;
  /** A message's id, or a page's cursor. */
  before?: string;
}

export interface MailPage {
  folder: string;
  messages: MailSummary[];
  cursor?: string | null;
  searched_bodies: boolean;
  /** The reasons why matches may have been missed. */
  partial?: string[];
}

/** Where a message is after a move. */
export interface MovedMail {
  folder: string;
  /** Its new id, if the server showed it. */
  id?: string | null;
}

export interface MailThread {
  /** Oldest first. */
  messages: MailSummary[];
  /** False if only a folder's newest messages could be looked at. */
  complete: boolean;
}

/** A node of a message's MIME tree. */
export interface MailPart {
  section: string;
  depth: Integer;
  mediaType: string;
  /** In its transfer encoding. */
  size: Integer;
  header: Uint8Array;
}

export interface Attachment {
  name: string;
  mediaType: string;
  content: Data;
}

export interface Claim {
  claim: string;
  expires_at: string;
  /** The id of the message that a draft will answer. */
  replies_to: string;
  participants: string[];
  messages: MailSummary[];
}

/** Without a claim, it needs `to` and `subject`. */
export interface DraftRequest {
  text: string;
  /** For the reviewer. It stays out of the mail. */
  evidence: string;
  account?: string;
  claim?: string;
  html?: string;
  subject?: string;
  reply_all?: boolean;
  to?: string[];
  cc?: string[];
  bcc?: string[];
  /** A message that goes below `text`. This and the next two need the right to read too. */
  forward?: { id: string; text: string };
  /** Parts of other messages, which the host attaches. The empty section is a whole message. */
  copies?: { id: string; section: string; name: string }[];
  /** The ids of any other messages that its attachments came from. */
  sources?: string[];
}

/** A draft, read back from its frozen bytes. */
export interface DraftPreview {
  draft: string;
  /** open, queued, expired, sending, sent, unknown, rejected or closed. */
  state: string;
  note?: string | null;
  approval?: string | null;
  warnings: { code: string; message: string }[];
  account: string;
  from: string;
  to: string[];
  cc: string[];
  bcc: string[];
  /** The recipients outside the organisation. */
  external: string[];
  subject: string;
  attachments: { name: string; media_type: string; size: Integer; digest: string }[];
  replies_to?: string | null;
  last_message_at?: string | null;
  thread: { id: string; date: string; from: string; subject: string }[];
  message_id: string;
  expires_at: string;
  evidence: string;
  text: string;
  html?: string | null;
}

export interface SentMail {
  summary: string;
  draft: string;
  state: string;
  message_id: string;
  recipients: string[];
  sent_at: string;
}

export interface MailProbe {
  protocol: string;
  server: string;
  ok: boolean;
  detail: string;
}

export interface MailProvider {
  provider: string;
  title: string;
  domains: string[];
  imap: string;
  pop3: string;
  smtp: string;
  sign_in: string;
}
