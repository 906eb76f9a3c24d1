"""The bindings that componentize-py generates from the WIT.

They exist only in a component. Anywhere else the package still imports, for editors, type checkers
and unit tests, and only a call to the host fails.
"""

import dataclasses
import importlib
import sys
import typing
from collections.abc import Callable, Sequence
from typing import Any

from .errors import from_code


class _Absent:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise RuntimeError("only a plugin that runs in Haft can call the host")


def interface(name: str) -> Any:
    if sys.platform == "wasi":
        return importlib.import_module(f"haft_wit.imports.{name}")
    return _Absent()


#: How the bindings raise and return the `err` of a `result`. Its `value` is the `error` record.
Err: Any = (
    importlib.import_module("componentize_py_types").Err
    if sys.platform == "wasi"
    else ()
)


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls the host, and raises its error as a `haft.Error`."""
    for (name, kind), value in zip(
        function.__annotations__.items(), arguments, strict=False
    ):
        _check(name, kind, value)
    try:
        return function(*arguments)
    except Err as refusal:
        error = refusal.value
    raise from_code(error.code, error.message)


def _check(name: str, kind: Any, value: Any) -> None:
    """The bindings trap on a value of the wrong type, and that leaves no traceback."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is list:
        for item in value:
            _check(name, parts[0], item)
    elif origin is tuple:
        for part, item in zip(parts, value, strict=True):
            _check(name, part, item)
    elif origin:
        if value is not None:
            _check(name, type(value) if type(value) in parts else parts[0], value)
    elif not isinstance(value, kind):
        raise TypeError(f"`{name}` takes {kind.__name__}, not {type(value).__name__}")
    elif kind is str and not value.isascii():
        value.encode()
    elif dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            _check(field.name, field.type, getattr(value, field.name))


def unsigned(name: str, value: int, bits: int) -> int:
    """They also trap on an integer that doesn't fit."""
    if not 0 <= value < 1 << bits:
        raise from_code(
            "invalid_arguments",
            f"`{name}` is {value}. Give a number from 0 to {(1 << bits) - 1}.",
        )
    return value


def strings(values: str | Sequence[str]) -> list[str]:
    """One string is one value, not a sequence of letters."""
    return [values] if isinstance(values, str) else list(values)
