"""The running call. None of this needs a grant."""

import json
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from . import _host

_context = _host.interface("context")

T = TypeVar("T")

SETTINGS = object()

#: A parameter of type `Settings[Config]` is the operator's `settings` table, as a `Config`.
Settings: TypeAlias = Annotated[T, SETTINGS]

Level: TypeAlias = Literal[
    "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"
]


def result_budget() -> int:
    """How many characters the result may have, as JSON, before the host cuts it."""
    return int(_host.call(_context.result_budget))


def time_left() -> float:
    """Seconds until the host stops the call."""
    return float(_host.call(_context.time_left)) / 1000


def trace() -> str:
    """The call's trace id, by which `undo` and the audit log know it."""
    return str(_host.call(_context.trace))


def grants(slot: str) -> list[dict[str, Any]]:
    """The description of each grant in one of the tool's slots, as its capability documents it."""
    return list(json.loads(_host.call(_context.grants, slot)))


def progress(
    done: float, total: float | None = None, message: str | None = None
) -> None:
    """Tells the caller how far the work is. The host drops a report unless `done` has grown."""
    total = None if total is None else float(total)
    _host.call(_context.progress, float(done), total, message)


def log(message: str, level: Level = "info") -> None:
    """Sends the client a log message, if it asked for that level. The call's trace has it too."""
    _host.call(_context.log, level, str(message))


def changed(what: str) -> None:
    """Tells clients to fetch again a resource's URI, or `tools`, `prompts` or `resources`."""
    _host.call(_context.changed, what)


def caveat(note: str) -> None:
    """Marks the result's data as doubtful, so that a workflow flags the step."""
    _host.call(_context.caveat, note)
