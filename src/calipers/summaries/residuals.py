"""What each row of a regression contributes, in float64. Callers pass one block at a time."""

import numpy as np

from calipers.blocks import Array, extremes

TERMS = ("error", "absolute", "squared", "relative", "truth", "size")
#: The terms whose joint moments the intervals of quotients need.
PAIRS = (("squared", "truth"), ("error", "truth"), ("absolute", "size"))


def residuals(truth: Array, pred: Array) -> Array:
    """Prediction minus truth, without the wrap-around of small integers or the rounding of float32."""
    if truth.dtype == pred.dtype and truth.dtype.kind in "iu" and truth.itemsize == 8:
        if (
            truth.dtype.kind == "i"
            and truth.size
            and max(abs(int(e)) for s in (truth, pred) for e in extremes(s)) < 2**62
        ):
            return (pred - truth).astype(np.float64)
        # Integers beyond 2**53 differ by less than their floats can show.
        gap = (np.maximum(pred, truth) - np.minimum(pred, truth)).view(np.uint64).astype(np.float64)
        return gap * (1.0 - 2.0 * (pred < truth))
    return np.subtract(pred, truth, dtype=np.float64)


def regression_terms(truth: Array, pred: Array) -> dict[str, Array]:
    error = residuals(truth, pred)
    absolute, truth = np.abs(error), np.ascontiguousarray(truth, np.float64)
    if len(truth) and truth[truth.argmin()] > 0:
        size, relative = truth, absolute / truth
    else:
        size = np.abs(truth)
        # A zero truth leaves MAPE undefined, which its formula sees from the least size.
        relative = absolute / (size if len(size) and size[size.argmin()] else size + (size == 0))
    return {
        "error": error,
        "absolute": absolute,
        "squared": error * error,
        "relative": relative,
        "truth": truth,
        "size": size,
    }
