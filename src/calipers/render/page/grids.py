"""The page's tables as data: cells that sort by their number, and gauges that show an interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calipers.formulas import METRICS
from calipers.render.document import amount
from calipers.results.digits import Ranged, interval_text, value_text
from calipers.results.estimates import Difference, Estimate

#: A longer table shows its worst rows.
MOST_ROWS = 150


@dataclass(frozen=True)
class Gauge:
    """An interval and a mark to read it against, in percent along a track."""

    low: float
    value: float
    high: float
    mark: float | None
    tone: str = ""

    @classmethod
    def of(cls, entry: Ranged, mark: float, span: Sequence[float], tone: str = "") -> "Gauge | None":
        """The track holds the entry, the mark and all of `span`."""
        if not math.isfinite(entry.value):
            return None
        finite = [number for number in (entry.value, entry.low, entry.high, mark, *span) if math.isfinite(number)]
        start, length = min(finite), max(finite) - min(finite)

        def place(number: float) -> float:
            known = number if number == number else entry.value
            return round(min(max((known - start) / length, 0), 1) * 100, 1) if 0 < length < math.inf else 50.0

        return cls(place(entry.low), place(entry.value), place(entry.high), place(mark) if mark == mark else None, tone)


@dataclass(frozen=True)
class Cell:
    text: str = ""
    detail: str = ""  #: in small type, such as the interval
    key: float | None = None  #: what it sorts by, if not its text
    tone: str = ""  #: makes the text a badge
    flag: str = ""  #: a warning beside the text
    gauge: Gauge | None = None


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    align: str  #: for each column "l" (left) or "r" (right), or "g" for gauges
    caption: str = ""
    sortable: bool = True


def count_cell(count: float) -> Cell:
    return Cell(amount(count), key=count)


def ranged_cell(entry: Ranged, signed: bool = False) -> Cell:
    return Cell(value_text(entry, signed), interval_text(entry, signed), entry.value)


def estimates_grid(
    title: str,
    header: Sequence[str],
    rows: Sequence[tuple[Cell, float, Mapping[str, Estimate]]],
    names: Sequence[str],
    caption: str = "",
) -> Grid:
    """A row for each class, slice or target: its name, its size and some of its metrics."""
    cells = [[name, count_cell(size), *(ranged_cell(found[n]) for n in names)] for name, size, found in rows]
    reasons = why_undefined([found[name] for *_, found in rows for name in names])
    titles = [METRICS[name].title for name in names]
    return Grid(title, [*header, *titles], cells, "lr" + "r" * len(names), f"{caption} {reasons}".strip())


def why_undefined(entries: Sequence[Estimate | Difference]) -> str:
    reasons = dict.fromkeys(entry.reason for entry in entries if entry.value != entry.value and entry.reason)
    return f"n/a: undefined, since {'; or '.join(reasons)}." if reasons else ""


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
