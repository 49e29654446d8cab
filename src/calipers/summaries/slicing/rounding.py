"""Counting a column's values, with numbers rounded to a grid and dates to a period once they are too many."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calipers.blocks import Array, fill
from calipers.inputs.calendar import period_label
from calipers.inputs.crossing import CROSS, holds_tuples
from calipers.inputs.fields import Field
from calipers.sorting import run_lengths, run_starts, sort_in_place
from calipers.summaries import dates, ranges
from calipers.summaries.ranking.budget import fewest_bits
from calipers.summaries.ranking.keys import round_down
from calipers.summaries.slicing.columns import as_coded
from calipers.summaries.slicing.limits import MOST_SLICES, are_ids, mixed_kinds, too_many, unclear_dates
from calipers.summaries.slicing.slices import Key

#: Numbers that take more than MOST_SLICES values are rounded until they take at most this many.
GRID_STEPS = 1024
#: A column that is crossed with others keeps at most this many numbers or dates apart.
_CROSSED_STEPS = 128


class Rounding(NamedTuple):
    """What one column's values have lost so far."""

    dropped_bits: int = 0
    decimal: bool = True  #: whether the grid has round decimals too; that of early summaries has not
    every: str | None = None  #: the period that dates were rounded to
    order: int | None = None  #: of a date's parts, once some rows have shown it


#: One for each of some crossed columns, or for a column by itself. Empty before the first rows.
Roundings: TypeAlias = tuple[Rounding, ...]


def count_values(name: str, column: Field, count: Array | None, earlier: Roundings) -> tuple[dict[Key, int], Roundings]:
    """How many rows have each value of a column, and how its values had to be rounded."""
    dropped_bits = earlier[0].dropped_bits if earlier else 0
    if isinstance(column.data, np.ndarray) and (dropped_bits or _may_be_many(column)):
        rows, bits = _count_on_grid(name, column, count, dropped_bits)
        if bits:
            return rows, (Rounding(bits),)
    coded = as_coded(column)
    codes = coded.codes if column.absent is None else np.where(column.absent, np.intp(len(coded.values)), coded.codes)
    sizes = zip([*coded.values, None], np.bincount(codes, count).tolist(), strict=False)
    rows = {key: int(size) for key, size in sizes if size}
    roundings, keys = common_keys(name, rows, [tuple(each._replace(decimal=True) for each in earlier)])
    return summed(rows, keys.values()), roundings


def summed(rows: Mapping[Key, int], keys: Iterable[Key]) -> dict[Key, int]:
    """The rows under other keys, one for each of theirs."""
    sums: Counter[Key] = Counter()
    for key, size in zip(keys, rows.values(), strict=True):
        sums[key] += size
    return sums


def common_keys(name: str, keys: Collection[Any], earlier: Sequence[Roundings]) -> tuple[Roundings, dict[Key, Key]]:
    """How the keys of some parts must be rounded to fit together, and what each becomes."""
    earlier = [each for each in earlier if each]
    if not holds_tuples(list(islice(keys, 1))):
        rounding, rounded = _rounded(name, keys, [each[0] for each in earlier], MOST_SLICES, GRID_STEPS)
        return (rounding,), {key: rounded.get(key, key) for key in keys}
    parts = [
        _rounded(part, set(own), [each[at] for each in earlier], 2 * _CROSSED_STEPS, _CROSSED_STEPS)
        for at, (part, own) in enumerate(crossed_parts(name, keys))
    ]
    crossed: dict[Key, Key] = {
        key: tuple(rounded.get(own, own) for own, (_, rounded) in zip(key, parts, strict=True)) for key in keys
    }
    return tuple(rounding for rounding, _ in parts), crossed


def crossed_parts(name: str, keys: Collection[Any]) -> list[tuple[str, tuple[Key, ...]]]:
    """Each crossed column's name, and its part of every key."""
    own, names = list(zip(*keys, strict=True)), name.split(CROSS)
    return list(zip(names if len(names) == len(own) else [name] * len(own), own, strict=True))


