"""The operator's commands, run in containers. `wit/container.wit` has the errors and limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._host import call, interface
from ._json import dumps, loads
from .family import Member
from .handle import Handle, R_co, Rights

_container = interface("container")


class Run(Rights):
    """The right to run the commands that are the tool's items."""

    names = ("run",)


class Programs(Rights):
    """The right to run granted programs with any arguments."""

    names = ("programs",)


class Start(Rights):
    """The right to start and stop containers."""

    names = ("start",)


class Follow(Rights):
    """The right to wait for a command and read its output."""

    names = ("follow",)


class Probe(Rights):
    """The right to see what a command would find."""

    names = ("probe",)


@dataclass
class Output:
    """What is kept of one stream. `head` is all of it, unless `omitted` is above zero."""

    bytes: int
    head: str
    omitted: int
    tail: str

    def __str__(self) -> str:
        gap = f"\n[{self.omitted} bytes omitted]\n" if self.omitted else ""
        return self.head + gap + self.tail


@dataclass
class Report:
    """A command that fails, times out or is killed has one of these too."""

    id: str
    running: bool
    exit_code: int | None
    timed_out: bool
    oom_killed: bool
    duration_ms: int
    cwd: str
    image: str
    notes: list[str]
    stdout: Output
    stderr: Output


class Container(Handle[R_co]):
    kind = "container"
    rights = ("run", "programs", "start", "follow", "probe")

    @classmethod
    def _resource(cls) -> Any:
        return _container.Container

    @staticmethod
    def commands(grant: dict[str, Any]) -> list[Member]:
        """For `Plugin.family`: one tool for each command."""
        return [
            Member(c["name"], c["description"], c["parameters"])
            for c in grant["commands"]
        ]

    def run(
        self: Container[Run],
        command: str,
        parameters: Mapping[str, object] | None = None,
        *,
        started: str | None = None,
    ) -> Report:
        """In a new container, or in the `started` one. It may return while the command still runs."""
        return _report(
            call(self._handle.run, command, dumps(dict(parameters or {})), started)
        )

    def run_program(
        self: Container[Programs],
        argv: Sequence[str],
        *,
        stdin: bytes | None = None,
        started: str | None = None,
    ) -> Report:
        return _report(call(self._handle.run_program, list(argv), stdin, started))

    def wait(self: Container[Follow], id: str) -> Report:
        return _report(call(self._handle.wait, id))

    def look(self: Container[Follow], id: str) -> Report:
        """As `wait`, but at once."""
        return _report(call(self._handle.look, id))

    def start(self: Container[Start], *, writable: bool = False) -> str:
        """Starts a container that lasts between calls, and returns its id."""
        return str(call(self._handle.start, bool(writable)))

    def stop(self: Container[Start], id: str) -> None:
        """Takes a started container's id, or a running command's."""
        call(self._handle.stop, id)

    def probe(self: Container[Probe]) -> dict[str, Any]:
        return dict(loads(call(self._handle.probe)))


def _report(report: Any) -> Report:
    fields = vars(report)
    for stream in ("stdout", "stderr"):
        fields[stream] = Output(**vars(fields[stream]))
    return Report(**fields)
