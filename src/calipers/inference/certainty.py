"""Probabilities of 0 or 1, as from a forest or a rounded file. One miss among them can outweigh all the other rows,
and a sample often holds none, so its variance says nothing of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array
from calipers.inputs.spec import Spec
from calipers.summaries.calibration import ProbabilityScale
from calipers.summaries.ranking.bins import ScoreBins

#: A probability this near to 0 or 1 counts as certain. It takes in the usual clipping at 1e-7 and 1e-15.
CERTAIN = 1e-6
#: One this near was written as 0 or 1, or clipped at 1e-15, and did not come from the model's own tail.
_EXACT = 1e-14
#: A tail that underflows has its next score nearer than this.
_APART = 1e-10
#: So many of the next scores show whether probabilities were rounded.
_NEIGHBOURS = 8
#: Of any number of rows that show no miss, about this many could be misses: Wilson's limit for 0, at 95%.
_UNSEEN_MISSES = 3.84


class CertainRows(NamedTuple):
    """The rows that share the lowest or the highest score, where that score is a certain one."""

    logit: float
    miss: int  #: the label that would prove them wrong
    #: The weight of the misses to allow for. Rounded rows are no riskier than those with the next score claim to be.
    #: A 0 or 1 that rounding does not explain may stand for a missing prediction, and then says nothing of its row.
    expected: float
    #: The summed squared weights of their misses. 0 for a lone row whose neighbour is certain too.
    missed: float


def certain_rows(cells: ScoreBins, scale: ProbabilityScale) -> Iterator[CertainRows]:
    if len(cells.low) < 2 or (not scale.from_logits and min(float(cells.high[0]), 1 - float(cells.low[-1])) > CERTAIN):
        return
    scores = np.array([cells.high[0], cells.low[1], cells.low[-1], cells.high[-2]])
    lowest, second, highest, next_highest = scale.probability(scores).tolist()
    for end, miss, stated, neighbour in ((0, 1, lowest, second), (-1, 0, 1 - highest, 1 - next_highest)):
        if stated <= CERTAIN:
            logit, rows = float(scale.logit(cells.low[[end]])[0]), cells.rows[:, end]
            risk = neighbour
            # Missing predictions would miss as often as any rows do, which enough rows without a miss rule out.
            shortfall = rows.sum() * cells.rows[miss].sum() / cells.rows.sum() - rows[miss]
            if stated < _EXACT and neighbour > _APART and shortfall < _UNSEEN_MISSES:
                nearby = cells.low[1:][:_NEIGHBOURS] if miss else cells.high[-2::-1][:_NEIGHBOURS]
                if not _are_rounded(np.abs(1 - miss - scale.probability(nearby).astype(np.float64))):
                    risk = max(risk, min(_UNSEEN_MISSES / float(rows.sum()), 1))
            expected = float(cells.weight[:, end].sum()) * risk
            stands_out = rows.sum() > 1 or neighbour > CERTAIN
            yield CertainRows(logit, miss, expected, float(cells.square[miss, end]) if stands_out else 0.0)


def _are_rounded(distances: Array) -> bool:
    """Whether they have six decimals or fewer, are multiples of the first as votes are, or are float32's last steps."""
    first, spacing = float(distances[0]), 2.0**-24
    if first <= CERTAIN and (first / spacing).is_integer():
        return True
    grids = [(CERTAIN, spacing)]
    if first > 1000 * spacing:  # the step is then known well enough to multiply
        grids.append((first, spacing * (1 + distances[-1] / first)))
    return any(np.abs(distances - (distances / step).round() * step).max() <= slack for step, slack in grids)


def certain_misses(columns: Sequence[ScoreBins], spec: Spec) -> tuple[float, float]:
    """The share of rows that could be certain misses, and what one of them adds to a row's log loss."""
    if spec.kind != "proba":
        return 0.0, 0.0
    # With one label among several classes, only the probability of the true class is scored.
    both_ends = spec.one_score or not spec.single_label
    ends = [end for cells in columns for end in certain_rows(cells, ProbabilityScale(False)) if both_ends or end.miss]
    if not ends:
        return 0.0, 0.0
    share = sum(end.expected for end in ends) / float(columns[0].above[:, 0].sum())
    return share, max(abs(end.logit) for end in ends) / (1 if spec.single_label else len(columns))
