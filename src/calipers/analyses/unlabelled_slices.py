"""Under a proxy, slices are made from the labelled rows. Other rows can have values that none of them holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array
from calipers.inference.proxy_sums import OnAllRows
from calipers.inference.scored_rows import ScoredRows
from calipers.inputs.labels import Label
from calipers.inputs.proxies import is_labelled
from calipers.summaries.slicing.columns import as_coded
from calipers.summaries.slicing.limits import MOST_SLICES, too_many
from calipers.summaries.slicing.slices import Key, Slices, slice_name

Names = set[tuple[str, Key]]
#: A column and a value of it -> its rows, and its labelled rows.
Tallies = dict[tuple[str, Label], Array]


@dataclass(frozen=True, eq=False)
class UnlabelledSlices(OnAllRows):
    """The pass that names the slices in which no row has a true label."""

    slices: Mapping[str, Slices]

    def build(self, rows: ScoredRows) -> Names:
        return self.merge([{(c, key) for key in own.strangers(rows.batch.by[c])} for c, own in self.slices.items()])

    def merge(self, parts: Sequence[Names]) -> Names:
        names = Names().union(*parts)
        for column, number in Counter(column for column, _ in names).items():
            if number > MOST_SLICES:
                raise too_many(column, number)
        return names


@dataclass(frozen=True, eq=False)
class LabelledShares(OnAllRows):
    """The pass that counts, for each value of some columns, its rows and those of them that have a true label."""

    columns: Sequence[str]

    def build(self, rows: ScoredRows) -> Tallies:
        batch, found = rows.batch, Tallies()
        at = rows.aligned(np.arange(len(batch)))
        count = np.ones(len(at)) if batch.count is None else batch.count[at]
        for column in self.columns:
            coded, absent = as_coded(batch.by[column]), batch.by[column].absent
            names = [*map(slice_name, coded.values), slice_name(None)]
            codes = coded.codes.astype(np.intp)
            codes = (codes if absent is None else np.where(absent, len(names) - 1, codes))[at]
            sums = np.array([np.bincount(codes, each, len(names)) for each in (count, count * is_labelled(batch)[at])])
            for code in np.flatnonzero(sums[0]).tolist():
                found[column, names[code]] = found.get((column, names[code]), 0) + sums[:, code]
        return found

    def merge(self, parts: Sequence[Tallies]) -> Tallies:
        found = Tallies()
        for part in parts:
            for name, sums in part.items():
                found[name] = found.get(name, 0) + sums
        return found
