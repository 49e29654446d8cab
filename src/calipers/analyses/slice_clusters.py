"""Sums over each slice's clusters, for the variances of what is tested between slices."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from calipers.blocks import Array
from calipers.inference.scored_rows import ScoredRows
from calipers.summaries.slicing.slices import Slices

#: Clusters are pooled into groups, which stay independent, so memory does not grow with their number.
_FEWEST_GROUPS, _MOST_GROUPS, _CELLS = 64, 2048, 100_000

#: Gives each named amount on every row.
Amounts: TypeAlias = Callable[[ScoredRows], Iterable[tuple[Hashable, Array]]]
#: By column and amount: slices x groups of clusters.
Sums: TypeAlias = dict[tuple[str, Hashable], Array]


@dataclass(frozen=True, eq=False)
class SliceClusterSums:
    """The pass that sums amounts by slice and group of clusters, each row weighing its mass."""

    slices: Mapping[str, Slices]
    amounts: Sequence[Amounts]

    def build(self, rows: ScoredRows) -> Sums:
        assert rows.clusters is not None
        cells = {}
        for column, own in self.slices.items():
            groups = min(max(_CELLS // len(own.names), _FEWEST_GROUPS), _MOST_GROUPS)
            codes = rows.aligned(own.codes(rows.batch.by[column])).astype(np.intp)
            cells[column] = codes * groups + (rows.clusters % groups).astype(np.intp), len(own.names), groups
        return {
            (column, name): np.bincount(places, values * rows.mass, slices * groups).reshape(slices, groups)
            for amounts in self.amounts
            for name, values in amounts(rows)
            for column, (places, slices, groups) in cells.items()
        }

    def merge(self, parts: Sequence[Sums]) -> Sums:
        return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}


def influences(amounts: Array, bases: Array) -> tuple[Array, Array]:
    """Each cluster's part in the error of sum(amounts) / sum(bases), along the last axis, and the degrees of freedom.

    It takes Bell and McCaffrey's (2002) correction for leverage, and Kish's effective number of clusters.
    """
    total = bases.sum(axis=-1, keepdims=True)
    shares = bases / total
    parts = (amounts - amounts.sum(axis=-1, keepdims=True) * shares) / total / np.sqrt(np.maximum(1 - shares, 1e-12))
    return parts, 1 / (shares * shares).sum(axis=-1) - 1
