"""The few rows that can decide a mean loss by themselves. A headline names them where they do."""

import math
from typing import NamedTuple

import numpy as np

from calipers.inference.model_statistics import ModelStatistics
from calipers.summaries.losses import capped, log_loss_of, log_loss_of_logits
from calipers.summaries.unsorted import Unsorted, upper_end

#: The metrics that poor calibration worsens, however well the model ranks.
PROPER_SCORES = ("log_loss", "brier")
SQUARED_ERRORS = ("rmse", "mse", "r2", "explained_variance")
#: An error is wild at this many times the 90th percentile of the errors' sizes: 8 standard deviations of a normal.
_WILD_ERROR = 5
#: A miss is wild if true probabilities would make so sure a one in under this share of all samples of this size.
_WILD_MISS = 0.01
#: More than this share of the rows are no longer a few.
FEW = 0.03


class WildRows(NamedTuple):
    rows: int
    share: float  #: of the mean loss
    loss: float
    baseline: float  #: about what the best constant loses on the other rows
    name: str

    @property
    def rest(self) -> float:
        """The part of the mean loss that the other rows make."""
        return self.loss * (1 - self.share)


def wild_rows(stats: ModelStatistics, primary: str) -> WildRows | None:
    """None where the primary metric is not a loss that a few rows can decide; 0 rows where there are none."""
    if primary == "log_loss":
        loss, name, (rows, part) = stats.statistics["log_loss"], "log loss", _wild_misses(stats)
    elif primary in SQUARED_ERRORS and len(stats.summary.moments) == 1:
        loss, name, (rows, part) = stats.statistics["mse"], "squared error", wild_errors(stats, 0)
    else:
        return None
    if rows > max(FEW * stats.summary.rows, 1) or not 0 < loss.value < math.inf:
        rows, part = 0, 0.0
    baseline, summary = loss.baseline, stats.summary
    if rows and summary.histograms:
        offsets = summary.histograms[0].points[0, :rows] - summary.moments[0].mean("truth")
        baseline -= float(offsets @ offsets + offsets.sum() ** 2 / max(summary.rows - rows, 1)) / summary.rows
    return WildRows(rows, min(part / loss.value, 1.0) if rows else 0.0, loss.value, baseline, name)


def wild_errors(stats: ModelStatistics, target: int) -> tuple[int, float]:
    """How many errors are wild, and their part of the mean squared error."""
    sizes, moments = stats.summary.errors[target], stats.summary.moments[target]
    if FEW * moments.ends("squared")[1] <= moments.mean("squared") / 2:  # a few such rows could not make half of it
        return 0, 0.0
    tenth, largest = stats.summary.rows // 10 + 1, moments.ends("absolute")[1]
    if isinstance(sizes, Unsorted) and sizes.count_from(1.01 * largest / _WILD_ERROR) > tenth:  # so none is wild
        return 0, 0.0
    least = np.nextafter(_WILD_ERROR * sizes.quantiles([0.9]), np.inf)
    sizes = upper_end(sizes, tenth)
    tail = slice(int(sizes.first_at_least(least)[0]), None)
    return int(sizes.counts(tail).sum()), float((sizes.scores(tail) ** 2 * sizes.weights(tail)).sum() / moments.total)


def scored_weight(stats: ModelStatistics) -> float:
    """What the log loss is a mean over: the rows or, with several labels on a row, the measured cells."""
    return stats.summary.moments[0].total if stats.spec.single_label else float(stats.measured.sum())


def _wild_misses(stats: ModelStatistics) -> tuple[int, float]:
    """How many misses are wild, and their part of the log loss. A cell counts at the least loss that it holds."""
    spec, rows, summed = stats.spec, 0, 0.0
    least = math.log(stats.summary.rows * len(stats.bins) / _WILD_MISS)
    moments, questions = stats.summary.moments[0], 1 if spec.single_label else len(stats.bins)
    if moments.ends("log_loss")[1] * questions <= least:
        return 0, 0.0
    one_of_several = spec.single_label and not spec.one_score
    for cells in stats.bins:
        for label, scores in ((1, cells.high), (0, cells.low))[: 2 - one_of_several]:
            if spec.kind == "proba":
                losses = log_loss_of(scores if label else 1 - scores.astype(np.float64))
            elif one_of_several:  # these are ranked as log probabilities
                losses = capped(-scores.astype(np.float64))
            else:
                losses = log_loss_of_logits(np.bool_(label), scores.astype(np.float64))  # type: ignore[arg-type]
            wild = losses > least
            rows += int(cells.rows[label, wild].sum())
            summed += float(cells.weight[label, wild] @ losses[wild])
    return rows, summed / scored_weight(stats)
