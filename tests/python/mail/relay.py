"""Stands between Haft and Dovecot, to count what passes and to give it other servers' faults."""

import asyncio
import contextlib
import re
import ssl


class Relay:
    def __init__(self, upstream: int) -> None:
        self.upstream = upstream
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
        down = asyncio.create_task(self.pass_answers(answers, client))
        with contextlib.suppress(OSError):
            while line := await source.readline():
                self.pass_command(line, client, server)
        down.cancel()
        server.close()
        self.clients.discard(client)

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
        self, answers: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        while chunk := await answers.read(1 << 20):
            self.bytes_down += len(chunk)
            for pattern in self.erase:
                chunk = re.sub(pattern.encode(), b"", chunk)
            client.write(chunk)
        client.close()
