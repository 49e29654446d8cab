"""A seeded bootstrap of rows or whole clusters, for a statistic of which nothing is known but how to compute it.

An interval is Efron's (1987) BCa, with the acceleration from a grouped jackknife (Efron and Narasimhan 2020). Its
tails are widened for small samples as Hesterberg's (2015) expanded percentiles are, here with Satterthwaite's degrees
of freedom. Differences, and inputs too large for many resamples, get a t interval on the bootstrap's standard error.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array, cached
from calipers.inference.intervals import Interval, IntervalSettings, Tail, hall, tail_df, two_sided_p
from calipers.results.estimates import Difference
from calipers.sorting import UNCACHED_ROWS, run_lengths, run_starts, sort_in_place

#: A statistic of the rows at these positions; NaN where it has no value.
OfRows = Callable[[Array], float]

MOST_RESAMPLES = 1000
#: Enough for a standard error (Efron and Tibshirani 1993, section 6.4), though not for a percentile.
FEWEST_RESAMPLES = 50
_PERCENTILE_RESAMPLES = 500
#: The rows that all the resamples of one statistic may hold together. A call costs as much as `_CALL_ROWS` more.
_BUDGET, _CALL_ROWS = 20_000_000, 2000
#: The fewest rows or clusters that are resampled, by Kish's effective number.
FEWEST_UNITS = 8
_SHUFFLES, _SEED = 4, 0


class Resampling:
    """The resamples of some rows. They depend on the clusters and the number of rows alone, so models share them."""

    def __init__(self, rows: int, clusters: Array | None, weight: Array | None, subsets: int) -> None:
        """`subsets` is how many sets of rows share the budget."""
        self.clustered, self.units, self._order = clusters is not None, rows, np.arange(rows)
        mass = np.ones(rows) if weight is None else weight / weight.max()
        if clusters is not None:
            self._order = clusters.argsort(kind="stable")
            self._starts = run_starts(clusters[self._order])
            self._sizes, self.units = run_lengths(self._starts, rows), len(self._starts)
            mass = np.add.reduceat(mass[self._order], self._starts)
        self.effective_units = float(mass.sum() ** 2 / (mass * mass).sum())
        self.size = min(max(_BUDGET // subsets // (rows + _CALL_ROWS), FEWEST_RESAMPLES), MOST_RESAMPLES)
        self.groups = min(self.units, max(self.size // 10, 20))
        self.name = "cluster bootstrap" if self.clustered else "bootstrap"

    def _rows(self, units: Array) -> Array:
        if not self.clustered:
            return units
        sizes = self._sizes[units]
        ends = sizes.cumsum()
        return self._order[np.repeat(self._starts[units] - ends + sizes, sizes) + np.arange(ends[-1])]  # type: ignore[no-any-return]

    def resamples(self) -> Iterator[Array]:
        random, at_once = np.random.default_rng(_SEED), max(65_536 // self.units, 1)
        for done in range(0, self.size, at_once):
            yield from map(self._rows, random.integers(self.units, size=(min(at_once, self.size - done), self.units)))

    def jackknife(self) -> Iterator[Array]:
        """All the rows but one random group of them."""
        group = np.random.default_rng(_SEED).permutation(self.units) % self.groups
        return (self._rows((group != left_out).nonzero()[0]) for left_out in range(self.groups))

    def shuffles(self) -> Iterator[Array]:
        random = np.random.default_rng(_SEED)
        return (self._rows(random.permutation(self.units)) for _ in range(_SHUFFLES))


@dataclass(frozen=True, eq=False)
class Replicates:
    """A statistic on all the rows, on each resample and on each of the jackknife's samples."""

    plan: Resampling
    value: float
    resampled: Array
    jackknifed: Array

    @classmethod
    def of(cls, statistic: OfRows, value: float, plan: Resampling) -> "Replicates":
        found = np.array(list(_resampled(statistic, plan))), np.array([statistic(at) for at in plan.jackknife()])
        # A value that differs by the order of a sum is the same value.
        return cls(plan, value, *(np.where(same(values, value), value, values) for values in found))

    def __sub__(self, other: "Replicates") -> "Replicates":
        pairs = zip(*((np.array(r.value), r.resampled, r.jackknifed) for r in (self, other)), strict=True)
        value, resampled, jackknifed = (np.where(same(new, old), 0.0, new - old) for new, old in pairs)
        return Replicates(self.plan, float(value), resampled, jackknifed)

    @cached
    def defined(self) -> Array:
        return np.sort(self.resampled[np.isfinite(self.resampled)])

    @property
    def failures(self) -> int:
        return len(self.resampled) - len(self.defined)

    def too_many_failures(self, level: float) -> bool:
        """Resamples without a value might all belong in one tail, so they may take only a fifth of the error rate."""
        return self.failures > (1 - level) / 5 * self.plan.size + 1e-9

    @property
    def varies(self) -> bool:
        return bool(self.defined[0] != self.defined[-1])

    @cached
    def error(self) -> float:
        """The standard error, with the divisor n - 1 where the bootstrap has n."""
        scale = self.defined[-1] - self.defined[0] or 1.0  # lest the squares overflow
        return float((self.defined / scale).std(ddof=1) * scale / math.sqrt(1 - 1 / self.plan.effective_units))

    @cached
    def tail(self) -> Tail:
        """The shape that the jackknife shows. Its skew is six times BCa's acceleration."""
        known, units = self.jackknifed[np.isfinite(self.jackknifed)], self.plan.effective_units
        df = min(units, self.plan.size) - 1.0
        if len(known) < 2 or known.min() == known.max():
            return Tail(0.0, df, 0.0)
        influence = (known.mean() - known) / np.ptp(known)
        second, third, fourth = (float((influence**power).sum()) for power in (2, 3, 4))
        if len(known) < self.plan.units:
            # A group's fourth cumulant is the sum of its rows', and the standard error rests on rows, not groups.
            fourth = max(fourth - 3 * second**2 * (1 / len(known) - 1 / self.plan.units), second**2 / self.plan.units)
        df = min(df, float(tail_df(second, fourth, self.plan.units)))
        return Tail.of(second, third, fourth, self.plan.units)._replace(df=max(df, 1.0))

    @property
    def below(self) -> float:
        """The share of the resamples below the value, with half of those that equal it."""
        return float((self.defined < self.value).mean() + (self.defined <= self.value).mean()) / 2

    @property
    def by_percentiles(self) -> bool:
        return self.plan.size >= _PERCENTILE_RESAMPLES

    @property
    def method(self) -> str:
        start = f"BCa {self.plan.name}" if self.by_percentiles else f"t on the {self.plan.name}'s standard error"
        return f"{start}, {self._size_text}"

    @property
    def _size_text(self) -> str:
        return f"{self.plan.size:,} resamples" + f" less {self.failures} without a value" * bool(self.failures)

    def interval(self, settings: IntervalSettings) -> Interval:
        from scipy.special import ndtr, ndtri

        down, up = hall(self.error, self.tail, settings)
        if not self.by_percentiles:
            return self.value - down + min(-self.bias, 0), self.value + up + max(-self.bias, 0)
        # The limits are the percentiles at Phi(z0 + (z0 + z) / (1 - a (z0 + z))).
        critical = settings.quantile(self.tail.df) / math.sqrt(1 - 1 / self.plan.effective_units)
        bias = ndtri(self.below)
        z = bias + np.array([-critical, critical])
        low, high = np.quantile(self.defined, ndtr(bias + z / np.maximum(1 - self.tail.skew / 6 * z, 1e-3)))
        if self.tail.heaviness:  # resamples cannot reach past the sample's worst rows, which a heavy tail does
            low, high = (low, max(high, self.value + up)) if self.tail.skew > 0 else (min(low, self.value - down), high)
        return float(low), float(high)

    @property
    def bias(self) -> float:
        return float(self.defined.mean() - self.value)

    def tested(self, level: float) -> Difference:
        """Of a difference. It must be clear both as it stands and less the bias that the resamples show."""
        if self.too_many_failures(level):
            return Difference(self.value, reason=f"it has no value on {self.failures} of {self.plan.size:,} resamples")
        if not self.varies:
            return Difference(self.value, reason="the difference is the same on every resample")
        centres, settings = (self.value, self.value - self.bias), IntervalSettings(level, df=self.tail.df)
        reach, nearest = settings.quantile() * self.error, max(min(centres), -max(centres), 0)
        p, method = two_sided_p(nearest / self.error, self.tail.df), f"paired {self.plan.name}, {self._size_text}"
        return Difference(self.value, min(centres) - reach, max(centres) + reach, p, method=method)


def _resampled(statistic: OfRows, plan: Resampling) -> Iterator[float]:
    """Many rows are read much sooner in order, so they are if the first resamples show that it changes nothing."""
    in_order = not plan.clustered and UNCACHED_ROWS <= plan.units < 2**32
    for number, at in enumerate(plan.resamples()):
        if not in_order:
            yield statistic(at)
            continue
        ordered = at.astype(np.uint32)
        sort_in_place(ordered)
        value = statistic(ordered)
        if number < _SHUFFLES:
            value, ordered_value = statistic(at), value
            in_order = bool(same(value, ordered_value))
        yield value


def same(first: Array | float, second: Array | float) -> Array:
    return np.abs(first - second) <= 1e-12 * np.abs(second)
