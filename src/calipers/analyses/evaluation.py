"""Every model on all the rows, once their dependence is known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from calipers.analyses.first_pass import FirstPass
from calipers.analyses.leaderboard import MOST_RANKED, ranked
from calipers.analyses.subsets import Subset, estimate_variance
from calipers.blocks import Array, cached, fill
from calipers.inference.differences import benjamini_hochberg, holm, judged, plain_p_values
from calipers.inference.gain import gain_statistic, tested_gain
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.ranked import locate_rows
from calipers.inference.retuning import Retuning, Tables, TuningNoise, tuning_noise
from calipers.inference.row_pass import Steps, state_of, together
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.statistic import Statistic
from calipers.inference.thresholds import FOLDS, Rule, cross_fit, random_folds
from calipers.inference.variance import Estimands, Track
from calipers.results.estimates import ByMetric, Difference, Estimate
from calipers.summaries.confusion import Confusion, LabelCounts, as_mass, row_masses
from calipers.summaries.error_costs import amount_masses, amounts_in
from calipers.summaries.ranking.bins import ScoreBins
from calipers.summaries.row_block import RowBlock

_MOST_RANKED_WHEN_TUNED = 5
#: With fewer models, their pairs are tested sooner one by one.
_FEWEST_IN_BULK = 8
_NOT_CROSS_FITTED = "it judges whole sets of labels, which cannot be tested fairly at tuned thresholds"


@dataclass(frozen=True, eq=False)
class Evaluation:
    first: FirstPass
    whole: Subset
    gains: Mapping[str, Statistic]  #: each model's, over the best constant on the primary metric
    #: For tuned models, the counts when each fold is judged at the threshold that the others choose.
    held_out: Mapping[str, Confusion | LabelCounts]
    tables: Tables | None  #: of the bootstrap that tunes again, in a comparison at tuned thresholds
    _noise: dict[tuple[str, str], dict[str, TuningNoise]] = field(default_factory=dict)

    @classmethod
    def of(cls, first: FirstPass, best: str | None = None) -> Steps["Evaluation"]:
        """It takes one reading with clusters or several models, and otherwise none."""
        models = first.models
        gains = {model: gain_statistic(own.metrics[first.primary], own) for model, own in models.items()}
        details = {Track(model, first.primary, gain=True): gain for model, gain in gains.items()}
        for model, own in models.items():
            details |= {Track(model, name, at): s for name, each in own.columns.items() for at, s in enumerate(each)}
        rules = {} if first.folds else first.rules  # real folds were each judged at a threshold of their own
        # Clusters stay whole, so their folds have to wait for the rows.
        by_cluster = rules if first.clustered and first.rereadable else {}
        held_out = {
            model: _cross_fit(models[model], _fold_assignments(models[model]), rule)
            for model, rule in rules.items()
            if model not in by_cluster
        }
        # A leaderboard tests at least the best model against each other one. While it is unknown, any may be best.
        if best is None and not tests_every_pair(first) and not (by_cluster or first.folds):
            best = _best(first, {m: models[m].count_statistics(counts)[0] for m, counts in held_out.items()})
        rivals = (pair for pair in combinations(models, 2) if best in (None, *pair))
        pairs = first.pairs() + [(Track(old, first.primary), Track(new, first.primary)) for old, new in rivals]
        pairs = list(dict.fromkeys(pairs))
        steps: dict[str, Steps[Any]] = {
            "variance": estimate_variance(first, Estimands(first.options.level, models, pairs, details)),
            "tables": state_of(Retuning.of(models, ((old.model, new.model) for old, new in pairs)) if rules else None),
            "folds": together({model: state_of(FoldCounts(model, models[model].bins)) for model in by_cluster}),
        }
        found = yield from together(steps)
        held_out |= {
            model: _cross_fit(models[model], ([each] for each in folds), first.rules[model])
            for model, folds in found["folds"].items()
        }
        evaluation = cls(first, Subset(models, found["variance"]), gains, held_out, found["tables"])
        if best is not None:  # an estimator that corrects the estimates can put another model first
            final = _best(first, {m: {**evaluation.whole.estimates[m], **evaluation.cross_fitted[m]} for m in models})
            if final != best:
                return (yield from cls.of(first, final))
        return evaluation

    @cached
    def cross_fitted(self) -> Mapping[str, ByMetric[Estimate]]:
        """Each model's metrics that depend on a tuned threshold."""
        found: dict[str, dict[str, Estimate]] = {model: {} for model in self.whole.models}
        for model, names in self.first.folds.tuned.items() if self.first.folds else ():
            found[model] = {name: self.whole.estimates[model][name] for name in names}
        for model, counts in self.held_out.items():
            estimates = self.whole.variance.count_estimates(model, self.whole.models[model], counts)
            for name, tuned in self.whole.estimates[model].items():
                if fair := estimates.get(name):
                    if name == "cost" and self.first.options.cost_columns:
                        # A large amount that only some assignments miss is part of a row, with no tail to judge.
                        shift = fair.value - tuned.value
                        fair = replace(fair, low=max(tuned.low + shift, 0.0), high=tuned.high + shift)
                    # The folds' thresholds differ by chance too, which reaching out to the tuned interval allows for.
                    found[model][name] = replace(fair, low=min(fair.low, tuned.low), high=max(fair.high, tuned.high))
        return {model: ByMetric(estimates) for model, estimates in found.items()}

    def gain(self, model: str) -> Difference:
        name, variance = self.first.primary, self.whole.variance
        if self._is_optimistic(model, name):
            return Difference(self.gains[model].value, reason=_NOT_CROSS_FITTED)
        track, gain = Track(model, name, gain=True), self.gains[model]
        if tests := (statistic := self.whole.models[model].statistics[name]).own_tests:
            gap = variance.resampled([track], tests.gain())
            return judged(self.first.metrics[name], [(gap, statistic.baseline)], holm, variance.level)[0]
        own, fair = self.whole.estimates[model][name], self.cross_fitted[model].get(name)
        return tested_gain(
            self.first.metrics[name], variance.corrected(track, gain), variance.settings(track, gain), own, fair
        )

    def difference(self, old: str, new: str, name: str) -> Difference:
        """Of the estimates to judge by, which are the cross-fitted ones where there are any."""
        fair = self._fair
        if any(self._is_optimistic(model, name) for model in (old, new)):
            return Difference(fair[new][name].value - fair[old][name].value, reason=_NOT_CROSS_FITTED)
        return self.whole.difference(old, new, name, self._tuning_noise(old, new, name), fair)

    def p_values(self) -> Array | None:
        """Of `difference` on the primary metric for every pair of models at once; NaN where it has to be asked."""
        name, models, variance = self.first.primary, self.whole.models, self.whole.variance
        if len(models) < _FEWEST_IN_BULK or self.held_out or any(self.cross_fitted.values()):
            return None
        statistics = [own.statistics[name] for own in models.values()]
        if not (spread := variance.of_every_pair([Track(model, name) for model in models], statistics)):
            return None
        estimates = [self.whole.estimates[model][name] for model in models]
        return plain_p_values(self.first.metrics[name], statistics, estimates, spread, variance.allowance)

    @cached
    def _fair(self) -> dict[str, dict[str, Estimate]]:
        return {model: {**own, **self.cross_fitted[model]} for model, own in self.whole.estimates.items()}

    def _is_optimistic(self, model: str, name: str) -> bool:
        """Whether it depends on tuned thresholds and has no cross-fitted value, as a metric of whole label sets."""
        return (
            model in self.held_out
            and self.first.metrics[name].needs == "labels"
            and name not in self.cross_fitted[model]
        )

    def difference_within(self, subset: Subset, old: str, new: str, name: str) -> Difference:
        """On some of the rows, allowing for thresholds that were tuned on all of them."""
        noise = self._tuning_noise(old, new, name)
        return subset.difference(old, new, name, noise and noise.in_slices())

    def differences_within(self, subsets: Sequence[Subset]) -> list[dict[str, ByMetric[Difference]]]:
        """In each subset, each challenger's differences, with the Benjamini-Hochberg adjustment across the subsets."""
        first = self.first
        found: list[dict[str, dict[str, Difference]]] = [
            {model: {} for model in list(first.models)[1:]} for _ in subsets
        ]
        for (old, name, *_), (new, *_) in first.pairs():
            family = [(self.difference_within(s, old, new, name), s.estimates[old][name].value) for s in subsets]
            adjusted = judged(first.metrics[name], family, benjamini_hochberg, first.options.level)
            for gaps, gap in zip(found, adjusted, strict=True):
                gaps[new][name] = gap
        return [{model: ByMetric(metrics) for model, metrics in gaps.items()} for gaps in found]

    def _tuning_noise(self, old: str, new: str, name: str) -> TuningNoise | None:
        if not any(fair and name in fair for fair in (self.cross_fitted[old], self.cross_fitted[new])):
            return None
        if not self.tables:  # a threshold for each label: the test must hold both as tuned and as cross-fitted
            tuned = {model: self.whole.estimates[model][name] for model in (old, new)}
            before, after = (tuned[m].value - self.cross_fitted[m].get(name, tuned[m]).value for m in (old, new))
            return TuningNoise(0.0, 0.0, 0.0, after - before, "paired influence values, cross-fitted")
        if (old, new) not in self._noise:
            self._noise[old, new] = tuning_noise(self.tables, self.whole.models, old, new)
        return self._noise[old, new][name]


