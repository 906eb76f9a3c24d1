"""How the large providers' IMAP servers are reported to differ from Dovecot.

The relay passes each whole command through one of these, with its literals as quoted strings.
"""

import re

STRING = rb'"(?:[^"\\]|\\.)*"'
TEXT_KEY = re.compile(rb"\b(FROM|TO|CC|SUBJECT|TEXT|BODY|HEADER \S+) (%s)" % STRING)
NOTHING = b"NOT ALL"

# A keyword that starts with `Gmail` stands in for one of Gmail's labels.
GMAIL_DRAFT = "GmailDraft"
GMAIL_OWN_LABELS = [b"Inbox", b"Sent", b"Draft", b"Starred"]


class RefusedError(Exception):
    """Its argument is the answer, without a tag."""


class Provider:
    """Dovecot as it is. There is one for each connection."""

    copies_drafts_to = ""

    def command(self, words):
        return words

    def answers(self, chunk):
        return chunk


class QQ(Provider):
    """It ignores a search's texts, and so returns everything."""

    def command(self, words):
        return TEXT_KEY.sub(b"ALL", words) if b"SEARCH" in words else words


class NetEase(Provider):
    """It finds no text, opens no folder before ID, and has no MOVE."""

    is_named = False

    def command(self, words):
        self.is_named |= words.startswith(b"ID ")
        if words.startswith((b"SELECT", b"EXAMINE")) and not self.is_named:
            raise RefusedError("NO SELECT Unsafe Login")
        if words.startswith(b"UID MOVE"):
            raise RefusedError("BAD command not support")
        return TEXT_KEY.sub(NOTHING, words) if b"SEARCH" in words else words

    def answers(self, chunk):
        return chunk.replace(b" MOVE ", b" ")


class Exchange(Provider):
    """It has no keywords, and finds nothing outside ASCII."""

    def command(self, words):
        if re.search(rb"SEARCH.*KEYWORD", words):
            raise RefusedError("BAD Command Argument Error. 11")
        if b"SEARCH CHARSET" in words:
            raise RefusedError("NO [BADCHARSET (US-ASCII)] It is not supported.")
        return TEXT_KEY.sub(lambda key: key[0] if key[0].isascii() else NOTHING, words)

    def answers(self, chunk):
        return chunk.replace(b" \\*)", b")")


class Gmail(Provider):
    """A draft is in All Mail too, where only a label marks it. FROM takes no part of an address."""

    copies_drafts_to = "All Mail"
    wants_labels = False

    def command(self, words):
        self.wants_labels = b" X-GM-LABELS" in words
        words = re.sub(rb'FROM "(?![a-z]{3,}@\w+\.\w+")[^"]*"', NOTHING, words)
        return words.replace(b" X-GM-LABELS", b"")

    def answers(self, chunk):
        def relabel(found):
            flags = found[1].split()
            shown = b" ".join(flag for flag in flags if not flag.startswith(b"Gmail"))
            names = [flag[5:] for flag in flags if flag.startswith(b"Gmail")]
            labels = b" X-GM-LABELS (%s)" % b" ".join(
                b'"\\\\%s"' % name if name in GMAIL_OWN_LABELS else name
                for name in names
            )
            return b"FLAGS (%s)%s INTERNAL" % (shown, labels * self.wants_labels)

        chunk = re.sub(rb"FLAGS \(([^)]*)\) INTERNAL", relabel, chunk)
        return chunk.replace(b"IMAP4rev1 ", b"IMAP4rev1 X-GM-EXT-1 ")


PROVIDERS = {
    "dovecot": Provider,
    "qq": QQ,
    "163": NetEase,
    "exchange": Exchange,
    "gmail": Gmail,
}
