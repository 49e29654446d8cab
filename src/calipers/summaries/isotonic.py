"""Isotonic regression of an outcome on the order of its scores, and what it leaves of a loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple

import numpy as np

from calipers.blocks import BLOCK, Array, cached, dot, map_blocks, summed
from calipers.summaries.losses import EPSILON
from calipers.summaries.ranking.bins import ScoreBins


def pooled_starts(positives: Array, weights: Array) -> Array:
    """Where each block of the fit begins, by pooling adjacent violators (Ayer et al. 1955). Frequencies rise strictly.

    SciPy has this too, but importing it would take longer than a whole report.
    """
    if len(weights) > 4 * BLOCK:  # violators may be pooled in any order, so first within what fits the cache
        parts = map_blocks(lambda block: block.start + pooled_starts(positives[block], weights[block]), len(weights))
        starts = np.concatenate(parts)
        positives, weights = np.add.reduceat(positives, starts), np.add.reduceat(weights, starts)
    else:
        starts = np.arange(len(weights))
    before = np.inf
    while 80 < len(starts) < 0.9 * before:  # pool every falling run at once, while that makes headway
        shares, before = positives / weights, len(starts)
        rises = np.empty(before, bool)
        rises[0], rises[1:] = True, shares[1:] > shares[:-1] * (1 + 1e-12)
        kept = rises.nonzero()[0]
        starts, positives, weights = starts[kept], np.add.reduceat(positives, kept), np.add.reduceat(weights, kept)
    blocks: list[tuple[int, float, float, float]] = []
    for start, hits, weight in zip(starts.tolist(), positives.tolist(), weights.tolist(), strict=True):
        while blocks and hits / weight <= blocks[-1][3]:
            start, earlier_hits, earlier_weight, _ = blocks.pop()
            hits, weight = hits + earlier_hits, weight + earlier_weight
        blocks.append((start, hits, weight, hits / weight * (1 + 1e-12)))
    return np.array([block[0] for block in blocks])


def losses_of(name: str, chances: Array) -> Array:
    """The "log_loss" or "brier" loss of a negative and of a positive, at each probability."""
    given = np.array([1 - chances, chances])
    return (1 - given) ** 2 if name == "brier" else -np.log(np.maximum(given, EPSILON))  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class IsotonicFit:
    """The best probabilities that keep the scores' order. With them, a proper score splits into miscalibration, less
    discrimination, plus uncertainty: the CORP decomposition of Dimitriadis, Gneiting and Jordan (2021)."""

    starts: Array
    weight: Array  #: of each block's negatives and positives
    typical_weight: Array  #: of a negative and of a positive

    @classmethod
    def of(cls, weight: Array, typical_weight: Array) -> "IsotonicFit":
        """From the negatives' and positives' weight at each score, lowest first."""
        starts = pooled_starts(weight[1], weight[0] + weight[1])
        return cls(starts, np.add.reduceat(weight, starts, axis=1), typical_weight)

    @cached
    def chances(self) -> Array:
        return self.weight[1] / (self.weight[0] + self.weight[1])  # type: ignore[no-any-return]

    @cached
    def total(self) -> float:
        return summed(self.weight.ravel())

    def loss(self, name: str) -> float:
        return dot(self.weight.ravel(), losses_of(name, self.chances).ravel()) / self.total

    def uncertainty(self, name: str) -> float:
        share = summed(self.weight[1]) / self.total
        if name == "brier":
            return share * (1 - share)
        return -sum(each * math.log(max(each, EPSILON)) for each in (1 - share, share))

    def optimism(self, name: str, shares: Array | float = 1.0) -> tuple[float, float]:
        """About the least and the most by which `loss` is below that of the true frequencies, as it fits noise.

        The fit's degrees of freedom are its blocks (Meyer and Woodroofe 2000). Each takes one row's variance off the
        summed squared error where the blocks are given, and 1.5 times that where the rows also place them.
        `shares` is how much of each block's noise the loss counts.
        """
        chances, (negative, positive) = self.chances, self.typical_weight.tolist()
        row = chances * (negative - positive) + positive
        each = chances * (1 - chances) if name == "brier" else 0.5
        least = summed(row * (each * shares)) / self.total
        return least, 1.5 * least


class LossParts(NamedTuple):
    """What the order of the scores leaves of a loss."""

    fitted: float  #: the loss of the isotonic fits
    uncertainty: float  #: that of the best constant
    optimism: float  #: about the most by which noise lowers `fitted`


def loss_parts(classes: Sequence[ScoreBins], name: str, exclusive: bool) -> LossParts:
    """From a fit for each label, or for each of several `exclusive` classes against the rest.

    Their Brier score is a sum over the classes. So is their log loss, as that of p - y - y log(p), which isotonic
    regression also minimises (Barlow and Brunk 1972). Its p - y sums to 0 over a row, and over a block of the fit.
    """
    found, weights = [], []
    for bins in classes:
        fit = IsotonicFit.of(bins.weight, bins.typical_weight)
        weights.append(total := fit.total)
        if exclusive and name == "log_loss":
            shares = fit.weight[1] / total
            fitted, uncertainty = (
                float((shares * losses_of(name, p)[1]).sum()) for p in (fit.chances, shares.sum(keepdims=True))
            )
            found.append((fitted, uncertainty, fit.optimism(name, 1 - fit.chances)[1]))
        else:
            found.append((fit.loss(name), fit.uncertainty(name), fit.optimism(name)[1]))
    # Two classes have the Brier score of one of them.
    scale = len(classes) if exclusive and (name == "log_loss" or len(classes) > 2) else 1
    means = (sum(map(mul, parts, weights)) / sum(weights) for parts in zip(*found, strict=True))
    return LossParts(*(scale * mean for mean in means))
