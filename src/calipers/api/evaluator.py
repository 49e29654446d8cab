"""Evaluation of rows that arrive in batches or on several machines."""

from collections.abc import Mapping
from dataclasses import replace
from threading import RLock
from typing import Any, Unpack

from calipers.api.pipeline import make_report
from calipers.api.results import Report
from calipers.api.signatures import EvaluatorArguments, UpdateArguments, refuse_unknown, spelt_out
from calipers.api.sources import (
    column_names_of,
    engine_of,
    is_crossed_names,
    options_of,
    predictions_of,
    require_roles,
    stated,
)
from calipers.atomic import PathLike
from calipers.errors import InputError, listed
from calipers.execution.accumulator import Accumulator
from calipers.execution.engine import Local, accumulate
from calipers.formulas.selection import require_summarisable
from calipers.inputs.arguments import ColumnLike, DataLike
from calipers.inputs.arrays import column_names
from calipers.inputs.crossing import CROSS
from calipers.inputs.memory import arrays_by_name, from_arrays
from calipers.inputs.named import NAMED_COLUMNS
from calipers.inputs.options import OPTIONS
from calipers.inputs.proxies import NEEDS_TWO_READINGS
from calipers.inputs.raw import Names
from calipers.inputs.resolve import require_one_reading
from calipers.inputs.tasks import VALUES


@spelt_out
class Evaluator:
    """A running evaluation. Any split of the rows, in any order, gives the report that `evaluate` gives.

    A column such as `by` or `weight` is given here by its name, for the updates that pass `data`.

    Args:
        cluster: Refused, since clusters need the rows twice.
        **arguments: Names of columns, and the options of `evaluate`. `help(Evaluator)` describes each.

    Examples:
        >>> import calipers as cp
        >>> running = cp.Evaluator(threshold=0.3)
        >>> for _ in range(25):
        ...     _ = running.update([0, 1, 1, 0], proba=[0.2, 0.9, 0.4, 0.6])
        >>> running.report()["accuracy"].value
        0.75
    """

    def __init__(self, **arguments: Unpack[EvaluatorArguments]) -> None:
        refuse_unknown(Evaluator.__init__, arguments)
        for name in stated(arguments, OPTIONS):
            if not OPTIONS[name].summarised:
                raise InputError(f"`{name}=` needs the rows, and an Evaluator keeps only summaries. Use `evaluate`.")
        require_one_reading(options_of(arguments))
        for role, raw in _named_columns(arguments).items():
            names = raw if NAMED_COLUMNS[role].several and isinstance(raw, list | tuple) else [raw]
            if not all(isinstance(name, str | int) or is_crossed_names(name) for name in names):
                raise InputError(f"An Evaluator's `{role}=` names a column. Pass each batch's values to `update`.")
        self._accumulator = Accumulator(options_of(arguments), columns=column_names_of(arguments))
        # A report or a save merges the summaries in place, and may come from another thread than the updates.
        self._lock = RLock()
        require_summarisable(self._accumulator.options, "an Evaluator keeps only summaries")

    @spelt_out
    def update(
        self,
        truth: ColumnLike | None = None,
        pred: ColumnLike | None = None,
        *,
        data: DataLike | None = None,
        **arguments: Unpack[UpdateArguments],
    ) -> "Evaluator":
        """Add rows, given as for `evaluate`.

        Args:
            truth: The true labels or values.
            pred: Predicted labels or values.
            data: A frame, files, or a Dask or Spark frame, whose columns the other arguments then name.
            cluster: Refused, since clusters need the rows twice.
            **arguments: Scores and other columns. `help(Evaluator.update)` describes each.

        Returns:
            This Evaluator.

        Raises:
            InputError: With the place and the fix. Everything is then as it was.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([0, 1], [0, 1]).update(data={"label": [1], "pred": [0]})
            <Evaluator of 3 rows>
        """
        refuse_unknown(Evaluator.update, arguments)
        with self._lock:
            self._add(truth, pred, data, arguments)
        return self

    def _add(self, truth: Any, pred: Any, data: Any, arguments: UpdateArguments) -> None:
        running, models, columns = self._accumulator, {"": predictions_of(pred, arguments)}, _named_columns(arguments)
        if "values" in models[""] and running.options.task is None and running.profile is None:
            started = self._of(replace(running, options=replace(running.options, task=VALUES.name)))
            self._accumulator = started.update(truth, pred, data=data, **arguments)._accumulator
            return
        if data is None and running.columns:
            columns |= _under_their_names(columns, running.columns)
        if data is None and running.options.needs_truth and running.columns.keys() <= columns.keys():
            require_roles(truth, models, running.options)
            running.add(from_arrays(truth, models, columns), own=True)  # as below, in less time
            return
        engine, in_memory = engine_of(data, truth, models, {**running.columns, **columns}, running.options)
        if in_memory and isinstance(engine, Local):
            running.add(next(engine.source.batches()), own=True)
        else:
            running = self._accumulator = running.merge(accumulate(engine, running.options).flushed())
            running.complete()
        running.notes += tuple(note for note in engine.notes if note not in running.notes)

    def reset(self) -> "Evaluator":
        """Forget the rows, as at the start of an epoch. The options stay, and earlier reports do not change.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([0, 1], [0, 1]).reset()
            <Evaluator of 0 rows>
        """
        with self._lock:
            self._accumulator = Accumulator(self._accumulator.options, columns=self._accumulator.columns)
        return self

    def merge(self, *others: "Evaluator") -> "Evaluator":
        """A new Evaluator with the rows of all. None of them changes.

        Args:
            *others: Evaluators with the same options.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([0, 1], [0, 1]).merge(cp.Evaluator().update([1], [0]))
            <Evaluator of 3 rows>
        """
        merged = self._snapshot()
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(f"Only an Evaluator can be merged, not a {type(other).__name__}.")
            with other._lock:
                merged = merged.merge(other._accumulator)
        merged.complete()
        return self._of(merged)

    def report(self) -> Report:
        """The report on the rows so far. More may follow.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([1.5, 2.5], [2.0, 2.0]).report()["mae"].value
            0.5
        """
        with self._lock:
            return make_report(self._accumulator.finish(), self._accumulator.options, self._accumulator.notes)

    def save(self, path: PathLike) -> None:
        """Write the summaries, atomically. They hold the scores, but no row's position or other columns.

        Args:
            path: Where to write. The command knows a summary by the ending .calipers.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([0, 1], [0, 1]).save("monday.calipers")
        """
        from calipers.execution.storage import save

        with self._lock:
            save(self._accumulator, path)

    @classmethod
    def load(cls, path: PathLike) -> "Evaluator":
        """Read what `save` or `calipers summarize` wrote. It can be updated and merged like any other.

        Args:
            path: The saved summary.

        Examples:
            >>> import calipers as cp
            >>> cp.Evaluator().update([0, 1], [0, 1]).save("monday.calipers")
            >>> cp.Evaluator.load("monday.calipers").update([1], [0])
            <Evaluator of 3 rows>
        """
        from calipers.execution.storage import load

        return cls._of(load(path))

    @classmethod
    def _of(cls, accumulator: Accumulator) -> "Evaluator":
        evaluator = cls()
        evaluator._accumulator = accumulator
        return evaluator

    def _snapshot(self) -> Accumulator:
        """The rows so far. It shares their arrays, and later updates leave it alone."""
        with self._lock:
            return self._accumulator.merge(Accumulator(self._accumulator.options))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_lock"}
        return state | {"_accumulator": self._snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock())

    def __repr__(self) -> str:
        profile = self._accumulator.profile
        return f"<Evaluator of {profile.rows if profile else 0:,} rows>"


