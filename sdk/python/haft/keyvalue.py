"""Values that outlast a call. `wit/keyvalue.wit` has the errors and limits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ._host import call, interface, unsigned
from ._json import loads
from .handle import Handle, R_co, Read, ReadWrite, Write

_keyvalue = interface("keyvalue")


@dataclass
class Entry:
    """No two writes get the same `version`. `expires_at` is in seconds since 1970."""

    key: str
    value: bytes
    version: int
    expires_at: float | None

    @property
    def text(self) -> str:
        return self.value.decode()

    def json(self) -> Any:
        return loads(self.text)


class KeyValue(Handle[R_co]):
    """One namespace. Text is stored as UTF-8, and a `lifetime` that is a number is in seconds."""

    kind = "keyvalue"
    rights = ("read", "write")

    @classmethod
    def _resource(cls) -> Any:
        return _keyvalue.Keyvalue

    def get(self: KeyValue[Read], key: str) -> Entry | None:
        found = call(self._handle.get, key)
        return None if found is None else _entry(found)

    def scan(
        self: KeyValue[Read], prefix: str = "", *, after: str | None = None
    ) -> Iterator[Entry]:
        """The entries whose keys start with `prefix`, in order, fetched as they are needed."""
        while page := call(self._handle.scan, prefix, after, 200):
            yield from map(_entry, page)
            after = page[-1].key

    def set(
        self: KeyValue[Write],
        key: str,
        value: bytes | str,
        *,
        lifetime: float | timedelta | None = None,
    ) -> None:
        call(self._handle.set, key, _bytes(value), _milliseconds(lifetime))

    def delete(self: KeyValue[Write], key: str) -> bool:
        """Returns whether there was an entry."""
        return bool(call(self._handle.delete, key))

    def swap(
        self: KeyValue[ReadWrite],
        key: str,
        expected: Entry | int | None,
        value: bytes | str | None,
        *,
        lifetime: float | timedelta | None = None,
    ) -> bool:
        """Sets the entry, or with None deletes it, if it is still as `get` found it.

        `expected` is what `get` returned, or its version. Returns whether it did.
        """
        version = expected.version if isinstance(expected, Entry) else expected
        if version is not None:
            unsigned("expected", version, 64)
        data = None if value is None else _bytes(value)
        return bool(
            call(self._handle.swap, key, version, data, _milliseconds(lifetime))
        )


def _entry(entry: Any) -> Entry:
    expires_at = None if entry.expires_at is None else entry.expires_at / 1000
    return Entry(entry.key, entry.value, entry.version, expires_at)


def _bytes(value: bytes | str) -> bytes:
    return value.encode() if isinstance(value, str) else value


def _milliseconds(lifetime: float | timedelta | None) -> int | None:
    if isinstance(lifetime, timedelta):
        lifetime = lifetime.total_seconds()
    return (
        None
        if lifetime is None
        else unsigned("lifetime", math.ceil(lifetime * 1000), 64)
    )
