"""The rows with the largest loss: those that `worst=` asks for, and the few that a finding is about."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.analyses.row_losses import RowLoss, increase, loss_of, shared_loss
from calipers.blocks import Array
from calipers.execution.passes import reader_of, run_steps
from calipers.inference.row_pass import InBlocks, Steps, together
from calipers.inference.scored_rows import ScoredRows
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded
from calipers.inputs.raw import row_number
from calipers.results.plain import to_plain
from calipers.summaries.row_block import RowBlock
from calipers.summaries.slicing.slices import MISSING

#: One row of the table, as JSON stores it.
Row: TypeAlias = dict[str, Any]
#: Gives at most so many of a model's rows with the largest loss, without ids or features.
FindRows: TypeAlias = Callable[[Callable[[RowBlock], Array], int], list[Row]]

#: Finding a row's line means reading its file again, so only this many get theirs.
MOST_PLACES = 100


def analyse_worst(first: FirstPass) -> Steps[Analysis]:
    if not (count := first.options.worst):
        return _Worst(first, {}, {}, [])
    losses = {model: loss_of(own) for model, own in first.models.items()}
    steps: dict[Any, Steps[list[Row]]] = {
        model: _worst(model, partial(loss.of, model), count, True) for model, loss in losses.items()
    }
    old, *challengers = first.models
    for new in challengers:
        if shared := shared_loss(first.models[old], first.models[new]):
            steps[old, new] = _worst(new, partial(increase, shared, old, new), count, True, old)
    found = yield from together(steps)
    regressions = [{"model": new} | row for new in challengers for row in found.pop((old, new), ())]
    return _Worst(first, found, losses, regressions)


@dataclass(frozen=True, eq=False)
class _Worst(Analysis):
    first: FirstPass
    rows: Mapping[str, list[Row]]
    losses: Mapping[str, RowLoss]
    regressions: list[Row]

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        return {"worst_rows": self.rows[model], "worst_loss": self.losses[model].name} if self.rows else {}

    def for_findings(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        """Rows that were let go are not read again for a finding's sake."""
        return {} if self.first.summarised.batches is None else {"find_rows": partial(self._held, model)}

    def for_comparison(self, evaluation: Evaluation) -> Mapping[str, Any]:
        return {"worst_rows": self.regressions} if self.rows else {}

    def _held(self, model: str, loss: Callable[[RowBlock], Array], count: int) -> list[Row]:
        read = reader_of(self.first.summarised.batches, None, self.first.options)
        steps = _worst(model, lambda rows: (loss(rows.block(model)), None), count, False)
        return run_steps(steps, partial(read, self.first.scorings))


#: Each row's loss and, where many are equal, what puts the worse ones first.
_Loss: TypeAlias = Callable[[ScoredRows], tuple[Array, Array | None]]


def _worst(model: str, loss: _Loss, count: int, asked: bool, reference: str | None = None) -> Steps[list[Row]]:
    """One reading finds the rows, and the next describes them."""
    top: _Top = yield InBlocks(_Largest(loss, count))
    if not len(top.loss):
        return []
    described = yield _Describe(model, reference, top, asked)
    shares = (top.loss * top.mass / top.total).tolist()
    ordered = (described[rank] for rank in range(len(shares)))
    return [
        to_plain(row | {"loss": own, "share": share} | more)
        for (row, more), own, share in zip(ordered, top.loss.tolist(), shares, strict=True)
    ]


class _Top(NamedTuple):
    total: float  #: of the losses of all the rows, by mass
    loss: Array
    tie: Array
    position: Array
    token: Array  #: which of the rows at that position it is
    mass: Array


def _tokens(rows: ScoredRows, at: Array) -> Array:
    """Each row's number among the tokens of its example."""
    if rows.batch.tokens is None:
        return np.zeros(len(at), np.int64)
    starts, index = rows.batch.example_starts, at + rows.at.start if isinstance(rows.at, range) else rows.at[at]
    return index - starts[starts.searchsorted(index, "right") - 1]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class _Largest:
    """The pass that keeps the largest losses above 0, and of equal ones the earliest."""

    loss: _Loss
    count: int

    def build(self, rows: ScoredRows) -> _Top:
        loss, tie = self.loss(rows)
        least = np.partition(loss, -self.count)[-self.count] if len(loss) > self.count else -np.inf
        at = np.flatnonzero((loss >= least) & (loss != 0))
        total, ties = float((np.abs(loss) * rows.mass).sum()), np.zeros(len(at)) if tie is None else tie[at]
        return self.merge([_Top(total, loss[at], ties, rows.positions[at], _tokens(rows, at), rows.mass[at])])

    def merge(self, parts: Sequence[_Top]) -> _Top:
        totals, *arrays = zip(*parts, strict=True)
        loss, tie, position, token, _ = columns = [np.concatenate(own) for own in arrays]
        order = np.lexsort((token, position, -tie, -loss))[: self.count]
        return _Top(sum(totals), *(column[order] for column in columns))


