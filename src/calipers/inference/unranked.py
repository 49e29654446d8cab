"""One mean, quotient or quantile of the rows' terms, without the sorting that its baseline and interval would need."""

from math import nan

import numpy as np

from calipers.blocks import cached
from calipers.formulas.kinds import MomentMetric
from calipers.formulas.means import Errors, Losses, Quantile
from calipers.inference.averaged import value_only
from calipers.inputs.rows import Rows
from calipers.inputs.spec import Spec
from calipers.summaries.building import moments_of
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.quantile import quantile
from calipers.summaries.residuals import residuals
from calipers.summaries.spread import Spread

_UNKNOWN_SHARES = np.full((1, 2), nan)


class _Unranked(Errors):
    """The baselines that need the truth in order are NaN."""

    def __init__(self, moments: Moments) -> None:
        self.moments = moments

    @cached
    def spread(self) -> Spread:
        return Spread(nan, nan, nan, nan, nan)


def value_from_terms(metric: MomentMetric, rows: Rows, spec: Spec) -> float:
    """For a regression, or one label on each row. NaN if the metric is undefined, or these rows lack its term."""
    values = []
    for target, moments in enumerate(moments_of(rows, spec)):
        if spec.task.classifies:
            mean = metric.compute(Losses(moments, _UNKNOWN_SHARES, spec.task.two_classes, True))
            return float(mean.then(moments.mean(mean.term))) if mean.term in moments.names else nan
        result = metric.compute(errors := _Unranked(moments))
        if isinstance(result, Quantile) and result.share < 1:
            assert rows.pred is not None
            sizes = np.abs(residuals(rows.truth[:, target], rows.pred[:, target]))
            values.append(quantile(sizes, result.share, rows.mass))
        elif isinstance(result, Quantile):
            values.append(moments.ends("absolute")[1])
        else:
            values.append(value_only(metric, result, errors, target).value)
    return sum(values) / len(values) if values else nan
