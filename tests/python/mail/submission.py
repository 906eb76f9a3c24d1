"""An SMTP server that keeps what it accepts, relays nothing, and fails once when told to."""

import asyncio
import base64
import email
import email.message
import email.policy
import ssl
from collections.abc import Callable

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session
from dovecot import PASSWORD
from issuer import Issuer


def describe(raw: bytes) -> dict:
    """A message as Python's own parser reads it."""
    message = email.message_from_bytes(raw, policy=email.policy.default)
    text, html = (message.get_body([kind]) for kind in ["plain", "html"])
    files = message.iter_attachments()
    return {
        "raw": raw.decode("latin-1"),
        "headers": {
            name.lower(): str(value).strip() for name, value in message.items()
        },
        "text": None
        if text is None
        else text.get_content().replace("\r\n", "\n").strip(),
        "html": None if html is None else html.get_content(),
        "files": {f.get_filename(): content(f).decode("latin-1") for f in files},
    }


def content(file: email.message.Message) -> bytes:
    """The parser takes an attached mail apart too."""
    if file.is_multipart():
        return file.get_payload(0).as_bytes()
    return file.get_payload(decode=True)


class Submission:
    def __init__(self, issuer: Issuer, file_in_sent: Callable[[bytes], object]) -> None:
        self.issuer = issuer
        self.file_in_sent = file_in_sent
        self.accepted: list[dict] = []
        self.data_commands = 0
        self.fault = ""
        self.released = asyncio.Event()

    async def listen(self, tls: ssl.SSLContext) -> dict[str, int]:
        async def port(wrap: ssl.SSLContext | None, **options: object) -> int:
            def protocol() -> SMTP:
                return SMTP(
                    self,
                    hostname="localhost",
                    authenticator=check,
                    data_size_limit=0,
                    **options,
                )

            loop = asyncio.get_running_loop()
            server = await loop.create_server(protocol, "127.0.0.1", 0, ssl=wrap)
            return server.sockets[0].getsockname()[1]

        return {
            "smtp": await port(None, tls_context=tls, require_starttls=True),
            "smtps": await port(tls, auth_require_tls=False),
            "smtp_without_tls": await port(None, auth_require_tls=False),
        }

    async def auth_XOAUTH2(self, _: SMTP, words: list[str]) -> AuthResult:
        token = base64.b64decode(words[1]).decode().partition("Bearer ")[2].rstrip("\1")
        return AuthResult(success=token in self.issuer.valid, handled=False)

    async def handle_RCPT(
        self,
        _: SMTP,
        session: Session,
        envelope: Envelope,
        address: str,
        _options: list,
    ) -> str:
        if not session.authenticated:
            return "530 5.7.0 sign in first"
        if address.startswith("nobody@"):
            return "550 5.1.1 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, _: Session, envelope: Envelope) -> str:
        fault, self.fault = self.fault, ""
        self.data_commands += 1
        if fault[:1].isdigit():
            return fault
        raw = envelope.original_content
        self.accepted.append(
            {"from": envelope.mail_from, "to": envelope.rcpt_tos} | describe(raw)
        )
        if fault == "file in sent":
            await asyncio.to_thread(self.file_in_sent, raw)
        elif fault == "hang up":
            server.transport.abort()
        elif fault == "stall":
            await self.released.wait()
        return "250 queued"


def check(
    _: SMTP, _session: Session, _envelope: Envelope, _how: str, given: LoginPassword
) -> AuthResult:
    return AuthResult(success=given.password.decode() == PASSWORD, handled=False)
