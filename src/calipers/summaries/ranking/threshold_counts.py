"""A ranking's counts at every distinct score, from which curves are drawn."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array, map_threads
from calipers.sorting import run_starts
from calipers.summaries.ranking.scores import Ranking


class ThresholdCounts(NamedTuple):
    """From the highest score down: the weight of the negatives and of the positives that reach each threshold."""

    fp: Array
    tp: Array
    thresholds: Array


def threshold_counts(ranking: Ranking) -> ThresholdCounts:
    spans, size = ranking.spans[::-1], len(ranking.keys)

    def distinct(span: slice) -> int:
        keys = ranking.keys[span]
        return 1 + int(np.count_nonzero((keys[1:] ^ keys[:-1]) > 1))

    edges = np.cumsum([0, *map_threads(distinct, spans, size)]).tolist()
    found = ThresholdCounts(np.empty(edges[-1]), np.empty(edges[-1]), np.empty(edges[-1], ranking.codec.dtype))

    def climb(index: int) -> None:
        span, place = spans[index], slice(edges[index], edges[index + 1])
        entries = span.stop - span.start
        # The lowest entry of each score, highest score first.
        lowest: slice | Array = slice(None, None, -1)
        if place.stop - place.start < entries:
            lowest = run_starts(ranking.keys[span] >> 1)[::-1]
        labels = ranking.labels(span)
        if ranking.weight is None:
            counts = labels if ranking.count is None else labels * ranking.counts(span)
            tp = _from_top(counts)
            fp = (np.arange(entries, 0, -1) if ranking.count is None else _from_top(ranking.counts(span))) - tp
        else:
            positive = ranking.weight[span] * labels
            tp, fp = _from_top(positive), _from_top(ranking.weight[span] - positive)
        found.fp[place], found.tp[place] = fp[lowest], tp[lowest]
        found.thresholds[place] = ranking.scores(span)[lowest]

    map_threads(climb, range(len(spans)), size)
    # Each span starts from the very number that the last one reached, so rounding never makes a count fall.
    for start, stop in pairwise(edges[1:]):
        found.fp[start:stop] += found.fp[start - 1]
        found.tp[start:stop] += found.tp[start - 1]
    return found


def _from_top(masses: Array) -> Array:
    return masses[::-1].cumsum()[::-1]
