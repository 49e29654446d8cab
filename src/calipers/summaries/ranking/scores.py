"""Scores in order, each with its label and weight: all that ranking metrics, thresholds and medians need."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from calipers.blocks import BLOCK, THREADED_FROM, Array, cached, dot, fill, map_blocks, map_threads
from calipers.inputs.floats import in_dtype as in_dtype
from calipers.sorting import run_lengths, run_starts, sort_in_place, sort_with_order, take
from calipers.summaries.ranking.keys import Codec, rankable, round_down

Result = TypeVar("Result")

_LABEL_BIT = np.array(1, np.uint8)


class Steps(NamedTuple):
    """A stretch of the ROC staircase from the highest score down, a step for each score that a positive has."""

    pos: Array  #: the weight of the positives with this score
    tied: Array  #: the weight of the negatives with this score
    tp: Array  #: the weight of the positives with this score or a higher one
    fp: Array  #: the same for negatives
    entry: Array  #: the index of an entry that has this score


@dataclass(frozen=True, eq=False)
class Ranking:
    """Entries in ascending order of score. An entry is one row, or several rows with the same score and label."""

    keys: Array
    codec: Codec
    count: Array | None = None  #: the rows in each entry, in any integer type; None for one each
    weight: Array | None = None  #: each entry's summed weight; None without sampling weights
    square: Array | None = None  #: its summed squared weights; None while the rows of an entry weigh the same
    dropped_bits: int = 0  #: how far the scores were rounded down; 0 is exact
    probabilities: bool = False  #: which grid they are rounded to

    @classmethod
    def build(
        cls,
        scores: Array,
        positive: Array | None = None,
        weight: Array | None = None,
        count: Array | None = None,
        *,
        square: Array | None = None,
        dropped_bits: int = 0,
        probabilities: bool = False,
        in_order: bool = False,
    ) -> "Ranking":
        """Rank scores without NaN. `positive` is boolean; `weight` is float64 and already multiplied by `count`.

        With `in_order`, rows that prove to be in order already are not sorted, and their arrays are kept uncopied.
        """
        exact = rankable(scores)
        scores = exact
        if dropped_bits:
            rounded = np.empty(len(exact), exact.dtype if exact.dtype.kind == "f" else np.float64)
            scores = fill(rounded, lambda block: round_down(exact[block], dropped_bits, probabilities))
        codec = Codec.fit(scores)
        keys: Array = np.empty(len(scores), codec.key_type)

        def pack(block: slice) -> None:
            codec.encode(scores[block], packed := keys[block])
            if positive is not None:
                np.bitwise_or(packed, positive[block], out=packed)

        map_blocks(pack, len(keys))
        if in_order and (keys[1:] >= keys[:-1]).all():
            pass
        elif weight is None and count is None:
            sort_in_place(keys)
        else:
            keys, order = sort_with_order(keys)
            count, weight, square = (None if mass is None else take(mass, order) for mass in (count, weight, square))
        ranking = cls(keys, codec, count, weight, square, dropped_bits, probabilities)
        mostly_ties = len(keys) > 4096 and np.mean(keys[:-8:509] == keys[8::509]) > 0.5
        return ranking.collapsed() if mostly_ties else ranking

    def collapsed(self) -> "Ranking":
        """The same rows, with one entry for each score and label."""
        if not np.count_nonzero(self.keys[1:] == self.keys[:-1]):
            return self
        starts = run_starts(self.keys)
        count = run_lengths(starts, len(self.keys)) if self.count is None else np.add.reduceat(self.counts(), starts)
        weight = square = None
        if self.weight is not None:
            weight, square = np.add.reduceat(self.weight, starts), np.add.reduceat(self.squares(), starts)
        return replace(self, keys=self.keys[starts], count=count, weight=weight, square=square)

    def scores(self, at: slice | Array = slice(None)) -> Array:
        return (self.codec.decode_run if isinstance(at, slice) else self.codec.decode)(self.keys[at])

    def labels(self, at: slice | Array = slice(None)) -> Array:
        return (self.keys[at].astype(np.uint8) & _LABEL_BIT).view(bool)

    def counts(self, at: slice = slice(None)) -> Array:
        if self.count is None:
            return np.ones(len(self.keys[at]), np.int64)
        return self.count[at].astype(np.int64, copy=False)

    def weights(self, at: slice = slice(None)) -> Array:
        if self.weight is not None:
            return self.weight[at]
        return np.ones(len(self.keys[at])) if self.count is None else self.count[at].astype(np.float64)

    def squares(self, at: slice = slice(None)) -> Array:
        if self.square is not None:
            return self.square[at]
        if self.weight is None:
            return self.weights(at)
        return self.weight[at] ** 2 if self.count is None else self.weight[at] ** 2 / self.count[at]

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def plain(self) -> bool:
        """Whether each entry is one row of weight 1."""
        return self.count is None and self.weight is None

    @cached
    def spans(self) -> list[slice]:
        """Blocks of entries that split no tie."""
        size = len(self.keys)
        if size <= BLOCK:
            return [slice(0, size)]
        edges = sorted({0, size, *self.keys.searchsorted(self.keys[BLOCK::BLOCK] >> 1 << 1).tolist()})
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached
    def _above(self) -> list[tuple[float, float]]:
        """For each span, the weight of the positives and negatives in it and in the higher ones; then zeros."""
        if len(self.keys) <= BLOCK:
            return [self._weigh(slice(None)), (0.0, 0.0)]
        above = [(0.0, 0.0)]
        for positives, negatives in reversed(map_threads(self._weigh, self.spans, len(self.keys))):
            above.append((above[-1][0] + positives, above[-1][1] + negatives))
        return above[::-1]

    def _weigh(self, span: slice) -> tuple[float, float]:
        labels = self.labels(span)
        if self.plain:
            positives = float(np.count_nonzero(labels))
            return positives, len(labels) - positives
        weights = self.weights(span)
        return dot(weights, labels.astype(np.float64)), dot(weights, (~labels).astype(np.float64))

    @property
    def positives(self) -> float:
        return self._above[0][0]

    @property
    def negatives(self) -> float:
        return self._above[0][1]

    def map_steps(self, work: Callable[[Steps], Result]) -> list[Result]:
        """`work` on each stretch of the staircase, highest scores first. A stretch may be empty."""
        if len(self.spans) == 1 or "_all_steps" in vars(self):
            return list(map(work, self._all_steps))
        return map_threads(lambda span: work(self._steps(span)), range(len(self.spans))[::-1], len(self.keys))

    def with_steps(self) -> "Ranking":
        """A passing copy for several metrics to read, which makes a short staircase once and does not leave it here."""
        if len(self.keys) >= THREADED_FROM:
            return self
        other = object.__new__(Ranking)
        vars(other).update(vars(self), _above=self._above)
        vars(other)["_all_steps"] = other._all_steps
        return other

    @cached
    def _all_steps(self) -> list[Steps]:
        return [self._steps(index) for index in reversed(range(len(self.spans)))]

    def _steps(self, index: int) -> Steps:
        span, (tp_above, fp_above) = self.spans[index], self._above[index + 1]
        keys, labels = self.keys[span], self.labels(span)
        size, rising = len(keys), labels.nonzero()[0]
        has_ties = size > 1 and (gaps := keys[1:] ^ keys[:-1])[gaps.argmin()] <= 1
        if self.plain and not has_ties:  # each positive is a step, below the entries that follow it
            entry, count = (rising + span.start if span.start else rising)[::-1], len(rising)
            tp = np.arange(tp_above + 1, tp_above + count + 1)
            fp = (len(self.keys) - entry).astype(np.float64) - tp
            return Steps(np.ones(count), np.zeros(count), tp, fp, entry)
        # `first` and `last` count entries from the top of the span: each positive score's run of positive entries.
        first = last = end = size - 1 - rising[::-1]
        if has_ties:
            falling = keys[::-1]
            starts = run_starts(falling)
            stops = starts + run_lengths(starts, size) - 1
            runs = labels[::-1].take(starts).nonzero()[0]
            first, last = starts.take(runs), stops.take(runs)
            following = np.minimum(runs + 1, len(starts) - 1)
            shares_score = falling.take(starts.take(following)) ^ falling.take(first) == 1
            end = last + shares_score * (stops.take(following) - last)
        if self.plain:
            tp = (last - first + 1).cumsum().astype(np.float64)
            fp, tied = end + 1 - tp, (end - last).astype(np.float64)
        else:
            weights = self.weights(span)[::-1]
            positive = weights * labels[::-1]
            negative = (weights - positive).cumsum()
            tp, fp = positive.cumsum().take(last), negative.take(end)
            tied = fp - negative.take(last)
        pos = tp.copy()
        pos[1:] -= tp[:-1]
        return Steps(pos, tied, tp + tp_above, fp + fp_above, span.stop - 1 - first)

    def first_at_least(self, thresholds: Array) -> Array:
        """The index of the first entry whose score reaches each threshold, compared in the scores' own dtype."""
        thresholds = in_dtype(thresholds, self.codec.dtype)
        if len(self.keys) <= BLOCK:
            return self.scores().searchsorted(thresholds)
        found = np.zeros(len(thresholds), np.int64)
        # A search that settles several bits of the index in a round, since few probes cost as much as a thousand.
        bits = max((2048 // max(len(thresholds), 8)).bit_length() - 1, 1)
        steps = np.arange(1, 1 << bits)[:, None]
        for shift in reversed(range(0, len(self.keys).bit_length(), bits)):
            probes = np.minimum(found + (steps << shift), len(self.keys))
            found = np.where(self.scores(probes - 1) < thresholds, probes, found).max(axis=0)
        return found

    def entry_reaching(self, factors: Array, weight: float) -> int:
        """Going down the scores, the entry at which the weight is reached; the lowest if it never is.

        `factors` multiply the weights of the negatives and of the positives.
        """
        above = np.array(self._above)[:, ::-1] @ factors
        index = max(int(np.count_nonzero(above[:-1] >= weight)) - 1, 0)
        span = self.spans[index]
        reached = (self.weights(span) * factors.take(self.labels(span)))[::-1].cumsum()
        return int(max(span.stop - 1 - int(reached.searchsorted(weight - above[index + 1])), span.start))

    def quantiles(self, shares: Sequence[float]) -> Array:
        """Weighted quantiles. Where a share falls exactly between two scores, their midpoint."""
        total = len(self.keys) if self.plain else self.positives + self.negatives
        slack = 0 if self.weight is None else total * 1e-13  # summed weights miss an exact split by rounding
        reached = [] if self.plain else [total - positives - negatives for positives, negatives in self._above[1:]]
        within: dict[int, Array] = {}  # the running weight of the last span, where the next share mostly falls too

        def locate(weight: float, side: Literal["left", "right"]) -> int:
            if self.plain:
                return ceil(weight) - 1 if side == "left" else int(weight)
            index = min(bisect_left(reached, weight), len(self.spans) - 1)
            if index not in within:
                within.clear()
                within[index] = self.weights(self.spans[index]).cumsum() + (reached[index - 1] if index else 0)
            return int(self.spans[index].start + within[index].searchsorted(weight, side))

        places = [(locate(total * s - slack, "left"), locate(total * s + slack, "right")) for s in shares]
        halves = np.divide(self.codec.decode(self.keys.take(places, mode="clip")), 2, dtype=np.float64)
        return halves[:, 0] + halves[:, 1]
