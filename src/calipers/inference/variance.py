"""Variance estimators: how the dependence among some rows turns statistics into estimates and differences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, combinations
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from calipers.blocks import Array, cached, dot
from calipers.formulas import Metric
from calipers.inference.differences import difference, in_pairs
from calipers.inference.intervals import IntervalSettings
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.retuning import TuningNoise
from calipers.inference.row_pass import InBlocks, Steps
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.statistic import Influence, Statistic, squared_weights
from calipers.results.classes import EstimateColumn
from calipers.results.estimates import Difference, Estimate
from calipers.summaries.confusion import Confusion, LabelCounts


class Track(NamedTuple):
    """Names one statistic of one model."""

    model: str
    metric: str
    output: int | None = None  #: the position of the class or target, for that one's own statistic
    gain: bool = False  #: whether it is the metric's gain over the best constant


#: The statistics of a paired difference, which is the second minus the first.
Pair: TypeAlias = tuple[Track, Track]


class Variance(NamedTuple):
    value: float
    df: float  #: its degrees of freedom; 0 if it cannot be estimated


@dataclass(frozen=True, eq=False)
class Estimands:
    """What an estimator will be asked about one set of rows."""

    level: float
    models: Mapping[str, ModelStatistics]
    pairs: Sequence[Pair]
    #: On all the rows only: gains, and the statistics of each class or target.
    details: Mapping[Track, Statistic] | None = None

    def statistics(self) -> dict[Track, Statistic]:
        own = {Track(model, name): s for model, each in self.models.items() for name, s in each.statistics.items()}
        return {**own, **(self.details or {})}

    def influences(self) -> tuple[dict[Track, Influence], list[Pair]]:
        """The influence functions that there are, and the pairs that have both."""
        found = {track: statistic.influence for track, statistic in self.statistics().items() if statistic.influence}
        return found, [pair for pair in self.pairs if pair[0] in found and pair[1] in found]


@dataclass(frozen=True, eq=False)
class VarianceEstimator(ABC):
    """A subclass gives the three abstract methods. The rest follows from them, and it may refine any of it."""

    level: float
    #: What a paired test allows for, as its method names it. Exact tests of independent rows need it to be empty.
    allowance: ClassVar[str] = ""
    #: Whether its estimates are means over folds.
    over_folds: ClassVar[bool] = False

    @abstractmethod
    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        """It may be less than `statistic.variance`, which is that of independent rows."""

    @abstractmethod
    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        """Of the second statistic minus the first."""

    @abstractmethod
    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        """Each class's count metrics against the rest, all at once: there can be a million classes."""

    def of_every_pair(self, tracks: Sequence[Track], statistics: Sequence[Statistic]) -> tuple[Array, Array] | None:
        """`of_difference` as two arrays, in the order of `combinations`; NaN for a pair that must be asked for."""
        return None

    def corrected(self, track: Track, statistic: Statistic) -> Statistic:
        """The statistic to report, where the estimator knows a better value; see `Statistic.moved_to`."""
        return statistic

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        """The statistic's own interval is scaled by the design effect (Kish 1965), and takes Student's t."""
        variance, df = self.of_statistic(track, statistic)
        design_effect = variance / statistic.variance if statistic.varies else 1.0
        return IntervalSettings(self.level, design_effect, float(df), allowance=self.allowance)

    def estimate(self, metric: Metric, track: Track, statistic: Statistic) -> Estimate:
        return self.corrected(track, statistic).estimate(metric, self.settings(track, statistic))

    def estimates(self, model: str, own: ModelStatistics) -> dict[str, Estimate]:
        return {name: self.estimate(own.metrics[name], Track(model, name), s) for name, s in own.statistics.items()}

    def count_estimates(self, model: str, own: ModelStatistics, counts: Confusion | LabelCounts) -> dict[str, Estimate]:
        """Of other counts of the same rows, such as cross-fitted ones, with the design effects of the model's own."""
        return {
            name: s.estimate(own.metrics[name], self.settings(Track(model, name), own.statistics.get(name, s)))
            for name, s in own.count_statistics(counts)[0].items()
        }

    def difference(
        self,
        metric: Metric,
        pair: Pair,
        statistics: tuple[Statistic, Statistic],
        estimates: tuple[Estimate, Estimate],
        tuning: TuningNoise | None = None,
    ) -> Difference:
        old, new = map(self.corrected, pair, statistics)
        spread = partial(self.of_difference, pair, statistics)
        return difference(metric, (old, new), estimates, spread, self.level, self.allowance, tuning)

    def resampled(self, tracks: Sequence[Track], gap: Difference) -> Difference:
        """A gain or a paired difference from a statistic's `own_tests`, which allow for clusters and nothing else."""
        return gap

    def counted(self, model: str, own: ModelStatistics) -> ModelStatistics:
        """The statistics whose counts to report, where the estimator knows better ones."""
        return own

    @property
    def of_labelled_rows(self) -> "VarianceEstimator":
        """The estimator for a statistic that is not `corrected` by a proxy."""
        return self

    @property
    def clusters(self) -> int | None:
        return None

    def effective_clusters(self, model: str, own: ModelStatistics) -> Array | None:
        """Kish's effective number of clusters in each class or label; one number where that is not known."""
        return None


