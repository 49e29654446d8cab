"""The variance estimator for rows that come in clusters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from calipers.blocks import BLOCK, Array, dot, dots
from calipers.inference.cluster_sums import ClassCounts, ClusterSums, StratumSums
from calipers.inference.cluster_variance import ClusterDesign
from calipers.inference.differentiated import OBSERVED, SMOOTHED, Differentiated
from calipers.inference.intervals import IntervalSettings, Tail, tail_df
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.row_pass import InBlocks, RowPass, Steps, Together
from calipers.inference.statistic import ROUNDING, Statistic
from calipers.inference.variance import Estimands, Pair, Track, Variance, VarianceEstimator
from calipers.results.classes import EstimateColumn
from calipers.results.estimates import Estimate
from calipers.summaries.confusion import FN, SQUARE, TN, TP, Confusion, LabelCounts
from calipers.summaries.label_cells import UNMEASURED

#: Up to this many classes, a matrix product for each is quicker than looking up every cell's factors.
_FEW_CLASSES = 8
#: The most cluster sums, of all the models, that are copied into one matrix.
_MOST_SUMS = 1 << 24


@dataclass(frozen=True, eq=False)
class Clustered(VarianceEstimator):
    """The cluster-robust (sandwich) variance of Liang and Zeger (1986), from each cluster's summed influence."""

    design: ClusterDesign
    hashes: Array
    sums: Mapping[Track, Callable[[], Array]]  #: gives the influence of each cluster
    by_class: Mapping[Track | Pair, Array]  #: the influence and the squared influence of each true class
    class_effects: Mapping[str, tuple[Array, Array]]  #: see `ClusterDesign.class_design_effects`
    class_counts: Mapping[str, StratumSums]
    unseen: float  #: see `ClusterDesign.unseen_share`
    allowance = "by cluster"

    @classmethod
    def of(cls, wanted: Estimands) -> Steps[VarianceEstimator]:
        influences, pairs = wanted.influences()
        with_hits = [model for model, own in wanted.models.items() if isinstance(own.counts, Confusion)]
        summing = ClusterSums(influences, pairs, with_hits)
        passes: dict[str | None, RowPass[Any]] = {None: summing}
        if wanted.details is not None:
            passes |= {model: ClassCounts(model) for model, own in wanted.models.items() if own.each_class}
        found = yield InBlocks(Together(passes))
        hashes, _, moments, strata = state = found.pop(None)
        by_class: dict[Any, Array] = dict(zip([*influences, *pairs], moments, strict=True))
        statistics, sums = wanted.statistics(), summing.by_track(state)
        # Where no row moves a statistic, its sums are rounding errors, which must not set the degrees of freedom.
        unmoved = {track for track in influences if statistics[track].is_noise(by_class[track][1].sum())}
        sums |= dict.fromkeys(unmoved, partial(np.zeros, len(hashes)))
        by_class |= {track: np.zeros_like(by_class[track]) for track in unmoved}
        means = {track for track, s in statistics.items() if s.by_class and track.output is None}
        for key in (*(means & by_class.keys()), *(pair for pair in pairs if pair[0] in means)):
            # A mean over classes is fitted within each class, though its influence need not sum to 0 there.
            by_class[key] = by_class[key] * [[0], [1]]
        weight, square, *hits = strata.sums.T
        cluster, label = hashes.searchsorted(strata.cluster), strata.label.astype(np.intp)
        design = ClusterDesign(cluster, label, weight, square, moments.shape[-1])
        effects = dict(zip(with_hits, map(design.class_design_effects, hits), strict=True))
        unseen = design.unseen_share(IntervalSettings(wanted.level))
        return cls(wanted.level, design, hashes, sums, by_class, effects, found, unseen)

    @property
    def clusters(self) -> int:
        return len(self.hashes)

    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        return Variance(*self.design.variance(self.sums[track](), *self.by_class[track]))

    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        sums, (class_sums, independent) = self.sums[pair[1]]() - self.sums[pair[0]](), self.by_class[pair]
        if any(statistic.is_noise(independent.sum()) for statistic in statistics):
            return Variance(0.0, self.clusters - 1)
        return Variance(*self.design.variance(sums, class_sums, independent, exact=True))

    def of_every_pair(self, tracks: Sequence[Track], statistics: Sequence[Statistic]) -> tuple[Array, Array] | None:
        if len(tracks) * self.clusters > _MOST_SUMS or not all(track in self.sums for track in tracks):
            return None
        by_class = np.array([self.by_class[pair] for pair in combinations(tracks, 2)])
        sums, (class_sums, independent) = np.array([self.sums[track]() for track in tracks]), by_class.swapaxes(0, 1)
        variance, df = self.design.pair_variances(sums, class_sums, independent)
        pairs = zip(combinations(statistics, 2), independent.sum(axis=1).tolist(), strict=True)
        return np.where([old.is_noise(own) or new.is_noise(own) for (old, new), own in pairs], np.nan, variance), df

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        if track not in self.sums:  # it has no interval, or one that resamples the clusters itself
            return IntervalSettings(self.level)
        if (least := statistic.fewest_clusters) and np.bincount(self.design.label).min() < least and self.clusters > 1:
            reason = f"no interval, since a class lies in fewer than {least} clusters"
            return IntervalSettings(self.level, df=0.0, withheld=reason)
        (variance, df), sums = self.of_statistic(track, statistic), self.sums[track]()
        squares = sums * sums
        tail = Tail.of(float(squares.sum()), dot(squares, sums), dot(squares, squares), len(sums))._replace(df=df)
        # Chance can make clusters look better than independent rows; an interval does not count on that.
        design_effect = max(variance / statistic.variance, 1.0) if statistic.varies else self.design.worst_design_effect
        return IntervalSettings(self.level, design_effect, df, tail, self.unseen)

    def estimates(self, model: str, own: ModelStatistics) -> dict[str, Estimate]:
        counted = self.count_estimates(model, own, own.counts) if own.counts and model in self.class_effects else {}
        return {
            name: counted.get(name) or self.estimate(own.metrics[name], Track(model, name), statistic)
            for name, statistic in own.statistics.items()
        }

    def count_estimates(self, model: str, own: ModelStatistics, counts: Confusion | LabelCounts) -> dict[str, Estimate]:
        statistics = usual = own.count_statistics(self._effective(model, own.counts or counts))[0]
        if counts is not own.counts:
            statistics = own.count_statistics(self._effective(model, counts))[0]
        return {
            name: s.estimate(own.metrics[name], self._count_settings(Track(model, name), usual.get(name, s)))
            for name, s in statistics.items()
        }

    def _effective(self, model: str, counts: Confusion | LabelCounts) -> Confusion | LabelCounts:
        """The counts with each class's effective rows cut by its design effect, as Rao and Scott (1992) do."""
        if model not in self.class_effects or not isinstance(counts, Confusion):
            return counts
        mass = counts.mass.copy()
        mass[SQUARE] *= self.class_effects[model][1][counts.truth]
        return replace(counts, mass=mass)

    def _count_settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        """For a statistic of the effective counts, whose variance already holds the classes' design effects."""
        if track not in self.sums or track.model not in self.class_effects:
            return self.settings(track, statistic)
        (observed, believed), (class_sums, independent) = self.class_effects[track.model], self.by_class[track]
        variance, df = self.design.variance(self.sums[track](), class_sums, independent, exact=True)
        variance = max(variance, independent.sum()) + dot(believed - observed, independent)
        design_effect = float(variance / statistic.variance) if statistic.varies else 1.0
        return IntervalSettings(self.level, design_effect, df)

    def effective_clusters(self, model: str, own: ModelStatistics) -> Array:
        if own.spec.single_label or model not in self.class_counts:
            return self.design.effective_clusters
        _, labels, counts = self.class_counts[model]
        weights = counts[:, TP] + counts[:, FN]
        first, second = (np.bincount(labels, weights**power, len(own.spec.classes)) for power in (1, 2))
        return first * first / np.maximum(second, 1e-300)  # type: ignore[no-any-return]

    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        each = own.each_class
        assert each is not None and own.counts is not None
        second, fourth = np.where(each.variances[:, OBSERVED] <= ROUNDING**2, 0, self._class_squares(model, each))
        df = np.maximum(tail_df(second, fourth, self.clusters), 1.0) * (self.clusters > 1)
        floor = self.design.worst_design_effect
        if model in self.class_effects:
            each, floor = own.count_statistics(self._effective(model, own.counts))[1], 1.0
            squares = own.counts.margins[SQUARE]
            parts = each.gradients[:, :, SMOOTHED] ** 2 * (squares + squares.sum(axis=0) / each.rows)
            df = np.minimum(df, self.design.class_df(np.nan_to_num(parts[:, (TP, FN)].sum(1) / parts.sum(1))))
        independent = each.variances[:, OBSERVED]
        variance = second * (1 + 1 / np.maximum(df, 1))
        design_effect = np.where(independent > ROUNDING**2, np.maximum(variance / independent, 1), floor)
        return each.columns(IntervalSettings(self.level, design_effect, df))

    def _class_squares(self, model: str, each: Differentiated) -> Array:
        """Sums of the second and fourth powers of the clusters' influence: 2 x metrics x classes."""
        hashes, classes, counts = self.class_counts[model]
        totals, size = self.design.cluster_weights, each.value.shape[1]
        gradients = each.gradients[:, :, OBSERVED]
        changes = gradients - gradients[:, TN, None]
        changes[:, UNMEASURED] = -gradients[:, TN]
        # Metrics x amounts x classes: how far a cluster's counts, and then all its weight, move each class's metric.
        factors = np.concatenate([changes[:, : counts.shape[1]], gradients[:, TN, None]], axis=1)

        def powers_of(block: slice) -> Array:
            """2 x (each metric's influence, then the clusters' weight) x classes."""
            own, weights = classes[block], totals.take(self.hashes.searchsorted(hashes[block]))
            amounts, found = np.vstack([counts[block].T, weights]), np.empty((2, len(factors) + 1, size))
            if size <= _FEW_CLASSES:
                for k in range(size):
                    part = amounts.compress(own == k, axis=1)
                    squares = np.vstack([factors[..., k] @ part, part[-1]]) ** 2
                    found[..., k] = squares.sum(axis=1), dots(squares, squares)
                return found
            for index, factor in enumerate([*factors, None]):
                squares = (weights if factor is None else np.einsum("ac,ac->c", factor.take(own, 1), amounts)) ** 2
                found[:, index] = np.bincount(own, squares, size), np.bincount(own, squares * squares, size)
            return found

        step = max(BLOCK // 8, 4 * size)
        powers = np.zeros((2, len(factors) + 1, size))
        for start in range(0, len(classes), step):
            powers += powers_of(slice(start, start + step))
        # A cluster in which a class neither occurs nor is predicted holds only its true negatives.
        absent = np.maximum([[dot(totals, totals)], [dot(totals**2, totals**2)]] - powers[:, -1], 0)
        return powers[:, :-1] + np.array([gradients[:, TN] ** 2, gradients[:, TN] ** 4]) * absent[:, None]  # type: ignore[no-any-return]
