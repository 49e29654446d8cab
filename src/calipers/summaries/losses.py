"""What each row of a classifier's output loses, in float64. Callers pass one block at a time."""

import numpy as np

from calipers.blocks import Array

EPSILON = float(np.finfo(np.float64).eps)
#: The log loss of a certain miss.
WORST_LOG_LOSS = -float(np.log(EPSILON))


# NumPy takes twice as long over a short array when the other operand is a Python number.
_ONE, _MOST_EXPONENT, _LEAST_CHANCE, _MOST_CHANCE = map(np.array, (1.0, 709.0, EPSILON, 1 - EPSILON))


def sigmoid(logits: Array) -> Array:
    return falling_sigmoid(np.negative(logits, dtype=np.float64))


def falling_sigmoid(against: Array) -> Array:
    """The probability from float64 log odds against, which it overwrites."""
    np.exp(np.minimum(against, _MOST_EXPONENT, out=against), out=against)
    against += _ONE
    return np.divide(_ONE, against, out=against)  # type: ignore[no-any-return]


def logit(proba: Array) -> Array:
    clipped = proba.astype(np.float64, copy=False).clip(_LEAST_CHANCE, _MOST_CHANCE)
    clipped /= _ONE - clipped
    return np.log(clipped, out=clipped)  # type: ignore[no-any-return]


def log_softmax(logits: Array) -> Array:
    """Log probabilities of a rows x classes matrix, exact even where a probability would round to 1."""
    shifted = np.clip(logits.astype(np.float64), -1e300, 1e300)
    rows, best = np.arange(len(shifted)), shifted.argmax(axis=1)
    shifted -= shifted[rows, best][:, None]
    others = np.exp(shifted)
    others[rows, best] = 0
    shifted -= np.log1p(np.einsum("rk->r", others))[:, None]
    return shifted


def chance_of_truth(positive: Array, proba: Array) -> Array:
    """The probability given to what happened, from the positive class's."""
    chance = np.subtract(~positive, proba, dtype=np.float64)
    return np.abs(chance, out=chance)


def log_loss_of(chance: Array) -> Array:
    """Each row's log loss, from the probability given to what happened."""
    loss = chance.astype(np.float64, copy=False).clip(_LEAST_CHANCE, _MOST_CHANCE)
    np.log(loss, out=loss)
    return np.negative(loss, out=loss)  # type: ignore[no-any-return]


def log_loss_of_logits(positive: Array, logits: Array) -> Array:
    """Each row's log loss from the positive class's logit, without clipping."""
    against = logits * (1.0 - 2.0 * positive)
    return capped(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))


def capped(loss: Array) -> Array:
    """An infinite logit on the wrong side is a probability of 0, and loses what that does."""
    loss[loss >= 1e299] = WORST_LOG_LOSS
    return loss


def of_truth(truth: Array, matrix: Array) -> Array:
    """Each row's entry in its true class's column."""
    return matrix[np.arange(len(truth)), truth]


def squared_miss(truth: Array, proba: Array) -> Array:
    """Each row's Brier score, summed over the classes of a rows x classes matrix."""
    miss = proba.astype(np.float64)
    miss[np.arange(len(truth)), truth] -= 1
    return np.einsum("rk,rk->r", miss, miss)  # type: ignore[no-any-return]


def places(truth: Array, scores: Array) -> tuple[Array, Array]:
    """For each row, how many classes outscore the true one, and how many have its score, itself included."""
    own = of_truth(truth, scores)[:, None]
    return row_counts(scores > own), row_counts(scores == own)


def row_counts(flags: Array) -> Array:
    """How many entries of each row of a boolean matrix are set."""
    return np.einsum("rk->r", flags.view(np.uint8), dtype=np.int32)  # type: ignore[no-any-return]
