"""Log loss and the Brier score as miscalibration - discrimination + uncertainty. The last is their baseline."""

from math import inf, nan

import numpy as np

from calipers.blocks import Array
from calipers.formulas.calibration import Calibrated
from calipers.formulas.kinds import calibration_metric
from calipers.summaries.calibration import Calibration
from calipers.summaries.isotonic import IsotonicFit, losses_of
from calipers.summaries.losses import log_loss_of_logits
from calipers.summaries.ranking.threshold_counts import threshold_counts


def _part(c: Calibration, name: str, against_constant: bool) -> Calibrated:
    """The loss of the probabilities, or of the best constant, less that of their isotonic fit."""
    if not c.ranking.positives * c.ranking.negatives:
        return Calibrated(nan, reason="every row has the same outcome")
    counts, total, scale = threshold_counts(c.ranking), c.total, c.scale
    weight, scores = np.diff([counts.fp, counts.tp], prepend=0)[:, ::-1], counts.thresholds[::-1]
    weight, scores = weight[:, weight.any(axis=0)], scores[weight.any(axis=0)]
    fit, chances, logits = IsotonicFit.of(weight, c.bins.typical_weight), scale.probability(scores), scale.logit(scores)
    share = np.array([c.ranking.positives / total])

    def own(p: Array, z: Array, y: Array) -> Array:
        if name == "log_loss" and not against_constant:
            return log_loss_of_logits(y, z)
        negative, positive = losses_of(name, share if against_constant else p)
        return np.where(y, positive, negative)  # type: ignore[no-any-return]

    value = max(float((weight * own(chances, logits, np.array([[0.0], [1.0]]))).sum()) / total - fit.loss(name), 0.0)
    # Midway between the blocks, so that a bin's mean logit falls in its own block.
    edges, fitted = logits[fit.starts[1:] - 1] / 2 + logits[fit.starts[1:]] / 2, losses_of(name, fit.chances)

    def influence(p: Array, z: Array, y: Array, ece_bin: Array) -> Array:
        # The fit minimises its loss, so to first order a row does not move that through the fit.
        negative, positive = fitted[:, edges.searchsorted(z)]
        return (own(p, z, y) - np.where(y, positive, negative) - value) / total  # type: ignore[no-any-return]

    # A grid lowers each probability by at most its step, and each log odds by at most twice the relative step.
    steps = c.rounding_steps / (1 if name == "brier" else np.maximum(_nearest_end(c), 1e-300))
    bound = 4 * float(c.bin_weights @ steps) / total
    return Calibrated(value, 0.0, influence, bound=bound, optimism=fit.optimism(name))


def _nearest_end(c: Calibration) -> Array:
    chances = c.bins.value / c.bin_weights
    return np.minimum(chances, 1 - chances) + c.rounding_steps


@calibration_metric(
    best=0,
    range=(0, inf),
    formula="log loss - the log loss of the probabilities' isotonic regression",
    title="Miscalibration in log loss",
)
def log_loss_miscalibration(c: Calibration) -> Calibrated:
    """The part of the log loss that a map which keeps the rows' order could remove. Use it to see what recalibrating
    is worth. A constant scores 0, and noise makes small samples look worse."""
    return _part(c, "log_loss", against_constant=False)


@calibration_metric(
    best=np.log(2).item(),
    range=(0, np.log(2).item()),
    formula="the best constant's log loss - the log loss of the probabilities' isotonic regression",
    title="Discrimination in log loss",
)
def log_loss_discrimination(c: Calibration) -> Calibrated:
    """How far the log loss would be below a constant's once the probabilities were recalibrated. Use it to compare
    models that you will recalibrate anyway. Noise makes small samples look better."""
    return _part(c, "log_loss", against_constant=True)


@calibration_metric(
    best=0,
    range=(0, 1),
    formula="Brier score - the Brier score of the probabilities' isotonic regression",
    title="Miscalibration in the Brier score",
    phrase="miscalibration in the Brier score",
)
def brier_miscalibration(c: Calibration) -> Calibrated:
    """The part of the Brier score that a map which keeps the rows' order could remove, also called reliability. Use
    it to see what recalibrating is worth. A constant scores 0, and noise makes small samples look worse."""
    return _part(c, "brier", against_constant=False)


@calibration_metric(
    best=0.25,
    range=(0, 0.25),
    formula="the best constant's Brier score - the Brier score of the probabilities' isotonic regression",
    title="Discrimination in the Brier score",
    phrase="discrimination in the Brier score",
)
def brier_discrimination(c: Calibration) -> Calibrated:
    """How far the Brier score would be below a constant's once the probabilities were recalibrated, also called
    resolution. Use it to compare models that you will recalibrate anyway. Noise makes small samples look better."""
    return _part(c, "brier", against_constant=True)
