"""Whether, and when, the mean of a value on each row changed over time.

Every stretch of periods is tested against all the others. The largest statistic over the stretches that reach the end
is the classic change-point test (Worsley 1982); those in the middle find an outage (Olshen and others 2004).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array, cached

#: Clusters are pooled at random into this many groups, which are as independent as they are and take bounded memory.
GROUPS = 512
#: The share of the false alarms that goes to stretches in the middle.
_FOR_OUTAGES = 0.2
#: With fewer steps from one period to the next, their spread says too little of how much periods usually differ.
_FEWEST_STEPS = 6
#: By how many standard errors a stretch in the middle must differ from what came before, and from what came after.
#: Its ends were chosen to make that large. A lasting change takes its place only if that is as clear.
_EACH_SIDE = 3.5


@dataclass(frozen=True, eq=False)
class PeriodSums:
    """Of a value x on each row whose variance is in proportion to v. Its level in some rows is sum(x) / sum(v)."""

    #: 7 x periods: x, v and the stated x by mass; and x*x, x*v, v*v and v by squared weight.
    sums: Array
    by_group: Array | None  #: 2 x groups of clusters x periods: x and v by mass

    @classmethod
    def of(cls, rows: "DatedRows", x: Array, v: Array | None = None, stated: Array | None = None) -> "PeriodSums":
        mass, square = rows.mass, rows.square
        weighed = _times(x, mass)
        first, second = rows.by_period(weighed), rows.by_period(_times(x * x, square))
        of_stated = first if stated is None or stated is x else rows.by_period(_times(stated, mass))
        if v is None:
            base, (total, squares) = mass, rows.totals
            mixed = first if square is mass else rows.by_period(_times(x, square))
            sums = np.array([first, total, of_stated, second, mixed, squares, squares])
        else:
            base, squared = _times(v, mass), _times(v, square)
            total = rows.by_period(base)
            expected = total if square is mass else rows.by_period(squared)
            mixed, squares = rows.by_period(x * squared), rows.by_period(v * squared)
            sums = np.array([first, total, of_stated, second, mixed, squares, expected])
        if rows.cell is None:
            return cls(sums, None)
        by_group = np.array([np.bincount(rows.cell, term, GROUPS * rows.periods) for term in (weighed, base)])
        return cls(sums, by_group.reshape(2, GROUPS, -1))

    @classmethod
    def merge(cls, parts: Sequence["PeriodSums"]) -> "PeriodSums":
        groups = [part.by_group for part in parts if part.by_group is not None]
        return cls(np.sum([part.sums for part in parts], axis=0), sum(groups[1:], groups[0]) if groups else None)


def _times(values: Array, factors: Array | None) -> Array:
    return values if factors is None else values * factors


@dataclass(frozen=True, eq=False)
class DatedRows:
    period: Array  #: from 0
    periods: int
    mass: Array | None  #: None for ones, as is `square`
    square: Array | None  #: each row's squared weight times its count
    cell: Array | None  #: with clusters, the row's group of them times `periods`, plus its period

    def by_period(self, values: Array | None) -> Array:
        return np.bincount(self.period, values, self.periods)

    @cached
    def totals(self) -> tuple[Array, Array]:
        """Each period's `mass` and `square`."""
        mass = self.by_period(self.mass)
        return mass, mass if self.square is self.mass else self.by_period(self.square)


class Change(NamedTuple):
    start: int  #: the first period after the change
    stop: int | None  #: the first period after it was over; None if it lasted
    z: float
    p: float  #: allowing for the search over all stretches
    strength: float  #: orders changes whose p-values are too small to hold
    size: float  #: the level within the stretch, minus that outside
    stated: tuple[float, float]  #: the level of the stated x outside, and within
    gradual: bool  #: whether a straight line fits better than a step


