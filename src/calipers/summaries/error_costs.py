"""What errors cost where each row has its own amount: sums of its powers, by predicted label or by score."""

import numpy as np

from calipers.blocks import Array
from calipers.inputs.rows import Rows
from calipers.sorting import UNCACHED_ROWS, sort_numbers
from calipers.summaries.confusion import count_pairs
from calipers.summaries.ranking.bins import ScoreBins, cut, cut_at
from calipers.summaries.ranking.scores import Ranking

#: The first axis of `amounts`. With w a row's weight and a its amount: the sums of (w a)**k up to k = 4, and of w**2 a.
AMOUNT, SQUARED, CUBED, FOURTH, WEIGHTED = range(5)


def amount_masses(rows: Rows) -> list[Array]:
    """What each row adds to those sums."""
    assert rows.amount is not None
    each = rows.amount if rows.weight is None else rows.amount * rows.weight
    first = each if rows.count is None else each * rows.count
    return [
        first,
        first * each,
        first * each**2,
        first * each**3,
        first if rows.weight is None else first * rows.weight,
    ]


def amounts_by_label(rows: Rows, pred: Array) -> Array:
    """5 x truth x prediction."""
    return count_pairs(rows.truth, pred, 2, amount_masses(rows))


def amount_rankings(rows: Rows, dropped_bits: int, probabilities: bool) -> tuple[Ranking, ...]:
    """The scores, with the five sums in the places of the weights and their squares."""
    assert rows.score is not None
    if len(rows) > UNCACHED_ROWS:  # each ranking then gathers its masses in order
        rows = rows[sort_numbers(rows.score)[1]]
    assert rows.score is not None
    masses = amount_masses(rows)
    return tuple(
        Ranking.build(
            rows.score,
            rows.truth,
            masses[at],
            rows.count,
            square=masses[min(at + 1, WEIGHTED)],
            dropped_bits=dropped_bits,
            probabilities=probabilities,
        )
        for at in (AMOUNT, CUBED, WEIGHTED)
    )


def amounts_at(rankings: tuple[Ranking, ...], thresholds: Array) -> Array:
    """5 x truth x prediction x thresholds."""
    sides = (np.stack(cut_at(ranking, thresholds), axis=2) for ranking in rankings)
    return np.concatenate([side[1:] for side in sides])[:5]


def amounts_in(rankings: tuple[Ranking, ...], bins: ScoreBins) -> Array:
    """5 x truth x the bins of the same scores."""
    cuts = (cut(ranking, ranking.first_at_least(bins.low)) for ranking in rankings)
    return np.array([mass for own in cuts for mass in (own.weight, own.square)])[:5]
