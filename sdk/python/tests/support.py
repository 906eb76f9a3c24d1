"""Projects outside the checkout, and an MCP session with the real host."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

SDK = Path(__file__).resolve().parent.parent
ROOT = SDK.parent.parent
sys.path.insert(0, str(SDK))
sys.dont_write_bytecode = True

_scratch = tempfile.TemporaryDirectory(prefix="haft-python-")
atexit.register(_scratch.cleanup)
SCRATCH = Path(_scratch.name).resolve()
os.environ["HAFT_CACHE"] = str(SCRATCH / "cache")
os.environ["HAFT_STATE"] = str(SCRATCH / "state")
os.environ.pop("HAFT_CONFIG", None)


def program(variable):
    if not os.environ.get(variable):
        raise RuntimeError(f"Set {variable} to the program's path.")
    os.environ[variable] = os.path.abspath(os.environ[variable])
    return os.environ[variable]


def run(*command, cwd, succeeds=True):
    """Returns all that it printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, (
        f"{command}: {done.returncode}\n{done.stdout}"
    )
    return done.stdout


def new_project(name):
    run(program("HAFT"), "new", name, "--lang", "python", cwd=SCRATCH)
    return SCRATCH / name


def build(project, *arguments, succeeds=True):
    return run(sys.executable, "build.py", *arguments, cwd=project, succeeds=succeeds)


class Session:
    """A client on stdio, in the 2025 lifecycle."""

    def __init__(self, project, capabilities=None):
        self.notifications = []
        self.questions = []
        #: The results for the server's next requests.
        self.answers = []
        self._id = 0
        # This compiles the plugin, which on a busy machine takes longer than a request would wait.
        subprocess.run(
            [program("HAFT"), "tools"], cwd=project, capture_output=True, check=True
        )
        self._server = subprocess.Popen(
            [program("HAFT"), "serve"],
            cwd=project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.request(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities=capabilities or {},
            clientInfo={"name": "tests", "version": "1"},
        )
        self._send(method="notifications/initialized")

    def close(self):
        self._server.communicate(timeout=30)

    def request(self, method, /, **params):
        """Returns the result, or else the error."""
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        while True:
            message = self._receive()
            if "method" not in message:
                return message.get("result", message.get("error"))
            if "id" in message:
                self.questions.append(message)
                self._send(id=message["id"], result=self.answers.pop(0))
            else:
                self.notifications.append(message)

    def notified(self, method):
        """Waits for a notification, and returns its parameters."""
        while True:
            for message in self.notifications:
                if message["method"] == method:
                    self.notifications.remove(message)
                    return message.get("params")
            self.notifications.append(self._receive())

    def result(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def call(self, tool, /, **arguments):
        """The structured content of a call that must succeed, or else its text."""
        result = self.result(tool, **arguments)
        assert result.get("isError") is False, result
        return result.get("structuredContent") or result["content"][0]["text"]

    def failure(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.get("isError"), result
        return result["content"][0]["text"]

    def _send(self, **message):
        print(
            json.dumps({"jsonrpc": "2.0", **message}),
            file=self._server.stdin,
            flush=True,
        )

    def _receive(self):
        watchdog = threading.Timer(300, self._server.kill)
        watchdog.start()
        line = self._server.stdout.readline()
        watchdog.cancel()
        assert line, "the server stopped, or didn't answer"
        return json.loads(line)
