"""Runs componentize-py, which imports the plugin and saves the interpreter's memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .toolchain import BuildError, holds, run, say

SDK = Path(__file__).resolve().parent.parent
#: A project's copy of the SDK has the contract inside it. In Haft's repository it is at the top.
WIT = SDK / "wit" if (SDK / "wit").is_dir() else SDK.parent.parent / "wit"

_NOT_AN_INPUT = re.compile(r"\..*|__pycache__|tests|test_.*|haft\.(toml|lock)|.*\.wasm")
_COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"


def build(project: Path, output: str, python: Path, packages: Path) -> None:
    if not (project / "plugin.py").is_file():
        raise BuildError(f"there is no plugin.py in {project}.")
    say(f"Building {output}")
    inputs = _inputs(project)
    # A running Haft reloads the file when it changes, so it must never see half of one.
    unfinished = project / ".build/unfinished.wasm"
    built = run(
        *(python, "-I", "-c", _COMPONENTIZE, "--quiet"),
        *("--wit-path", WIT, "--world", "full-plugin", "--world-module", "haft_wit"),
        *("componentize", "haft._component", "--output", unfinished),
        *("--python-path", project, "--python-path", SDK),
        *("--python-path", packages),
        # Without an environment to look in, it would bundle from the machine's own packages.
        VIRTUAL_ENV=str(packages.parent),
        RUST_BACKTRACE="0",
    )
    if built.returncode:
        raise BuildError(_explained(built.stdout))
    unfinished.replace(project / output)
    (project / ".build/inputs").write_text(inputs, encoding="utf-8")
    say(f"Built {output}")


def is_stale(project: Path, output: str) -> bool:
    """No two builds have the same bytes, so a needless one also costs the host a compile."""
    return not (
        (project / output).exists()
        and holds(project / ".build/inputs", _inputs(project))
    )


def _inputs(project: Path) -> str:
    files = {*_files(project), *_files(SDK / "haft"), *_files(WIT)}
    files |= {*_files(project / ".build/dependencies")}
    return "\n".join(
        f"{file!a} {file.stat().st_mtime_ns}" for file in sorted(files) if file.exists()
    )


def _files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _NOT_AN_INPUT.fullmatch(name)]
        yield from (
            Path(folder, name) for name in names if not _NOT_AN_INPUT.fullmatch(name)
        )


def _explained(output: str) -> str:
    """Takes the plugin's traceback out of componentize-py's own."""
    failure = re.search(
        r"AssertionError: (.*)Traceback \(most recent call last\):.*plugin.py can't be imported",
        output,
        re.DOTALL,
    )
    if not failure:
        return f"componentize-py failed:\n{output}"
    message = f"plugin.py can't be imported:\n{failure[1].rstrip()}"
    if missing := re.search(
        r"^ModuleNotFoundError: No module named '(\w+)", failure[1], re.MULTILINE
    ):
        if missing[1].startswith("_"):
            message += "\nPython for WASI lacks that part of the standard library."
        else:
            message += "\nIf it is a dependency, list it in requirements.txt."
    return message
