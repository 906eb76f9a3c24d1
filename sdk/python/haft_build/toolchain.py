"""A virtual environment with componentize-py."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

COMPONENTIZE_PY = "componentize-py==0.25.1"


class BuildError(Exception):
    """Its message says what to do."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(*command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def holds(stamp: Path, text: str) -> bool:
    """Whether the step that writes this file last finished with the same inputs."""
    return stamp.exists() and stamp.read_text(encoding="utf-8") == text


def prepare(folder: Path) -> Path:
    """Returns the environment's Python."""
    venv = folder / "venv"
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = venv / "installed"
    if python.exists() and holds(stamp, COMPONENTIZE_PY):
        return python
    say(f"Installing {COMPONENTIZE_PY} in {venv}")
    made = run(sys.executable, "-m", "venv", "--clear", venv)
    if made.returncode:
        raise BuildError(f"Python can't make a virtual environment:\n{made.stdout}")
    installed = run(python, "-m", "pip", "install", "--quiet", COMPONENTIZE_PY)
    if installed.returncode:
        raise BuildError(f"pip can't install {COMPONENTIZE_PY}:\n{installed.stdout}")
    stamp.write_text(COMPONENTIZE_PY, encoding="utf-8")
    return python
