"""From rows to their summary. Values, a regression and a classifier each keep their own parts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calipers.blocks import BLOCK, Array, map_blocks, map_threads, side_by_side
from calipers.inputs.labels import code_type
from calipers.inputs.rows import Rows
from calipers.inputs.sparse import Sparse
from calipers.inputs.spec import Spec
from calipers.summaries.confusion import Confusion, LabelCounts
from calipers.summaries.error_costs import amount_rankings, amounts_by_label
from calipers.summaries.joint_moments import JointMoments
from calipers.summaries.label_cells import LabelCells
from calipers.summaries.label_sets import LabelSets
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.merging import merge_rankings
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.residual_histogram import ResidualHistogram
from calipers.summaries.residuals import PAIRS, TERMS, residuals
from calipers.summaries.row_block import RowBlock
from calipers.summaries.sample import Sample, label_factors
from calipers.summaries.summary import Grid, Summary
from calipers.summaries.unsorted import SELECTED_FROM, Unsorted

#: Some of a `Summary`'s fields.
Parts = dict[str, Any]


def summarise(rows: Rows, spec: Spec, grid: Grid, whole: bool, final: bool = False) -> Summary:
    """Of one or more rows. Only the `whole` input, and no slice, keeps what figures and the gain need.

    A `final` summary will not be saved and is unlikely to be merged, so it may leave a regression's errors unsorted.
    """
    if spec.task.classifies:
        parts = _of_classes(rows, spec, grid)
    elif spec.task.has_truth:
        parts = _of_regression(rows, spec, grid, whole, final)
    else:
        parts = _of_values(rows, spec, grid, whole)
    return Summary(len(rows) if rows.count is None else int(rows.count.sum()), **parts)


def _ranking(
    rows: Rows,
    dropped_bits: int | None,
    scores: Array,
    positive: Array | None = None,
    probabilities: bool = False,
    at: Array | None = None,
) -> Ranking:
    arrays = [scores, positive, None if rows.weight is None else rows.mass, rows.count]
    if at is not None:
        arrays = [None if array is None else array[at] for array in arrays]
    exact = Ranking.build(*arrays, probabilities=probabilities)  # type: ignore[arg-type]
    return merge_rankings([exact], dropped_bits) if dropped_bits else exact


def _moments(block: RowBlock, pairs: tuple[tuple[str, str], ...] = ()) -> list[Moments]:
    return [Moments.build(terms, block.rows.weight, block.rows.count, pairs) for terms in block.terms]


def _merged(blocks: Sequence[Sequence[Moments]]) -> tuple[Moments, ...]:
    return tuple(map(Moments.merge, zip(*blocks, strict=True)))


def moments_of(rows: Rows, spec: Spec) -> tuple[Moments, ...]:
    """A summary's `moments` alone, of a regression or of a classifier's scores."""
    pairs = () if spec.task.classifies else PAIRS
    width = min(rows.width, 4) * (1 if rows.weight is None else 2) if pairs else max(1, rows.row_size // 2)
    return _merged(map_blocks(lambda at: _moments(RowBlock(rows[at], spec, None), pairs), len(rows), width))


def _of_values(rows: Rows, spec: Spec, grid: Grid, whole: bool) -> Parts:
    assert rows.pred is not None
    moments = _merged(map_blocks(lambda at: _moments(RowBlock(rows[at], spec, None)), len(rows), 1))
    return {"moments": moments, "rankings": (_ranking(rows, grid.get("rankings"), rows.pred[:, 0]),) if whole else ()}


def _of_regression(rows: Rows, spec: Spec, grid: Grid, whole: bool, final: bool) -> Parts:
    assert rows.pred is not None
    targets = list(zip(rows.truth.T, rows.pred.T, strict=True))
    selects = final and len(rows) >= SELECTED_FROM and rows.weight is None and rows.count is None
    keep = Unsorted if selects and not grid.get("errors") else partial(_ranking, rows, grid.get("errors"))

    def ranked() -> Parts:
        return {
            "errors": tuple(keep(_absolute_errors(*target)) for target in targets),
            "truths": tuple(_ranking(rows, grid.get("truths"), truth) for truth, _ in targets),
        }

    def binned() -> tuple[ResidualHistogram, ...]:
        return tuple(ResidualHistogram.build(*target, rows.mass) for target in targets if whole)

    # Binning needs the GIL most, so it runs beside the sorts. Both threads then take stretches of the moments.
    step = BLOCK * (len(rows) // (16 * BLOCK) + 1)
    stretches = [rows[at : at + step] for at in range(0, len(rows), step)] if len(rows) > 2 * BLOCK else [rows]
    jobs: list[Callable[[], Any]] = [ranked, binned, *(partial(moments_of, stretch, spec) for stretch in stretches)]
    rankings, histograms, *summed = side_by_side(jobs, rows.truth.size)
    moments = _merged(summed)
    parts: Parts = {**rankings, "moments": moments, "histograms": histograms}
    if any(metric.reads_joint_moments for metric in spec.metrics):
        parts["joint"] = tuple(JointMoments.build(*target, rows.weight, rows.count) for target in targets)
    # It shows how targets move together, and how a requested term moves with that of the best constant.
    if len(targets) > 1 or (whole and moments[0].names != TERMS):
        parts["sample"] = Sample.build(rows)
    return parts


def _absolute_errors(truth: Array, pred: Array) -> Array:
    sizes = np.empty(len(truth))
    map_blocks(lambda block: np.abs(residuals(truth[block], pred[block]), out=sizes[block]), len(truth))
    return sizes


def _of_classes(rows: Rows, spec: Spec, grid: Grid) -> Parts:
    classes, by_column = len(spec.classes), rows.score is not None and not spec.one_score
    threshold, pred = None if isinstance(spec.threshold, str) else spec.threshold, rows.pred
    derives_pred = pred is None and (threshold is not None or (spec.positive is None and spec.single_label))
    if derives_pred:
        pred = np.empty(rows.truth.shape, bool if threshold is not None else code_type(classes))
    has_top = spec.uses_confidence or (by_column and spec.single_label and spec.probabilistic)
    # Each column's scores are written side by side as they go by, since ranking reads a column at a time.
    columns = np.empty((0, 0))
    if by_column:
        columns = np.empty((classes, len(rows)), RowBlock(rows[:1], spec, threshold).ranked.dtype)

    def scan(at: slice) -> tuple[list[Moments], tuple[Array, Array] | None, Moments | None]:
        block = RowBlock(rows[at], spec, threshold)
        if derives_pred:
            pred[at] = block.pred  # type: ignore[index]
        if by_column:
            columns[:, at] = block.ranked.T
        return _moments(block), block.top_label if has_top else None, _per_cell(block)

    def rank_column(k: int) -> Ranking:
        positive = rows.truth == k if spec.single_label else rows.truth[:, k]
        measured = None if rows.measured is None else rows.measured[:, k]
        return _ranking(rows, grid.get("rankings"), columns[k], positive, spec.kind == "proba", measured)

    moments, tops, per_cell = zip(*map_blocks(scan, len(rows), max(1, rows.row_size // 2)), strict=True)
    parts: Parts = {"moments": _merged(moments), "per_cell": per_cell[0] and Moments.merge(per_cell)}
    if pred is not None and spec.single_label:
        parts["counts"] = Confusion.build(rows.truth, pred, classes, rows.weight, rows.count)
        if rows.amount is not None:
            parts["counts"] = replace(parts["counts"], amounts=amounts_by_label(rows, pred))
    elif pred is not None:
        parts |= _of_label_sets(rows, pred, spec)
    if by_column:
        parts["rankings"] = tuple(map_threads(rank_column, range(classes), columns.size))
        parts["sample"] = Sample.build(rows if spec.uses_pred else replace(rows, pred=None))
    elif rows.score is not None:
        parts["rankings"] = (_ranking(rows, grid.get("rankings"), rows.score, rows.truth, spec.kind == "proba"),)
        if rows.amount is not None:
            parts["amounts"] = amount_rankings(rows, grid.get("rankings", 0), spec.kind == "proba")
    if has_top:
        confidence, right = map(np.concatenate, zip(*tops, strict=True))
        parts["top"] = (_ranking(rows, grid.get("top"), confidence, right, probabilities=True),)
    return parts


def _per_cell(block: RowBlock) -> Moments | None:
    if block.share is None or not block.spec.probabilistic:
        return None
    weight = block.share if block.rows.weight is None else block.share * block.rows.weight
    return Moments.build(block.terms[0], weight, block.rows.count)


def _of_label_sets(rows: Rows, pred: Array, spec: Spec) -> Parts:
    parts: Parts = {"counts": _label_counts(rows, pred)}
    if rows.measured is None:  # with gaps in the sets, the best constant one is not known
        parts["label_sets"] = LabelSets.build(rows.truth, rows.mass, label_factors(spec.classes))
    if rows.score is None:
        parts["sample"] = Sample.build(rows, label_factors(spec.classes))
    return parts


def _label_counts(rows: Rows, pred: Array) -> LabelCounts:
    if rows.measured is None and not isinstance(rows.truth, Sparse):
        return LabelCounts.build(rows.truth, pred, rows.weight, rows.count)

    def tally(block: slice) -> LabelCounts:
        part = rows[block]
        return LabelCounts.of_cells(LabelCells.of(part.truth, pred[block], part.measured), part.weight, part.count)

    if not isinstance(rows.truth, Sparse):
        return LabelCounts.merge(map_blocks(tally, len(rows), rows.width))
    step = max(BLOCK, 4 * rows.width)  # each block makes a table of all the labels, which must not outweigh its rows
    blocks = [slice(start, start + step) for start in range(0, len(rows), step)]
    return LabelCounts.merge(map_threads(tally, blocks, len(rows)))
