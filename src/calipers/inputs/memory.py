"""Arrays and data frames that are already in memory, as a source of one batch."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers.errors import InputError, quoted
from calipers.inputs.arrays import Lists, column_names, read
from calipers.inputs.crossing import CROSS, crossed, is_crossing
from calipers.inputs.labels import Coded
from calipers.inputs.named import NAMED_COLUMNS, ColumnKey
from calipers.inputs.raw import NO_TRUTH, InputColumn, RawBatch, Request, row_number

if TYPE_CHECKING:
    from calipers.inputs.roles import ColumnMapping, Labels

_PEEKED_ROWS = 100_000


@dataclass(frozen=True)
class InMemory:
    batch: RawBatch
    notes: Sequence[str] = ()
    files: Sequence[str] = ()
    repeatable = True

    def batches(self) -> Iterator[RawBatch]:
        yield self.batch


def from_arrays(
    truth: Any, models: Mapping[str, Mapping[str, Any]], named: Mapping[str, Any], needs_truth: bool = True
) -> RawBatch:
    if truth is None and needs_truth:
        raise InputError("Pass the true labels or values first, or a table as `data=`.")
    if not all(model.keys() - {"proxy"} for model in models.values()):
        raise InputError("Pass the predictions: labels or values as `pred=`, or `proba=`, `logits=` or `score=`.")
    predictions = {
        name: {
            role: InputColumn(values, f"{role} of {quoted(name)}" if name else role) for role, values in model.items()
        }
        for name, model in models.items()
    }
    return RawBatch(NO_TRUTH if truth is None else InputColumn(truth, "truth"), predictions, named_arrays(named))


def named_arrays(named: Mapping[str, Any]) -> dict[ColumnKey, InputColumn]:
    columns: dict[ColumnKey, InputColumn] = {}
    for role, raw in named.items():
        if unnamed := NAMED_COLUMNS[role].several:
            for name, values in arrays_by_name(raw, unnamed).items():
                title = role if isinstance(raw, str) else f"{role} {quoted(name)}"
                columns[role, name] = InputColumn(
                    crossed(values, title) if role == "by" and is_crossing(values) else values, title
                )
        else:
            columns[role] = InputColumn(raw, role)
    return columns


def arrays_by_name(columns: Any, default: str) -> dict[str, Any]:
    """One column, a list of them, or a table, by name. Columns without a name are called after `default`."""
    if (names := column_names(columns)) is not None:
        return {str(name): columns[name] for name in names}
    if default == "feature" and isinstance(columns, np.ndarray) and columns.ndim == 2:
        columns = list(columns.T)
    several = (
        isinstance(columns, list | tuple)
        and len(columns)
        and hasattr(columns[0], "__len__")
        and not isinstance(columns[0], str | bytes)
    )
    named: dict[str, Any] = {}
    for number, column in enumerate(columns if several else [columns], 1):
        parts = [getattr(part, "name", None) for part in (column if is_crossing(column) else [column])]
        name = CROSS.join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None
        if not isinstance(name, str) or not name or name in named:
            name = f"{default} {number}" if several else default
        named[name] = column
    return named


class _Records(Mapping[Any, list[Any]]):
    """A dict for each row, as columns. Only those that are asked for are made; a key that a row lacks is missing."""

    def __init__(self, rows: Sequence[Any]) -> None:
        if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
            at = next(index for index, row in enumerate(rows) if not isinstance(row, Mapping))
            raise InputError(f"`data=` is a list of dicts, but {row_number(at)} is a {type(rows[at]).__name__}.")
        self._rows, self._names = rows, dict.fromkeys(chain.from_iterable(rows))

    def __getitem__(self, name: Any) -> list[Any]:
        if name not in self._names:
            raise KeyError(name)
        return [row.get(name) for row in self._rows]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def from_table(table: Any, request: Request) -> InMemory:
    """A pandas, Polars or Arrow table, a structured array, a mapping of columns, or a list of dicts."""
    if isinstance(table, list | tuple) and any(isinstance(row, Mapping) for row in table):
        table = _Records(table)
    names = column_names(table)
    if names is None:
        raise InputError(
            f"`data=` must be a data frame, a table, a list of dicts, a path or a list of paths, "
            f"but is a {type(table).__name__}."
        )
    spelt = {str(name): name for name in names}
    lazy = hasattr(table, "collect")

    nested: dict[str, Callable[[], list[Any]]] = {}

    def stored(name: str, rows: int | None = None) -> Any:
        if name in nested:
            return nested[name]()[:rows]
        if lazy:
            return (table if rows is None else table.head(rows)).select(name).collect()[name]
        return table[spelt[name]] if rows is None else table[spelt[name]][:rows]

    nested |= _nested_columns(list(spelt), request, stored)

    def peek(name: str) -> list[str]:
        return peek_labels(stored(name, _PEEKED_ROWS), name)

    every = [*(str(name) for name in names), *nested]
    roles = roles_in(every, request, peek)
    if not request.needs_truth:
        from calipers.inputs.measures import refuse_mixed_measures
        from calipers.inputs.roles import Header

        refuse_mixed_measures(Header(every, "the data"), request, stored, in_file=False)
    needed = table.select([name for name in roles.needed if name not in nested]).collect() if lazy else table
    return InMemory(roles.batch(lambda name: nested[name]() if name in nested else needed[spelt[name]]), roles.notes)


def _nested_columns(
    names: Sequence[str], request: Request, stored: Callable[[str], Any]
) -> dict[str, Callable[[], list[Any]]]:
    """The fields of the columns of dicts or structs that a dotted name reaches into."""
    from calipers.inputs.nested import dotted_names, entries, names_in, nested_fields, reached, value_at

    def column(cells: Sequence[Any], path: Sequence[Any]) -> list[Any]:
        return [value_at(cell, tuple(path)) for cell in cells]

    dotted = dotted_names(name for name in names_in(request) if name not in names)
    found: dict[str, Callable[[], list[Any]]] = {}
    for name in (name for name in names if reached(name, dotted)):
        own = stored(name)
        cells = own.to_pylist() if hasattr(own, "to_pylist") else list(own)
        for field, path in nested_fields(({name: cell} for cell in cells), entries, dotted).items():
            if field not in names:
                found[field] = partial(column, cells, path[1:])
    return found


def roles_in(names: Sequence[str], request: Request, labels: "Labels") -> "ColumnMapping":
    """The roles of a data frame's columns."""
    from calipers.inputs.roles import find_roles

    roles = find_roles(request, names, "the data", labels)
    for name in roles.needed:
        if names.count(name) > 1:
            raise InputError(f"The data has more than one column called {quoted(name)}. Drop or rename the others.")
    return roles


def peek_labels(column: Any, name: str) -> list[str]:
    """The distinct values of some rows of a column, as text."""
    data = read(column, f"column {quoted(name)}").data
    values = (
        data.items.values
        if isinstance(data, Lists)
        else data.values
        if isinstance(data, Coded)
        else set(np.asarray(data).ravel().tolist())
    )
    return [str(value) for value in values if not (value is None or (isinstance(value, float) and math.isnan(value)))]
