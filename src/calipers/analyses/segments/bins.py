"""Features cut into bins, at values that a person would choose, and the conditions that sets of bins stand for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded, Label
from calipers.results.segments import ISO_DAY, Condition, as_number, category, numbers_of
from calipers.sorting import run_starts

_BINS, _MOST_VALUES, _MOST_CATEGORIES = 64, 128, 250
_QUANTILES = np.r_[1 / 200, np.arange(1, _BINS) / _BINS, 199 / 200]
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|idx)|(row[\W_]?)?(index|number)|row|key|unnamed.*|__index.*)|.*[a-z]I[dD]"
)
ID, CONSTANT, COPY = "it is an id or free text", "it has one value", "it repeats the truth"


@dataclass(frozen=True, eq=False)
class Ranges:
    """Bin k starts at `edges[k - 1]`. The last bin holds the missing values."""

    name: str
    codes: Array
    edges: Array
    only: Array  #: the one value in each bin, or NaN where there are several
    dates: bool

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def condition(self, chosen: Array) -> Condition:
        first, last = np.flatnonzero(chosen)[[0, -1]].tolist()
        if chosen[-1] or chosen[:-1].all():
            return Condition(self.name, values=[None], negated=not chosen[-1])
        if (
            first == last
            and math.isfinite(value := self.only[first])
            and 0 < first < len(self.edges)
            and not self.dates
        ):
            return Condition(self.name, values=[int(value) if value.is_integer() else float(value)])
        return Condition(self.name, self._edge(first - 1), self._edge(last))

    def _edge(self, index: int) -> float | str | None:
        if not 0 <= index < len(self.edges):
            return None
        day = f"{self.edges[index]:08.0f}"
        return f"{day[:4]}-{day[4:6]}-{day[6:]}" if self.dates else float(self.edges[index]) + 0.0


@dataclass(frozen=True, eq=False)
class Categories:
    """A bin for each common value. The last bin holds the rare ones."""

    name: str
    codes: Array
    values: Sequence[Label | None]
    has_rare: bool

    @property
    def size(self) -> int:
        return len(self.values) + 1

    def condition(self, chosen: Array) -> Condition:
        negated = bool(chosen[-1] and (self.has_rare or 2 * chosen[:-1].sum() > len(self.values)))
        values = [value for value, inside in zip(self.values, chosen, strict=False) if inside != negated]
        return Condition(
            self.name,
            values=sorted(values, key=lambda v: (v is None, len(str(v)) * isinstance(v, int), str(v))),
            negated=negated,
        )


Feature = Ranges | Categories


def binned(name: str, column: Field, count: Array, all_rows: int) -> Feature | str:
    """The feature, or the reason to skip it."""
    if column.absent is not None and column.absent.all():
        return "it is empty, or has several values on a row"
    data, named_as_id = column.data, bool(_ID_NAME.fullmatch(name))
    if isinstance(data, Coded):
        known = data if column.absent is None else data[~column.absent].used()  # a missing date is written NaT
        present = [v for v in known.values if (v if type(v) is str else category(v)) not in (None, "")]
        if present and all(map(ISO_DAY.match, map(str, present))):
            return _ranges(name, numbers_of(column, dates=True), dates=True)
        # Text such as "07" is a code, but an object column may hold plain numbers.
        if named_as_id or any(isinstance(value, str | bool) or math.isnan(as_number(value)) for value in present):
            return _categories(name, data, column.absent, count, named_as_id)
    numbers = numbers_of(column)
    ordered = np.sort(numbers)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    whole = all((part == np.rint(part)).all() and np.isfinite(part).all() for part in (ordered[:64], ordered))
    distinct = ordered.take(run_starts(ordered)) if whole else ordered
    if (
        whole
        and len(distinct) == len(ordered) > _BINS
        and distinct[-1] - distinct[0] < 2 * all_rows
        and count.max() == 1
    ):
        return ID
    if whole and (named_as_id or len(distinct) <= 2) and isinstance(data, np.ndarray):
        values, codes = np.unique(data, return_inverse=True)
        return _categories(name, Coded(codes, values.tolist()), column.absent, count, named_as_id)
    return _ranges(name, numbers, False, ordered)


def _categories(name: str, data: Coded, absent: Array | None, count: Array, named_as_id: bool) -> Categories | str:
    places: dict[Label | None, int] = {None: 0}
    codes = np.array([places.setdefault(category(value), len(places)) for value in data.values]).take(data.codes)
    if absent is not None:
        codes[absent] = 0
    sizes, values = np.bincount(codes, count, len(places)), list(places)
    used = np.count_nonzero(sizes)
    if used < 2:
        return CONSTANT
    common = sorted(np.flatnonzero(sizes >= 10).tolist(), key=lambda at: (-sizes[at], str(values[at])))
    common = common[:_MOST_CATEGORIES]
    if (named_as_id and used > _BINS) or not common:
        return ID
    table = np.full(len(values), len(common), np.uint8)
    table[common] = np.arange(len(common))
    return Categories(name, table.take(codes), [values[at] for at in common], bool(used > len(common)))


def _ranges(name: str, numbers: Array, dates: bool, ordered: Array | None = None) -> Ranges | str:
    ordered = np.sort(numbers[~np.isnan(numbers)]) if ordered is None else ordered
    starts = run_starts(ordered)
    if len(starts) + (len(ordered) < len(numbers)) < 2:
        return CONSTANT
    if len(starts) <= _MOST_VALUES:
        above = ordered[starts[1:]]
        below = ordered[starts[1:] - 1]
        wanted = above
    else:
        places = (_QUANTILES * len(ordered)).astype(np.intp)
        # An edge may move by half a bin to be round. A value that fills a bin by itself gets an edge on each side.
        slack = len(ordered) // (2 * _BINS)
        wanted = ordered[places]
        below, above = ordered[np.maximum(places - slack, 0)], ordered[np.minimum(places + slack, len(ordered) - 1)]
        heavy = np.flatnonzero(np.diff(starts, append=len(ordered)) > 2 * slack)
        sides = starts[np.r_[heavy, heavy + 1].clip(1, len(starts) - 1)]
        below, wanted, above = (
            np.r_[below, ordered[sides - 1]],
            np.r_[wanted, ordered[sides]],
            np.r_[above, ordered[sides]],
        )
    exact = dates or (len(starts) <= _MOST_VALUES and bool((np.round(wanted, 3) == wanted).all()))
    edges = np.unique(wanted if exact else _rounded(below, wanted, above))
    edges = edges[np.isfinite(edges) & (edges > ordered[0])]
    firsts = np.r_[0, ordered.searchsorted(edges)]
    lowest, highest = ordered[firsts.clip(max=len(ordered) - 1)], ordered[np.r_[firsts[1:], len(ordered)] - 1]
    return Ranges(name, _codes(numbers, edges), edges, np.where(lowest == highest, lowest, np.nan), dates)


def _codes(numbers: Array, edges: Array) -> Array:
    """A binary search without branches, several times as fast as `searchsorted` on values in random order."""
    steps = len(edges).bit_length()
    padded = np.append(edges, np.full(2**steps - len(edges), np.nan))
    codes = np.zeros(len(numbers), np.uint8)
    for step in (1 << power for power in reversed(range(steps))):
        codes += (numbers >= padded[step - 1 :].take(codes, mode="clip")).view(np.uint8) * np.uint8(step)
    codes[np.isnan(numbers)] = len(edges) + 1
    return codes


def _rounded(below: Array, wanted: Array, above: Array) -> Array:
    """The numbers with the fewest digits that lie above `below` and not above `above`, as near `wanted` as can be."""
    digits = -np.floor(np.log10(above - below)) + np.array([[-1], [-1], [0], [0], [1], [1]])
    near = np.where(np.arange(6)[:, None] % 2, above - 10.0**-digits / 2, wanted)
    power = 10.0 ** np.abs(digits)  # exact, unlike its reciprocal
    tried = np.where(digits > 0, np.rint(near * power) / power, np.rint(near / power) * power)
    fits = (below < tried) & (tried <= above)
    return np.where(fits.any(axis=0), tried[fits.argmax(axis=0), np.arange(len(wanted))], wanted)


def repeats_truth(feature: Feature, truth: Array, classifies: bool) -> bool:
    """Whether it is the truth under another name or on another scale. Rows chosen by their truth always look wrong."""
    if np.isnan(truth[0]):
        return False
    codes, truth = feature.codes[:2000], truth[:2000]
    lowest, highest = np.full(feature.size, np.inf), np.full(feature.size, -np.inf)
    np.minimum.at(lowest, codes, truth)
    np.maximum.at(highest, codes, truth)
    used = lowest <= highest
    lowest, highest = lowest[used], highest[used]
    if classifies:
        return bool((lowest == highest).all()) and len(lowest) == len(np.unique(lowest)) > 1
    order = lowest.argsort()
    return len(order) > 1 and bool((highest[order][:-1] < lowest[order][1:]).all())