def _named_columns(arguments: Mapping[str, Any]) -> dict[str, Any]:
    if arguments.get("proxy") is not None:
        raise InputError(NEEDS_TWO_READINGS)
    if arguments.get("id") is not None:
        raise InputError("An Evaluator keeps no row's `id=`. Pass it to `evaluate`, or to `calipers summarize`.")
    columns = stated(arguments, NAMED_COLUMNS)
    for role in columns:
        if reason := NAMED_COLUMNS[role].not_in_streams:
            raise InputError(reason)
    return columns


def _under_their_names(columns: Mapping[str, Any], names: Mapping[str, Names]) -> dict[str, Any]:
    """A batch's arrays for roles such as `by`, under the names that the Evaluator has for them."""
    renamed = {}
    for role, own in names.items():
        if (unnamed := NAMED_COLUMNS[role].several) and column_names(columns.get(role)) is None:
            arrays = list(arrays_by_name(columns[role], unnamed).values()) if role in columns else []
            if len(arrays) != len(own):
                has = f"slices by {listed(own)}" if role == "by" else f"has the {role} {listed(own)}"
                raise InputError(f"This Evaluator {has}. Pass an array for each as `{role}=`, or pass `data=`.")
            renamed[role] = dict(zip(own, arrays, strict=True))
        elif role == "by" and any(CROSS in name for name in own):
            table, given = columns[role], column_names(columns[role]) or ()
            parts = {name: [name] if name in given else name.split(CROSS) for name in own}
            if lacking := [part for each in parts.values() for part in each if part not in given]:
                raise InputError(f"This Evaluator slices by {listed(own)}, but `by=` has no {listed(lacking)}.")
            renamed[role] = {n: table[n] if n in given else tuple(table[p] for p in each) for n, each in parts.items()}
    return renamed
