"""The bands of a model's curves. Only clusters need the rows again, and the rest waits until it is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.blocks import Array, cached, dot
from calipers.inference import bands
from calipers.inference.curves import RISKS
from calipers.inference.intervals import IntervalSettings
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.row_pass import InBlocks, Steps, Together
from calipers.inference.threshold_intervals import Sampling, Tabulate, with_intervals
from calipers.inference.thresholds import threshold_table
from calipers.inference.variance import Independent, VarianceEstimator
from calipers.results.lazy import LazyTables
from calipers.results.plain import Columns
from calipers.summaries.confusion import WEIGHT
from calipers.summaries.isotonic import loss_parts
from calipers.summaries.losses import logit
from calipers.summaries.ranking.bins import ScoreBins, cut_at
from calipers.summaries.smooth_calibration import SmoothCalibration

if TYPE_CHECKING:
    from calipers.inference.cluster_sums import StratumSums
    from calipers.inference.curve_clusters import CurveClusters

_RISK_BINS = 50


def analyse_bands(first: FirstPass) -> Steps[Analysis]:
    curved = {model: own for model, own in first.models.items() if own.spec.one_score}
    if not (curved and first.clustered and first.rereadable):
        return Bands({})
    from calipers.inference.curve_clusters import CurveClusters, KnotSums, knots_of

    passes = {
        model: KnotSums(model, knots_of(own.bins[0]), weighted=own.summary.rankings[0].weight is not None)
        for model, own in curved.items()
    }
    sums: Mapping[str, StratumSums] = yield InBlocks(Together(passes))
    return Bands({m: CurveClusters(sums[m], passes[m].knots, own.bins[0]) for m, own in curved.items()})


@dataclass(frozen=True, eq=False)
class Bands(Analysis):
    clusters: Mapping[str, "CurveClusters"]

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        own = evaluation.whole.models[model]
        if not own.spec.one_score:
            return {"bands": LazyTables({"split": _split_of(own)})} if own.bins and own.spec.probabilistic else {}
        return {"bands": LazyTables(_Tables(own, evaluation.whole.variance, self.clusters.get(model)).makers())}


def _split_of(own: ModelStatistics) -> Callable[[], Columns]:
    losses = {name: own.statistics[name].value for name in ("log_loss", "brier") if name in own.statistics}
    return partial(_split, own.bins, losses, own.spec.single_label and not own.spec.one_score)


def _split(classes: Sequence[ScoreBins], losses: Mapping[str, float], exclusive: bool) -> Columns:
    loss, best, constant, _ = np.array([(v, *loss_parts(classes, name, exclusive)) for name, v in losses.items()]).T
    return {
        "miscalibration": (loss - best).clip(0),
        "discrimination": (constant - best).clip(0),
        "uncertainty": constant,
    }


class _Tables:
    """It keeps summaries alone, so that a report does not hold on to the rows."""

    def __init__(self, own: ModelStatistics, variance: VarianceEstimator, clusters: "CurveClusters | None") -> None:
        self.spec, self.options, self.bins = own.spec, own.options, own.bins[0]
        self.ranking = own.summary.rankings[0]
        self.calibration_bins = own.calibration.bins if own.calibration else None
        self.split = _split_of(own)
        self.fixed_shares = own.spec.class_totals is not None
        # Any other estimator allows for something that these intervals would not.
        self.independent = type(variance) is Independent
        self.clusters = None
        if clusters is not None:
            from calipers.inference.clusters import Clustered

            self.clusters = clusters if type(variance) is Clustered else None

    def makers(self) -> dict[str, Callable[[], Columns]]:
        found: dict[str, Callable[[], Columns]] = {}
        if not self.independent:
            found["dependence"] = lambda: self.sampling.dependence or {}
        if self.ranking.positives and self.ranking.negatives:
            found["roc"] = lambda: bands.roc_band(self.bins, self.sampling)
            found["pr"] = lambda: bands.pr_band(self.bins, self.sampling)
            if self.spec.probabilistic:
                found |= {
                    "calibration": self.calibration,
                    "decision": self.decision,
                    "risks": self.risks,
                    "summary": self.summary,
                    "split": self.split,
                }
        return found

    def _tabulate(self, thresholds: Array) -> Tabulate:
        kind, beta, costs = self.spec.kind, self.options.beta, self.options.costs
        return lambda cells: threshold_table(thresholds, cells[:, 0], cells[:, 1], kind, beta, costs)

    @cached
    def sampling(self) -> Sampling:
        dependence: Columns | None = None if self.independent else {}
        if self.clusters:
            dependence = self.clusters.of_rates(self._tabulate(self.clusters.knots), self.fixed_shares)
        return Sampling(self.options.level, dependence, self.fixed_shares)

    @cached
    def curve(self) -> SmoothCalibration:
        assert self.calibration_bins is not None
        return SmoothCalibration.fit(self.calibration_bins)

    def calibration(self) -> Columns:
        settings = IntervalSettings(self.options.level, df=np.inf if self.independent else 0.0)
        if self.clusters:
            settings = IntervalSettings(self.options.level, *self.clusters.of_calibration(self.curve))
        return bands.calibration_band(self.curve, settings, self.fixed_shares)

    def risks(self) -> Columns:
        edges = np.linspace(0, self.curve.vertices[-1] or 1, _RISK_BINS + 1)
        # Edges that are a little low keep rounded probabilities from falling on either side of them by chance.
        cuts = edges[1:-1] * (1 - 1e-6)
        below = cut_at(self.ranking, cuts if self.spec.kind == "proba" else logit(cuts))[0][WEIGHT]
        negatives, positives = np.diff(below, prepend=0, append=self.bins.above[:, :1]).clip(0)
        return {"low": edges[:-1], "high": edges[1:], "negatives": negatives, "positives": positives}

    def summary(self) -> Columns:
        curve = self.curve
        weights = curve.bins.weight.sum(axis=0)
        distance = min(dot(weights, np.abs(curve.gaps_at(curve.probabilities))) / weights.sum(), 1.0)
        return {"ici": np.array([distance]), "oe_ratio": curve.bins.above[1, :1] / curve.bins.value.sum()}

    def decision(self) -> Columns:
        risks = RISKS[self.spec.kind]
        table = with_intervals(self._tabulate(risks), np.stack(cut_at(self.ranking, risks), axis=2)[1:], self.sampling)
        return {name: table[name] for name in ("probability", "net_benefit_low", "net_benefit_high")}
