"""Calls a built plugin in the real host, from a test. It is `$HAFT`, or else `haft` on PATH."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .errors import from_code


class Host:
    """Haft with one config, and with a state of its own so that tests stay out of your audit log."""

    def __init__(self, config: str | Path = "haft.toml") -> None:
        program = shutil.which(os.environ.get("HAFT") or "haft")
        if program is None:
            raise FileNotFoundError(
                "there is no `haft` on PATH. Set HAFT to where it is."
            )
        self._state = tempfile.TemporaryDirectory()
        self.command = [os.path.abspath(program), "--config", os.path.abspath(config)]
        self.environment = {**os.environ, "HAFT_STATE": self._state.name}

    def call(self, tool: str, /, **arguments: object) -> Any:
        """Calls `PLUGIN.tool`, and returns its structured content, or else its text.

        A failure is raised as the `haft.Error` for its code, with what the plugin printed as a note.
        """
        done = subprocess.run(
            [*self.command, "call", "--json", tool, "-"],
            input=json.dumps(arguments),
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if not done.stdout:
            raise RuntimeError(f"Haft didn't make the call:\n{done.stderr}")
        result = json.loads(done.stdout)
        texts = [each["text"] for each in result["content"] if each["type"] == "text"]
        text = "\n".join(texts)
        if result.get("isError"):
            code, _, message = text.partition(": ")
            error = from_code(code, message)
            error.code = code
            error.add_note(done.stderr)
            raise error
        if "structuredContent" in result:
            return result["structuredContent"]
        # Beside media, the structured content comes as the last text.
        if 0 < len(texts) < len(result["content"]) and texts[-1].startswith("{"):
            with contextlib.suppress(ValueError):
                return json.loads(texts[-1])
        return text

    def close(self) -> None:
        self._state.cleanup()
