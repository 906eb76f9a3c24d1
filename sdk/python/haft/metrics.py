"""Metrics that the operator defined. `wit/metrics.wit` has each operation's errors and limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ._host import call, interface, strings
from ._json import dumps, given
from ._shape import parse, prepare
from .handle import Handle, Read

_metrics = interface("metrics")

Grain: TypeAlias = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
Shift: TypeAlias = Literal["previous", "year", "month", "week", "period", "comparable"]


@dataclass(kw_only=True)
class Outline:
    """A metric.

    Attributes:
        kind: sum, count, count_distinct, avg, min, max, median, percentile, last, ratio or formula.
        aggregated: How its rows become one figure, in words.
        additive: Whether a change can be shared out among its groups.
        masked: The dimensions that can't be filtered by.
    """

    name: str
    description: str = ""
    unit: str = ""
    kind: str
    aggregated: str = ""
    additive: bool
    timezone: str
    dimensions: list[str]
    masked: list[str] = field(default_factory=list)


@dataclass
class Span:
    first: str
    last: str


@dataclass
class Values:
    """Those of one dimension."""

    name: str
    count: int | None
    commonest: list[str | None]


@dataclass
class Description:
    metric: Outline
    span: Span | None
    values: list[Values]


@dataclass
class Figure:
    value: float | None
    numerator: float | None
    denominator: float | None
    rows: int


@dataclass
class Row(Figure):
    """One group in one period.

    Attributes:
        period: An index into the answer's periods.
        keys: In the order of `group_by`.
    """

    period: int
    keys: list[str | None]


@dataclass
class Quality:
    missing_periods: list[int]
    partial_periods: list[int]
    nulls: int
    undated: int
    unfinished: bool
    stale: bool
    starts_late: bool
    span: Span | None
    definition_changed: str | None
    as_of: str | None
    rollup: bool
    skipped: int = 0
    caveats: list[str] = field(default_factory=list)


@dataclass
class Answer:
    """A query's result.

    Attributes:
        seconds: The part of the range that has passed.
        series: For each period, over all groups.
        counterparts: With a shift, the period here that each of the named range is compared with.
    """

    metric: Outline
    from_: str
    to: str
    seconds: int
    periods: list[str]
    total: Figure
    series: list[Figure | None]
    rows: list[Row]
    quality: Quality
    counterparts: list[int | None] = field(default_factory=list)


class Metrics(Handle[Read]):
    kind = "metrics"
    rights = ("read",)

    @classmethod
    def _resource(cls) -> Any:
        return _metrics.Metrics

    def catalog(self) -> list[Outline]:
        """Those that this caller may query."""
        return parse(list[Outline], call(self._handle.catalog))

    def describe(self, metric: str) -> Description:
        return parse(Description, call(self._handle.describe, metric))

    def query(
        self,
        metric: str,
        from_: str | None,
        to: str,
        *,
        grain: Grain | None = None,
        group_by: str | Sequence[str] = (),
        filters: Mapping[str, Sequence[str | None]] | None = None,
        conditions: Mapping[str, Mapping[str, Any]] | None = None,
        shift: Shift | None = None,
        last: int | None = None,
    ) -> Answer:
        """`shift` gives the range that this one is compared with, and `last` that many periods."""
        request = given(
            metric=metric,
            from_=from_,
            to=to,
            grain=grain,
            group_by=strings(group_by),
            filters=dict(filters or {}),
            conditions={name: dict(each) for name, each in (conditions or {}).items()},
            shift=shift,
            last=last,
        )
        return parse(Answer, call(self._handle.query, dumps(request)))


prepare(list[Outline], Description, Answer)
