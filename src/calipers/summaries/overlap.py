"""How true and predicted label sets overlap. The two sides are both boolean matrices or both CSR matrices of ones."""

from typing import Any

import numpy as np

from calipers.blocks import Array, map_blocks
from calipers.summaries.confusion import ROWS, LabelCounts
from calipers.summaries.losses import row_counts


def label_margins(truth: Any, pred: Any, weight: Array | None) -> Array:
    """Each label against its absence: 4 x labels."""
    if isinstance(truth, np.ndarray):
        return LabelCounts.build(truth, pred, count=weight).margins[ROWS]  # type: ignore[no-any-return]

    def by_label(lengths: Array, columns: Array) -> Array:
        return np.bincount(columns, None if weight is None else weight.repeat(lengths), truth.shape[1])

    sides = [_shared(truth, pred), *((np.diff(side.indptr), side.indices) for side in (truth, pred))]
    hits, actual, predicted = (by_label(*side) for side in sides)
    return _margins(hits, actual, predicted, truth.shape[0] if weight is None else weight.sum())


def row_margins(truth: Any, pred: Any) -> Array:
    """The same four counts within each row: 4 x rows."""
    rows, width = truth.shape
    if not isinstance(truth, np.ndarray):
        return _margins(_shared(truth, pred)[0], np.diff(truth.indptr), np.diff(pred.indptr), width)
    margins = np.empty((4, rows))

    def tally(block: slice) -> None:
        actual, predicted = truth[block], pred[block]
        margins[:, block] = _margins(row_counts(actual & predicted), row_counts(actual), row_counts(predicted), width)

    map_blocks(tally, rows, width)
    return margins


def _shared(truth: Any, pred: Any) -> tuple[Array, Array]:
    """How many labels each row of two CSR matrices has in both, and those labels."""
    rows, width = truth.shape
    bits = (width - 1).bit_length()

    def intersect(block: slice) -> tuple[Array, Array]:
        size = block.stop - block.start
        firsts = np.arange(size, dtype=np.uint32 if size << bits <= 1 << 32 else np.uint64) << bits

        def cells(matrix: Any) -> Array:
            ends = matrix.indptr[block.start : block.stop + 1]
            return firsts.repeat(ends[1:] - ends[:-1]) | matrix.indices[ends[0] : ends[-1]].astype(firsts.dtype)  # type: ignore[no-any-return]

        # A vectorised sort finds the cells that occur twice sooner than a merge with its unpredictable branches.
        both = np.concatenate([cells(truth), cells(pred)])
        both.sort()
        twice = both[1:].compress(both[1:] == both[:-1]).astype(np.intp)
        return np.bincount(twice >> bits, minlength=size), twice & ((1 << bits) - 1)

    lengths, labels = zip(*map_blocks(intersect, rows, 1 + (truth.nnz + pred.nnz) // rows), strict=True)
    return np.concatenate(lengths), np.concatenate(labels)


def _margins(hits: Array, actual: Array, predicted: Array, everything: float) -> Array:
    fp = predicted - hits
    return np.array([hits, fp, actual - hits, everything - actual - fp], np.float64)
