"""SQL statements that the operator named. `wit/queries.wit` has the errors and limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._host import call, interface
from ._json import dumps
from ._shape import parse, prepare
from .container import Run
from .family import Member
from .handle import Handle

_queries = interface("queries")


@dataclass
class Table:
    """A statement's result.

    Attributes:
        cut: There were more rows than the statement's cap.
        changed: The number of rows that a statement which writes has changed.
    """

    columns: list[str]
    rows: list[list[Any]]
    cut: bool
    changed: int | None

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Queries(Handle[Run]):
    """It runs only the tool's items, so use it in a family or with `Items`."""

    kind = "queries"
    rights = ("run",)

    @classmethod
    def _resource(cls) -> Any:
        return _queries.Queries

    @staticmethod
    def statements(grant: dict[str, Any]) -> list[Member]:
        """For `Plugin.family`: one tool for each statement."""
        return [
            Member(s["name"], s["description"], s["parameters"])
            for s in grant["statements"]
        ]

    def run(
        self, statement: str, parameters: Mapping[str, object] | None = None
    ) -> Table:
        return parse(
            Table, call(self._handle.run, statement, dumps(dict(parameters or {})))
        )


prepare(Table)
