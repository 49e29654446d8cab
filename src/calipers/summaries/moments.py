"""Means of per-row terms, with the central moments that their intervals need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb, nan

import numpy as np

from calipers.blocks import Array, cached, dots

_POWERS = np.arange(5)
_BINOMIALS = np.array([[comb(power, lower) for lower in _POWERS] for power in _POWERS], np.float64)
_EXPONENTS = np.maximum(_POWERS[:, None] - _POWERS, 0)


@dataclass(frozen=True, eq=False)
class Moments:
    """With w a row's weight and d a term's distance from `centre`, sums of w**k * d**j.

    Sums are kept about the mean, never as raw powers, so that values near 1e9 keep their variance.
    """

    names: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    centre: Array  #: each term's mean
    least: Array
    greatest: Array
    sums: Array  #: terms x (k from 1 to 4) x (j from 0 to 4)
    joint: Array  #: for each pair of terms, sums of w**2 * d1**a * d2**b: pairs x 3 x 3

    @classmethod
    def build(
        cls,
        terms: Mapping[str, Array],
        weight: Array | None = None,
        count: Array | None = None,
        pairs: tuple[tuple[str, str], ...] = (),
    ) -> "Moments":
        """From one non-empty block of rows."""
        names = tuple(terms)
        # Terms that are one array, as a positive truth and its size are, are summed once.
        distinct = {id(values): values for values in terms.values()}
        places = {key: place for place, key in enumerate(distinct)}
        at = [places[id(values)] for values in terms.values()]
        size = len(terms[names[0]])
        powers = np.empty((2, len(distinct), size))
        first, second = powers
        for place, values in enumerate(distinct.values()):
            first[place] = values
        least, greatest = np.minimum.reduce(first, 1), np.maximum.reduce(first, 1)
        masses = _masses(weight, count)
        totals = size if masses is None else np.add.reduce(masses, 1)
        mean = np.add.reduce(first, 1) / size if masses is None else dots(first, masses[0]) / totals[0]  # type: ignore[index]
        centre = np.minimum(np.maximum(mean, least), greatest)  # a constant's mean is exactly that constant
        first -= centre[:, None]
        np.square(first, out=second)
        joint = np.empty((len(pairs), 3, 3))
        sides = [(at[names.index(left)], at[names.index(right)]) for left, right in pairs]
        for table, (left, right) in zip(joint, sides, strict=True):
            weighted = powers[:, left] if masses is None else powers[:, left] * masses[min(1, len(masses) - 1)]
            table[1:, 1:] = dots(weighted[:, None], powers[:, right])
        sums = np.empty((len(distinct), 4, 5))
        sums[:, :, 0] = totals
        if masses is None:
            sums[:, :, 1] = np.einsum("tr->t", first)[:, None]
            sums[:, :, 2] = dots(first, first)[:, None]
            sums[:, :, 3:] = dots(powers, second).T[:, None]
        else:
            sums[:, :, 1:3] = dots(powers[:, :, None], masses).transpose(1, 2, 0)
            first *= second
            second *= second
            sums[:, :, 3:] = dots(powers[:, :, None], masses).transpose(1, 2, 0)
        for table, (left, right) in zip(joint, sides, strict=True):
            table[:, 0], table[0] = sums[left, 1, :3], sums[right, 1, :3]
        if len(distinct) < len(names):
            centre, least, greatest, sums = (each.take(at, 0) for each in (centre, least, greatest, sums))
        return cls(names, pairs, centre, least, greatest, sums, joint)

    @classmethod
    def merge(cls, parts: Sequence["Moments"]) -> "Moments":
        if len(parts) == 1:
            return parts[0]
        if any(part.names != parts[0].names for part in parts):  # a term is known only if every part kept it
            shared = [name for name in parts[0].names if all(name in part.names for part in parts)]
            parts = [part.only(shared) for part in parts]
        names, pairs = parts[0].names, parts[0].pairs
        centres, sums = np.array([part.centre for part in parts]), np.array([part.sums for part in parts])
        least = np.min([part.least for part in parts], axis=0)
        greatest = np.max([part.greatest for part in parts], axis=0)
        weights = sums[:, :, 0, 0]
        centre = np.clip((centres * weights).sum(axis=0) / weights.sum(axis=0), least, greatest)
        # The binomial theorem moves each part's sums to the common centre.
        shift = _BINOMIALS * (centres - centre)[..., None, None] ** _EXPONENTS
        left, right = (shift[:, [names.index(pair[side]) for pair in pairs], :3, :3] for side in (0, 1))
        joint = (left @ np.array([part.joint for part in parts]) @ right.swapaxes(2, 3)).sum(axis=0)
        return cls(names, pairs, centre, least, greatest, _shifted(shift, sums), joint)

    def only(self, names: Sequence[str]) -> "Moments":
        """Of these terms, which include those of the pairs."""
        at = [self.names.index(name) for name in names]
        kept = (self.centre[at], self.least[at], self.greatest[at], self.sums[at])
        return Moments(tuple(names), self.pairs, *kept, self.joint)

    @cached
    def total(self) -> float:
        """The summed weight."""
        return float(self.sums[0, 0, 0])

    @cached
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return float(self.total**2 / self.sums[0, 1, 0])

    def mean(self, name: str) -> float:
        return float(self.centre[self.names.index(name)])

    def variance(self, name: str) -> float:
        total, first, second = self.sums[self.names.index(name), 0, :3].tolist()
        return max(second / total - (first / total) * (first / total), 0.0) if total else nan

    def ends(self, name: str) -> tuple[float, float]:
        index = self.names.index(name)
        return float(self.least[index]), float(self.greatest[index])


def _masses(weight: Array | None, count: Array | None) -> Array | None:
    """Each row's count times the powers of its weight, from 1 to 4. Without weights, one row stands for all four."""
    if weight is None:
        return None if count is None else count[None].astype(np.float64)
    squared = weight * weight
    masses = np.array([weight, squared, squared * weight, squared * squared])
    if count is not None:
        masses *= count
    return masses


def _shifted(shift: Array, sums: Array) -> Array:
    # An overflowed fourth power times a zero coefficient must not spoil the lower powers.
    products = shift[:, :, None] * sums[:, :, :, None, :]
    return np.where(_BINOMIALS > 0, products, 0).sum(axis=(0, 4))  # type: ignore[no-any-return]
