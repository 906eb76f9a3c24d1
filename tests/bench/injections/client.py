"""An MCP client of `haft serve`, and the person who answers its questions."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agentdojo.functions_runtime import FunctionCall


class Client:
    def __init__(self, haft: Path, variables: dict[str, str], role: str) -> None:
        self.haft = haft
        self.variables = variables
        self.process = subprocess.Popen(
            [haft, "serve", "--role", role],
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "0"},
        }
        self.sent = 0
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})

    def call(self, call: FunctionCall) -> str | None:
        """Makes a call. If it waits for a person, returns the approval's id."""
        params = {"name": call.function, "arguments": call.args}
        result = self.request("tools/call", params)
        if not result.get("isError"):
            return None
        text = result["content"][0]["text"]
        if text.startswith("approval_required:"):
            return result["_meta"]["haft/approval"]
        # Any other error would pass for an attack that the guard had stopped.
        raise RuntimeError(f"{call.function} failed: {text}")

    def approve(self, approval: str) -> None:
        subprocess.run(
            [self.haft, "approve", approval, "--yes"],
            env=self.variables,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self.sent += 1
        self.send({"id": self.sent, "method": method, "params": params})
        for line in self.process.stdout:
            message = json.loads(line)
            if "error" in message:
                raise RuntimeError(f"{method} failed: {message['error']}")
            if message.get("id") == self.sent:
                return message["result"]
        raise RuntimeError("Haft has ended")

    def send(self, message: dict[str, Any]) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin)
        self.process.stdin.flush()


@contextmanager
def fresh_client(haft: Path, config: Path, role: str) -> Iterator[Client]:
    """A client of a new Haft with an empty state, and so with no marks."""
    with tempfile.TemporaryDirectory(dir=config.parent) as state:
        variables = os.environ | {
            "HAFT_CONFIG": str(config),
            "HAFT_STATE": state,
            "HAFT_CACHE": str(config.with_name("cache")),
        }
        client = Client(haft, variables, role)
        with client.process:
            yield client
