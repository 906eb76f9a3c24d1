"""What the host says about mail. A mail's sender wrote most of it."""

from dataclasses import dataclass, field


@dataclass
class Account:
    account: str
    address: str
    access: list[str]


@dataclass
class Folder:
    """A folder.

    Attributes:
        role: inbox, sent, drafts, archive, junk or trash.
    """

    name: str
    role: str | None
    messages: int | None
    unread: int | None


@dataclass(kw_only=True)
class Person:
    """A sender or a recipient.

    Attributes:
        name: Whatever the sender wrote. It may be empty, or look like another address.
    """

    name: str = ""
    address: str


@dataclass
class Summary:
    """A message's headers.

    Attributes:
        date: RFC 3339.
        automatic: Whether a program or a list sent it.
    """

    id: str
    folder: str
    date: str
    from_: Person | None
    to: list[Person]
    cc: list[Person]
    reply_to: list[Person]
    subject: str
    message_id: str | None
    size: int
    unread: bool | None
    answered: bool
    automatic: bool
    labels: list[str]
    flagged: bool = False


@dataclass
class Page:
    """Messages, the latest arrival first. Unless `cursor` is None, search again `before` it.

    Attributes:
        partial: The reasons why matches may have been missed.
    """

    folder: str
    messages: list[Summary]
    cursor: str | None
    searched_bodies: bool
    partial: list[str] = field(default_factory=list)


@dataclass
class Moved:
    """Where a message is after a move. `id` is None if the server didn't show it."""

    folder: str
    id: str | None


@dataclass
class Forward:
    """A message that goes below a draft's text, with its `text` as the plugin has read it."""

    id: str
    text: str


@dataclass
class Copied:
    """A part of another message, which the host attaches. The empty `section` is all of it."""

    id: str
    section: str
    name: str


@dataclass
class Thread:
    """Messages, the oldest first."""

    messages: list[Summary]
    complete: bool


@dataclass
class Part:
    """A node of a message's MIME tree. `section` is for `Mailbox.read`."""

    section: str
    depth: int
    media_type: str
    size: int
    header: bytes


@dataclass
class Claim:
    """A thread as it stood, for a draft to answer."""

    claim: str
    expires_at: str
    replies_to: str
    participants: list[str]
    messages: list[Summary]


@dataclass
class Attachment:
    """A file to send."""

    name: str
    media_type: str
    content: bytes


@dataclass
class Attached:
    name: str
    media_type: str
    size: int


@dataclass
class Caution:
    """One of a draft's warnings."""

    code: str
    message: str


@dataclass
class Earlier:
    """A message in a draft's thread."""

    id: str
    date: str
    from_: str
    subject: str


@dataclass
class Preview:
    """A draft, read back from its frozen bytes.

    Attributes:
        state: open, queued, expired, sending, sent, unknown, rejected or closed.
        external: The recipients outside the organisation.
    """

    draft: str
    state: str
    note: str | None
    approval: str | None
    warnings: list[Caution]
    from_: str
    to: list[str]
    cc: list[str]
    bcc: list[str]
    external: list[str]
    subject: str
    attachments: list[Attached]
    replies_to: str | None
    last_message_at: str | None
    thread: list[Earlier]
    message_id: str
    expires_at: str
    evidence: str
    text: str
    html: str | None


@dataclass
class Sent:
    summary: str
    draft: str
    state: str
    message_id: str
    recipients: list[str]
    sent_at: str


@dataclass
class SignIn:
    """How signing in to one server went."""

    protocol: str
    server: str
    ok: bool
    detail: str


@dataclass
class Provider:
    provider: str
    title: str
    domains: list[str]
    imap: str
    pop3: str
    smtp: str
    sign_in: str
