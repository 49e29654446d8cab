"""The stacks of tables for a confusion matrix or a multilabel table, and the variances that follow from them.

Several sets of rows, such as slices, can be counted side by side, which takes hardly longer than one of them does.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.counts import total
from calipers.inference.differentiated import OBSERVED, SMOOTHED, Differentiated
from calipers.inference.intervals import IntervalSettings, tail_df
from calipers.inference.sampling_design import SamplingDesign
from calipers.inference.statistic import Influence, Statistic, dependence, squared_weights
from calipers.inputs.spec import Spec
from calipers.summaries.confusion import FN, FP, ROWS, SQUARE, TN, TP, WEIGHT, Confusion, LabelCounts
from calipers.summaries.row_block import RowBlock

#: Up to this many classes, influence values are a table of all the cells, and sets can be counted side by side.
DENSE_CLASSES = 32
_ALL_OR_NONE = np.array([1.0, 0.0])[:, None, None]
_AS_MATRIX = np.array([TN, FP, FN, TP])


class Counting:
    """The count metrics of some confusion matrices, or of one multilabel table. Arrays end in sets x classes."""

    def __init__(
        self,
        counts: Sequence[Confusion | LabelCounts],
        spec: Spec,
        level: float,
        sample: RowBlock | None = None,
        design: SamplingDesign | None = None,
    ) -> None:
        """Several sets take no `sample` or `design`, and at most `DENSE_CLASSES`."""
        self.counts, self.spec, self.sample, self.design = counts, spec, sample, design
        margins = counts[0].margins[:, :, None] if len(counts) == 1 else np.stack([c.margins for c in counts], 2)
        self.observed, self.squares = margins[WEIGHT], margins[SQUARE]
        self.classes = margins.shape[-1]
        #: 3 x (positives, negatives) x sets x classes
        self.sides = sides = margins[:, :FN] + margins[:, FN:]
        self.positives, self.negatives = sides[WEIGHT, 0], sides[WEIGHT, 1]
        measured_most = 0 if spec.single_label else sides[ROWS].sum(axis=0).argmax()
        whole = sides[:, 0, :, measured_most] + sides[:, 1, :, measured_most]
        overall = whole[SQUARE] / whole[WEIGHT]
        self.rows = whole[WEIGHT] / overall  #: each set's effective number
        #: The one weight that all of a set's rows have, if they do.
        self.units = [
            unit if math.isclose(effective, rows, rel_tol=1e-12) and spec.single_label and not design else None
            for unit, effective, rows in zip(overall.tolist(), self.rows.tolist(), whole[ROWS].tolist(), strict=True)
        ]
        # A pseudo-row weighs what its class's rows do, which under stratified sampling is not what others do.
        self.row_weights = np.where(sides[ROWS] > 0, sides[SQUARE] / sides[WEIGHT], overall[:, None])
        self.cell_weights = np.concatenate([self.row_weights] * 2)
        self.pseudo = IntervalSettings(level).quantile() ** 2 / 4

    def _stack(self, added: Array, flagged: Array) -> Array:
        """The margins as observed, with pseudo-rows, and when every row gets each of the flagged sets of labels."""
        tables, sides = np.empty((4, 2 + len(flagged), *added.shape[1:])), self.sides[WEIGHT, :, None]
        tables[:, OBSERVED], tables[:, SMOOTHED] = self.observed, self.observed + added
        tables[:FN, 2:] = called = sides * flagged
        tables[FN:, 2:] = sides - called
        return tables

    def _cell_squares(self, added: Array) -> Array:
        """Each margin's summed squared weights: 4 x (observed, smoothed) x all the sets' classes."""
        return np.concatenate([self.squares, self.squares + added * self.cell_weights], axis=1).reshape(4, 2, -1)

    def of_each_class(self, metrics: Sequence[Metric]) -> Differentiated:
        added = self.pseudo * self.cell_weights
        found = Differentiated(metrics, self._stack(added, _ALL_OR_NONE), self.rows.repeat(self.classes))
        if self.design:
            found.allow_for(self.design)
        found.variances = np.add.reduce(np.square(found.gradients) * self._cell_squares(added), 1)
        return found

    def of_positive_class(self, each: Differentiated) -> Iterator[dict[str, Statistic]]:
        gradients = each.gradients[..., 1::2]
        tables = gradients[:, :, OBSERVED].transpose(2, 0, 1).take(_AS_MATRIX, -1)
        influences = map(_look_ups, tables)
        evidence = self._evidence(gradients[..., None], slice(1, 2))
        return each.statistics(slice(1, None, 2), influences, evidence, self.units)

    def _evidence(self, gradients: Array, classes: slice = slice(None)) -> tuple[Array, Array]:
        """For each metric's paired test in each set, its variance floor and its degrees of freedom.

        Both follow from what changing one row's prediction does. Where a rare class's rows do the most, the test
        rests on those few, however many others there are.
        """
        flips = (gradients[:, :FN, SMOOTHED] - gradients[:, FN:, SMOOTHED]) ** 2
        # With sides and classes as one last axis.
        variance_floors, parts = (
            (flips * factors[..., classes]).swapaxes(1, 2).reshape(len(flips), len(self.rows), 2 * flips.shape[-1])
            for factors in (self.row_weights**2, self.sides[SQUARE])
        )
        rows = np.add.reduce(parts, -1) ** 2 / np.vecdot(parts, variance_floors)
        return np.maximum.reduce(variance_floors, -1), np.fmin(np.fmax(rows, 2), self.rows) - 1

    def of_all_classes(self, metrics: Sequence[Metric]) -> Iterator[dict[str, Statistic]]:
        supported = known = self.positives > 0
        if self.spec.declared:
            known = self.positives + self.negatives > 0  # all but a label that was never measured
        occurs = known | (self.observed[FP] > 0)
        if self.spec.single_label:
            # Pseudo-rows for each class that has examples: as many right as wrong, the wrong ones spread evenly.
            rivals = (occurs | (self.classes == 2)).astype(np.float64)
            rival_count = np.maximum(total(rivals) - 1, 1)
            right = supported * self.row_weights[0] * (2 * self.pseudo / np.maximum(total(supported), 2))
            others = total(right) - right
            wrong = rivals * others / rival_count
            added = np.array([right, wrong, right, 2 * others - wrong])
            flagged = np.arange(self.classes) == (-self.positives).argsort(kind="stable").T[:2, :, None]
        else:
            added = self.pseudo * min(1, 2 / self.classes) * self.cell_weights
            added[[TP, FN]] *= supported | (not supported.any())
            flagged = constant_label_sets(self.positives[0], self.negatives[0])[:, None]
        masks = np.array([occurs, occurs, *[known] * len(flagged)]), supported
        found = Differentiated(metrics, self._stack(added, flagged), self.rows, masks)
        if self.design:
            found.allow_for(self.design)
        if self.classes > 2 or not self.spec.single_label:
            found.allow_for_small_classes(self.counts, added, occurs, self.spec.declared)
        gradients = found.gradients.reshape(len(metrics), 4, 2, *supported.shape)
        if self.spec.single_label:
            influences = self._single_label_variances(found, gradients, right, rivals, rival_count)
        else:
            influences = [self._multilabel_variances(found, added)]
        return found.statistics(slice(None), influences, self._evidence(gradients), self.units)

    def _single_label_variances(
        self, found: Differentiated, gradients: Array, right: Array, rivals: Array, rival_count: Array
    ) -> Iterable[list[Influence]]:
        # A row is a true negative of every class, but for its own class and the one that was predicted.
        changes = gradients[:, :TN] - gradients[:, TN:]
        base = total(gradients[:, TN])
        hit, missed, taken = changes[:, TP] + base, changes[:, FN] + base, changes[:, FP]
        matrices = [counts for counts in self.counts if isinstance(counts, Confusion)]
        influences: Iterable[list[Influence]]
        if self.classes <= DENSE_CLASSES:
            tables = (missed[..., None] + taken[..., None, :]).reshape(*hit.shape[:-1], -1)
            tables[..., :: self.classes + 1] = hit
            squares = np.zeros(tables.shape[2:])
            for own, cells in zip(squares, matrices, strict=True):
                own[cells.truth * self.classes + cells.pred] = cells.mass[SQUARE]
            found.variances = np.vecdot(tables * squares, tables)
            influences = map(_look_ups, tables[:, OBSERVED].swapaxes(0, 1))
        else:
            (cells,), step = matrices, max(1, (1 << 16) // len(found.metrics))
            for at in (slice(start, start + step) for start in range(0, len(cells.truth), step)):
                values = _cell_influences(hit, missed, taken, cells.truth[at], cells.pred[at])
                found.variances += np.einsum("mtsc,mtsc,c->mts", values, values, cells.mass[SQUARE, at])
            observed = (part[:, OBSERVED, 0] for part in (hit, missed, taken))
            influences = [[partial(_sparse_influence, *parts) for parts in zip(*observed, strict=True)]]
        own, others = missed[:, SMOOTHED], taken[:, SMOOTHED] * rivals
        first, second = (total(x) - x for x in (others, others * others))
        pseudo = hit[:, SMOOTHED] ** 2 + own * own + ((own + own) * first + second) / rival_count
        found.variances[:, SMOOTHED] += np.vecdot(pseudo, right * self.row_weights[0])
        return influences

    def _multilabel_variances(self, found: Differentiated, added: Array) -> list[Influence]:
        found.variances = (found.gradients**2 * self._cell_squares(added)).sum(axis=(1, 3))[:, :, None]
        observed = found.gradients[:, :, OBSERVED]
        if self.sample is not None:
            factors, dfs = np.array(label_dependence(observed, self.sample)).T
            found.variances *= factors[:, None, None]
            # The sample's degrees of freedom grow with the rows that it stands for.
            count = self.sample.rows.count
            sampled = len(self.sample.rows) if count is None else count.sum()
            found.dfs = (dfs * max(self.sides[ROWS].sum(axis=0).max() / sampled, 1)).tolist()
        return [partial(_label_influence, gradient) for gradient in observed]


def label_dependence(gradients: Array, sample: RowBlock) -> list[tuple[float, float]]:
    """For each gradient, 4 x labels: its variance over that with independent labels, and its degrees of freedom.

    These are few where a few rows hold many of the rare labels.
    """
    squares, found = squared_weights(sample), []
    counts = np.ones(len(squares)) if sample.rows.count is None else sample.rows.count
    cell_squares = sample.label_cells.by_label(squares)
    for gradient in gradients:
        terms = _label_influence(gradient, sample) ** 2 * squares
        factor = dependence(terms.sum(), (gradient**2 * cell_squares).sum(), gradient.shape[1])
        found.append((factor, max(float(tail_df(terms.sum(), (terms * terms / counts).sum(), counts.sum())), 2.0)))
    return found


def constant_label_sets(positives: Array, negatives: Array) -> Array:
    """Candidates for the best constant: every label, the commonest, the likely ones, and the best for pooled F1."""
    order = (-positives).argsort(kind="stable")
    found, flagged = positives[order].cumsum(), (positives + negatives)[order].cumsum()
    sizes = [len(positives), 1, (positives > negatives).sum(), (found / (flagged + found[-1])).argmax() + 1]
    return order.argsort() < np.array(sizes)[:, None]


def _cell_influences(hit: Array, missed: Array, taken: Array, truth: Array, pred: Array) -> Array:
    return np.where(truth == pred, hit.take(truth, -1), missed.take(truth, -1) + taken.take(pred, -1))


def _sparse_influence(hit: Array, missed: Array, taken: Array, block: RowBlock) -> Array:
    assert block.pred is not None
    return _cell_influences(hit, missed, taken, block.truth, block.pred)


def _look_ups(tables: Array) -> list[Influence]:
    return [partial(look_up, tables[index]) for index in range(len(tables))]


def look_up(table: Array, block: RowBlock) -> Array:
    return table.take(confusion_cells(block))


def confusion_cells(block: RowBlock) -> Array:
    """Each row's place in the flattened confusion matrix."""
    pred = block.pred
    assert pred is not None
    return block.shared("cell", lambda: block.truth.astype(np.intp) * len(block.spec.classes) + pred)  # type: ignore[no-any-return]


def table_of(influence: Influence) -> Array | None:
    """The influence of a row in each cell of the confusion matrix, if nothing else about the row matters."""
    return influence.args[0] if isinstance(influence, partial) and influence.func is look_up else None


def _label_influence(gradient: Array, block: RowBlock) -> Array:
    return block.label_cells.by_row(gradient)
