"""Joining small batches while they wait. Thousands of them would slow the garbage collector and the summarising."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import numpy as np

from calipers.blocks import Array
from calipers.inputs.batch import Batch
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded
from calipers.inputs.places import Place, TracedPlace, offsets
from calipers.summaries.slicing.columns import joined

#: Batches of fewer values than this are joined, once this many have come in a row.
SMALL, JOINED = 8192, 32


@dataclass(eq=False)
class JoinedRows(TracedPlace):
    """Names a row as the batch that it came in would."""

    firsts: Sequence[int]  #: each batch's first row among the joined ones
    starts: Sequence[int]  #: each batch's `start`, from that of the first
    places: Sequence[Place]

    def __call__(self, index: int) -> str:
        batch = bisect_right(self.firsts, index) - 1
        return self.places[batch](index - self.firsts[batch])

    def offsets(self, rows: Array) -> Array:
        sizes = np.diff(self.firsts)
        parts = zip(self.places, sizes, self.starts, strict=True)
        return np.concatenate([offsets(place, np.arange(size)) + start for place, size, start in parts]).take(rows)


def fewer(batches: Sequence[Batch]) -> list[Batch]:
    """The same rows, neighbours of the same types being one batch."""
    return [_joined(list(alike)) for _, alike in groupby(batches, _types)]


def _types(batch: Batch) -> object:
    types: list[object] = [batch.partition, *batch.columns]
    predictions = [column for model in batch.models.values() for column in model.values()]
    for column in (batch.truth, *batch.columns.values(), *predictions):
        data = column.data
        if batch.tokens or column.origins is not None or column.measured is not None:
            return object()  # like no other
        types.append(data.dtype if isinstance(data, np.ndarray) else Coded if isinstance(data, Coded) else object())
    return types


def _joined(batches: Sequence[Batch]) -> Batch:
    first = batches[0]
    if len(batches) == 1:
        return first

    def column(parts: Sequence[Field]) -> Field:
        return replace(joined(parts), title=parts[0].title, names=parts[0].names)

    models = {
        name: {role: column([batch.models[name][role] for batch in batches]) for role in model}
        for name, model in first.models.items()
    }
    columns = {key: column([batch.columns[key] for batch in batches]) for key in first.columns}
    firsts, starts = list(accumulate(map(len, batches), initial=0)), [batch.start - first.start for batch in batches]
    place = JoinedRows(firsts, starts, [batch.place for batch in batches])
    return Batch(column([batch.truth for batch in batches]), models, columns, place, first.start, first.partition)