@dataclass(frozen=True, eq=False)
class Independent(VarianceEstimator):
    """The sum of the squared, weighted influence values: the infinitesimal jackknife (Jaeckel 1972)."""

    squares: Mapping[Pair, float] = field(default_factory=dict)

    @classmethod
    def of(cls, wanted: Estimands) -> Steps[VarianceEstimator]:
        if not wanted.pairs:
            return cls(wanted.level)
        influences, pairs = wanted.influences()
        squares = yield InBlocks(PairSquares(influences, pairs))
        return cls(wanted.level, dict(zip(pairs, squares.tolist(), strict=True)))

    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        return Variance(statistic.variance, math.inf)  # the statistic's own interval allows for few rows

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        return self._plain

    def estimates(self, model: str, own: ModelStatistics) -> dict[str, Estimate]:
        return {name: s.estimate(own.metrics[name], self._plain) for name, s in own.statistics.items()}

    @cached
    def _plain(self) -> IntervalSettings:
        return IntervalSettings(self.level)

    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        df = min(statistic.df for statistic in statistics)
        return Variance(self.squares[pair] * (1 + 1 / df if df > 0 else 1), df)  # Bessel's n / (n - 1)

    def of_every_pair(self, tracks: Sequence[Track], statistics: Sequence[Statistic]) -> tuple[Array, Array]:
        squares = np.array([self.squares.get(pair, math.nan) for pair in combinations(tracks, 2)])
        df = np.minimum(*in_pairs([statistic.df for statistic in statistics]))
        return squares * (1 + 1 / np.where(df > 0, df, np.inf)), df

    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        assert own.each_class is not None
        return own.each_class.columns(self._plain)


class RoundRobin(NamedTuple):
    """One metric's pairs, where they are so many more than its tracks that a matrix product is quicker."""

    tracks: list[Track]
    at: Array  #: each pair's position among all the pairs
    olds: Array  #: its first track's position in `tracks`
    news: Array

    @classmethod
    def among(cls, pairs: Sequence[Pair]) -> list["RoundRobin"]:
        found = []
        for metric in {old.metric for old, _ in pairs}:
            own = {at: pair for at, pair in enumerate(pairs) if pair[0].metric == metric}
            tracks = {track: at for at, track in enumerate(dict.fromkeys(chain(*own.values())))}
            if len(own) > 2 * len(tracks):
                places = np.array([(at, tracks[old], tracks[new]) for at, (old, new) in own.items()])
                found.append(cls(list(tracks), *places.T))
        return found


def squared_distances(values: Array, olds: Array, news: Array, least: float = 1e-4) -> Array:
    """Between these pairs of rows. NaN for near twins, which would lose their digits."""
    products = values @ values.T
    apart = products[olds, olds] + products[news, news]
    squares = apart - 2 * products[olds, news]
    return np.where(squares >= least * apart, squares, np.nan)


@dataclass(frozen=True, eq=False)
class PairSquares:
    """The pass that sums each pair's squared difference of influence values."""

    influences: Mapping[Track, Influence]
    pairs: Sequence[Pair]  #: those with the same first track side by side

    @cached
    def _round_robins(self) -> list[RoundRobin]:
        return RoundRobin.among(self.pairs)

    def build(self, rows: ScoredRows) -> Array:
        weights = None if rows.any_model.mass is None else squared_weights(rows.block(next(iter(rows.models))))
        sums, last = np.full(len(self.pairs), np.nan), {}
        for tracks, at, olds, news in self._round_robins:
            values = np.empty((len(tracks), len(rows)))
            for out, track in zip(values, tracks, strict=True):
                out[:] = self.influences[track](rows.block(track.model))
            if weights is not None:
                values *= np.sqrt(weights)
            sums[at] = squared_distances(values, olds, news)
        for index in np.flatnonzero(np.isnan(sums)).tolist():
            old, new = self.pairs[index]
            if old not in last:
                last = {old: self.influences[old](rows.block(old.model))}
            gaps = self.influences[new](rows.block(new.model)) - last[old]
            sums[index] = dot(gaps, gaps if weights is None else gaps * weights)
        return sums

    def merge(self, parts: Sequence[Array]) -> Array:
        return np.sum(parts, axis=0)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Withheld(VarianceEstimator):
    """For rows whose dependence cannot be measured: values without intervals."""

    reason: str

    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        return Variance(math.nan, 0.0)

    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        return Variance(math.nan, 0.0)

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        return IntervalSettings(self.level, df=0.0, withheld=self.reason)

    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        columns = Independent(self.level).of_each_class(model, own)
        return {name: column.withheld(self.reason) for name, column in columns.items()}
