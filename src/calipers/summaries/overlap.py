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

    def by_label(matrix: Any) -> Array:
        masses = None if weight is None else weight.repeat(np.diff(matrix.indptr))
        return np.bincount(matrix.indices, masses, matrix.shape[1])

    everything = truth.shape[0] if weight is None else weight.sum()
    return _margins(by_label(truth.multiply(pred)), by_label(truth), by_label(pred), everything)


def row_margins(truth: Any, pred: Any) -> Array:
    """The same four counts within each row: 4 x rows."""
    rows, width = truth.shape
    if not isinstance(truth, np.ndarray):
        return _margins(np.diff(truth.multiply(pred).indptr), np.diff(truth.indptr), np.diff(pred.indptr), width)
    margins = np.empty((4, rows))

    def tally(block: slice) -> None:
        actual, predicted = truth[block], pred[block]
        margins[:, block] = _margins(row_counts(actual & predicted), row_counts(actual), row_counts(predicted), width)

    map_blocks(tally, rows, width)
    return margins


def _margins(hits: Array, actual: Array, predicted: Array, everything: float) -> Array:
    fp = predicted - hits
    return np.array([hits, fp, actual - hits, everything - actual - fp], np.float64)
