"""The bars of the scores' histogram and the thresholds' places among them, laid out to agree with the counts."""

from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array
from calipers.render.plots.scales import Scale
from calipers.results.cutoffs import is_single, neighbours
from calipers.results.plain import Columns
from calipers.results.report import ReportData

#: The share of a padded axis that lies beyond the histogram at either end.
MARGIN = 0.025 / 1.05
#: Rows with one score get a bar of their own from this share of a class at an end, this elsewhere, and this number.
_END_PILE, _PILE, _PILE_ROWS = 0.02, 0.05, 4.5
#: That bar's least and greatest share of the axis, unless it stands in a margin.
_PILE_WIDTH = 0.008, 0.016


@dataclass(frozen=True)
class Piles:
    """Scores that many rows share. Spread over a bin, they would be drawn on the wrong side of a threshold in it."""

    scores: Array  #: rising
    masses: Array  #: of the negatives and the positives
    sides: Array  #: the left and right of each one's bar, along the axis

    @classmethod
    def of(cls, report: ReportData, x: Scale) -> "Piles":
        bins, table = report.curves["scores"], report.curves["thresholds"]
        # Stored thresholds are under 1% of either class apart, so a longer step is made by the score that ends it.
        scores, steps = neighbours(table)[1][::-1], np.diff([table["fp"], table["tp"]], prepend=0)[:, ::-1]
        totals = steps.sum(axis=1, keepdims=True)
        lowest, highest = scores <= min(scores[0], bins["low"][0]), scores >= max(np.nanmax(scores), bins["high"][-1])
        least = np.where(lowest | highest, _END_PILE, _PILE) * totals
        piled = (steps > least.clip(_PILE_ROWS * _row_weights(table, totals))).any(axis=0)
        shared, lowest, highest = scores[piled], lowest[piled], highest[piled]
        places = x.position(shared[~(lowest | highest)]).clip(0, 1)
        width = np.clip(np.diff(places).min(initial=1) * 0.8, *_PILE_WIDTH)
        room = width * np.arange(len(places))  # neighbours move apart, and none enters a margin
        left = np.maximum.accumulate(places - width / 2 - room).clip(MARGIN, 1 - MARGIN - width * len(room)) + room
        sides = np.where(lowest[:, None], [0.002, MARGIN - 0.003], [1.003 - MARGIN, 0.998])
        sides[~(lowest | highest)] = left[:, None] + [0, width]
        return cls(shared, steps[:, piled], np.maximum.accumulate(sides.ravel()).reshape(-1, 2))


def _row_weights(table: Columns, totals: Array) -> Array | float:
    """The typical weight of a negative and of a positive, which reweighting sets far apart."""
    if "tp_square" not in table:
        return 1.0
    return np.array([table["fp_square"][-1:], table["tp_square"][-1:]]) / np.where(totals, totals, 1)  # type: ignore[no-any-return]


def outlines(report: ReportData, x: Scale, piles: Piles) -> tuple[Array, Array]:
    """The corners across, and the shares of the negatives and of the positives at which their outlines run between."""
    bins = report.curves["scores"]
    masses = np.array([bins["negatives"], bins["positives"]], np.float64)
    totals = masses.sum(axis=1, keepdims=True)
    cuts = bins["low"][1:].astype(np.float32 if is_single(report.curves["thresholds"]) else np.float64)
    np.subtract.at(masses.T, cuts.searchsorted(piles.scores, "right"), piles.masses.T)
    edges, sides = np.append(bins["low"], bins["high"][-1]), x.at(piles.sides.ravel())
    corners = np.unique(np.concatenate([edges, sides]))
    heights = np.pad(masses.clip(0), ((0, 0), (1, 1)))[:, edges.searchsorted(corners[:-1], "right")]
    pile, within = np.divmod(sides.searchsorted(corners[:-1], "right"), 2)
    heights[:, within == 1] += piles.masses[:, pile[within == 1]]
    return corners.repeat(2), heights / np.where(totals, totals, 1)


def threshold_places(report: ReportData, x: Scale) -> Array:
    """Where each stored threshold lies along the axis: left of the piles that it flags, and right of the others."""
    bins, table, piles = report.curves["scores"], report.curves["thresholds"], Piles.of(report, x)
    at = table["threshold"]
    everything = (table["tn"] + table["fn"] == 0) & (at <= bins["low"][0])
    nothing = (table["flagged"] == 0) & (at >= bins["high"][-1])
    passed = piles.scores.searchsorted(neighbours(table)[1])
    room = np.concatenate([[0], piles.sides.ravel(), [1]]).reshape(-1, 2)[passed]
    places = x.position(at).clip(MARGIN, 1 - MARGIN).clip(*room.T)
    return np.select([everything, nothing], [0.0, 1.0], places)
