"""The variance estimator for a few true labels among many proxy ones: prediction-powered inference.

It stands on the estimator of the labelled rows alone, which keeps every metric that the proxy does not serve.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.means import Mean
from calipers.formulas.values import ValuesMetric
from calipers.inference.baselines import constant_influence, no_influence
from calipers.inference.differentiated import OBSERVED, SMOOTHED
from calipers.inference.gain import gain_statistic
from calipers.inference.intervals import IntervalSettings, wilson
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.proxy_fits import Line, Split, Strata
from calipers.inference.proxy_sums import Covariate, ProxySums, Sample
from calipers.inference.retuning import TuningNoise
from calipers.inference.row_pass import Steps, state_of, together
from calipers.inference.statistic import Statistic
from calipers.inference.variance import Estimands, Independent, Pair, Track, Variance, VarianceEstimator
from calipers.results.classes import EstimateColumn
from calipers.results.estimates import Difference, Estimate
from calipers.summaries.confusion import FN, FP, TN, TP, Confusion
from calipers.summaries.row_block import RowBlock

#: Degrees of freedom that are as good as infinite. Finite ones make an estimate's method name the correction.
_MANY = 1e9
#: Past this many labelled rows x classes, each class's interval is that of the reweighted rows, which is wider.
_MOST_CELLS = 1_000_000


class Corrected(NamedTuple):
    statistic: Statistic
    split: Split
    alone: Statistic  #: of the labelled rows


@dataclass(frozen=True, eq=False)
class Powered(VarianceEstimator):
    rows: VarianceEstimator  #: of the labelled rows alone
    samples: Mapping[str, Sample]
    tracks: Mapping[Track, Corrected]
    #: Each classifier's strata, and its statistics with the counts that they give.
    reweighted: Mapping[str, tuple[Strata, ModelStatistics]]
    allowance = "prediction-powered"

    @classmethod
    def of(cls, wanted: Estimands, alone: Steps[VarianceEstimator], counts: bool) -> Steps[VarianceEstimator]:
        """`counts` says whether count metrics are served, which they are not at a threshold tuned on these rows."""
        covariates = {model: _covariates(own) for model, own in wanted.models.items()}
        sums = ProxySums({model: own.spec for model, own in wanted.models.items()}, covariates)
        steps: dict[int, Steps] = {0: alone, 1: state_of(sums)}  # type: ignore[type-arg]
        found = yield from together(steps)
        gains = {track: s for track, s in (wanted.details or {}).items() if track.gain}
        samples, tracks, reweighted = {}, dict[Track, Corrected](), {}
        for model, own in wanted.models.items():
            sample = samples[model] = Sample(found[1], model, own.spec, own.threshold, list(covariates[model]))
            tracks |= _means(model, own, sample, gains)
            if counts and own.counts is not None:
                strata = Strata(sample)
                reweighted[model] = strata, _reweighted(own, strata)
                tracks |= _counts(model, own, *reweighted[model], gains)
        return cls(wanted.level, found[0], samples, tracks, reweighted)

    @property
    def of_labelled_rows(self) -> VarianceEstimator:
        return self.rows

    def corrected(self, track: Track, statistic: Statistic) -> Statistic:
        return self.tracks[track].statistic if track in self.tracks else statistic

    def counted(self, model: str, own: ModelStatistics) -> ModelStatistics:
        if model not in self.reweighted:
            return own
        strata, found = self.reweighted[model][0], copy(self.reweighted[model][1])
        assert isinstance(found.counts, Confusion)
        scale = strata.sample.sums.mass[1] / strata.sample.total
        found.counts = replace(found.counts, mass=found.counts.mass * [[1], [scale], [scale * scale]])
        return found

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        plain = self.rows.settings(track, statistic)
        if track not in self.tracks or not statistic.influence:
            return plain
        corrected, split, _ = self.tracks[track]
        # Few clusters understate a variance, by as much here as for the labelled rows alone.
        seen, factor = split.sample.variance_of_sum(statistic.influence(split.sample.block)), 1.0
        if self.clusters and not statistic.is_noise(seen):
            factor = max(self.rows.of_statistic(track, statistic).value / seen, 1.0)
        effect = _design_effect(split, corrected.variance, plain.design_effect, factor)
        return plain._replace(design_effect=effect, df=min(plain.df, _MANY), allowance=self._allowance)

    @property
    def _allowance(self) -> str:
        return f"{self.allowance}, {self.rows.allowance}" if self.rows.allowance else self.allowance

    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        settings = self.settings(track, statistic)
        return Variance(self.corrected(track, statistic).variance * settings.design_effect, settings.df)

    def estimates(self, model: str, own: ModelStatistics) -> dict[str, Estimate]:
        found = self.rows.estimates(model, own)
        tracks = (track for name in found if (track := Track(model, name)) in self.tracks)
        return found | {t.metric: self.estimate(own.metrics[t.metric], t, self.tracks[t].alone) for t in tracks}

    def count_estimates(self, model: str, own: ModelStatistics, counts: Confusion) -> dict[str, Estimate]:  # type: ignore[override]
        return self.rows.count_estimates(model, own, counts)

    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        plain = self.rows.of_difference(pair, statistics)
        split = self.tracks[pair[1]].split - self.tracks[pair[0]].split
        factor = 1 + 1 / plain.df if self.clusters and plain.df > 0 else 1.0
        # Errors that the sample lacks cannot make the proxy worse than none.
        variance = split.variance() * factor
        return Variance(min(variance + split.unseen(), max(variance, plain.value, split.unseen())), plain.df)

    def difference(
        self,
        metric: Metric,
        pair: Pair,
        statistics: tuple[Statistic, Statistic],
        estimates: tuple[Estimate, Estimate],
        tuning: TuningNoise | None = None,
    ) -> Difference:
        if all(track in self.tracks for track in pair):
            return super().difference(metric, pair, statistics, estimates, tuning)
        if any(track in self.tracks for track in pair):  # the other is undefined on the labelled rows
            return Difference(math.nan, reason=estimates[0].reason or estimates[1].reason or "it cannot be tested")
        return self.rows.difference(metric, pair, statistics, estimates, tuning)

    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        plain = self.rows.of_each_class(model, own)
        if model not in self.reweighted:
            return plain
        strata, each = self.reweighted[model][0], self.reweighted[model][1].each_class
        assert each is not None
        effects, block = np.ones(each.value.shape), strata.sample.block
        if self.clusters:
            narrow = Independent(self.level).of_each_class(model, own).values()
            widths = [(a.high - a.low) / (b.high - b.low) for a, b in zip(plain.values(), narrow, strict=True)]
            effects = np.maximum(np.square(widths), 1)
        df = np.where(np.isnan(effects), 0, _MANY)
        flips = (each.gradients[:, (TP, FP), SMOOTHED] - each.gradients[:, (FN, TN), SMOOTHED]) ** 2
        steps = flips.max(axis=1) * (strata.sample.total / strata.sample.effective_rows) ** 2
        for k in range(effects.shape[1] if effects.shape[1] * len(block.rows) <= _MOST_CELLS else 0):
            outcomes = np.array([TN, FP, FN, TP])[2 * (block.truth == k) + (block.pred == k)]
            for at, gradient in enumerate(each.gradients[:, :, OBSERVED, k]):
                split = strata.split(gradient[outcomes], steps[at, k])
                effects[at, k] = _design_effect(split, each.variances[at, OBSERVED, k], effects[at, k])
        columns = each.columns(IntervalSettings(self.level, effects, df))
        methods = (f"{each.method(at)}, {self._allowance}" for at in range(len(columns)))
        return {name: replace(column, method=next(methods)) for name, column in columns.items()}

    @property
    def clusters(self) -> int | None:
        return self.rows.clusters

    def effective_clusters(self, model: str, own: ModelStatistics) -> Array | None:
        return self.rows.effective_clusters(model, own)


def _design_effect(split: Split, variance: float, of_clusters: float, factor: float = 1.0) -> float:
    """Over the `variance` of independent labelled rows. Errors that the sample may lack are added to both."""
    unseen = split.unseen()
    if not variance + unseen > 1e-300:
        return of_clusters
    return float((split.variance() * factor + unseen * of_clusters) / (variance + unseen))


def mean_results(own: ModelStatistics) -> dict[str, Mean]:
    """The metrics that are a function of one term's mean."""
    found = {name: results[0] for name, results in own.averages.items()}
    found |= {
        n: m.compute(own.summary.moments[0])
        for n, m in own.metrics.items()
        if isinstance(m, ValuesMetric) and n in own.statistics
    }
    return {n: result for n, result in found.items() if isinstance(result, Mean) and own.statistics[n].influence}


