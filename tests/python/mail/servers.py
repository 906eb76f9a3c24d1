"""Usage: servers.py RIGS_DIR [FOLDERS_JSON]

Starts the mail servers, and prints their ports. Each line on stdin is then a JSON array of a
`Servers` method and its arguments, and is answered with a line. They all stop when stdin ends.
"""

import asyncio
import base64
import imaplib
import json
import logging
import re
import shutil
import ssl
import sys
import tempfile
from pathlib import Path

from dovecot import PASSWORD, USERS, Dovecot, certify
from issuer import Issuer
from providers import PROVIDERS
from relay import Relay
from submission import Submission, describe

FOLDERS = {
    "Sent": "\\Sent",
    "Drafts": "\\Drafts",
    "Archive": "\\Archive",
    "Finance": "",
}


class Servers:
    """What a colleague does in a mail program, and what a test looks at or breaks."""

    def __init__(self, dovecot: Dovecot, issuer: Issuer) -> None:
        self.dovecot, self.issuer = dovecot, issuer
        self.relay = Relay(
            dovecot.ports["imap"],
            lambda folder, flags, raw: self.imap(
                "APPEND", f'"{folder}"', flags, None, raw
            ),
        )
        self.smtp = Submission(
            issuer, lambda raw: self.imap("APPEND", "Sent", "", None, raw)
        )
        self.user = USERS[0]

    def imap(self, *command: object, folder: str = "", readonly: bool = False) -> list:
        with imaplib.IMAP4("127.0.0.1", self.dovecot.ports["imap"]) as imap:
            imap.login(self.user, PASSWORD)
            if folder:
                imap.select(f'"{folder}"', readonly)
            status, data = getattr(imap, command[0].lower())(*command[1:])
            assert status == "OK", data
            return data

    def act_as(self, user: str) -> None:
        self.user = user

    def put(
        self, folder: str, raw: str, flags: str = "", arrived: int | None = None
    ) -> int:
        data = self.imap("APPEND", f'"{folder}"', flags, arrived, base64.b64decode(raw))
        return int(re.search(rb"APPENDUID \d+ (\d+)", data[0])[1])

    def in_folder(self, folder: str, *command: str) -> None:
        self.imap(*command, folder=folder)

    def recreate(self, folder: str) -> None:
        self.imap("DELETE", folder)
        self.imap("CREATE", folder)

    def messages(self, folder: str) -> list[dict]:
        data = self.imap(
            "UID", "FETCH", "1:*", "(FLAGS BODY.PEEK[])", folder=folder, readonly=True
        )
        found = [item for item in data if isinstance(item, tuple)]
        return [{"flags": start.decode()} | describe(raw) for start, raw in found]

    def fill(self, folder: str, count: int) -> int:
        """Writes files, as appending 50,000 would take minutes. Returns their size."""
        top = self.dovecot.home / "users" / self.user / "mail"
        self.imap("CREATE", folder)
        size = 0
        for number in range(count):
            raw = (
                f"From: Customer {number} <c{number}@customer.test>\r\nTo: {self.user}\r\n"
                f"Subject: Order {number}\r\nMessage-ID: <{number}.{folder}@fill>\r\n"
                f"Date: Mon, 5 Jan 2026 10:00:00 +0000\r\n\r\nWhere is order {number}?\r\n"
            )
            name = f"{1_700_000_000 + number}.fill,S={len(raw)},W={len(raw)}:2,"
            size += (top / folder / "cur" / name).write_text(raw)
        self.dovecot.give(top)
        self.imap("NOOP", folder=folder)
        return size

    async def seen(self) -> dict:
        return {
            "accepted": self.smtp.accepted,
            "data_commands": self.smtp.data_commands,
            "commands": self.relay.commands,
            "bytes_down": self.relay.bytes_down,
            "connections": self.relay.connections,
            "tokens_issued": self.issuer.issued,
        }

    async def smtp_fault(self, fault: str) -> None:
        self.smtp.fault = fault

    async def release(self) -> None:
        self.smtp.released.set()

    async def imap_faults(
        self, faults: dict[str, str], erase: list[str] | None = None
    ) -> None:
        self.relay.faults, self.relay.erase = faults, erase or []

    async def behave_as(self, provider: str) -> None:
        self.relay.provider = PROVIDERS[provider]
        self.relay.cut_all()

    async def cut_connections(self) -> None:
        self.relay.cut_all()

    async def revoke_tokens(self) -> None:
        self.issuer.valid.clear()


async def serve(home: Path, servers: Servers) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(home / "server.pem", home / "server.key")
    ports = servers.dovecot.ports | await servers.smtp.listen(tls)
    ports |= {
        "relay": await servers.relay.listen(tls),
        "issuer": servers.issuer.server_port,
    }
    print(
        json.dumps(ports | {"ca": str(home / "ca.pem"), "password": PASSWORD}),
        flush=True,
    )
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, *arguments = json.loads(line)
        method = getattr(servers, name)
        if asyncio.iscoroutinefunction(method):
            answer = await method(*arguments)
        else:
            answer = await asyncio.to_thread(method, *arguments)
        print(json.dumps(answer), flush=True)


def main() -> None:
    logging.disable()
    home = Path(tempfile.mkdtemp(prefix="haft-mail-"))
    folders = json.loads(sys.argv[2]) if len(sys.argv) > 2 else FOLDERS
    certify(home)
    issuer = Issuer()
    programs = Path(sys.argv[1], "mail/usr/lib/dovecot")
    dovecot = Dovecot(home, programs, issuer.server_port, folders)
    try:
        asyncio.run(serve(home, Servers(dovecot, issuer)))
    finally:
        dovecot.stop()
        shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    main()
