"""Mail. `wit/mailbox.wit` has each operation's errors and limits, and `haft.mail` the results."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from . import mail
from ._host import call, interface, strings, unsigned
from ._json import dumps, given
from ._shape import parse, prepare
from .handle import Handle, R_co, Read, Rights

_mailbox = interface("mailbox")


class Label(Rights):
    """The right to label messages."""

    names = ("label",)


class Organize(Rights):
    """The right to move messages, and to mark them as read or flagged."""

    names = ("organize",)


class Draft(Rights):
    """The right to make drafts."""

    names = ("draft",)


class ReadDraft(Read, Draft):
    """The rights to read, claim threads and make drafts."""


class Inspect(Rights):
    """The right to look at the caller's own drafts."""

    names = ("preview",)


class Send(Draft):
    """The right to make drafts and commit them, and to skip approval if `send` was granted."""

    if_granted = ("send",)


def providers(domain: str) -> list[mail.Provider]:
    """The providers whose servers Haft knows, with the settings for an address at `domain`."""
    return parse(list[mail.Provider], call(_mailbox.providers, domain))


class Mailbox(Handle[R_co]):
    """The mailboxes in one slot. An `account` is a grant's name or address, by default the first."""

    kind = "mailbox"
    rights = ("read", "label", "organize", "draft", "preview", "send")

    @classmethod
    def _resource(cls) -> Any:
        return _mailbox.Mailbox

    def accounts(self) -> list[mail.Account]:
        return parse(list[mail.Account], call(self._handle.accounts))

    def folders(self: Mailbox[Read], account: str | None = None) -> list[mail.Folder]:
        return parse(list[mail.Folder], call(self._handle.folders, account))

    def search(
        self: Mailbox[Read],
        *words: str,
        account: str | None = None,
        folder: str | None = None,
        from_: str | None = None,
        to: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        has_attachment: bool | None = None,
        attachment: str | None = None,
        unread: bool | None = None,
        label: str | None = None,
        without_label: str | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> mail.Page:
        """Lists the messages that have all of `words`. `before` is a message's id, or a cursor."""
        wanted = given(
            words=words,
            account=account,
            folder=folder,
            from_=from_,
            to=to,
            since=since and int(since.timestamp()),
            until=until and int(until.timestamp()),
            has_attachment=has_attachment,
            attachment=attachment,
            unread=unread,
            label=label,
            without_label=without_label,
            limit=limit,
            before=before,
        )
        return parse(mail.Page, call(self._handle.search, dumps(wanted)))

    def summary(self: Mailbox[Read], id: str) -> mail.Summary:
        return parse(mail.Summary, call(self._handle.summary, id))

    def thread(self: Mailbox[Read], id: str) -> mail.Thread:
        return parse(mail.Thread, call(self._handle.thread, id))

    def parts(self: Mailbox[Read], id: str) -> list[mail.Part]:
        """Empty when only the whole message can be read."""
        return [mail.Part(**vars(part)) for part in call(self._handle.parts, id)]

    def read(
        self: Mailbox[Read], id: str, section: str = "", *, limit: int = 64 << 20
    ) -> bytes:
        """A part, in its transfer encoding, or by default the whole message, for `email` to parse."""
        return bytes(call(self._handle.read, id, section, unsigned("limit", limit, 32)))

    def probe(
        self: Mailbox[Read],
        account: str | None = None,
        *,
        incoming: bool = True,
        outgoing: bool = True,
    ) -> list[mail.SignIn]:
        return parse(
            list[mail.SignIn], call(self._handle.probe, account, incoming, outgoing)
        )

    def label(self: Mailbox[Label], id: str, label: str) -> bool:
        """Returns whether the server keeps it. If not, Haft does."""
        return bool(call(self._handle.label, id, label))

    def unlabel(self: Mailbox[Label], id: str, label: str) -> bool:
        """Returns whether the message had it."""
        return bool(call(self._handle.unlabel, id, label))

    def move_to(self: Mailbox[Organize], id: str, folder: str) -> mail.Moved:
        """`folder` is a name or a role. The message gets a new id."""
        return parse(mail.Moved, call(self._handle.move_to, id, folder))

    def mark(
        self: Mailbox[Organize],
        id: str,
        *,
        read: bool | None = None,
        flagged: bool | None = None,
    ) -> None:
        """None leaves that mark as it is."""
        call(self._handle.mark, id, read, flagged)

    def claim(self: Mailbox[ReadDraft], id: str) -> mail.Claim:
        return parse(mail.Claim, call(self._handle.claim, id))

    def draft(
        self: Mailbox[Draft],
        text: str,
        *,
        evidence: str,
        claim: str | None = None,
        reply_all: bool = False,
        to: str | Sequence[str] = (),
        cc: str | Sequence[str] = (),
        bcc: str | Sequence[str] = (),
        subject: str | None = None,
        html: str | None = None,
        attachments: Sequence[mail.Attachment] = (),
        account: str | None = None,
        forward: mail.Forward | None = None,
        copies: Sequence[mail.Copied] = (),
        sources: str | Sequence[str] = (),
    ) -> mail.Preview:
        """Without a `claim` it needs `to` and `subject`. Only the reviewer sees `evidence`.

        The last three take from other messages, and need the right to read too.
        """
        request = given(
            text=text,
            evidence=evidence,
            claim=claim,
            reply_all=reply_all,
            to=strings(to),
            cc=strings(cc),
            bcc=strings(bcc),
            subject=subject,
            html=html,
            account=account,
            forward=forward and vars(forward),
            copies=[vars(copy) for copy in copies],
            sources=strings(sources),
        )
        files = [_mailbox.Attachment(**vars(file)) for file in attachments]
        return parse(mail.Preview, call(self._handle.draft, dumps(request), files))

    def preview(self: Mailbox[Inspect], draft: str) -> mail.Preview:
        return parse(mail.Preview, call(self._handle.preview, draft))

    def commit(self: Mailbox[Send], draft: str) -> mail.Sent:
        """Sends a draft, at most once. `ApprovalRequired` is for the caller, so don't catch it."""
        return parse(mail.Sent, call(self._handle.commit, draft))


prepare(list[mail.Provider], list[mail.Account], list[mail.Folder], list[mail.SignIn])
prepare(mail.Moved)
prepare(mail.Page, mail.Summary, mail.Thread, mail.Claim, mail.Preview, mail.Sent)
