"""The slices of a `by` column, their names, and which of them each row is in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from calipers.blocks import Array, cached, fill
from calipers.inputs.crossing import CROSS
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded, Label, canonical, code_type
from calipers.sorting import groups
from calipers.summaries import dates
from calipers.summaries.slicing.columns import as_coded

MISSING = "(missing)"

#: A value, a rounded number, or None for the rows that have no value. Of crossed columns, a tuple of those.
Key: TypeAlias = Label | float | tuple[Any, ...] | None


@dataclass(frozen=True)
class Slices:
    """The slices of one column, and which of them each row is in."""

    names: Sequence[Key]
    #: The least number of each bin but the first; None where each name is a value.
    edges: Array | None = None

    def codes(self, column: Field) -> Array:
        """Each row's position in `names`."""
        dtype, edges = code_type(len(self.names)), self.edges
        if edges is None or isinstance(column.data, Coded):  # numbers may come as text
            coded = as_coded(column)
            codes = coded.recoded(self.positions(coded.values), len(self.names))
        else:
            codes = fill(np.empty(len(column.data), dtype), lambda block: _bins(edges, column.numbers[block]))
        return codes if column.absent is None else np.where(column.absent, dtype(self.positions([None])[0]), codes)

    def positions(self, keys: Sequence[Any]) -> list[int]:
        """The slice of each value; 0 for one that only stands in for a missing row."""
        known = self._positions
        if self.edges is not None:
            numbers = np.array([0 if isinstance(key, str) else key or 0 for key in keys], np.float64)
            found = self.edges.searchsorted(numbers, "right").tolist()
            return [known.get(None, 0) if key is None else at for key, at in zip(keys, found, strict=True)]
        return [known[key] if key in known else known.get(slice_name(key), 0) for key in keys]

    def holds(self, keys: Sequence[Any]) -> list[bool]:
        """Whether each value has a slice, as all do on the rows that the slices were made from."""
        known, binned = self._positions, self.edges is not None
        return [key in known or (key is not None and (binned or slice_name(key) in known)) for key in keys]

    def strangers(self, column: Field) -> dict[Key, Array]:
        """The rows that have no slice, by their value; or all as one, where slices are not plain values."""
        absent = np.zeros(len(column.data), bool) if column.absent is None else column.absent
        found: dict[Key, Array] = {None: absent.nonzero()[0]} if absent.any() and None not in self._positions else {}
        if self.edges is None:
            coded = as_coded(column)
            if len(at := (~absent & ~np.array(self.holds(coded.values))[coded.codes]).nonzero()[0]):
                by_value = {coded.values[code]: at[rows] for code, rows in groups(coded.codes[at])}
                found |= by_value if type(self) is Slices else {"(others)": at}
        return found

    @cached
    def _positions(self) -> Mapping[Key, int]:
        shown: dict[Key, int] = {slice_name(name): code for code, name in enumerate(self.names)}
        return shown | {name: code for code, name in enumerate(self.names)}


@dataclass(frozen=True, kw_only=True)
class Periods(Slices):
    every: str
    order: int | None
    numbers: Array  #: of the periods that have rows

    def positions(self, keys: Sequence[Any]) -> list[int]:
        numbers = dates.numbers_of(dates.readings(keys)[:, self.order or 0], self.every)
        found = self.numbers.searchsorted(numbers).clip(max=len(self.numbers) - 1).tolist()
        return [len(self.names) - 1 if key is None else at for key, at in zip(keys, found, strict=True)]

    def holds(self, keys: Sequence[Any]) -> list[bool]:
        found = np.isin(dates.numbers_of(dates.readings(keys)[:, self.order or 0], self.every), self.numbers).tolist()
        return [None in self._positions if key is None else held for key, held in zip(keys, found, strict=True)]


@dataclass(frozen=True, kw_only=True)
class _Crossed(Slices):
    parts: Sequence[Slices]
    cells: Mapping[tuple[int, ...], int]  #: from a position in each part to that in `names`

    def positions(self, keys: Sequence[Any]) -> list[int]:
        return [self.cells.get(cell, 0) for cell in _cells(self.parts, keys)]

    def holds(self, keys: Sequence[Any]) -> list[bool]:
        parts = (part.holds(own) for part, own in zip(self.parts, zip(*keys, strict=True), strict=True))
        return [cell in self.cells and all(held) for cell, *held in zip(_cells(self.parts, keys), *parts, strict=True)]


def _cells(parts: Sequence[Slices], keys: Collection[Any]) -> list[tuple[int, ...]]:
    found = []
    for part, own in zip(parts, zip(*keys, strict=True), strict=True):
        distinct = list(set(own))
        found.append(map(dict(zip(distinct, part.positions(distinct), strict=True)).__getitem__, own))
    return list(zip(*found, strict=True))


def _bins(edges: Array, numbers: Array) -> Array:
    if len(edges) < 16:
        return np.add.reduce(numbers >= edges[:, None], axis=0, dtype=np.uint8)  # type: ignore[no-any-return]
    return edges.searchsorted(numbers, "right")


def crossed_slices(parts: Sequence[Slices], keys: Collection[Key], named: Callable[[list[Key]], Key]) -> Slices:
    """The combinations that have rows."""
    names: dict[Key, int] = {}
    cells = {
        cell: names.setdefault(named([part.names[at] for part, at in zip(parts, cell, strict=True)]), len(names))
        for cell in sorted(set(_cells(parts, keys)))
    }
    return _Crossed(list(names), parts=parts, cells=cells)


def slice_name(key: Key) -> Label:
    if isinstance(key, tuple):
        return f" {CROSS} ".join(str(slice_name(part)) for part in key)
    if isinstance(key, float) and len(repr(key)) > 14 and abs(key) < 1e38 and float(np.float32(key)) == key:
        return canonical(float(str(np.float32(key))))  # so that a float32 0.1 is not called 0.10000000149011612
    return MISSING if key is None else canonical(key)