def _rounded(
    name: str, values: Collection[Key], earlier: Sequence[Rounding], most: int, steps: int
) -> tuple[Rounding, dict[Key, Key]]:
    """Past `most` numbers or `steps` dates, one column's values are rounded to at most about `steps`."""
    keys = [key for key in values if key is not None]
    bits = max((each.dropped_bits for each in earlier), default=0)
    periods = [dates.KEPT_PERIODS.index(each.every) for each in earlier if each.every]
    decimal = all(each.decimal for each in earlier if each.dropped_bits)
    if any(isinstance(key, str) for key in keys) or (periods and not keys):
        if bits:
            raise mixed_kinds(name)
        order = next((each.order for each in earlier if each.order is not None), None)
        if not keys:
            return Rounding(every=dates.KEPT_PERIODS[max(periods)], order=order), {}
        if (periods or len(keys) > steps) and (found := dates.only_reading(keys, order)):
            for every in dates.KEPT_PERIODS[max(periods, default=0) :]:
                numbers, at = np.unique(dates.numbers_of(found[0], every), return_inverse=True)
                if len(numbers) <= steps:
                    break
            labels = np.array([period_label(number, every) for number in numbers.tolist()], object)
            return Rounding(every=every, order=found[1]), dict(zip(keys, labels[at].tolist(), strict=True))
        if periods or (len(keys) > MOST_SLICES and dates.look_like_dates(keys)):
            raise unclear_dates(name)
        if len(keys) > MOST_SLICES:
            raise too_many(name, len(keys))
    elif periods:
        raise unclear_dates(name)
    elif bits or len(keys) > (MOST_SLICES if ranges.names_a_code(name) else most):
        numbers = np.array(keys, np.float64)
        bits = grid_for(name, np.sort(numbers), bits, most, steps) if keys else bits
        return Rounding(bits, decimal), dict(zip(keys, ranges.on_grid(numbers, bits, decimal).tolist(), strict=True))
    return Rounding(), {}


def _may_be_many(column: Field) -> bool:
    least, greatest = column.ends
    return len(column.data) > MOST_SLICES and not (column.whole and float(greatest) - float(least) < MOST_SLICES)


def _count_on_grid(name: str, column: Field, count: Array | None, dropped_bits: int) -> tuple[dict[Key, int], int]:
    present = slice(None) if column.absent is None else ~column.absent
    numbers, mass = column.numbers[present].astype(np.float64), None
    if count is None:
        sort_in_place(numbers)
    else:
        order = numbers.argsort()
        numbers, mass = numbers[order], count[present][order]
    bits = grid_for(name, numbers, dropped_bits, MOST_SLICES, GRID_STEPS)
    if not (bits and len(numbers)):
        return {}, 0
    rounded = fill(numbers, lambda block: ranges.on_grid(numbers[block], bits, True))
    starts = run_starts(rounded)
    sizes = run_lengths(starts, len(rounded)) if mass is None else np.add.reduceat(mass, starts)
    rows: dict[Key, int] = dict(zip(rounded[starts].tolist(), sizes.tolist(), strict=True))
    if missing := (len(column.data) if count is None else int(count.sum())) - int(sizes.sum()):
        rows[None] = missing
    return rows, bits


def grid_for(name: str, ordered: Array, dropped_bits: int, most: int, steps: int) -> int:
    """How many bits ascending numbers must lose. More numbers never lose fewer, so the order of rows is no matter."""
    distinct = ordered[run_starts(ordered)]
    if not dropped_bits and len(distinct) <= most:
        return 0
    if not dropped_bits and len(distinct) > MOST_SLICES and are_ids(name, distinct):
        raise too_many(name, len(distinct))

    def fits(bits: int) -> bool:
        # Every so many of them already take too many values on most grids, which saves rounding them all.
        samples = (distinct[:: 1 + len(distinct) // 50_000], distinct)
        return all(len(run_starts(round_down(values, bits))) <= steps for values in samples)

    return fewest_bits(fits, max(dropped_bits, 1))
