"""Segments: rules on feature columns, and how the model does on the rows that meet them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inputs.arguments import DataLike
from calipers.inputs.arrays import Lists, Values, column_names, read_deferred
from calipers.inputs.deferred import Deferred
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded, Label, canonical, code_numbers
from calipers.results.estimates import ByMetric, Difference, Estimate, Record, estimates
from calipers.results.fields import Place
from calipers.results.plain import number, to_plain

ISO_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?!\d)")
_PLAIN_WORD = re.compile(r"[\w.+/-]+( [\w.+/-]+)*")
_RULE_WORDS = {"and", "or", "in", "is", "not", "missing"}


def category(value: Any) -> Label | None:
    """The one form of a value in every container. None is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    label = canonical(value)
    return {"true": True, "false": False}.get(label.lower(), label) if isinstance(label, str) else label


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def day_number(value: Any) -> float:
    """20261011 for any time on that day, as it is written."""
    return _day_of(str(value)[:11])


@lru_cache(maxsize=1 << 14)
def _day_of(text: str) -> float:
    day = ISO_DAY.match(text)
    return float("".join(day.groups())) if day else math.nan


def numbers_of(column: Field | Values, dates: bool = False) -> Array:
    """A column as float64, with NaN for what is missing or is no number."""
    data = column.data
    if dates and isinstance(data, Coded) and isinstance(data.values, Deferred) and data.values.days is not None:
        days = code_numbers(data.values.days.take(data.codes))
        data = Coded(days.codes, np.asarray(days.values).view("M8[D]").astype(str).tolist())
    if isinstance(data, Coded):
        data = np.array([*map(day_number if dates else as_number, data.values)], np.float64).take(data.codes)
    numbers = np.asarray(data, np.float64)
    return numbers if column.absent is None else np.where(column.absent, np.nan, numbers)


@dataclass(frozen=True, eq=False)
class Condition(Record):
    """One column lies in a range, or has one of some values.

    Attributes:
        column: The feature's name.
        low: The least number or ISO day of a range, if it has one.
        high: The number or day that the range stays below, if it has one.
        values: The values, where it is not a range. None stands for a missing one.
        negated: Whether it has none of the values.
    """

    column: str
    low: float | str | None = None
    high: float | str | None = None
    values: Sequence[Label | float | None] = ()
    negated: bool = False

    def __str__(self) -> str:
        name = _word(self.column)
        if not self.values:
            if self.low is None or self.high is None:
                return f"{name} < {_end(self.high)}" if self.low is None else f"{name} >= {_end(self.low)}"
            return f"{_end(self.low)} <= {name} < {_end(self.high)}"
        words = ["missing" if value is None else _word(value) for value in self.values]
        if len(words) > 1:
            return f"{name} {'not ' * self.negated}in ({', '.join(words)})"
        if self.values[0] is None:
            return f"{name} is {'not ' * self.negated}missing"
        return f"{name} {'!' * self.negated}= {words[0]}"

    def met_by(self, column: Field | Values) -> Array:
        if not self.values:
            dates = isinstance(self.low, str) or isinstance(self.high, str)
            numbers, place = numbers_of(column, dates), day_number if dates else as_number
            above = True if self.low is None else numbers >= place(self.low)
            return np.asarray(above & (True if self.high is None else numbers < place(self.high)))
        data, wanted = column.data, {category(value) for value in self.values}
        if isinstance(data, Coded):
            met = np.array([category(value) in wanted for value in data.values], bool).take(data.codes)
        else:
            numbers = np.asarray(data)
            met = np.isnan(numbers) & (None in wanted)
            for value in self.values:
                met |= numbers == (value if isinstance(value, int) else np.float64(as_number(value)))
        if column.absent is not None:
            met = np.where(column.absent, None in wanted, met)
        return met != self.negated  # type: ignore[no-any-return]


def _end(value: float | str | None) -> str:
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def _word(value: object) -> str:
    text = str(value)
    return text if _PLAIN_WORD.fullmatch(text) and _RULE_WORDS.isdisjoint(text.split()) else quoted(text)