class Series:
    """The periods that have rows, and the test of any stretch of them against the rest."""

    def __init__(self, sums: PeriodSums) -> None:
        self.periods = np.flatnonzero(sums.sums[1] > 0)
        x, self._v, self._stated, xx, xv, vv, expected = sums.sums[:, self.periods]
        level = x.sum() / self._v.sum()
        self._x = x - level * self._v
        observed = np.maximum(xx - 2 * level * xv + level * level * vv, 0)
        # A few rows with no rare event seem to vary too little, and a few with several vary more than is expected.
        self._variances = np.array([observed, expected * observed.sum() / expected.sum()])
        # What is left of a constant is rounding.
        self._varies = observed.sum() > 1e-12 * xx.sum()
        self._groups = None
        if sums.by_group is not None:
            groups = sums.by_group[:, :, self.periods]
            self._groups = groups[0] - level * groups[1]

    def z(self, start: Array, stop: Array) -> Array:
        """Of stretches, as positions in `periods`. The variance is the largest of those by row and by cluster."""

        def within(values: Array) -> Array:
            running = _running(values)
            return running[..., stop] - running[..., start]

        share, inside = within(self._v) / self._v.sum(), within(self._variances)
        outside = self._variances.sum(axis=1)[:, None] - inside
        variance = (1 - share) ** 2 * inside.max(axis=0) + share**2 * outside.max(axis=0)
        if self._groups is not None:
            running = _running(self._groups)
            products = running.T @ running
            own = products[stop, stop] - 2 * products[start, stop] + products[start, start]
            with_all = products[stop, -1] - products[start, -1]
            variance = np.maximum(variance, own - 2 * share * with_all + share**2 * products[-1, -1])
        return np.nan_to_num(within(self._x) / np.sqrt(variance) * self._varies, posinf=0, neginf=0)  # type: ignore[no-any-return]

    def z_of(self, change: Change) -> float:
        """Of the stretch in which another series changed."""
        start, stop = self.periods.searchsorted([change.start, math.inf if change.stop is None else change.stop])
        return float(self.z(np.array([start]), np.array([stop]))[0]) if 0 < stop - start < len(self.periods) else 0.0

    def change(self) -> Change | None:
        """The clearest one, significant or not. None with under two periods."""
        count = len(self.periods)
        if count < 2:
            return None
        start, stop = (ends + 1 for ends in np.triu_indices(count, 1))
        z = self.z(start, stop)
        kinds = [np.flatnonzero(flags) for flags in (stop == count, stop < count)]
        best = [int(at[np.abs(z[at]).argmax()]) for at in kinds if len(at)]
        lasting, *others = (self._tested(int(start[at]), int(stop[at]), float(z[at])) for at in best)
        if not others or others[0].strength <= lasting.strength:
            return lasting
        # To say that a stretch began and ended, it must differ from the periods on each side of it.
        inside = slice(start[best[1]], stop[best[1]])
        sides = slice(inside.start), slice(inside.stop, count)
        if all(self._contrast(inside, side) * np.sign(others[0].z) > _EACH_SIDE for side in sides):
            return others[0]
        return (
            lasting._replace(p=others[0].p, strength=others[0].strength) if abs(lasting.z) > _EACH_SIDE else others[0]
        )

    def _contrast(self, one: slice, other: slice) -> float:
        """The two-sample z of two stretches' levels."""
        sums = np.array([self._x, self._v, self._variances.max(axis=0)])
        x, v, variance = np.array([sums[:, at].sum(axis=1) for at in (one, other)]).T
        return float((x[0] / v[0] - x[1] / v[1]) / np.sqrt((variance / v**2).sum()))

    def _tested(self, start: int, stop: int, z: float) -> Change:
        from scipy.special import log_ndtr

        count, lasts = len(self.periods), stop == len(self.periods)
        size = self._beyond_usual_swings(abs(z), start, stop)
        log_p = math.log(2) + float(log_ndtr(-size))
        if lasts:
            log_p = float(np.logaddexp(log_p, self._log_crossings(size))) - math.log(1 - _FOR_OUTAGES * (count > 2))
        else:  # Bonferroni's bound
            log_p += math.log((count - 1) * (count - 2) / 2 / _FOR_OUTAGES)
        within = (np.arange(count) >= start) & (np.arange(count) < stop)
        x, stated = (
            [float(own[at].sum() / self._v[at].sum()) for at in (~within, within)] for own in (self._x, self._stated)
        )
        first, after = int(self.periods[start]), None if lasts else int(self.periods[stop])
        gradual = lasts and count > 3 and self._explained(self.periods) > self._explained(within)
        p = math.exp(min(log_p, 0))
        return Change(first, after, z, p, -log_p, x[1] - x[0], (stated[0], stated[1]), gradual)

    def _explained(self, shape: Array) -> float:
        """The weighted sum of squares that a regression of the periods' levels on this shape removes."""
        centred = shape - np.average(shape, weights=self._v)
        return float((centred @ self._x) ** 2 / (centred**2 @ self._v))

    def _log_crossings(self, size: float) -> float:
        """The log of how often the splits' statistics should cross this size: Efron's (1997) two-point formula."""
        from scipy.special import ndtr

        shares = self._variances[1].cumsum()[:-1] / self._variances[1].sum()
        odds = shares / (1 - shares)
        angles = np.arccos(np.sqrt(np.nan_to_num(odds[:-1] / odds[1:])).clip(0, 1))
        crossings = float((ndtr(size * angles / 2) - 0.5).sum()) * 4 / max(size, 1e-9) / math.sqrt(2 * math.pi)
        return math.log(crossings) - size * size / 2 if crossings > 0 else -math.inf

    def _beyond_usual_swings(self, z: float, start: int, stop: int) -> float:
        """The normal deviate that is left if every period has luck of its own, as real days do.

        Their dispersion comes from successive differences (von Neumann 1941), which a slow drift hardly raises.
        """
        from scipy.special import chdtrc, ndtri, stdtr

        variance = self._variances.max(axis=0) / self._v**2
        variance = variance[1:] + variance[:-1]
        if self._groups is not None:
            variance = np.maximum(variance, (np.diff(self._groups / self._v) ** 2).sum(axis=0))
        steps = np.diff(self._x / self._v) ** 2 / variance
        after = np.arange(1, len(self.periods))
        steps = steps[(after != start) & (after != stop) & np.isfinite(steps)]
        if len(steps) < _FEWEST_STEPS:
            return z
        # A second change must not hide the first. A normal's square has the median 0.455, and is seldom above 9.
        dispersion = float(np.minimum(steps, 9 * max(float(np.median(steps)) / 0.455, 1)).mean())
        df, scaled = 2 * len(steps) / 3, z / math.sqrt(max(dispersion, 1))
        if chdtrc(df, dispersion * df) > 0.1:
            return scaled
        return min(scaled, -float(ndtri(stdtr(df, -scaled))))


def _running(values: Array) -> Array:
    """The sums of the first 0, 1, 2 and more along the last axis."""
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)
