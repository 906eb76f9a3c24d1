"""Values as JSON, in the forms that `_shape` describes."""

import binascii
import dataclasses
import datetime
import enum
import functools
import json
import keyword
from typing import Any


def key(name: str) -> str:
    """A name such as `from_` stands for the keyword."""
    return name[:-1] if name[-1] == "_" and keyword.iskeyword(name[:-1]) else name


@functools.cache
def keys(record: type) -> tuple[tuple[str, str], ...]:
    return tuple((key(field.name), field.name) for field in dataclasses.fields(record))


def base64(data: bytes | bytearray) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _simpler(value: Any) -> object:
    kind: type = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        return {key: getattr(value, name) for key, name in keys(kind)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, (bytes, bytearray)):
        return base64(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    raise TypeError(f"a {kind.__name__} can't be written as JSON")


dumps = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simpler
).encode

loads = json.JSONDecoder().decode


def given(**fields: object) -> dict[str, object]:
    """An object without the fields that are None."""
    return {key(name): value for name, value in fields.items() if value is not None}
