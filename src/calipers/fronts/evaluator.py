"""Evaluation of rows that arrive in batches or on several machines."""

from collections.abc import Mapping
from typing import Any

from calipers.atomic import PathLike
from calipers.errors import InputError
from calipers.fronts.api import given_roles, request_of
from calipers.fronts.pipeline import make_report
from calipers.fronts.results import Report
from calipers.inputs.memory import column_names, from_arrays, from_table
from calipers.inputs.options import Options
from calipers.summaries.accumulator import Accumulator

NO_CLUSTERS = (
    "Clusters need a second pass over the rows, and a stream or a saved summary cannot be read twice. "
    "Save the rows to files, and evaluate those with `cluster=`."
)


class Evaluator:
    """A running evaluation. Any split of the rows, in any order, gives the report that `evaluate` gives.

    The options are those of `evaluate`. `by`, `weight` and `count` name columns for updates that pass `data`.
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        classes: Any = None,
        task: str | None = None,
        threshold: float | str | None = None,
        costs: Mapping[str, float] | None = None,
        beta: float | None = None,
        by: Any = None,
        weight: str | None = None,
        count: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        missing: str = "error",
        primary: str | None = None,
    ) -> None:
        if cluster is not None:
            raise InputError(NO_CLUSTERS)
        self._accumulator = Accumulator(
            Options.parse(task, positive, classes, threshold, costs, beta, level, missing, primary)
        )
        self._columns = (by, weight, count)

    def update(
        self,
        truth: Any = None,
        pred: Any = None,
        *,
        proba: Any = None,
        logits: Any = None,
        score: Any = None,
        confidence: Any = None,
        data: Any = None,
        by: Any = None,
        weight: Any = None,
        count: Any = None,
        cluster: Any = None,
    ) -> "Evaluator":
        """Add a batch, given as for `evaluate`. A batch that raises `InputError` leaves everything as it was."""
        if cluster is not None:
            raise InputError(NO_CLUSTERS)
        models = {"": given_roles(pred, proba, logits, score, confidence)}
        rest = [
            default if own is None else own for own, default in zip((by, weight, count), self._columns, strict=True)
        ]
        if data is not None:
            given = from_table(data, request_of(truth, models, [*rest, None], self._accumulator.options)).given
        else:
            if isinstance(self._columns[0], str) and by is not None and column_names(by) is None:
                rest[0] = {self._columns[0]: by}
            given = from_arrays(truth, models, rest[0], rest[1], rest[2], None)
        self._accumulator.add(given, own=True)
        return self

    def merge(self, *others: "Evaluator") -> "Evaluator":
        """A new Evaluator with the rows of all. None of them changes."""
        merged = self._accumulator.merge(Accumulator(self._accumulator.options))
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(f"Only an Evaluator can be merged, not a {type(other).__name__}.")
            merged = merged.merge(other._accumulator)
        evaluator = self._of(merged)
        evaluator._columns = self._columns
        return evaluator

    def report(self) -> Report:
        """The report on the rows so far. More may follow."""
        return make_report(self._accumulator.finish(), self._accumulator.options)

    def save(self, path: PathLike) -> None:
        """Write the summaries, atomically. They hold the scores, but no row's position or other columns."""
        from calipers.summaries.storage import save

        save(self._accumulator, path)

    @classmethod
    def load(cls, path: PathLike) -> "Evaluator":
        from calipers.summaries.storage import load

        return cls._of(load(path))

    @classmethod
    def _of(cls, accumulator: Accumulator) -> "Evaluator":
        evaluator = cls()
        evaluator._accumulator = accumulator
        return evaluator

    def __repr__(self) -> str:
        evidence = self._accumulator.evidence
        return f"<Evaluator of {evidence.rows if evidence else 0:,} rows>"