@dataclass(frozen=True, eq=False)
class _Describe:
    """The pass that gives each chosen row's cells, by its rank: those before its loss, and those after."""

    model: str
    reference: str | None
    top: _Top
    asked: bool

    def build(self, rows: ScoredRows) -> dict[int, tuple[Row, Row]]:
        ranks = {key: rank for rank, key in enumerate(zip(self.top.position, self.top.token, strict=True))}
        at = np.flatnonzero(np.isin(rows.positions, self.top.position))
        keys = zip(rows.positions[at], _tokens(rows, at), strict=True)
        chosen = {int(index): ranks[key] for index, key in zip(at, keys, strict=True) if key in ranks}
        if not chosen:
            return {}
        own, order = rows[np.array(list(chosen))], list(chosen.values())
        before, after = self._columns(own, order)
        return {
            rank: (
                {name: cells[k] for name, cells in before.items()},
                {name: cells[k] for name, cells in after.items()},
            )
            for k, rank in enumerate(order)
        }

    def merge(self, parts: Sequence[dict[int, tuple[Row, Row]]]) -> dict[int, tuple[Row, Row]]:
        return {rank: row for part in parts for rank, row in part.items()}

    def _columns(self, rows: ScoredRows, ranks: Sequence[int]) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
        block, named = rows.block(self.model), rows.batch.columns if self.asked else {}
        before: dict[str, list[Any]] = {"row": rows.positions.tolist()}
        if self.asked:
            places = [rows.place(k) if rank < MOST_PLACES else None for k, rank in enumerate(ranks)]
            before["place"] = [
                None if p == row_number(row) else p for p, row in zip(places, before["row"], strict=True)
            ]
        if "id" in named:
            before["id"] = _cells(rows.column("id"))
        if block.spec.task.has_truth:
            before["truth"] = _outcomes(block, block.truth)
        if self.reference is not None:
            before["reference"] = _predictions(rows.block(self.reference))
        before["prediction" if block.spec.task.has_truth else "value"] = _predictions(block)
        if block.spec.single_label and block.spec.probabilistic and not block.spec.one_score:
            before["probability of truth"] = block.probabilities[np.arange(len(rows)), block.truth].tolist()
        taken = {*before, "loss", "share", "model"}
        after = {
            key[1] if key[1] not in taken else " ".join(key): _cells(rows.column(key))
            for key in named
            if isinstance(key, tuple)
        }
        return before, after


def _cells(column: Field) -> list[Any]:
    data = column.data
    cells = [data.values[code] for code in data.codes] if isinstance(data, Coded) else column.numbers.tolist()
    cells = [cell if isinstance(cell, str | int | float) else _text(cell) for cell in cells]
    absent = np.zeros(len(cells), bool) if column.absent is None else column.absent
    return [None if gone else cell for cell, gone in zip(cells, absent, strict=True)]


def _text(cell: Any) -> str:
    """A tuple holds the values of crossed columns."""
    parts = cell if isinstance(cell, tuple) else [cell]
    return " + ".join(MISSING if part is None else str(part) for part in parts)


def _outcomes(block: RowBlock, values: Array) -> list[Any]:
    """The truth or the predictions as the user knows them: labels, lists of labels, or numbers."""
    spec = block.spec
    if spec.single_label:
        return [spec.classes[code] for code in values.astype(np.intp)]
    if spec.task.label_sets:
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        return [[spec.classes[code] for code in np.flatnonzero(row)] for row in dense]
    return (values[:, 0] if values.shape[1] == 1 else values).tolist()  # type: ignore[no-any-return]


def _predictions(block: RowBlock) -> list[Any]:
    """The one score of each row, or else its label; or, where scores have no threshold, all of them."""
    if block.spec.one_score or block.pred is None:
        return block.ranked.tolist()  # type: ignore[no-any-return]
    return _outcomes(block, block.pred)
