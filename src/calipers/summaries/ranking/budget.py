"""How coarse rankings must be to fit in memory.

The answer depends only on the rows, and more rows never make it finer, so every order of merging ends the same.
"""

from collections.abc import Callable, Sequence

import numpy as np

from calipers.blocks import map_blocks
from calipers.summaries.ranking.keys import MANTISSA_BITS, round_down
from calipers.summaries.ranking.scores import Ranking

#: Rankings that share a budget stay exact up to this many distinct scores between them.
EXACT_SCORES = 10_500_000
#: Beyond it, they are rounded until they have at most this many between them, and a quarter of that each.
ROUNDED_SCORES = 1 << 22


def bits_to_drop(rankings: Sequence[Ranking]) -> int:
    dropped = max((ranking.dropped_bits for ranking in rankings), default=0)
    if not dropped and (
        sum(len(ranking.keys) for ranking in rankings) <= EXACT_SCORES
        or sum(_distinct(ranking, 0) for ranking in rankings) <= EXACT_SCORES
    ):
        return 0

    def fits(bits: int) -> bool:
        sizes = [_distinct(ranking, bits) for ranking in rankings]
        return sum(sizes) <= ROUNDED_SCORES and 4 * max(sizes) <= ROUNDED_SCORES

    return fewest_bits(fits, max(dropped, 1))


def fewest_bits(fits: Callable[[int], bool], least: int) -> int:
    """The fewest mantissa bits to drop, from `least` on, for `fits` to hold; all of them if it never does."""
    if fits(least):
        return least
    too_few, enough = least, MANTISSA_BITS
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if fits(middle) else (middle, enough)
    return enough


def _distinct(ranking: Ranking, bits: int) -> int:
    def changes(block: slice) -> int:
        block = slice(block.start, block.stop + 1)
        if bits == ranking.dropped_bits:
            scores = ranking.keys[block] >> 1
        else:
            scores = round_down(ranking.scores(block), bits, ranking.probabilities)
        return int(np.count_nonzero(scores[1:] != scores[:-1]))

    return 1 + sum(map_blocks(changes, len(ranking.keys)))
