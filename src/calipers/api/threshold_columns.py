"""A report's counts and rates at any thresholds, with their intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inference.row_costs import cost_limits
from calipers.inference.threshold_intervals import agreeing_with, sampling_of, with_intervals
from calipers.inference.thresholds import (
    amounts_missed,
    neighbouring_scores,
    readable_thresholds,
    stored_rows,
    threshold_table,
    with_amounts,
)
from calipers.results.cutoffs import neighbours, printed_threshold, shortest_decimal
from calipers.results.plain import Columns
from calipers.results.report import ReportData
from calipers.summaries.ranking.bins import cut_at
from calipers.summaries.ranking.scores import Ranking

if TYPE_CHECKING:
    pass


#: The negatives and positives below a threshold, and those at or above it.
_SIDES = (("tn", "fn"), ("fp", "tp"))


def threshold_columns(
    report: ReportData,
    ranking: Ranking | None,
    amounts: tuple[Ranking, ...],
    at: float | Sequence[float] | Array | None,
) -> Columns:
    """Exact from the `ranking` of every score, or else from the thresholds that the report stores."""
    stored = report.curves.get("thresholds")
    if stored is None:
        raise InputError("Thresholds need two classes, a known positive one, and `proba=`, `logits=` or `score=`.")
    try:
        wanted = np.array(_selection(report, ranking, stored) if at is None else at, np.float64).ravel()
    except (TypeError, ValueError):
        wanted = np.array([np.nan])
    if np.isnan(wanted).any():
        raise InputError(f"The thresholds must be numbers, not {quoted(at)}.")
    if ranking is not None:
        _, (below, above), squares = np.stack(cut_at(ranking, wanted), axis=1)
    else:
        wanted, rows = stored_rows(stored, wanted)
        below, above = np.array([[stored[name][rows] for name in side] for side in _SIDES], np.float64)
        squares = np.array([[stored.get(f"{name}_square", stored[name])[rows] for name in side] for side in _SIDES])
    if report.confusion is not None and not report.threshold_rule and (own := wanted == report.threshold).any():
        # The report compared each score in the type that it came in, such as float16, which a ranking forgets.
        below[:, own], above[:, own] = report.confusion.to_numpy().T[:, :, None]
    costs = report.costs and (report.costs["fn"], report.costs["fp"])

    def tabulate(cells: Array) -> Columns:
        return threshold_table(wanted, cells[:, 0], cells[:, 1], report.kind, report.beta, costs or None)

    table = with_intervals(tabulate, np.array([[below, above], squares]).swapaxes(1, 2), sampling_of(report))
    if report.cost_columns and costs:
        limits = np.full((2, len(wanted)), np.nan)
        if ranking is None:
            missed = np.array([stored[f"{kind}_amount"][rows] for kind in ("fn", "fp")])
        else:
            missed = amounts_missed(amounts[0], wanted)
            if not (report.clusters or report.folds):
                limits = cost_limits(ranking, amounts, wanted, costs, report.level, bool(report.prevalence))
        table = with_amounts(table, missed, costs) | {"cost_low": limits[0], "cost_high": limits[1]}
    return agreeing_with(report, table)


def _selection(report: ReportData, ranking: Ranking | None, stored: Columns) -> Array:
    """Readable thresholds and the report's own, each as it is printed."""
    picked = readable_thresholds(stored, report.kind)
    if ranking is None:
        picked, rows = stored_rows(stored, picked)
        sides = [side[rows] for side in neighbours(stored)]
    else:
        sides = list(neighbouring_scores(ranking, picked).values())
    shortest = list(map(shortest_decimal, picked.tolist(), *(side.tolist() for side in sides)))
    own = printed_threshold(report)
    return np.unique(shortest + ([] if own is None else [own]))
