"""Putting rankings on one grid and one codec, so that their keys compare."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calipers.blocks import Array, fill, map_blocks
from calipers.sorting import run_lengths, run_starts
from calipers.summaries.ranking.keys import Codec, round_down
from calipers.summaries.ranking.scores import Ranking


def aligned(parts: Sequence[Ranking], bits: int) -> list[Ranking]:
    """The rows of non-empty rankings, as rankings that have lost `bits` bits and share a codec."""
    runs = [run for part in parts for run in ([part] if part.dropped_bits == bits else _coarse_runs(part, bits))]
    if len(runs) == 1 or (all(run.codec.table is None for run in runs) and len({run.codec for run in runs}) == 1):
        return runs
    codec = Codec.fit(np.concatenate([_telling_scores(run) for run in runs]))
    if codec.table is not None:
        codec = Codec.fit(np.concatenate([run.scores() for run in runs]))
    return [_recoded(run, codec) for run in runs]


def _telling_scores(ranking: Ranking) -> Array:
    """The scores that decide a codec without a table: those at both ends, and on both sides of zero."""
    if ranking.codec.table is not None:
        return ranking.codec.table
    key: Array = np.empty(1, ranking.keys.dtype)
    ranking.codec.encode(np.zeros(1, ranking.codec.dtype), key)
    start, stop = ranking.keys.searchsorted(key[0]), ranking.keys.searchsorted(key[0] | 1, "right")
    return ranking.scores(np.array([0, start - 1, stop, len(ranking.keys) - 1]).clip(0, len(ranking.keys) - 1))


def _recoded(run: Ranking, codec: Codec) -> Ranking:
    if codec.table is None and run.codec.table is None and run.codec == codec:
        return run

    def recode(block: slice) -> Array:
        return _keys(codec, run.scores(block).astype(codec.dtype, copy=False), run.labels(block))

    return replace(run, keys=fill(np.empty(len(run.keys), codec.key_type), recode), codec=codec)


def _coarse_runs(ranking: Ranking, bits: int) -> list[Ranking]:
    """A ranking for each label on a coarser grid. Rounding keeps the order of scores, but would mix their labels."""

    def tally(block: slice) -> list[list[Array]]:
        scores, positive = round_down(ranking.scores(block), bits, ranking.probabilities), ranking.labels(block)
        weights = [] if ranking.weight is None else [ranking.weight[block], ranking.squares(block)]
        by_label = []
        for rows in ((~positive).nonzero()[0], positive.nonzero()[0]):
            own = scores.take(rows)
            starts = run_starts(own)
            masses = weights if ranking.count is None else [ranking.counts(block), *weights]
            counts = [run_lengths(starts, len(own))] if ranking.count is None else []
            by_label.append([own.take(starts), *counts, *(np.add.reduceat(m.take(rows), starts) for m in masses)])
        return by_label

    runs = []
    for label, blocks in enumerate(zip(*map_blocks(tally, len(ranking.keys)), strict=True)):
        scores, *masses = map(np.concatenate, zip(*blocks, strict=True))
        if len(scores):
            codec = Codec.fit(scores)
            count, weight, square = (*masses, None, None)[:3]
            keys = _keys(codec, scores, bool(label))
            runs.append(Ranking(keys, codec, count, weight, square, bits, ranking.probabilities))
    return runs


def _keys(codec: Codec, scores: Array, positive: Array | bool) -> Array:
    keys: Array = np.empty(len(scores), codec.key_type)
    codec.encode(scores, keys)
    return np.bitwise_or(keys, positive, out=keys)
