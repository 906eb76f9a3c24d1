"""What all handles share. Rights are types, so a type checker refuses a method that they don't allow."""

from typing import Any, ClassVar, Generic, Self, TypeVar

from ._host import call


class Rights:
    """To need several rights, inherit from each: `class Publish(Commit, Push): ...`."""

    names: ClassVar[tuple[str, ...]] = ()
    #: Those that the tool uses if it has them, and can do without.
    if_granted: ClassVar[tuple[str, ...]] = ()


class Read(Rights):
    """The right to look."""

    names = ("read",)


class Write(Rights):
    """The right to change."""

    names = ("write",)


class ReadWrite(Read, Write):
    """The rights to look and to change."""


class Items:
    """The commands or statements that a tool runs: `Annotated[Queries, Items("orders_of")]`."""

    def __init__(self, *names: str) -> None:
        self.names = names


R_co = TypeVar("R_co", bound=Rights, covariant=True)


class Handle(Generic[R_co]):
    """A tool's way to what the operator put in one slot. The parameter's name is the slot's."""

    kind: ClassVar[str]
    #: Every right of this kind. If there is only one, an annotation needn't name it.
    rights: ClassVar[tuple[str, ...]]

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    @classmethod
    def _resource(cls) -> Any:
        raise NotImplementedError

    @classmethod
    def _open(cls, slot: str) -> Self:
        return cls(call(cls._resource().open, slot))
