"""Files in granted directories. `wit/dir.wit` has each operation's errors and limits."""

from __future__ import annotations

import builtins
import io
import os
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ._host import call, interface
from .errors import InvalidArguments
from .handle import Handle, R_co, Read, ReadWrite, Write

_dir = interface("dir")

Kind: TypeAlias = Literal["file", "directory", "symlink", "special"]
Path: TypeAlias = str | os.PathLike[str]

#: The most that the host returns at once.
_CHUNK = 16 << 20


@dataclass
class Root:
    """One granted directory."""

    path: str
    name: str | None
    writable: bool


@dataclass
class Metadata:
    """`path` is where the links led. Times are in seconds since 1970."""

    path: str
    kind: Kind
    size: int
    mode: int
    modified: float
    accessed: float
    created: float | None


@dataclass
class Entry:
    name: str
    kind: Kind
    size: int | None


@dataclass
class Listing:
    """`withheld` counts the entries that were left out as secret or denied."""

    entries: builtins.list[Entry]
    withheld: int


@dataclass
class Saved:
    """`other_names` counts hard links, which keep the old contents. `trace` is for `undo`."""

    created: bool
    other_names: int
    trace: str | None


@dataclass
class Removed:
    """Links count as files. `trace` is for `undo`, and is None if nothing was kept."""

    files: int
    directories: int
    trace: str | None


@dataclass
class Reverted:
    """What `undo` did to one absolute path. One that was moved is now at `to`."""

    kind: Literal["restored", "removed", "moved"]
    path: str
    to: str | None = None


@dataclass
class Undone:
    """The call that was undone, and its tool as `plugin.tool`."""

    trace: str
    tool: str
    paths: builtins.list[Reverted]


class Dir(Handle[R_co]):
    """The directories in one slot. A path is absolute, or relative to the first of them."""

    kind = "dir"
    rights = ("read", "write")

    @classmethod
    def _resource(cls) -> Any:
        return _dir.Dir

    def roots(self) -> builtins.list[Root]:
        return [Root(**vars(root)) for root in call(self._handle.roots)]

    def stat(self: Dir[Read], path: Path) -> Metadata:
        """Follows links."""
        found = call(self._handle.stat, os.fspath(path))
        return Metadata(
            found.path,
            found.kind.name.lower(),
            found.size,
            found.mode,
            found.modified / 1000,
            found.accessed / 1000,
            None if found.created is None else found.created / 1000,
        )

    def list(
        self: Dir[Read], path: Path = ".", *, sizes: bool = False
    ) -> builtins.list[Entry]:
        """Sorted by name."""
        return _entries(call(self._handle.list, os.fspath(path), bool(sizes)))

    def look(self: Dir[Read], path: Path = ".", *, sizes: bool = False) -> Listing:
        """As `list`, and says how many entries were withheld."""
        listing = call(self._handle.look, os.fspath(path), bool(sizes))
        return Listing(_entries(listing.entries), listing.withheld)

    def open(self: Dir[Read], path: Path) -> io.BufferedReader:
        """A binary file to read and seek in, for one that is large or that a library is to read."""
        return io.BufferedReader(
            _File(call(self._handle.open_file, os.fspath(path))), 1 << 16
        )

    def read_bytes(self: Dir[Read], path: Path) -> bytes:
        with _File(call(self._handle.open_file, os.fspath(path))) as file:
            return file.readall()

    def read_text(self: Dir[Read], path: Path, encoding: str = "utf-8") -> str:
        try:
            return self.read_bytes(path).decode(encoding)
        except UnicodeDecodeError:
            message = f"`{path}` is not {encoding.upper()} text. Name a text file."
            raise InvalidArguments(message) from None

    def write_bytes(self: Dir[Write], path: Path, data: bytes) -> bool:
        """Atomic. Creates missing parents, and returns whether the file is new."""
        return bool(call(self._handle.write, os.fspath(path), data))

    def write_text(
        self: Dir[Write], path: Path, text: str, encoding: str = "utf-8"
    ) -> bool:
        return self.write_bytes(path, text.encode(encoding))

    def replace(self: Dir[ReadWrite], path: Path, expected: bytes, data: bytes) -> None:
        """Writes the file only if it still holds `expected`. Otherwise it raises `Conflict`."""
        call(self._handle.replace, os.fspath(path), expected, data)

    def save(
        self: Dir[Write],
        path: Path,
        data: bytes,
        *,
        expected: bytes | None = None,
        executable: bool | None = None,
        permanent: bool = False,
    ) -> Saved:
        """As `write_bytes` or `replace`, and also writes a file that has hard links.

        An old file that is too large to keep for `undo` needs `permanent`.
        """
        options = _dir.SaveOptions(expected, executable, bool(permanent))
        return Saved(**vars(call(self._handle.save, os.fspath(path), data, options)))

    def set_executable(self: Dir[Write], path: Path, executable: bool = True) -> bool:
        """Returns whether that changed the file's mode."""
        return bool(
            call(self._handle.set_executable, os.fspath(path), bool(executable))
        )

    def mkdir(self: Dir[Write], path: Path) -> bool:
        """Creates missing parents, and returns whether the directory is new."""
        return bool(call(self._handle.create_dir, os.fspath(path)))

    def rename(self: Dir[Write], source: Path, destination: Path) -> None:
        """Never overwrites."""
        call(self._handle.rename, os.fspath(source), os.fspath(destination))

    def remove(
        self: Dir[Write],
        path: Path,
        *,
        recursive: bool = False,
        permanent: bool = False,
    ) -> Removed:
        """Removes a file, a link or a directory. What is too large to keep needs `permanent`."""
        removed = call(
            self._handle.remove, os.fspath(path), bool(recursive), bool(permanent)
        )
        return Removed(**vars(removed))

    def undo(self: Dir[Write], trace: str | None = None) -> Undone:
        """Reverts the caller's last call that changed files here, or the one with this trace id."""
        undone = call(self._handle.undo, trace)
        return Undone(undone.trace, undone.tool, [*map(_reverted, undone.paths)])


def _entries(entries: Any) -> list[Entry]:
    return [Entry(each.name, each.kind.name.lower(), each.size) for each in entries]


def _reverted(case: Any) -> Reverted:
    if isinstance(case, _dir.Reverted_Moved):
        return Reverted("moved", *case.value)
    restored = isinstance(case, _dir.Reverted_Restored)
    return Reverted("restored" if restored else "removed", case.value)


class _File(io.RawIOBase):
    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._handle.size()
        if offset < 0:
            raise OSError("a position before the start of the file")
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        data = self._next(min(len(buffer), _CHUNK))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        chunks = [self._next(_CHUNK)]
        while len(chunks[-1]) == _CHUNK:
            chunks.append(self._next(_CHUNK))
        return b"".join(chunks)

    def close(self) -> None:
        if not self.closed:
            self._handle.__exit__(None, None, None)
        super().close()

    def _next(self, length: int) -> bytes:
        data: bytes = call(self._handle.read, self._position, length)
        self._position += len(data)
        return data