def _covariates(own: ModelStatistics) -> dict[Hashable, Covariate]:
    found: dict[Hashable, Covariate] = {}
    for name, result in mean_results(own).items():
        found["term", result.term] = partial(_term, result.term)
        if (constant := constant_influence(own.metrics[name], own)) not in (None, no_influence):
            found["constant", name] = constant
    if not own.spec.task.has_truth:  # wanted for the test of the sample, even where the mean has no interval
        found["term", "value"] = partial(_term, "value")
    elif not own.spec.task.classifies:
        found |= {"proxy": partial(_side, "truth"), "prediction": partial(_side, "pred")}
    return found


def _term(term: str, block: RowBlock) -> Array:
    return block.terms[0][term]


def _side(name: str, block: RowBlock) -> Array:
    return getattr(block, name)[:, 0]  # type: ignore[no-any-return]


def _means(
    model: str, own: ModelStatistics, sample: Sample, gains: Mapping[Track, Statistic]
) -> dict[Track, Corrected]:
    found, block = {}, sample.block
    for name, result in mean_results(own).items():
        alone, values, line = own.statistics[name], _term(result.term, block), Line(sample, ("term", result.term))
        assert alone.influence is not None
        mean = sample.mean(values) + line.correction(values)
        if result.is_share:
            mean, rows = min(max(mean, 0.0), 1.0), sample.effective_rows
            interval, variance = partial(wilson, mean, rows), mean * (1 - mean) / rows
            statistic = replace(alone, value=mean, interval=interval, variance=variance, trials=None)
        elif values.min() < mean < values.max():
            statistic = alone.moved_to(result.then(mean))
        else:  # wild proxies among the unlabelled rows would carry it beyond every true value
            statistic, line = replace(alone), Line(sample, ("term", result.term), flat=True)
        split = gained = line.split(alone.influence(block), alone.variance_floor if result.is_share else None)
        if ("constant", name) in sample.names:
            influence, own_line = constant_influence(own.metrics[name], own)(block), Line(sample, ("constant", name))  # type: ignore[misc]
            shift, before = own_line.correction(influence) * sample.total, alone.baseline
            after = before * (before + 2 * shift) if alone.is_root else before + shift
            if after > 0:
                statistic.baseline = math.sqrt(after) if alone.is_root else after
            else:
                own_line = Line(sample, ("constant", name), flat=True)
            gained = split - own_line.split(influence)
        found[Track(model, name)] = Corrected(statistic, split, alone)
        if gain := gains.get(track := Track(model, name, gain=True)):
            found[track] = Corrected(gain.moved_to(statistic.value - statistic.baseline), gained, gain)
    return found


def _reweighted(own: ModelStatistics, strata: Strata) -> ModelStatistics:
    """With the count metrics of the post-stratified confusion matrix."""
    block, found = strata.sample.block, copy(own)
    weight = strata.factors * (1 if block.rows.weight is None else block.rows.weight)
    assert block.pred is not None
    found.counts = Confusion.build(block.truth, block.pred, len(own.spec.classes), weight, block.rows.count)
    found.statistics, found.each_class = own.count_statistics(found.counts)
    return found


def _counts(
    model: str, own: ModelStatistics, strata: Strata, reweighted: ModelStatistics, gains: Mapping[Track, Statistic]
) -> dict[Track, Corrected]:
    found, block = {}, strata.sample.block
    for name, statistic in reweighted.statistics.items():
        if (alone := own.statistics.get(name)) is None or not (statistic.influence and alone.influence):
            continue
        step = alone.variance_floor
        found[Track(model, name)] = Corrected(statistic, strata.split(statistic.influence(block), step), alone)
        if (track := Track(model, name, gain=True)) in gains:
            gain = gain_statistic(own.metrics[name], reweighted)
            split = strata.split((gain.influence or no_influence)(block), 2 * step)
            found[track] = Corrected(gain, split, gains[track])
    return found
