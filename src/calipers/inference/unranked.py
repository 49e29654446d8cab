"""One mean, quotient or quantile of the rows' terms, without the sorting that its baseline and interval would need."""

from math import nan

import numpy as np

from calipers.blocks import Array, cached, dot, extremes, summed
from calipers.formulas.kinds import MomentMetric
from calipers.formulas.means import Errors, Losses, Quantile
from calipers.inference.averaged import plain_value
from calipers.inputs.rows import Rows
from calipers.inputs.spec import Spec
from calipers.summaries.building import moments_of
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.quantile import quantile
from calipers.summaries.row_block import RowBlock
from calipers.summaries.spread import Spread
from calipers.summaries.terms import Terms

_UNKNOWN_SHARES = np.full((1, 2), nan)


class _OnDemand(Moments):
    """Of terms that are at hand. A formula reads two or three numbers, so only those are summed."""

    terms: Terms
    mass: Array | None

    def __init__(self, terms: Terms, mass: Array | None) -> None:
        vars(self).update(terms=terms, mass=mass)

    def _average(self, values: Array) -> float:
        return summed(values) / len(values) if self.mass is None else dot(values, self.mass) / summed(self.mass)

    def mean(self, name: str) -> float:
        least, greatest = self.ends(name)
        return min(max(self._average(self.terms[name]), least), greatest)  # a constant's mean is exactly that constant

    def variance(self, name: str) -> float:
        gaps = self.terms[name] - self.mean(name)
        offset = self._average(gaps)
        return max(self._average(np.square(gaps, out=gaps)) - offset * offset, 0.0)

    def ends(self, name: str) -> tuple[float, float]:
        least, greatest = extremes(self.terms[name])
        return float(least), float(greatest)


class _Unranked(Errors):
    """The baselines that need the truth in order are NaN."""

    def __init__(self, moments: Moments) -> None:
        self.moments = moments

    @cached
    def spread(self) -> Spread:
        return Spread(nan, nan, nan, nan, nan)


def value_from_terms(metric: MomentMetric, rows: Rows, spec: Spec) -> float:
    """For a regression, or one label on each row. NaN if the metric is undefined, or these rows lack its term."""
    if spec.task.classifies:
        for moments in moments_of(rows, spec):
            mean = metric.compute(Losses(moments, _UNKNOWN_SHARES, spec.task.two_classes, True))
            return float(mean.then(moments.mean(mean.term))) if mean.term in moments.names else nan
        return nan
    values = [_of_target(metric, _OnDemand(terms, rows.mass)) for terms in RowBlock(rows, spec, None).terms]
    return sum(values) / len(values)


def _of_target(metric: MomentMetric, moments: _OnDemand) -> float:
    result = metric.compute(_Unranked(moments))
    if isinstance(result, Quantile):
        sizes = moments.terms["absolute"]
        return quantile(sizes, result.share, moments.mass) if result.share < 1 else float(sizes.max())
    return plain_value(result, moments)
