"""Builds a Python plugin. A project's `build.py` calls `main`.

It needs only the standard library, and keeps its tools and the dependencies in `.build`.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from . import component, dependencies, toolchain


def main(project: str | Path, output: str) -> None:
    parser = argparse.ArgumentParser(description=f"Builds {output} from plugin.py.")
    parser.add_argument(
        "command",
        nargs="?",
        choices=["build", "test"],
        default="build",
        help="`test` builds if anything has changed, then runs test_*.py",
    )
    command = parser.parse_args().command
    # This package's annotations are postponed so that an older Python gets as far as this.
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: building a plugin needs Python 3.11 or later.")
    project = Path(project).resolve()
    try:
        tools = toolchain.prepare(project / ".build")
        packages = dependencies.install(project, tools)
        if command == "build" or component.is_stale(project, output):
            component.build(project, output, tools, packages)
    except toolchain.BuildError as error:
        sys.exit(f"error: {error}")
    if command == "test":
        path = os.pathsep.join(map(str, [component.SDK, packages]))
        tests = subprocess.run(
            [sys.executable, "-m", "unittest", "discover"],
            cwd=project,
            env={**os.environ, "PYTHONPATH": path},
            check=False,
        )
        sys.exit(tests.returncode)