def tests_every_pair(first: FirstPass) -> bool:
    """As the intervals of ranks need. With tuned thresholds, each pair takes a bootstrap of its own."""
    return len(first.models) <= (_MOST_RANKED_WHEN_TUNED if first.rules else MOST_RANKED)


def _fold_assignments(own: ModelStatistics) -> Iterator[Iterator[Array]]:
    """The assignments of independent rows to folds, for the positive class or for each label."""
    amounts = own.summary.amounts
    return (random_folds(bins, amounts_in(amounts, bins) if amounts else None) for bins in own.bins)


def _cross_fit(own: ModelStatistics, assignments: Iterable[Iterable[Array]], rule: Rule) -> Confusion | LabelCounts:
    matrices = [cross_fit(each, rule) for each in assignments]
    if not own.spec.task.label_sets:
        return matrices[0]
    return LabelCounts(np.stack([matrix.margins[:, :, 1] for matrix in matrices], axis=-1) * (own.measured > 0))


def _best(first: FirstPass, known: Mapping[str, Mapping[str, Statistic | Estimate]]) -> str:
    """By the `known` values of the primary metric, and otherwise by the models' own."""
    name = first.primary
    values = {model: known.get(model, {}).get(name, own.statistics[name]).value for model, own in first.models.items()}
    return ranked(first.metrics[name], values)[0]


