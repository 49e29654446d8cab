"""A ranking cut into at most some thousands of bins, on which variances and curves are computed.

Up to RESOLUTION rows in the smaller class, no bin mixes the two classes' scores, so nothing is lost. Beyond, a bin
holds at most 1/RESOLUTION of either class, and less in the tails. Metric values never come from bins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from calipers.blocks import Array, cached, dot, map_blocks, summed
from calipers.sorting import run_lengths, run_starts
from calipers.summaries.ranking.scores import Ranking

RESOLUTION = 4096
_LARGER_CLASS_RESOLUTION = 256


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """Bins in ascending order of score. `rows`, `weight` and `square` are 2 x bins: negatives, then positives."""

    starts: Array  #: each bin's first entry
    low: Array  #: its least score
    high: Array  #: its greatest score
    rows: Array
    weight: Array
    square: Array
    value: Array  #: the weighted sum of a function of the score, if one was asked for

    @cached
    def above(self) -> Array:
        """The weight in each bin and the higher ones: fp, then tp, at the threshold `low`."""
        above = np.empty(self.weight.shape)
        np.add.accumulate(self.weight[:, ::-1], 1, out=above[:, ::-1])
        return above

    @cached
    def pooled_weight(self) -> Array:
        """Of both classes in each bin."""
        return self.weight[0] + self.weight[1]  # type: ignore[no-any-return]

    @cached
    def pooled_square(self) -> Array:
        return self.pooled_weight if self.square is self.weight else self.square[0] + self.square[1]

    @cached
    def one_score_each(self) -> bool:
        return self.low is self.high or not np.count_nonzero(self.low != self.high)

    @cached
    def middle(self) -> Array:
        """The score halfway through each bin, kept finite."""
        middle = self.low.astype(np.float64, copy=False)
        if self.low is not self.high:
            middle = middle / 2 + self.high / 2
            middle[np.isnan(middle)] = 0  # of a bin with both infinities
        return middle if middle[0] > -1e300 and middle[-1] < 1e300 else middle.clip(-1e300, 1e300)

    @cached
    def class_rows(self) -> Array:
        """The numbers of negatives and positives."""
        return np.add.reduce(self.rows, 1)  # type: ignore[no-any-return]

    @cached
    def all_rows(self) -> float:
        return sum(self.class_rows.tolist())

    @cached
    def one_row_each(self) -> bool:
        return self.all_rows == len(self.low)

    def sum_of_squares(self, totals: Array) -> float:
        """Over the rows, of an amount that a cell's rows share alike. `totals` are the cells', flattened."""
        return dot(totals, totals if self.one_row_each else totals * self._per_row)

    @cached
    def _per_row(self) -> Array:
        return 1 / np.maximum(self.rows, 1).ravel()

    @cached
    def weights_df(self) -> float:
        """Satterthwaite's degrees of freedom of the weights, sum(w**2)**2 / sum(w**4) (Bell and McCaffrey 2002)."""
        if self.square is self.rows:
            return self.all_rows
        squares = self.square.ravel()
        return float(np.divide(1, self.sum_of_squares(squares / summed(squares))))

    @cached
    def typical_weight(self) -> Array:
        """Of a negative and of a positive: sum(w**2) / sum(w). A class without rows takes the other's."""
        if self.square is self.weight:
            return np.array([1.0, 1.0])
        typical = self.square.sum(axis=1) / np.maximum(self.weight.sum(axis=1), 1e-300)
        return np.where(typical > 0, typical, typical.max())  # type: ignore[no-any-return]

    @cached
    def effective_rows(self) -> Array:
        """Kish's (1965) effective numbers of negatives and positives: sum(w)**2 / sum(w**2)."""
        return self.class_rows if self.square is self.weight is self.rows else self.above[:, 0] / self.typical_weight

    @cached
    def smooth_roc(self) -> Array:
        """The false positive rate and the recall along a ROC curve whose steps are joined by straight lines.

        Each class's share rises evenly from the middle of one of its rows to the middle of the next, as in Hazen's
        quantiles, so that limits can fall between order statistics.
        """
        weight, rows = self.weight[:, ::-1], self.rows[:, ::-1]
        edges, lines = np.append(0, weight.sum(axis=0).cumsum()), []
        for own, count in zip(weight, rows, strict=True):
            at = own.nonzero()[0]
            inset = 0.5 / count[at, None] * [1, -1] + [0, 1]  # the middles of a bin's first and last rows
            places = edges[at, None] + inset * np.diff(edges)[at, None]
            shares = (own.cumsum()[at, None] + (inset - 1) * own[at, None]) / own.sum()
            lines.append((np.r_[0, places.ravel(), edges[-1]], np.r_[0, shares.ravel(), 1]))
        everywhere = np.unique(np.concatenate([places for places, _ in lines]))
        return np.array([np.interp(everywhere, *line) for line in lines])

    def with_value(self, value: Array) -> "ScoreBins":
        """The same bins, and all that is already known of them."""
        other = object.__new__(ScoreBins)
        vars(other).update(vars(self), value=value)
        return other

    def locate(self, scores: Array) -> Array:
        """The bin of each score."""
        if len(scores) < min(max(len(self.low) // 2, 256), 1024):
            return self.low[1:].searchsorted(scores, "right")
        # Searching in order avoids the mispredicted branches that make a search in random order slow.
        order = scores.argsort()
        found = np.empty(len(scores), np.intp)
        firsts = scores.take(order).searchsorted(self.low)
        firsts[0] = 0
        found[order] = np.repeat(np.arange(len(firsts)), run_lengths(firsts, len(scores)))
        return found


def cut(ranking: Ranking, starts: Array | None = None, value: Callable[[Array], Array] | None = None) -> ScoreBins:
    """Cut a non-empty ranking at `starts`, distinct ascending entries from 0; by default as the module describes."""
    firsts = _default_starts(ranking) if starts is None else starts
    if len(firsts) == len(ranking.keys) and ranking.plain and value is None:  # each row is a bin: nothing to add up
        positive, scores = ranking.labels(), ranking.scores()
        each = np.array([~positive, positive], np.float64)
        return ScoreBins(firsts, scores, scores, each, each, each, each[1])

    def tally(block: slice) -> tuple[int, list[Array]]:
        first = int(firsts.searchsorted(block.start, "right")) - 1
        local = np.maximum(firsts[first : firsts.searchsorted(block.stop)] - block.start, 0)
        labels = ranking.labels(block)

        def by_class(mass: Array) -> list[Array]:
            positive = mass * labels
            return [np.add.reduceat(mass - positive, local), np.add.reduceat(positive, local)]

        if ranking.count is None:
            # A running count is several times faster than `reduceat` over so many short runs.
            sizes = run_lengths(local, len(labels))
            positives = labels.cumsum(dtype=np.int32).take(local + sizes - 1)
            positives[1:] -= positives[:-1].copy()
            sums = [sizes - positives, positives]
        else:
            sums = by_class(ranking.counts(block))
        if ranking.weight is not None:
            sums += by_class(ranking.weight[block]) + by_class(ranking.squares(block))
        if value is not None:
            values = value(ranking.scores(block))
            sums.append(np.add.reduceat(values if ranking.plain else values * ranking.weights(block), local))
        return first, sums

    parts = map_blocks(tally, len(ranking.keys))
    totals = np.zeros((len(parts[0][1]), len(firsts)))
    for first, sums in parts:
        for index, part in enumerate(sums):
            totals[index, first : first + len(part)] += part
    rows = totals[:2]
    weight, square = (rows, rows) if ranking.weight is None else (totals[2:4], totals[4:6])
    lasts = firsts + run_lengths(firsts, len(ranking.keys)) - 1
    return ScoreBins(firsts, ranking.scores(firsts), ranking.scores(lasts), rows, weight, square, totals[-1])


def cut_at(ranking: Ranking, thresholds: Array) -> tuple[Array, Array]:
    """Rows, weight and squared weight (3 x 2 x thresholds) below each threshold, and at or above it."""
    places = ranking.first_at_least(thresholds)
    starts = np.sort(np.concatenate([[0], places[places < len(ranking.keys)]]))
    starts = starts[run_starts(starts)]
    bins = cut(ranking, starts)
    mass = np.array([bins.rows, bins.weight, bins.square])
    below, above = np.zeros((2, 3, 2, len(starts) + 1))
    mass.cumsum(axis=2, out=below[..., 1:])
    mass[..., ::-1].cumsum(axis=2, out=above[..., -2::-1])
    index = starts.searchsorted(places)
    return below.take(index, 2), above.take(index, 2)


def _default_starts(ranking: Ranking) -> Array:
    keys = ranking.keys
    if len(keys) <= RESOLUTION and (ranking.count is None or ranking.count.sum() <= RESOLUTION):
        return run_starts(keys >> 1)

    def count_rows(block: slice) -> tuple[int, int]:
        labels = ranking.labels(block)
        if ranking.count is None:
            positives = int(np.count_nonzero(labels))
            return len(labels) - positives, positives
        counts = ranking.counts(block)
        positives = int((counts * labels).sum())
        return int(counts.sum()) - positives, positives

    blocks = map_blocks(lambda block: (block.start, count_rows(block)), len(keys))
    reached = np.cumsum([(0, 0), *(rows for _, rows in blocks)], axis=0)
    number = {start: index for index, (start, _) in enumerate(blocks)}
    sizes = reached[-1].tolist()
    smaller = min(sizes)
    ranks = [
        _ranks(size, RESOLUTION if size == smaller or smaller > RESOLUTION else _LARGER_CLASS_RESOLUTION)
        for size in sizes
    ]

    def entries_at_ranks(block: slice) -> Array:
        labels, index, found = ranking.labels(block), number[block.start], []
        for label, members in enumerate((~labels, labels)):
            before, after = reached[index : index + 2, label]
            wanted = ranks[label][ranks[label].searchsorted(before) : ranks[label].searchsorted(after)] - before
            if ranking.count is None:
                found.append(members.nonzero()[0].take(wanted))
            else:
                found.append((ranking.counts(block) * members).cumsum().searchsorted(wanted, "right"))
        return np.concatenate(found) + block.start  # type: ignore[no-any-return]

    chosen = np.sort(np.concatenate(map_blocks(entries_at_ranks, len(keys))))
    edges = _tie_edges(keys, chosen)
    return edges[run_starts(edges)][:-1]  # the last edge is the end of the ranking


def _tie_edges(keys: Array, entries: Array) -> Array:
    """Where the score of each of some ascending entries begins and ends, in order and with repeats."""
    own = keys.take(entries) | 1
    edges = entries.repeat(2).reshape(-1, 2)
    edges[:, 1] += 1
    # Only an entry that shares its score with a neighbour needs a search.
    before, after = (keys.take(entries + step, mode="clip") | 1 for step in (-1, 1))
    tied = ((before == own) | (after == own)).nonzero()[0]
    edges[tied, 0], edges[tied, 1] = keys.searchsorted(own[tied] - 1), keys.searchsorted(own[tied], "right")
    return np.sort(edges.ravel(), kind="stable")


@lru_cache(maxsize=64)
def _ranks(size: int, resolution: int) -> Array:
    """Which rows of a class get a bin of their own: evenly spread ones, and ever more towards both ends."""
    if size <= resolution:
        return np.arange(size)
    spaced = 10.0 ** (np.arange(resolution // 8 - 1) * (np.log10(size / 16) / (resolution // 8 - 1)))
    tail = np.concatenate([spaced.astype(np.int64), [size // 16]]) - 1  # as `geomspace` gives, in a third of its time
    ranks = np.concatenate([np.arange(resolution) * size // resolution, tail, size - 1 - tail[::-1]])
    ranks.sort(kind="stable")  # merges the three runs
    return ranks[run_starts(ranks)]
