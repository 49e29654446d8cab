"""The tables in `report.curves`, from which every figure is drawn.

Counts are summed weights. A `class` or `target` column holds positions in `report.classes` or `report.targets`.

thresholds     With one score a row; highest threshold first, and the first row flags nothing finite.
               Every distinct score if there are at most MOST_THRESHOLDS, else a selection. Holds the report's own
               threshold. Columns as in `thresholds.threshold_table`; `probability` is the threshold as one, where the
               scores allow it; `gapless` is 1 if no score lies between the rows. Every threshold over `score_below`
               and up to `score_above` gives the row's counts; these are NaN where no score lies on that side.
               `hull` is 1 if the rows include the cheapest threshold for any two fixed costs.
               With weights, `tp_square` and the like are the summed squared weights.
scores         With one score a row: a histogram with `low`, `high`, `negatives` and `positives`. The bins are even in
               the score; for probabilities of a rare class, in its logit. The outer bins take all that lies beyond.
decision       With one probability a row: `net_benefit` and `net_benefit_all` at each `probability` of a fixed grid.
class_curves   With a score for each class: `class`, `fpr`, `recall`, `precision`, highest threshold first, for up to
               MOST_CLASS_CURVES classes with the lowest ROC AUC.
average_roc    With those, the mean over all classes: `fpr`, `recall`.
average_pr     Likewise `recall`, `precision`.
reliability    With probabilities (the predicted label's with several classes), for each bin: `low` and `high`
               probability, `rows`, mean `predicted`, `observed` frequency, `observed_low`, `observed_high`.
values         For values: the `weight` from `low` to `high`, which are equal if there are at most 40 distinct values.
density        For regression, every row: `target`, the cell's lower corner `pred` and `error` (prediction minus
               truth), its sides `pred_size` and `error_size`, and `weight`.
points         For regression: `target`, `truth`, `pred`, largest error first. All rows if there are at most 1,000,
               else the MOST_EXTREMES largest errors.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from calipers.blocks import BLOCK, Array, map_threads
from calipers.formulas.counts import Counts, fpr, precision, recall
from calipers.inference.intervals import IntervalSettings, wilson
from calipers.inference.thresholds import above_all, neighbouring_scores, threshold_table, values_of
from calipers.inputs.options import Options
from calipers.inputs.spec import Spec
from calipers.results.plain import Columns, whole_if_possible
from calipers.sorting import run_starts
from calipers.summaries.calibration import Calibration
from calipers.summaries.confusion import SQUARE, WEIGHT
from calipers.summaries.isotonic import pooled_starts
from calipers.summaries.losses import logit, sigmoid
from calipers.summaries.ranking.bins import ScoreBins, cut_at
from calipers.summaries.ranking.scores import Ranking, in_dtype
from calipers.summaries.residual_histogram import MOST_POINTS, ResidualHistogram

MOST_THRESHOLDS = 1000
MOST_CLASS_CURVES = 12
MOST_EXTREMES = 100
_HISTOGRAM_BINS = 40
_VALUE_BINS = 40
_RELIABILITY_BINS = 10
_ROUND_PROBABILITIES = np.concatenate([np.arange(1, 10) / 1000, np.arange(1, 100) / 100])
_ROUND_RECALLS = np.array([50, 60, 70, 75, 80, 85, 90, 95, 98, 99]) / 100
_GRID = np.unique(np.concatenate([np.linspace(0, 1, 101), np.geomspace(1e-5, 0.01, 25)]))
RISKS: dict[str | None, Array] = {"proba": _GRID[1:-1], "logits": logit(_GRID[1:-1])}


def score_curves(
    ranking: Ranking, bins: ScoreBins, spec: Spec, options: Options, threshold: float | None
) -> dict[str, Columns]:
    dtype, marks = bins.low.dtype, bins.low
    chosen = [marks, above_all(bins.high[-1:])]
    complete = len(marks) <= MOST_THRESHOLDS and bool((bins.low == bins.high).all())
    hull = complete
    if not complete:
        chosen[0] = marks[_spread_along(bins, 150)]
        if len(corners := _hull(ranking, bins)) <= MOST_THRESHOLDS:
            chosen.append(ranking.scores(corners))
            hull = not ranking.dropped_bits
        if spec.probabilistic:
            chosen.append(
                in_dtype(_ROUND_PROBABILITIES if spec.kind == "proba" else logit(_ROUND_PROBABILITIES), dtype)
            )
    if threshold is not None:
        chosen.append(in_dtype(np.array([threshold]), dtype))
    thresholds = np.unique(np.concatenate(chosen))[::-1]
    edges = _histogram_edges(bins, spec)
    risks = RISKS[spec.kind] if spec.probabilistic else _GRID[:0]
    cuts = np.concatenate([thresholds, in_dtype(risks, dtype), edges[1:-1]])
    sides = cut_at(ranking, cuts)
    below, above = (mass[WEIGHT] for mass in sides)
    rows, both = len(thresholds), len(thresholds) + len(risks)
    masses = np.column_stack([np.diff(below[:, both:], axis=1, prepend=0), above[:, -1]])
    histogram = {"low": edges[:-1], "high": edges[1:], "negatives": masses[0], "positives": masses[1]}
    whole = threshold_table(
        np.concatenate([thresholds, risks]), below[:, :both], above[:, :both], spec.kind, options.beta, options.costs
    )
    table = {name: column[:rows] for name, column in whole.items()} | {"gapless": np.full(rows, int(complete))}
    table["hull"] = np.full(rows, int(hull))
    if ranking.weight is not None:
        (tn, fn), (fp, tp) = (mass[SQUARE, :, :rows] for mass in sides)
        table |= {"tp_square": tp, "fp_square": fp, "fn_square": fn, "tn_square": tn}
    found: dict[str, Columns] = {"thresholds": table | neighbouring_scores(ranking, thresholds), "scores": histogram}
    if spec.probabilistic:
        found["decision"] = {name: whole[name][rows:] for name in ("probability", "net_benefit", "net_benefit_all")}
    return found


def _spread_along(bins: ScoreBins, points: int) -> Array:
    """Bins spread evenly along both classes, and ever more densely towards the highest scores."""
    chosen = np.zeros(len(bins.low), bool)
    chosen[0] = chosen[-1] = True
    for above in bins.above:
        chosen[::-1].put(above[::-1].searchsorted(_spread_shares(points) * above[0]), True, mode="clip")
    return chosen.nonzero()[0]


@cache
def _spread_shares(points: int) -> Array:
    return np.concatenate([np.linspace(0, 1, points), np.geomspace(1e-7, 1, points // 2), _ROUND_RECALLS - 1e-12])


def _hull(ranking: Ranking, bins: ScoreBins) -> Array:
    """The entries at the corners of the ROC curve's convex hull, where the blocks of an isotonic fit begin.

    Whatever the two errors cost, the cheapest threshold is such a corner (Provost and Fawcett 2001).
    """
    keys = ranking.keys

    def pooled(starts: Array, positives: Array, weights: Array) -> tuple[Array, Array, Array]:
        kept = pooled_starts(positives, weights)
        return starts[kept], np.add.reduceat(positives, kept), np.add.reduceat(weights, kept)

    def of_block(block: slice) -> tuple[Array, Array, Array]:
        labels, weights, scores = ranking.labels(block), ranking.weights(block), keys[block] >> 1
        # A corner has a positive just above it and a negative just below, either of which may be part of a tie.
        tied = np.concatenate([[False], scores[1:] == scores[:-1], [False]])
        corner = ~tied[1:-1] & (labels[1:] | tied[2:]) & (~labels[:-1] | tied[:-2])
        starts = np.append(True, corner).nonzero()[0]
        return pooled(starts + block.start, np.add.reduceat(weights * labels, starts), np.add.reduceat(weights, starts))

    if not (bins.rows.all(axis=0) & (bins.low < bins.high)).any():  # no corner can lie inside a bin
        return pooled(bins.starts, bins.weight[1], bins.weight.sum(axis=0))[0]
    edges = np.unique(np.append(keys.searchsorted(keys[::BLOCK] >> 1 << 1), len(keys))).tolist()
    parts = map_threads(of_block, [slice(*ends) for ends in pairwise(edges)], len(keys))
    return pooled(*map(np.concatenate, zip(*parts, strict=True)))[0]


def _histogram_edges(bins: ScoreBins, spec: Spec) -> Array:
    negatives, positives = bins.above[:, 0]
    rare = min(negatives, positives) < 0.05 * (negatives + positives)
    if spec.kind == "proba" and not rare:
        return np.arange(_HISTOGRAM_BINS + 1) / _HISTOGRAM_BINS
    scores = bins.low.astype(np.float64)
    inside = (scores > 0) & (scores < 1) if spec.kind == "proba" else np.abs(scores) < 1e299
    if not inside.any():
        return np.arange(_HISTOGRAM_BINS + 1) / _HISTOGRAM_BINS
    # A few stray scores must not squeeze all the others into one bin.
    reached = (bins.weight / np.maximum(bins.above[:, :1], 1e-300)).sum(axis=0)[inside].cumsum()
    ends = scores[inside][reached.searchsorted(reached[-1] * np.array([0.001, 0.999]))]
    low, high = logit(ends) if spec.kind == "proba" else ends
    edges = np.linspace(low, high, _HISTOGRAM_BINS + 1) if low < high else np.linspace(low - 1, high + 1, 4)
    return sigmoid(edges) if spec.kind == "proba" else edges


def class_curves(all_bins: Sequence[ScoreBins], areas: Array) -> dict[str, Columns]:
    defined = (~np.isnan(areas)).nonzero()[0]
    if not len(defined):
        return {}
    shown = set(defined[areas[defined].argsort(kind="stable")[:MOST_CLASS_CURVES]].tolist())
    pieces, roc, pr = [], np.zeros(len(_GRID)), np.zeros(len(_GRID))
    for index in defined.tolist():
        bins = all_bins[index]
        fp, tp = bins.above[:, ::-1]
        counts = Counts(tp, fp, tp[-1] - tp, fp[-1] - fp)
        rates = np.array([values_of(formula(counts)) for formula in (fpr, recall, precision)])
        roc += np.interp(_GRID, *np.concatenate([np.zeros((2, 1)), rates[:2]], axis=1))
        pr += rates[2].take(rates[1].searchsorted(np.maximum(_GRID, 1e-12)), mode="clip")
        if index in shown:
            kept = rates[:, len(tp) - 1 - _spread_along(bins, 40)[::-1]]
            pieces.append(_numbered(index, kept))
    which, *columns = np.concatenate(pieces, axis=1)
    return {
        "class_curves": {
            "class": which.astype(np.int64),
            **dict(zip(("fpr", "recall", "precision"), columns, strict=True)),
        },
        "average_roc": {"fpr": _GRID, "recall": roc / len(defined)},
        "average_pr": {"recall": _GRID, "precision": pr / len(defined)},
    }


def _numbered(index: int, *columns: Array) -> Array:
    """Columns x rows, after a first column that holds the class or target."""
    return np.concatenate([np.full((1, columns[0].shape[1]), float(index)), *columns])


def reliability(calibration: Calibration, settings: IntervalSettings) -> Columns:
    """Bins hold equal shares of the rows and of the expected cases of either outcome, taken together.

    Bins of equal width, or of equal rows, would put all the positives of a rare class into one.
    """
    bins, weights = calibration.bins, calibration.bin_weights
    shares = sum(part / max(part.sum(), 1e-300) for part in (bins.value, weights - bins.value))
    reached = (np.cumsum(shares) - shares / 2) / np.sum(shares)
    groups = min(_RELIABILITY_BINS, max(3, int(bins.rows.sum()) // 20))
    starts = run_starts((reached * groups + 1e-9).astype(np.int64))
    sums = np.add.reduceat(
        [bins.rows.sum(axis=0), weights, bins.square.sum(axis=0), bins.value, bins.weight[1]], starts, axis=1
    )
    rows, weight, square, expected, positives = sums
    observed = positives / weight
    low, high = wilson(observed, weight**2 / square, settings)
    return {
        "low": calibration.scale.probability(bins.low[starts]),
        "high": calibration.scale.probability(bins.high[np.append(starts[1:], len(weights)) - 1]),
        "rows": whole_if_possible(rows),
        "predicted": expected / weight,
        "observed": observed,
        "observed_low": low,
        "observed_high": high,
    }


def value_bins(ranking: Ranking) -> Columns:
    """Each distinct value where there are few, and otherwise bins of equal width."""
    keys = ranking.keys
    few = len(run_starts(keys[:: len(keys) // 1000 + 1])) <= _VALUE_BINS  # a sample usually settles it
    if few and len(starts := run_starts(keys)) <= _VALUE_BINS:
        low = high = ranking.scores(starts).astype(np.float64)
    else:
        least, greatest = ranking.scores(np.array([0, -1])).tolist()
        edges = np.linspace(least, greatest, _VALUE_BINS + 1)
        starts = ranking.first_at_least(edges[:-1])
        filled = starts < np.append(starts[1:], len(keys))
        starts, low, high = starts[filled], edges[:-1][filled], edges[1:][filled]
    weights = np.diff(starts, append=len(keys)) if ranking.plain else np.add.reduceat(ranking.weights(), starts)
    return {"low": low, "high": high, "weight": whole_if_possible(weights)}


def regression_curves(histograms: Sequence[ResidualHistogram], rows: int) -> dict[str, Columns]:
    density, points = [], []
    for target, histogram in enumerate(histograms):
        sizes = 2.0 ** np.array(histogram.exponents)[:, None] * np.ones(len(histogram.weights))
        density.append(_numbered(target, histogram.cells * sizes, sizes, histogram.weights[None]))
        kept = histogram.points[:, : MOST_POINTS if rows <= MOST_POINTS else MOST_EXTREMES]
        points.append(_numbered(target, kept))

    def table(pieces: list[Array], *names: str) -> Columns:
        target, *others = np.concatenate(pieces, axis=1)
        return {"target": target.astype(np.int64), **dict(zip(names, others, strict=True))}

    return {
        "density": table(density, "pred", "error", "pred_size", "error_size", "weight"),
        "points": table(points, "truth", "pred"),
    }
