"""Stands between Haft and Dovecot, to count what passes and to give it other servers' faults."""

import asyncio
import contextlib
import re
import ssl
from collections.abc import Callable

from providers import GMAIL_DRAFT, STRING, Provider, RefusedError


class Relay:
    def __init__(self, upstream: int, put: Callable[[str, str, bytes], object]) -> None:
        """`put` adds a message to a folder, with flags."""
        self.upstream = upstream
        self.put = put
        self.provider = Provider
        self.commands: list[str] = []
        self.bytes_down = 0
        self.connections = 0
        # Each is a pattern for commands, and `refuse`, `ignore` or `cut`. A cut happens once.
        self.faults: dict[str, str] = {}
        # Text to take out of the answers.
        self.erase: list[str] = []
        self.clients: set[asyncio.StreamWriter] = set()

    async def listen(self, tls: ssl.SSLContext) -> int:
        server = await asyncio.start_server(self.serve, "127.0.0.1", 0, ssl=tls)
        return server.sockets[0].getsockname()[1]

    def cut_all(self) -> None:
        for client in self.clients:
            client.transport.abort()

    async def serve(
        self, source: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        self.connections += 1
        self.clients.add(client)
        answers, server = await asyncio.open_connection("127.0.0.1", self.upstream)
        provider = self.provider()
        down = asyncio.create_task(self.pass_answers(answers, client, provider))
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while line := await source.readline():
                if type(provider) is not Provider:
                    line = await self.translate(line, source, client, provider)
                self.pass_command(line, client, server)
        down.cancel()
        server.close()
        self.clients.discard(client)

    async def translate(
        self,
        line: bytes,
        source: asyncio.StreamReader,
        client: asyncio.StreamWriter,
        provider: Provider,
    ) -> bytes:
        """Reads the rest of a command, and returns what Dovecot is to get in its place."""
        while literal := re.search(rb"\{(\d+)\}\r\n$", line):
            client.write(b"+ go on\r\n")
            data = await source.readexactly(int(literal[1]))
            start, rest = line[: literal.start()], await source.readline()
            if b" APPEND " in start:
                if b'"Drafts"' in start and provider.copies_drafts_to:
                    copy = (provider.copies_drafts_to, f"({GMAIL_DRAFT})", data)
                    await asyncio.to_thread(self.put, *copy)
                return start + b"{%d+}\r\n" % len(data) + data + rest
            line = start + b'"%s"' % data + rest
        tag, words = line.split(b" ", 1)
        try:
            words = provider.command(words)
        except RefusedError as refusal:
            self.commands.append(f"refused: {words.decode().strip()}")
            client.write(tag + f" {refusal}\r\n".encode())
            return b""

        def as_literal(string: re.Match[bytes]) -> bytes:
            text = string[0][1:-1]
            return string[0] if text.isascii() else b"{%d+}\r\n%s" % (len(text), text)

        return tag + b" " + re.sub(STRING, as_literal, words)

    def pass_command(
        self, line: bytes, client: asyncio.StreamWriter, server: asyncio.StreamWriter
    ) -> None:
        command = re.match(r"(h\d+) (.*)", line.decode("latin-1").strip())
        if command is None:
            return server.write(line)
        tag, words = command.groups()
        self.commands.append(words)
        pattern = next(
            (known for known in self.faults if re.search(known, words)), None
        )
        match self.faults.get(pattern):
            case "refuse":
                client.write(f"{tag} NO not today\r\n".encode())
            case "ignore":
                client.write(f"{tag} OK done\r\n".encode())
            case "cut":
                del self.faults[pattern]
                client.transport.abort()
            case _:
                server.write(line)

    async def pass_answers(
        self,
        answers: asyncio.StreamReader,
        client: asyncio.StreamWriter,
        provider: Provider,
    ) -> None:
        while chunk := await answers.read(1 << 20):
            self.bytes_down += len(chunk)
            for pattern in self.erase:
                chunk = re.sub(pattern.encode(), b"", chunk)
            client.write(provider.answers(chunk))
        client.close()
