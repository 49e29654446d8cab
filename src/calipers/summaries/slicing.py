"""How the values of a `by` column become slices.

A stream cannot know a column's quantiles in advance. So rows are first kept apart by value, numbers being rounded
to a grid once they take too many values, and the quantile bins are put together from those parts at the end.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from calipers.blocks import Array, fill
from calipers.errors import InputError, quoted
from calipers.inputs.batch import Field
from calipers.inputs.labels import Coded, Label, canonical, code_numbers, code_type, in_order
from calipers.sorting import run_lengths, run_starts, sort_in_place
from calipers.summaries.budget import fewest_bits
from calipers.summaries.keys import round_down

MOST_SLICES = 5000
QUANTILE_BINS = 4
MISSING = "(missing)"
_FEW_VALUES = 20
_ID_NAME = re.compile(r"(.*[\W_])?(?i:id|index|key)|.*[a-z]I[dD]")

#: A value, a rounded number, or None for the rows that have no value.
Key: TypeAlias = Label | float | None


@dataclass(frozen=True)
class Slices:
    """The slices of one column, and which of them each row is in."""

    names: Sequence[Key]
    #: The least number of each bin but the first; None where each name is a value.
    edges: Array | None = None
    dropped_bits: int = 0

    def codes(self, column: Field) -> Array:
        """Each row's position in `names`. Rows without a value are in the last slice."""
        dtype = code_type(len(self.names))
        if self.edges is not None:
            edges, numbers = self.edges, column.numbers
            if len(edges) < 16:
                codes = fill(np.empty(len(column.data), dtype), lambda b: sum(numbers[b] >= e for e in edges))  # type: ignore[arg-type, return-value]
            else:
                codes = fill(np.empty(len(column.data), dtype), lambda b: edges.searchsorted(numbers[b], "right"))
        else:
            coded, position = _coded(column), {name: code for code, name in enumerate(self.names)}
            codes = coded.recoded([position.get(key, 0) for key in coded.values], len(self.names))
        return codes if column.absent is None else np.where(column.absent, len(self.names) - 1, codes).astype(dtype)

    def position(self, key: Key) -> int:
        if self.edges is None or key is None:
            return len(self.names) - 1 if key is None else self.names.index(key)
        return int(self.edges.searchsorted(key, "right"))


def _key(number: float) -> Key:
    return number if isinstance(number, int) else int(number) if number.is_integer() else number


def _coded(column: Field) -> Coded:
    if isinstance(column.data, Coded):
        return column.labels
    numbers = (
        column.numbers
        if column.absent is None
        else np.where(column.absent, 0, column.numbers).astype(column.numbers.dtype)
    )
    coded = code_numbers(numbers)
    # A float32's own shortest digits, so that its 0.1 is not called 0.10000000149.
    values = np.asarray(coded.values)
    return Coded(
        coded.codes,
        [_key(v) for v in (values.astype(str).astype(float) if values.dtype == np.float32 else values).tolist()],
    )


def count_values(
    name: str, columns: Sequence[Field], counts: Sequence[Array | None], dropped_bits: int
) -> tuple[dict[Key, int], int]:
    """How many rows have each value in some batches of a column, and how many bits the numbers had to lose."""
    numeric = all(isinstance(column.data, np.ndarray) for column in columns)
    if numeric and (dropped_bits or any(_many(column) for column in columns)):
        found = _count_numbers(name, columns, counts, dropped_bits)
        if found[1]:
            return found
    rows: dict[Key, int] = {}
    for column, count in zip(columns, counts, strict=True):
        if isinstance(column.data, Coded) and len(column.data.values) > MOST_SLICES + 1:
            raise too_many(name, len(column.data.values))
        coded = _coded(column)
        codes = (
            coded.codes if column.absent is None else np.where(column.absent, np.intp(len(coded.values)), coded.codes)
        )
        for key, number in zip([*coded.values, None], np.bincount(codes, count).tolist(), strict=False):
            if number:
                rows[key] = rows.get(key, 0) + int(number)
    return rows, 0


def _many(column: Field) -> bool:
    least, greatest = column.ends
    return len(column.data) > MOST_SLICES and not (column.whole and float(greatest) - float(least) < MOST_SLICES)


