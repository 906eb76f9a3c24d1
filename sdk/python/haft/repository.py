"""Git repositories. `wit/repository.wit` has each operation's errors and limits."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Self, TypeAlias

from ._host import call, interface, strings, unsigned
from .handle import Handle, R_co, Read, Rights

_repository = interface("repository")


class Commit(Rights):
    """The right to stage, unstage and commit."""

    names = ("commit",)


class Branch(Rights):
    """The right to create and check out branches."""

    names = ("branch",)


class Restore(Commit, Branch):
    """The two rights that restoring files needs."""


class Push(Rights):
    """The right to push to the grant's URL."""

    names = ("push",)


class Delete(Rights):
    """The right to delete merged branches."""

    names = ("delete",)


@dataclass
class Change:
    """A changed file.

    Attributes:
        status: added, modified, deleted, renamed, typechange, untracked or conflicted.
    """

    path: str
    old_path: str | None
    status: str


@dataclass
class Status:
    branch: str | None
    head: str | None
    operation: str | None
    staged: list[Change]
    unstaged: list[Change]


@dataclass
class Comparison:
    changes: list[Change]
    patches: list[str]


@dataclass
class CommitInfo:
    id: str
    parents: list[str]
    author: str
    time: datetime
    message: str


@dataclass
class BranchInfo:
    name: str
    id: str
    current: bool
    remote: bool


@dataclass
class Omission:
    """Files that an operation left out, or left as they were, for one reason.

    Attributes:
        reason: hidden, read-only or config.
        message: Sentences for the caller, with the fix.
    """

    reason: str
    files: int
    message: str


@dataclass
class Restored:
    """What `restore` did to the work tree, and the trace id that undoes it."""

    changes: list[Change]
    trace: str | None


@dataclass
class Link:
    """A symbolic link in a commit or the index."""

    target: str


@dataclass
class Submodule:
    """A submodule in a commit or the index."""

    commit: str


class Uncommitted(enum.Enum):
    INDEX = enum.auto()
    WORK_TREE = enum.auto()


@dataclass
class ParentOf:
    """A revision's first parent, or nothing if it has none."""

    revision: str


@dataclass
class MergeBase:
    """Where two revisions' histories meet."""

    one: str
    other: str


#: One side of a comparison. A string is a revision.
Side: TypeAlias = str | Uncommitted | ParentOf | MergeBase


