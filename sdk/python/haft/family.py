"""Tools that depend on what was granted, such as one for each of a container's commands."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import _output
from ._function import Function
from ._json import given


@dataclass
class Member:
    """A tool that is named after its item, and may use that item alone."""

    item: str
    description: str
    input_schema: dict[str, Any]


class Family:
    def __init__(
        self,
        function: Callable[..., Any],
        members: Callable[[dict[str, Any]], Iterable[Member]],
        limits: object,
    ) -> None:
        self.function = Function(function, given=("item", "arguments"))
        if len(self.function.uses) != 1 or self.function.arguments:
            raise TypeError(
                "a family takes one handle, and may take only `item`, `arguments` and settings besides"
            )
        (self.use,) = self.function.uses
        self._members = members
        self._limits = limits
        self._output_schema = _output.schema(self.function.returns)
        self._media = _output.has_media(self.function.returns)

    def declarations(self, grants: dict[str, Any]) -> Iterator[dict[str, object]]:
        for grant in grants.get(self.use.slot, ()):
            for member in self._members(grant):
                use = self.use._replace(items=[member.item], optional=False)
                yield given(
                    name=member.item,
                    description=member.description,
                    inputSchema=member.input_schema,
                    outputSchema=self._output_schema,
                    media=self._media,
                    uses=list(use.declarations()),
                    limits=self._limits,
                )