def _count_numbers(
    name: str, columns: Sequence[Field], counts: Sequence[Array | None], dropped_bits: int
) -> tuple[dict[Key, int], int]:
    present = [slice(None) if column.absent is None else ~column.absent for column in columns]
    numbers = np.concatenate(
        [column.numbers[rows] for column, rows in zip(columns, present, strict=True)], dtype=np.float64
    )
    all_rows = sum(len(c.data) if count is None else int(count.sum()) for c, count in zip(columns, counts, strict=True))
    mass = None
    if any(count is not None for count in counts):
        each = [np.ones(len(c.data), np.int64) if n is None else n for c, n in zip(columns, counts, strict=True)]
        order = numbers.argsort()
        numbers, mass = numbers[order], np.concatenate([n[rows] for n, rows in zip(each, present, strict=True)])[order]
    else:
        sort_in_place(numbers)
    bits = grid_for(name, numbers, dropped_bits)
    if not bits:
        return {}, 0
    rounded = fill(numbers, lambda block: round_down(numbers[block], bits))
    starts = run_starts(rounded)
    sizes = run_lengths(starts, len(rounded)) if mass is None else np.add.reduceat(mass, starts)
    rows: dict[Key, int] = dict(zip(rounded[starts].tolist(), sizes.tolist(), strict=True))
    if missing := all_rows - int(sizes.sum()):
        rows[None] = missing
    return rows, bits


def grid_for(name: str, ordered: Array, dropped_bits: int) -> int:
    """How many bits ascending numbers must lose to take at most MOST_SLICES values."""
    distinct = ordered[run_starts(ordered)]
    if not dropped_bits and len(distinct) > MOST_SLICES and _are_ids(name, distinct):
        raise too_many(name, len(distinct))

    def fits(bits: int) -> bool:
        # Every so many of them already take too many values on most grids, which saves rounding them all.
        samples = (distinct[:: 1 + len(distinct) // 50_000], distinct)
        return all(len(run_starts(round_down(values, bits))) <= MOST_SLICES for values in samples)

    return fewest_bits(fits, dropped_bits)


def _are_ids(name: str, distinct: Array) -> bool:
    """Whole numbers that fill their range, or are called an id, number things and measure nothing."""
    dense = len(distinct) > 0.9 * (distinct[-1] - distinct[0])
    return bool((dense or _ID_NAME.fullmatch(name)) and (np.rint(distinct) == distinct).all())


def too_many(name: str, values: int) -> InputError:
    return InputError(
        f"`by={quoted(name)}` would make {values:,} slices, so it looks like an id. Slices need several rows each, "
        f"and the limit is {MOST_SLICES:,}.\nSlice by a coarser column, or pass an id that groups rows as `cluster=`."
    )


def fine_slices(rows: Mapping[Key, int], dropped_bits: int) -> Slices:
    """A slice for each value, or for each step of the grid."""
    missing = [None] if None in rows else []
    keys = in_order(key for key in rows if key is not None)  # type: ignore[misc]
    return Slices([*keys, *missing], np.array(keys[1:], np.float64) if dropped_bits else None, dropped_bits)


def final_slices(name: str, rows: Mapping[Key, int], dropped_bits: int) -> Slices:
    """The slices that a report shows: each value, or quantile bins for a continuous column."""
    fine = fine_slices(rows, dropped_bits)
    keys = [key for key in fine.names if key is not None]
    if len(keys) <= _FEW_VALUES and not dropped_bits:
        return fine
    sizes = np.array([rows[key] for key in keys])
    one_each = not dropped_bits and sizes.max() == 1
    if any(isinstance(key, str) for key in keys):
        if len(keys) > MOST_SLICES or (one_each and len(keys) > 100):
            raise too_many(name, len(keys))
        return fine
    numbers = np.array(keys, np.float64)
    if one_each and _are_ids(name, numbers):
        raise too_many(name, len(keys))
    whole = all(isinstance(key, int) for key in keys)
    if whole and not dropped_bits and (sizes.mean() >= 10 or _ID_NAME.fullmatch(name)):
        return fine
    below = sizes.cumsum() - sizes
    targets = sizes.sum() * np.arange(1, QUANTILE_BINS) / QUANTILE_BINS
    cuts = np.unique(np.abs(below[1:] - targets[:, None]).argmin(axis=1) + 1) if len(keys) > 1 else []
    return Slices([*_bin_names(numbers[cuts]), *fine.names[len(keys) :]], numbers[cuts])


def _bin_names(edges: Array) -> list[str]:
    if not len(edges):
        return ["all values"]
    gap = np.diff(edges).min() if len(edges) > 1 else abs(edges[0]) or 1.0
    decimals = max(0, 2 - int(np.floor(np.log10(gap)))) if np.isfinite(gap) else 3
    texts = [np.format_float_positional(edge, decimals, trim="-") for edge in edges]
    return [
        f"< {texts[0]}",
        *(f"{low} to < {high}" for low, high in zip(texts, texts[1:], strict=False)),
        f">= {texts[-1]}",
    ]


def slice_name(key: Key) -> Label:
    return MISSING if key is None else canonical(key)
