"""How many slices a column may make, and the errors for one that makes more."""

import re
from collections.abc import Collection
from itertools import islice

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inputs.crossing import holds_tuples
from calipers.inputs.labels import Label
from calipers.summaries import dates, ranges

MOST_SLICES = 5000
ID_NAME = re.compile(r"(.*[\W_])?(?i:id|index|key)|.*[a-z]I[dD]")


def with_texts(name: str, known: frozenset[Label], texts: Collection[Label]) -> frozenset[Label]:
    """A column's distinct texts after some more. One of them may only stand in for missing rows."""
    if holds_tuples(list(islice(texts, 1))):  # crossed values are limited once they are rounded
        return known
    grown = known if known.issuperset(texts) else known.union(texts)
    if len(grown) > MOST_SLICES + 1:
        if dates.look_like_dates(texts):
            return frozenset()
        raise too_many(name, len(grown))
    return grown


def unclear_dates(name: str) -> InputError:
    return InputError(
        f"`by={quoted(name)}` holds too many dates for a slice each, and they cannot be put into periods: some values "
        "are not dates, or the day cannot be told from the month. Write them all like 2026-10-11."
    )


def are_ids(name: str, distinct: Array) -> bool:
    """Whole numbers that fill their range, or are called an id, number things and measure nothing."""
    dense = len(distinct) > 0.9 * (distinct[-1] - distinct[0])
    dense = dense and not ranges.names_a_measure(name)
    return bool((dense or ID_NAME.fullmatch(name)) and (np.rint(distinct) == distinct).all())


def too_many(name: str, values: int) -> InputError:
    return InputError(
        f"`by={quoted(name)}` would make {values:,} slices, so it looks like an id. Slices need several rows each, "
        f"and the limit is {MOST_SLICES:,}.\nSlice by a coarser column, or pass an id that groups rows as `cluster=`."
    )


def mixed_kinds(name: str) -> InputError:
    return InputError(f"`by={quoted(name)}` holds text in some batches and measurements in others. Give it one kind.")


def require_few_cells(name: str, cells: int) -> None:
    """Of crossed columns whose rows are summarised before their ranges are known."""
    if cells > 4 * MOST_SLICES:
        raise InputError(
            f"`by={quoted(name)}` has {cells:,} combinations of values, and a summary holds {4 * MOST_SLICES:,}. "
            "Cut one of the columns into ranges first."
        )
