"""The targets of a regression, summed block by block, and the average over its outputs."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError
from calipers.metrics.annotations import ArrayLike
from calipers.metrics.numeric import (
    check_finite,
    check_shape,
    read_numbers,
    read_vector,
    read_weights,
    unchecked_weights,
)
from calipers.metrics.options import check_choice
from calipers.summaries.ranking.totals import Term, mean_and_variance, mean_rows, variance_beside

#: Each row's float64 term, from a block of the truth and of the prediction.
Loss: TypeAlias = Callable[[Array, Array], Array]
#: A number, or with several outputs an array of one for each.
PerOutput: TypeAlias = Any


class Outputs(NamedTuple):
    truth: Array
    pred: Array
    weight: Array | None

    @classmethod
    def read(
        cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, signed: bool = True
    ) -> "Outputs":
        truth, pred = read_numbers(y_true, "y_true"), read_numbers(y_pred, "y_pred")
        check_shape("y_pred", pred.shape, truth.shape)
        # Signed weights are only ever summed, so that `check` finds their faults.
        weight = unchecked_weights(sample_weight, len(truth))
        return cls(truth, pred, weight if signed else read_weights(weight, len(truth), signed=False))

    def single(self) -> "Outputs":
        if self.truth.ndim != 1:
            raise InputError(f"this metric takes one output, but `y_true` has {self.truth.shape[1]:,} columns.")
        return self

    def check(self, result: PerOutput = np.nan) -> None:
        """Any NaN or infinity in the input, or weights that sum to 0, spoil a result. Only then are they sought."""
        if not (isfinite(result) if isinstance(result, float) else np.isfinite(result).all()):
            read_weights(self.weight, len(self.truth))
            check_finite(self.truth, "y_true")
            check_finite(self.pred, "y_pred")

    def _term(self, loss: Loss) -> tuple[Term, int, Array | None, int]:
        truth, pred, weight = self
        if truth.ndim == 1:
            return lambda block: loss(truth[block], pred[block]), len(truth), weight, 1
        return lambda block: np.ascontiguousarray(loss(truth[block], pred[block]).T), len(truth), weight, truth.shape[1]

    @np.errstate(all="ignore")
    def mean(self, loss: Loss, squared: bool = False) -> PerOutput:
        found = mean_rows(*self._term(loss), squared)
        self.check(found)
        return found

    @np.errstate(all="ignore")
    def mean_and_variance(self, loss: Loss) -> tuple[PerOutput, PerOutput]:
        mean, variance = mean_and_variance(*self._term(loss))
        self.check(variance)
        return mean, variance

    @np.errstate(all="ignore")
    def mean_square_and_variance(self, squared: Loss, varying: Loss) -> tuple[PerOutput, PerOutput]:
        """The mean square of one term and the variance of another."""
        _, variance, mean_square = variance_beside(self._term(varying)[0], *self._term(squared))
        self.check(mean_square + variance)
        return mean_square, variance

    def columns(self) -> list["Outputs"]:
        if self.truth.ndim == 1:
            return [self]
        return [Outputs(truth, pred, self.weight) for truth, pred in zip(self.truth.T, self.pred.T, strict=True)]


def averaged(values: PerOutput, multioutput: ArrayLike) -> Any:
    """A float, or for "raw_values" an array."""
    if isinstance(multioutput, str):
        if multioutput == "uniform_average":
            return float(values if isinstance(values, float) else np.mean(values))
        check_choice("multioutput", multioutput, ("raw_values", "uniform_average"))
        return np.atleast_1d(values)
    shares = read_vector(multioutput, "multioutput")
    check_finite(shares, "multioutput")
    if np.size(values) == 1 or len(shares) != np.size(values) or not shares.sum():
        raise InputError(
            f"`multioutput` must weigh two or more outputs and not sum to 0; it has {len(shares):,} weights for "
            f"{np.size(values):,} outputs."
        )
    return float(np.average(values, weights=shares))
