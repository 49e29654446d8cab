"""Numbers with their intervals, alone and by metric."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from math import nan
from typing import Any, Literal, Self, TypeVar, get_args

from calipers.formulas import name_among
from calipers.inputs.labels import Label, canonical
from calipers.results.digits import with_interval
from calipers.results.plain import Stored, number, to_plain
from calipers.summaries.slicing.slices import MISSING, slice_name

Entry = TypeVar("Entry")

Verdict = Literal["better", "worse", "unclear"]
Severity = Literal["warning", "note"]
Outcome = Literal["pass", "inconclusive", "fail"]
#: From the best to the worst.
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

ONE_CLUSTER = "no interval, since the rows that decide it lie in one cluster"


class Record(Stored):
    """A dataclass of numbers and text."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as a report's JSON holds them.

        Returns:
            A dict, with None for an undefined number.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0])["accuracy"].to_dict()["value"]
            0.75
        """
        return {field.name: to_plain(getattr(self, field.name)) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        """Read back what `to_dict` gave.

        Args:
            plain: That dict, from this release or an earlier one.

        Returns:
            An equal object.

        Examples:
            >>> import calipers as cp
            >>> saved = cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0])["accuracy"]
            >>> cp.Estimate.from_dict(saved.to_dict()) == saved
            True
        """
        return cls(**{f.name: number(plain[f.name]) if f.type is float else plain[f.name] for f in fields(cls)})  # type: ignore[arg-type]


class Quantity(Record):
    """A value with its interval. As a float or in a format it is the value, and as text it has the interval too."""

    __slots__ = ()
    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return with_interval(self, signed=isinstance(self, Difference))

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)


@dataclass(frozen=True, eq=False, slots=True)
class Estimate(Quantity):
    """A metric's value, its confidence interval, and what the best constant prediction scores.

    An undefined number is NaN. `float(estimate)` and a format such as `f"{estimate:.3f}"` give the value, and
    `str(estimate)` the value with its interval.

    Attributes:
        value: The metric on these rows.
        low: The lower end of the interval, at the report's `level`.
        high: Its upper end.
        baseline: The metric of the best constant prediction.
        method: How the interval was computed.
        reason: Why the value, or else the interval, is undefined.
        bound: The most by which rounding scores to fit in memory can have changed the value.

    Examples:
        >>> import calipers as cp
        >>> accuracy = cp.evaluate([1, 1, 0, 0] * 25, [1, 0, 0, 0] * 25)["accuracy"]
        >>> f"{accuracy:.2f} ({accuracy.low:.2f} to {accuracy.high:.2f}), against {accuracy.baseline}"
        '0.75 (0.66 to 0.82), against 0.5'
    """

    value: float
    low: float = nan
    high: float = nan
    baseline: float = nan
    method: str | None = None
    reason: str | None = None
    bound: float = 0.0


@dataclass(frozen=True, eq=False, slots=True)
class Difference(Quantity):
    """A challenger's value minus the reference's, on the same rows. For `report.gain`, the model's minus a constant's.

    Attributes:
        value: The difference. Whether a positive one is better depends on the metric.
        low: The lower end of its interval, which is not adjusted for other comparisons.
        high: The upper end.
        p: The two-sided p-value of no difference.
        p_adjusted: The same, adjusted across challengers or slices.
        verdict: "better", "worse" or "unclear", by `p_adjusted`.
        method: How it was tested.
        reason: Why it could not be tested.

    Examples:
        >>> import calipers as cp
        >>> result = cp.compare([1, 1, 0, 0] * 25, {"old": [1, 0, 1, 0] * 25, "new": [1, 0, 0, 0] * 25})
        >>> gap = result.differences["new"]["accuracy"]
        >>> gap.value, gap.verdict
        (0.25, 'better')
    """

    value: float
    low: float = nan
    high: float = nan
    p: float = nan
    p_adjusted: float = nan
    verdict: Verdict = "unclear"
    method: str | None = None
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class Finding(Record):
    """Something that a reader should know before trusting the numbers.

    Attributes:
        code: Its kind, which `calipers explain CODE` describes.
        severity: "warning" or "note".
        message: What was found and what to do about it.
        evidence: The numbers and labels behind the message, by name.

    Examples:
        >>> import calipers as cp
        >>> report = cp.evaluate([1] * 10 + [0] * 990, [0] * 1000)
        >>> {finding.code: finding.severity for finding in report.findings}["never-predicted"]
        'warning'
    """

    code: str
    severity: Severity
    message: str
    evidence: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Check(Record):
    """Whether an interval meets a bar. It is true only if it passed.

    Attributes:
        rule: The bar, such as "recall>=0.9".
        outcome: "pass" if the whole interval meets it, "fail" if none of it does, and otherwise "inconclusive".
        message: The outcome in words, with the numbers.
        value: The value or difference that was checked.
        low: The lower end of its interval.
        high: The upper end.
        model: In a comparison, the model that was checked.

    Examples:
        >>> import calipers as cp
        >>> check = cp.evaluate([1, 1, 0, 0] * 25, [1, 0, 0, 0] * 25).check("accuracy>=0.7")
        >>> check.value, check.outcome, bool(check)
        (0.75, 'inconclusive', False)
    """

    rule: str
    outcome: Outcome
    message: str
    value: float
    low: float
    high: float
    model: str | None = None

    def __bool__(self) -> bool:
        return self.outcome == "pass"


class ByMetric(Mapping[str, Entry]):
    """Entries by metric name or alias."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries

    def __getitem__(self, name: str) -> Entry:
        key = name if name in self._entries else name_among(name, self._entries)
        if key not in self._entries:
            raise KeyError(f"{name!r} is not among {', '.join(self._entries)}")
        return self._entries[key]

    def __contains__(self, name: Any) -> bool:
        return name in self._entries or name_among(name, self._entries) in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)


class ByLabel(Mapping[Label, Entry]):
    """Entries by class or slice, where 1, 1.0, True and "1" are the same key. A tuple finds a crossed slice."""

    def __init__(self, entries: Mapping[Label, Entry]) -> None:
        self._entries = entries

    def __getitem__(self, label: Any) -> Entry:
        key = slice_name(label) if isinstance(label, tuple) else canonical(label)
        if key not in self._entries:
            key = (
                MISSING
                if label is None or label != label
                else {"true": True, "false": False}.get(str(key).lower(), key)
            )
        return self._entries[key]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self._entries))


class ByModel(dict[str, Entry]):
    """Entries by model name, where a model that was given as 2 is also "2"."""

    def __missing__(self, name: object) -> Entry:
        if isinstance(name, str):
            raise KeyError(name)
        return self[str(name)]


class Part(ByMetric[Estimate]):
    """The metrics of one slice or one regression target."""

    def __init__(self, label: Label, rows: int, metrics: Mapping[str, Estimate]) -> None:
        super().__init__(metrics)
        self.label, self.rows, self.metrics = label, rows, metrics

    def to_dict(self) -> dict[str, Any]:
        return {"label": self.label, "rows": self.rows, "metrics": to_plain(self.metrics)}


def estimates(plain: Mapping[str, Any]) -> ByMetric[Estimate]:
    return ByMetric({name: Estimate.from_dict(entry) for name, entry in plain.items()})


def parts(plain: Mapping[str, Any]) -> ByLabel[Part]:
    return ByLabel({p["label"]: Part(p["label"], p["rows"], estimates(p["metrics"])) for p in plain.values()})
