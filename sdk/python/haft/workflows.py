"""Runs of workflows. `wit/workflows.wit` has the errors, and each document's fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._host import call, interface
from ._json import dumps, loads
from .handle import Handle, R_co, Read, Rights

_workflows = interface("workflows")


class StartRuns(Rights):
    """The right to start and cancel runs."""

    names = ("start",)


class Workflows(Handle[R_co]):
    """The workflows in one slot, and the caller's own runs of them."""

    kind = "workflows"
    rights = ("read", "start")

    @classmethod
    def _resource(cls) -> Any:
        return _workflows.Workflows

    def available(self: Workflows[Read]) -> Any:
        return loads(call(self._handle.available))

    def progress(self: Workflows[Read], run: str) -> Any:
        return loads(call(self._handle.progress, run))

    def evidence(
        self: Workflows[Read], run: str, step: str, item: int | None = None
    ) -> Any:
        return loads(call(self._handle.evidence, run, step, item))

    def start(
        self: Workflows[StartRuns],
        workflow: str | Mapping[str, object],
        inputs: Mapping[str, object] | None = None,
    ) -> str:
        """Takes a workflow's name or a plan, and returns the run's id at once."""
        which = "workflow" if isinstance(workflow, str) else "plan"
        request = {which: workflow, "inputs": dict(inputs or {})}
        return str(call(self._handle.start, dumps(request)))

    def cancel(self: Workflows[StartRuns], run: str) -> bool:
        """Returns whether it had not yet ended."""
        return bool(call(self._handle.cancel, run))