@dataclass(frozen=True, eq=False)
class FoldCounts:
    """The pass that assigns whole clusters to folds. It gives what `random_folds` does, for each column of scores."""

    model: str
    bins: Sequence[ScoreBins]

    def build(self, rows: ScoredRows) -> list[Array]:
        own, clusters = rows.models[self.model], rows.clusters
        spec, threshold, _ = rows.scorings[self.model]
        assert clusters is not None

        def tally(column: int, bins: ScoreBins) -> Array:
            size = 2 * len(bins.low)

            def place(at: slice) -> Array:
                block = RowBlock(own[at], spec, threshold)
                cell = (clusters[at] % FOLDS).astype(np.intp) * size + locate_rows(bins, column, block)
                return block.where_measured(column, cell + 1)  # place 0 takes the cells that were not measured

            def summed(masses: Iterable[Array | None]) -> list[Array]:
                return [np.bincount(places, mass, 1 + FOLDS * size)[1:] for mass in masses]

            places = fill(np.empty(len(rows), np.int32), place)
            amounts = [] if own.amount is None else summed(amount_masses(own))
            return np.array([*as_mass(summed(row_masses(own.weight, own.count))), *amounts]).reshape(
                -1, FOLDS, 2, size // 2
            )

        return [tally(column, bins) for column, bins in enumerate(self.bins)]

    def merge(self, parts: Sequence[list[Array]]) -> list[Array]:
        return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]
