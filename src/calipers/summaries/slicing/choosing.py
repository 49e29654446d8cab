"""Which slices a column gets: fine ones while rows arrive, and final ones that a report shows."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from calipers.blocks import Array
from calipers.inputs.labels import in_order
from calipers.summaries import dates, ranges
from calipers.summaries.slicing.limits import ID_NAME, MOST_SLICES, are_ids, require_few_cells, too_many, unclear_dates
from calipers.summaries.slicing.rounding import Rounding, Roundings, crossed_parts, summed
from calipers.summaries.slicing.slices import Key, Periods, Slices, crossed_slices, slice_name

_FEW_VALUES, _FEW_DATES = 20, 31


def fine_slices(name: str, keys: Collection[Key], roundings: Roundings) -> Slices:
    """A slice for each value, step of the grid or period. Rows without a value come last."""
    if len(roundings) > 1:
        require_few_cells(name, len(keys))
        parts = [
            fine_slices(part, set(own), (r,))
            for (part, own), r in zip(crossed_parts(name, keys), roundings, strict=True)
        ]
        return crossed_slices(parts, keys, tuple)
    (rounding,), known = roundings, in_order(key for key in keys if key is not None)  # type: ignore[misc]
    names: list[Key] = [*known, *[None] * (None in keys)]
    if rounding.every and known:
        numbers = dates.numbers_of(dates.readings(known)[:, 0], rounding.every)
        return Periods(names, every=rounding.every, order=rounding.order, numbers=numbers)
    return Slices(names, np.array(known[1:], np.float64) if rounding.dropped_bits else None)


def _slice_for_each(keys: Sequence[Key]) -> Slices:
    """Values that are shown alike, such as 0.1 from batches of two types, are one slice."""
    if any(isinstance(key, str) for key in keys):
        keys = fine_slices("", {key if key is None else slice_name(key) for key in keys}, (Rounding(),)).names
    return Slices(list({slice_name(key): key for key in keys}.values()))


def final_slices(name: str, rows: Mapping[Key, int], roundings: Roundings) -> Slices:
    """The slices that a report shows: each value, ranges of measurements, periods of dates, or their combinations."""
    if len(roundings) > 1:
        parts = [
            final_slices(part, summed(rows, own), (rounding,))
            for (part, own), rounding in zip(crossed_parts(name, rows), roundings, strict=True)
        ]
        slices = crossed_slices(parts, rows, lambda names: slice_name(tuple(names)))
        if len(slices.names) > MOST_SLICES:
            raise too_many(name, len(slices.names))
        return slices
    (rounding,), fine = roundings, fine_slices(name, rows, roundings)
    keys = [key for key in fine.names if key is not None]
    missing, exact = fine.names[len(keys) :], not (rounding.dropped_bits or rounding.every)
    if not keys or (len(keys) <= _FEW_VALUES and exact):
        return _slice_for_each(fine.names)
    sizes = np.array([rows[key] for key in keys])
    one_each = exact and sizes.max() == 1
    if any(isinstance(key, str) for key in keys):
        if (len(keys) > _FEW_DATES or one_each or not exact) and (found := dates.only_reading(keys, rounding.order)):
            every = dates.shown_period(found[0], rounding.every)
            periods = np.unique(dates.numbers_of(found[0], every))
            names = [dates.period_name(number, every) for number in periods.tolist()]
            return Periods([*names, *missing], every=every, order=found[1], numbers=periods)
        if one_each and len(keys) > 100:
            raise unclear_dates(name) if dates.look_like_dates(keys) else too_many(name, len(keys))
        return _slice_for_each(fine.names)
    numbers = np.array(keys, np.float64)
    if one_each and are_ids(name, numbers):
        raise too_many(name, len(keys))
    whole = exact and all(isinstance(key, int) for key in keys)
    if whole and (ID_NAME.fullmatch(name) or (sizes.mean() >= 10 and not ranges.are_measured(name, numbers, sizes))):
        return _slice_for_each(fine.names)
    names, edges = _ranges(name, numbers, sizes, whole, rounding)
    return Slices([*names, *missing], edges)


def _ranges(name: str, numbers: Array, sizes: Array, whole: bool, rounding: Rounding) -> tuple[list[str], Array]:
    """Their names, and the least number of each but the first."""
    shown = numbers if rounding.dropped_bits else np.array([float(slice_name(x)) for x in numbers.tolist()])
    for edges in ranges.round_edges(name, shown, sizes, whole):
        # An edge between two steps of the grid would leave some rows on its wrong side.
        if (ranges.on_grid(edges, rounding.dropped_bits, rounding.decimal) == edges).all():
            return ranges.range_names(edges, whole), numbers[shown.searchsorted(edges)]
    edges = ranges.quartile_edges(numbers, sizes)
    return ranges.range_names(edges, whole), edges
