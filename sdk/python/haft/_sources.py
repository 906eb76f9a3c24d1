"""Keeps Python sources in the snapshot, for lazy imports and for the lines of a traceback.

A running plugin has none of the files that it was built from. Without these, `strptime`, a codec,
or any other import inside a function would fail. They are compressed, and a call that needs none
never touches their memory.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from types import ModuleType

#: Large parts of the standard library that can't work in a sandbox, or that only a developer runs.
_USELESS = re.compile(
    r"_pyrepl|ctypes|curses|ensurepip|idlelib|pydoc_data|test|tkinter|turtle(demo)?|venv"
)


class Sources(importlib.abc.SourceLoader):
    """Both a finder and a loader."""

    def __init__(self) -> None:
        self._paths: dict[str, str] = {}
        self._namespaces: set[str] = set()
        self._compressed: dict[str, bytes] = {}

    def keep(self, project: str) -> None:
        """Reads every module on `sys.path`, and takes over importing them."""
        for root in filter(os.path.isdir, sys.path):
            for name, path in self._modules(root, "", own=root == project):
                if name not in self._paths:
                    self._add(name, path)
        sys.meta_path[:] = [
            self if finder is importlib.machinery.PathFinder else finder
            for finder in sys.meta_path
        ]

    def _add(self, name: str, path: str) -> None:
        self._paths[name] = path
        with open(path, "rb") as file:
            self._compressed[path] = zlib.compress(file.read(), 1)
        linecache.cache[path] = (functools.partial(self.get_source, name),)

    def _modules(
        self, folder: str, package: str, *, own: bool
    ) -> Iterator[tuple[str, str]]:
        for entry in os.scandir(folder):
            stem = entry.name.removesuffix(".py")
            name = package + stem
            if "." in stem or stem == "__pycache__" or _USELESS.fullmatch(name):
                continue
            if own and (name in ("build", "tests") or name.startswith("test_")):
                continue
            if entry.is_dir():
                # In the project, a folder that is no package may hold anything, such as test data.
                if (
                    os.path.exists(f"{entry.path}/__init__.py")
                    or name in sys.modules
                    or not own
                ):
                    self._namespaces.add(name)
                    yield from self._modules(entry.path, f"{name}.", own=own)
            elif stem != entry.name:
                yield name.removesuffix(".__init__"), entry.path

    def find_spec(
        self,
        fullname: str,
        path: Sequence[str] | None,
        target: ModuleType | None = None,
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname in self._paths:
            return importlib.util.spec_from_loader(fullname, self)
        if fullname in self._namespaces:
            return importlib.machinery.ModuleSpec(fullname, None, is_package=True)
        return None

    def get_filename(self, fullname: str) -> str:
        return self._paths[fullname]

    def get_data(self, path: str) -> bytes:
        if path not in self._compressed:
            raise FileNotFoundError(path)
        return zlib.decompress(self._compressed[path])
