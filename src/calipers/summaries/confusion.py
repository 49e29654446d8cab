"""How often each class was predicted for each true class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import BLOCK, Array, cached, fill, map_blocks
from calipers.sorting import sum_by_key
from calipers.summaries.label_cells import LabelCells

#: The first axis of every `mass`: the number of rows, their summed weight and their summed squared weight.
ROWS, WEIGHT, SQUARE = range(3)
#: The second axis of every `margins`.
TP, FP, FN, TN = range(4)
#: Where each class's margins are in a flattened 2 x 2 matrix.
_TWO_CLASS_MARGINS = np.array([[0, 3], [2, 1], [1, 2], [3, 0]])


def row_masses(weight: Array | None, count: Array | None) -> list[Array | None]:
    """What each row adds to ROWS, and with sampling weights to WEIGHT and SQUARE. None stands for ones."""
    if weight is None:
        return [count]
    total = weight if count is None else weight * count
    return [count, total, total * weight]


def as_mass(sums: Sequence[Array] | Array) -> Array:
    """Sums of `row_masses` as a 3 x ... array. float64 holds counts exactly up to 2**53."""
    return np.array(sums if len(sums) == 3 else [sums[0]] * 3, np.float64)


def count_pairs(truth: Array, pred: Array, classes: int, masses: Sequence[Array | None] = (None,)) -> Array:
    """The dense table, masses x classes x classes, of class codes. None among `masses` counts rows."""

    def tally(block: slice) -> list[Array]:
        actual, predicted = truth[block], pred[block]
        if classes == 2 and len(masses) == 1 and masses[0] is None:
            hits, positives, flagged = (np.count_nonzero(x) for x in (actual & predicted, actual, predicted))
            return [np.array([len(actual) - positives - flagged + hits, flagged - hits, positives - hits, hits])]
        cells = _cell_numbers(actual, predicted, classes, np.uint8 if classes <= 15 else np.intp)
        return [np.bincount(cells, None if mass is None else mass[block], classes**2) for mass in masses]

    # A table for each block would outweigh the rows when there are many classes.
    parts = map_blocks(tally, len(truth)) if classes**2 <= BLOCK // 4 else [tally(slice(None))]
    sums = parts[0] if len(parts) == 1 else np.sum(parts, axis=0)
    return np.asarray(sums[0] if len(sums) == 1 else sums).reshape(-1, classes, classes)


def class_margins(truth: Array, pred: Array, classes: int, weight: Array | None = None) -> Array:
    """Each class against the rest, 4 x classes, in memory that grows with the classes and not with their square."""
    if classes == 2:
        return count_pairs(truth, pred, 2, (weight,)).take(_TWO_CLASS_MARGINS).astype(np.float64)
    margins = np.empty((4, classes))
    if classes**2 <= min(BLOCK // 4, len(truth) + 256):
        table = count_pairs(truth, pred, classes, (weight,))[0]
        margins[TP] = table.diagonal()
        table.flat[:: classes + 1] = 0
        margins[FP], margins[FN] = table.sum(axis=0), table.sum(axis=1)
    else:

        def tally(block: slice) -> list[Array]:
            wrong, mass = truth[block] != pred[block], None if weight is None else weight[block]
            return [np.bincount(_cell_numbers(side[block], wrong, 2, np.intp), mass, 2 * classes) for side in sides]

        sides = truth, pred
        parts = map_blocks(tally, len(truth)) if classes <= BLOCK // 16 else [tally(slice(None))]
        by_truth, by_pred = np.sum(parts, axis=0)
        margins[TP], margins[FP], margins[FN] = by_truth[::2], by_pred[1::2], by_truth[1::2]
    tp, fp, fn = margins[:3]
    actual, predicted = tp + fn, tp + fp
    # Of two equal sums, take the one that is exactly 0 when a side holds one class, however the weights round.
    margins[TN] = np.where(fp == 0, actual.sum() - actual, predicted.sum() - predicted - fn)
    return margins


def _cell_numbers(truth: Array, pred: Array, classes: int, dtype: type[np.integer]) -> Array:
    cells = np.multiply(truth, classes, dtype=dtype, casting="unsafe")
    np.add(cells, pred, out=cells, dtype=dtype, casting="unsafe")
    return cells


@dataclass(frozen=True, eq=False)
class Confusion:
    """The occupied cells of the confusion matrix, in row order."""

    classes: int
    truth: Array
    pred: Array
    mass: Array  #: 3 x cells
    amounts: Array | None = None  #: with a cost for each row, the sums of `error_costs.py`: 5 x truth x prediction

    @classmethod
    def build(
        cls, truth: Array, pred: Array, classes: int, weight: Array | None = None, count: Array | None = None
    ) -> "Confusion":
        """From class codes in range(classes), of any integer or boolean dtype."""
        masses = row_masses(weight, count)
        if classes**2 <= min(BLOCK // 4, 16 * len(truth) + 256):
            return cls.from_dense(as_mass(count_pairs(truth, pred, classes, masses)))
        dtype = np.uint32 if classes <= 65_536 else np.uint64
        numbers = fill(np.empty(len(truth), dtype), lambda b: _cell_numbers(truth[b], pred[b], classes, dtype))
        cells, sums = sum_by_key(numbers, masses)
        return cls(classes, *np.divmod(cells.astype(np.int64), classes), as_mass(sums))

    @classmethod
    def from_dense(cls, mass: Array) -> "Confusion":
        """From 3 x truth x prediction, which the `amounts` may follow."""
        truth, pred = mass[ROWS].nonzero()
        return cls(mass.shape[1], truth, pred, mass[:3, truth, pred], mass[3:] if len(mass) > 3 else None)

    def dense(self) -> Array:
        mass = np.zeros((3, self.classes, self.classes))
        mass[:, self.truth, self.pred] = self.mass
        return mass

    @classmethod
    def merge(cls, parts: Sequence["Confusion"]) -> "Confusion":
        classes = parts[0].classes
        numbers = np.concatenate([part.truth * classes + part.pred for part in parts])
        cells, (mass,) = sum_by_key(numbers, [np.concatenate([part.mass.T for part in parts])])
        amounts = None if parts[0].amounts is None else np.sum([part.amounts for part in parts], axis=0)  # type: ignore[arg-type]
        return cls(classes, *np.divmod(cells, classes), mass.T, amounts)

    def recoded(self, codes: Array, classes: int) -> "Confusion":
        """The same cells after class `k` becomes class `codes[k]` of `classes`."""
        return self.merge([Confusion(classes, codes[self.truth], codes[self.pred], self.mass)])

    @cached
    def margins(self) -> Array:
        """Each class against the rest: 3 x 4 x classes."""
        if self.classes == 2:
            return self.dense().reshape(3, 4).take(_TWO_CLASS_MARGINS, 1)
        right = self.truth == self.pred
        wrong = self.mass * ~right
        margins = np.zeros((3, 4, self.classes))
        margins[:, TP, self.truth[right]] = self.mass[:, right]
        for kind in range(3):
            margins[kind, FP] = np.bincount(self.pred, wrong[kind], self.classes)
            margins[kind, FN] = np.bincount(self.truth, wrong[kind], self.classes)
        rest = self.mass.sum(axis=1)[:, None] - margins.sum(axis=1)
        margins[:, TN] = np.maximum(rest, 0) * (rest[ROWS] > 0)  # rounding must not fill an empty cell
        return margins


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """Each label of a multilabel task against its absence."""

    margins: Array  #: 3 x 4 x labels

    @classmethod
    def build(cls, truth: Array, pred: Array, weight: Array | None = None, count: Array | None = None) -> "LabelCounts":
        """From two boolean rows x labels matrices."""
        masses = row_masses(weight, count)

        def tally(block: slice) -> Array:
            actual, predicted = truth[block], pred[block]
            hits = actual & predicted
            cells = np.array([hits, predicted ^ hits, actual ^ hits, ~(actual | predicted)])
            return np.array(
                [
                    np.einsum("crl->cl", cells.view(np.uint8), dtype=np.int32)
                    if mass is None
                    else np.einsum("crl,r->cl", cells, mass[block])
                    for mass in masses
                ],
                np.float64,
            )

        return cls(as_mass(np.sum(map_blocks(tally, len(truth), truth.shape[1]), axis=0)))

    @classmethod
    def of_cells(cls, cells: LabelCells, weight: Array | None, count: Array | None) -> "LabelCounts":
        """From sparse matrices, or ones with unmeasured cells."""
        return cls(as_mass([cells.by_label(mass) for mass in row_masses(weight, count)]))

    @classmethod
    def merge(cls, parts: Sequence["LabelCounts"]) -> "LabelCounts":
        return cls(np.sum([part.margins for part in parts], axis=0))