class Repository(Handle[R_co]):
    """The first repository in a slot. `at` gives the others."""

    kind = "repository"
    rights = ("read", "commit", "branch", "push", "delete")

    def __init__(self, slot: str, path: str | None = None) -> None:
        super().__init__(None)
        self._slot, self._path = slot, path

    @classmethod
    def _open(cls, slot: str) -> Self:
        return cls(slot)

    @property
    def _git(self) -> Any:
        # Opened at first use, so that a broken first repository doesn't keep a tool from the rest.
        if self._handle is None:
            self._handle = call(_repository.Repository.open, self._slot, self._path)
        return self._handle

    def at(self, path: str | None) -> Self:
        """The slot's repository that holds `path`, or its first."""
        return type(self)(self._slot, path)

    def omissions(self) -> list[Omission]:
        """What the last operation left out. Pass the messages on to the caller."""
        return [Omission(**vars(each)) for each in self._git.omissions()]

    def status(self: Repository[Read]) -> Status:
        tree = call(self._git.status)
        return Status(
            tree.branch,
            tree.head,
            tree.operation,
            _changes(tree.staged),
            _changes(tree.unstaged),
        )

    def diff(
        self: Repository[Read],
        old: Side = Uncommitted.INDEX,
        new: Side = Uncommitted.WORK_TREE,
        *,
        paths: str | Sequence[str] = (),
        context: int = 3,
        first: int = 0,
        max_bytes: int = 1 << 20,
    ) -> Comparison:
        """The patches are for the changes from number `first` on, until they pass `max_bytes`."""
        found = call(
            self._git.diff,
            _side(old),
            _side(new),
            strings(paths),
            unsigned("context", context, 32),
            unsigned("first", first, 32),
            unsigned("max_bytes", max_bytes, 32),
        )
        return Comparison(_changes(found.changes), found.patches)

    def log(
        self: Repository[Read],
        revision: str = "HEAD",
        *,
        paths: str | Sequence[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        skip: int = 0,
        count: int = 100,
    ) -> list[CommitInfo]:
        """Newest first. `revision` may be a range, `a..b`, and `paths` may be globs."""
        commits = call(
            self._git.history,
            revision,
            strings(paths),
            since and int(since.timestamp()),
            until and int(until.timestamp()),
            unsigned("skip", skip, 32),
            unsigned("count", count, 32),
        )
        return [_commit(commit) for commit in commits]

    def read(
        self: Repository[Read], path: str, revision: str | None = "HEAD"
    ) -> bytes | list[str] | Link | Submodule:
        """A file's bytes or a directory's names in a commit, or with None in the index."""
        found = call(self._git.read, revision, path)
        if isinstance(found, _repository.Contents_File):
            return bytes(found.value)
        if isinstance(found, _repository.Contents_Directory):
            return list(found.value)
        if isinstance(found, _repository.Contents_Link):
            return Link(found.value)
        return Submodule(found.value)

    def branches(
        self: Repository[Read], *, contains: str | None = None, lacks: str | None = None
    ) -> list[BranchInfo]:
        return [
            BranchInfo(**vars(b)) for b in call(self._git.branches, contains, lacks)
        ]

    def add(self: Repository[Commit], *paths: str) -> list[Change]:
        """Stages what has changed in files, directories or globs, and returns it."""
        return _changes(call(self._git.add, list(paths)))

    def reset(self: Repository[Commit]) -> list[Change]:
        """Unstages everything, and returns it."""
        return _changes(call(self._git.reset))

    def unstage(self: Repository[Commit], *paths: str) -> list[Change]:
        """Unstages files, directories or globs, and returns them."""
        return _changes(call(self._git.unstage, list(paths)))

    def restore(
        self: Repository[Restore],
        *paths: str,
        source: str | None = None,
        permanent: bool = False,
    ) -> Restored:
        """Makes files in the work tree what they are in `source`, or else in the index."""
        done = call(self._git.restore, list(paths), source, permanent)
        return Restored(_changes(done.changes), done.trace)

    def commit(self: Repository[Commit], message: str) -> CommitInfo:
        return _commit(call(self._git.commit, message))

    def create_branch(self: Repository[Branch], name: str, base: str = "HEAD") -> bool:
        """Returns whether it is new."""
        return bool(call(self._git.create_branch, name, base))

    def checkout(self: Repository[Branch], branch: str) -> None:
        call(self._git.checkout, branch)

    def delete_branch(self: Repository[Delete], name: str) -> str:
        """Returns where it was."""
        return str(call(self._git.delete_branch, name))

    def push(self: Repository[Push], branch: str | None = None) -> bool:
        """Returns whether anything was sent."""
        return bool(call(self._git.push, branch))


def _changes(changes: list[Any]) -> list[Change]:
    return [Change(**vars(change)) for change in changes]


def _commit(commit: Any) -> CommitInfo:
    # Git stores any offset, and Python takes less than a day.
    minutes = commit.offset if abs(commit.offset) < 24 * 60 else 0
    time = datetime.fromtimestamp(commit.time, timezone(timedelta(minutes=minutes)))
    return CommitInfo(commit.id, commit.parents, commit.author, time, commit.message)


def _side(side: Side) -> Any:
    match side:
        case Uncommitted.INDEX:
            return _repository.Side_Index()
        case Uncommitted.WORK_TREE:
            return _repository.Side_WorkTree()
        case ParentOf(revision):
            return _repository.Side_ParentOf(revision)
        case MergeBase(one, other):
            return _repository.Side_MergeBase((one, other))
    return _repository.Side_Revision(side)
