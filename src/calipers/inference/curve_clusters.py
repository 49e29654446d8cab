"""How clusters widen the intervals along a curve.

One pass sums each cluster's rows between some thresholds, the knots. Any rate at a knot is a function of those sums,
so its design effect follows as a metric's does. Between knots, design effects are interpolated.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array, cached, dot
from calipers.formulas.ranked import roc_slope
from calipers.inference.cluster_sums import StratumSums, sums_by_cell
from calipers.inference.cluster_variance import ClusterDesign
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.statistic import ROUNDING, squared_weights
from calipers.inference.threshold_intervals import RATES, Tabulate
from calipers.inputs.labels import code_numbers
from calipers.results.plain import Columns
from calipers.sorting import groups, run_lengths, run_starts
from calipers.summaries.ranking.bins import ScoreBins
from calipers.summaries.smooth_calibration import SmoothCalibration

#: There is a knot where each of these shares of either class is flagged.
_FLAGGED = np.array([0.003, 0.02, 0.07, 0.15, 0.3, 0.5, 0.7, 0.85, 0.93, 0.98, 1.0])
_CALIBRATION_POINTS = 12


def knots_of(bins: ScoreBins) -> Array:
    """Ascending scores, of which the first is the least."""
    found = [len(above) - 1 - above[::-1].searchsorted(_FLAGGED * above[0] * (1 - 1e-11)) for above in bins.above]
    return bins.low[np.unique(np.concatenate([*found, [0]]).clip(0))]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class KnotSums:
    """The pass that sums weights and their squares by cluster, and by the label `2 * stretch + outcome`."""

    model: str
    knots: Array
    weighted: bool  #: without weights, a sum is its own sum of squares, and is kept once

    def build(self, rows: ScoredRows) -> StratumSums:
        block = rows.block(self.model)
        scores, outcomes = block.column(0)
        labels = 2 * np.add.reduce(scores >= self.knots[1:, None], axis=0, dtype=np.uint8) + outcomes
        masses = [rows.mass, squared_weights(block)] if self.weighted else [block.rows.mass]
        return sums_by_cell(rows, labels, 2 * len(self.knots), masses)

    def merge(self, parts: Sequence[StratumSums]) -> StratumSums:
        return StratumSums.merge(parts)


class CurveClusters:
    def __init__(self, cells: StratumSums, knots: Array, bins: ScoreBins) -> None:
        self.cells, self.knots, self.bins = cells, knots, bins

    @cached
    def _design(self) -> tuple[ClusterDesign, Array]:
        """With the position of each of `cells` among the design's own, which are a cluster's rows of one outcome."""
        starts = run_starts(self.cells.cluster)
        cluster = np.repeat(np.arange(len(starts)), run_lengths(starts, len(self.cells.cluster)))
        coded = code_numbers(2 * cluster + (self.cells.label & 1))
        strata, at = np.asarray(coded.values), coded.codes.astype(np.intp)
        sums = [np.bincount(at, mass) for mass in self.cells.sums.T]
        return ClusterDesign(strata >> 1, strata & 1, sums[0], sums[-1], 2), at

    @cached
    def _masses(self) -> Array:
        """(weight, squared weight) x stretches x outcomes."""
        sums = [np.bincount(self.cells.label, mass, 2 * len(self.knots)) for mass in self.cells.sums.T]
        return np.reshape([sums[0], sums[-1]], (2, -1, 2))

    def of_rates(self, tabulate: Tabulate, fixed_shares: bool) -> Columns:
        """`Sampling.dependence`, from the table at the knots. "roc" and "pr" are for the heights of those curves."""
        design, size = self._design[0], len(self.knots)
        above = self._masses[:, ::-1].cumsum(axis=1)[:, ::-1]
        weights, squares = np.stack([(above[:, :1] - above).clip(0), above], axis=1).transpose(0, 3, 1, 2)
        gradients = _gradients(tabulate, weights, fixed_shares)
        rates = weights[:, 1] / weights.sum(axis=1)
        if weights.sum(axis=1).all():
            slopes = np.array([roc_slope(self.bins, 0, rate) for rate in rates[0].clip(1e-9, 1 - 1e-9)])
            gradients["roc"] = gradients["recall"] - slopes * gradients["fpr"]
            # The log odds of precision at a set recall, times slope x fpr. The share of positives moves them too.
            odds = np.array([-1, 1])[:, None, None] / weights.sum(axis=1, keepdims=True)
            gradients["pr"] = gradients["roc"] + slopes * rates[0] * odds * (not fixed_shares)
        found = np.empty((len(gradients), 2, size))
        stretches, flagged = dict(groups(self.cells.label >> 1)), np.zeros(len(design.weight))
        # Outcomes x (below the knot, above it) x clusters.
        cells, places = np.zeros((2, 2, design.clusters)), 2 * design.label * design.clusters + design.cluster
        for knot in reversed(range(size)):
            if (at := stretches.get(knot)) is not None:
                np.add.at(flagged, self._design[1].take(at), self.cells.sums[at, 0])
            cells.ravel()[places], cells.ravel()[places + design.clusters] = design.weight - flagged, flagged
            observed, believed = design.class_design_effects(flagged)
            for out, gradient in zip(found, gradients.values(), strict=True):
                own = gradient[..., knot]
                sums = np.einsum("c,cg->g", own.ravel(), cells.reshape(4, -1))
                independent = (own * own * squares[..., knot]).sum(axis=1)
                if not independent.sum() > ROUNDING**2:  # no row moves it, so nothing shows how alike a cluster's are
                    out[:, knot] = np.nanmax(believed), design.clusters - 1
                    continue
                variance, df = design.variance(sums, (own * weights[..., knot]).sum(axis=1), independent, exact=True)
                variance = max(variance, independent.sum()) + dot(np.nan_to_num(believed - observed), independent)
                out[:, knot] = variance / independent.sum(), df
        table = {"threshold": self.knots.astype(np.float64).clip(-1e300, 1e300)}
        for name, (effect, df) in zip(gradients, found, strict=True):
            table |= {name: effect, f"{name}_df": df}
        return table

    def of_calibration(self, curve: SmoothCalibration) -> tuple[Array, Array]:
        """The design effect and the degrees of freedom at each vertex."""
        design, weights, size = self._design[0], curve.bins.weight.sum(axis=0), len(self.knots)
        stretch = self.knots[1:].searchsorted(curve.bins.low, "right")
        chosen = np.unique(np.linspace(0, len(curve.vertices) - 1, _CALIBRATION_POINTS).round().astype(int))
        labels, starts = self.cells.label.astype(np.intp), run_starts(self.cells.cluster)
        found: list[tuple[float, float]] = []
        for at_vertex in zip(curve.kernel[chosen], curve.local_fits(chosen), strict=True):
            kernel, fit = (
                np.bincount(stretch, weights * each, size) / np.bincount(stretch, weights, size) for each in at_vertex
            )
            influence = np.nan_to_num(kernel[:, None] * ([0, 1] - fit[:, None]))
            independent = (influence * influence * self._masses[1]).sum(axis=0)
            if not independent.sum() > ROUNDING**2:
                found.append((max(design.worst_design_effect, 1.0), design.clusters - 1))
                continue
            sums = np.add.reduceat(self.cells.sums[:, 0] * influence.take(labels), starts)
            variance, df = design.variance(sums, (influence * self._masses[0]).sum(axis=0), independent)
            found.append((max(variance / independent.sum(), 1.0), df))
        effects, dfs = (np.interp(curve.vertices, curve.vertices[chosen], each) for each in zip(*found, strict=True))
        return effects, dfs


def _gradients(tabulate: Tabulate, weights: Array, fixed_shares: bool) -> dict[str, Array]:
    """Each rate's derivative by the weight of each cell, by a forward difference: the rates are smooth quotients."""
    table, step = tabulate(weights), 1e-7 * weights.sum(axis=(0, 1))
    moved = [tabulate(weights + cell[..., None] * step) for cell in np.eye(4).reshape(4, 2, 2)]
    found = {}
    for name in filter(table.__contains__, RATES):
        slopes = np.nan_to_num([(each[name] - table[name]) / step for each in moved]).reshape(weights.shape)
        slopes = slopes * (weights > 0) * (np.abs(slopes * step) > 1e-14)
        # With set class shares, each rate is centred within the classes. For a rate of one class it removes rounding.
        own = (slopes * weights).sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        found[name] = slopes - own * (fixed_shares or name in ("recall", "specificity", "fpr", "fnr"))
    return found