@dataclass(frozen=True, eq=False, repr=False)
class Segment(Record):
    """Rows on which a model fails, confirmed on rows that the search did not see. `segment["recall"]` is a metric.

    Attributes:
        conditions: What its rows have in common.
        rows: How many rows meet all the conditions.
        p_adjusted: The one-sided p-value on the rows that were not searched, adjusted across the rules tested there.
        kind: What goes wrong: "rate", "loss", "errors", "bias", "size" or "shortfall"; in a comparison, "worse".
        problem: The same in words, with its size.
        observed: The mean of what goes wrong, on the rows that were not searched.
        expected: What was expected of it there. In a comparison, the reference's.
        proves_fault: False if the model stated no doubt to hold it to, so that the rows may only be harder.
        metrics: The model's estimates on all the segment's rows.
        model: In a comparison, the challenger.
        differences: In a comparison, the challenger minus the reference on the segment's rows.

    Examples:
        >>> import numpy as np
        >>> import calipers as cp
        >>> age, truth = np.arange(2000) % 60 + 20, np.arange(2000) % 7 < 3
        >>> segment = cp.evaluate(truth, truth ^ (age >= 72), features={"age": age}).segments[0]
        >>> segment.rule, segment.rows, segment["accuracy"].value
        ('age >= 72', 264, 0.0)
    """

    conditions: Sequence[Condition]
    rows: int
    p_adjusted: float
    kind: str
    problem: str
    observed: float
    expected: float
    proves_fault: bool
    metrics: ByMetric[Estimate]
    model: str | None = None
    differences: ByMetric[Difference] = field(default_factory=lambda: ByMetric({}))

    @property
    def rule(self) -> str:
        """Such as "age >= 72 and device = ios"."""
        return " and ".join(map(str, self.conditions))

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]

    def __repr__(self) -> str:
        return f"<Segment {self.rule} ({self.rows:,} rows): {self.problem}>"

    def mask(self, table: DataLike) -> Array:
        """Which rows of a table are in the segment.

        Args:
            table: A pandas, Polars or Arrow table, or a dict of arrays, with the rule's columns.

        Returns:
            A NumPy array of booleans, one for each row.

        Examples:
            >>> import numpy as np
            >>> import calipers as cp
            >>> age, truth = np.arange(2000) % 60 + 20, np.arange(2000) % 7 < 3
            >>> segment = cp.evaluate(truth, truth ^ (age >= 72), features={"age": age}).segments[0]
            >>> segment.mask({"age": [30, 75, None]}).tolist()
            [False, True, False]
        """
        from calipers.inputs.memory import arrays_by_name
        from calipers.inputs.roles import Header

        names = column_names(table)
        columns: Any = arrays_by_name(table, "feature") if names is None else table
        spelt = {str(name): name for name in names or columns}
        header, met = Header(list(spelt), "the table"), []
        for condition in self.conditions:
            title = f"column {quoted(condition.column)}"
            values = read_deferred(columns[spelt[header.one(condition.column)]], title)
            if isinstance(values.data, Lists) or getattr(values.data, "ndim", 1) > 1:
                raise InputError(f"{title} must have one value on each row, not several.")
            met.append(condition.met_by(values))
        return np.logical_and.reduce(met)  # type: ignore[no-any-return]

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, **{entry.name: to_plain(getattr(self, entry.name)) for entry in fields(self)}}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        read_back: dict[str, Any] = {
            "conditions": [Condition.from_dict(entry) for entry in plain["conditions"]],
            "metrics": estimates(plain["metrics"]),
            "differences": ByMetric({name: Difference.from_dict(gap) for name, gap in plain["differences"].items()}),
            **{name: number(plain[name]) for name in ("p_adjusted", "observed", "expected")},
        }
        return cls(**{entry.name: plain[entry.name] for entry in fields(cls)} | read_back)


@dataclass(frozen=True, eq=False)
class SegmentSearch(Record):
    """What `features=` searched."""

    features: Sequence[str]
    skipped: Mapping[str, str]  #: the other features, each with the reason
    rows: int  #: that were searched; 0 if there were too few


def segment_places(segments: Sequence[Segment]) -> Iterator[tuple[Place, Any]]:
    for segment in segments:
        numbers = segment.metrics if segment.model is None else {segment.model: segment.differences}
        yield Place("segment", None, segment.rule), numbers
