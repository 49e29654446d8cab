"""Tables with a row for each measure of an example. Their values are no samples of it, and their mean is no result."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, listed, quoted
from calipers.inputs.arrays import read
from calipers.inputs.labels import Coded
from calipers.inputs.nested import name_parts, names_in
from calipers.inputs.raw import Request
from calipers.inputs.roles import Header, folded

_MEASURES = ("filter", "metric", "metric_name", "measure", "scorer")
#: Looked at only where no id is named.
_IDS = ("doc_id", "task_id", "question_id", "example_id", "sample_id", "id")
#: How many examples of a stream are remembered, at 16 bytes each, and how many measures' names for the error.
REMEMBERED, _NAMED = 1 << 19, 1000


def measure_columns(header: Header, request: Request) -> list[str]:
    """The columns that may name a measure, and to which the user has given no role."""
    asked = name_parts(names_in(request))
    return [] if request.needs_truth else [name for name in header.spelt_out(_MEASURES) if folded(name) not in asked]


def example_columns(header: Header, request: Request) -> list[str]:
    """The id, if there is one, and then any column of models."""
    ids = header.spelt_out(request.columns.get("id", _IDS))[:1]
    return ids and [*ids, *header.spelt_out(request.columns.get("model", ()))]


def refuse_mixed_measures(header: Header, request: Request, fetch: Callable[[str], Any], in_file: bool) -> None:
    """`fetch` gives a column, with all the rows of each id."""
    ids = example_columns(header, request)
    for name in measure_columns(header, request) if ids else ():
        if not isinstance(measures := read(fetch(name), name).data, Coded):
            continue
        measures = measures.used()
        if len(measures.values) < 2 or all(_is_number(value) for value in measures.values):
            continue
        keys = [_codes(fetch(key), key) for key in ids]
        order = np.lexsort(keys)
        same = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        if (same & (np.diff(measures.codes[order]) != 0)).any():
            raise _mixed(header, ids[0], name, [str(value) for value in measures.values], in_file)


class StreamedMeasures:
    """The same check on one column of measures, a batch at a time.

    It remembers the examples with the least hashes (bottom-k sampling), so an example is kept with all its rows or
    not at all, however far apart they come. Up to `REMEMBERED` examples, that is every one.
    """

    def __init__(self, header: Header, ids: Sequence[str], name: str) -> None:
        self._header, self._ids, self._name = header, ids, name
        self._examples, self._measures = np.empty(0, np.uint64), np.empty(0, np.uint64)
        self._found: dict[str, None] = {}
        self._has_words = self._is_mixed = False

    def add(self, fetch: Callable[[str], Any]) -> None:
        if not isinstance(column := read(fetch(self._name), self._name).data, Coded):
            return
        column = column.used()
        self._found = dict.fromkeys([*self._found, *map(str, column.values)][:_NAMED])
        self._has_words = self._has_words or not all(_is_number(value) for value in column.values)
        examples, measures = np.zeros(len(column), np.uint64), _hashes(column)
        for key in self._ids:
            examples = examples * np.uint64(0x9E3779B97F4A7C15) + _hashes(_flat(fetch(key), key))
        kept = examples <= self._examples[-1] if len(self._examples) == REMEMBERED else slice(None)
        examples, measures = np.append(self._examples, examples[kept]), np.append(self._measures, measures[kept])
        order = examples.argsort(kind="stable")
        examples, measures = examples[order], measures[order]
        again = examples[1:] == examples[:-1]
        self._is_mixed |= bool((again & (measures[1:] != measures[:-1])).any())
        if self._is_mixed and self._has_words:
            raise _mixed(self._header, self._ids[0], self._name, list(self._found), in_file=False)
        firsts = np.append(True, ~again).nonzero()[0][:REMEMBERED]
        self._examples, self._measures = examples[firsts], measures[firsts]


def _hashes(data: Coded | Array) -> Array:
    """The same for a value in every batch. Python salts the hash of text, but one process reads the whole stream."""
    if not isinstance(data, Coded):
        values, codes = np.unique(data, return_inverse=True)
        data = Coded(codes, values.tolist())
    texts = (str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in data.values)
    return np.fromiter(map(hash, texts), np.int64).view(np.uint64)[data.codes]


def _mixed(header: Header, example: str, name: str, found: Sequence[str], in_file: bool) -> InputError:
    keep = f"`where={quoted(f'{name}={found[0]}')}`" if in_file else "a filter on the table"
    return InputError(
        f"In {header.where}, one {quoted(example)} has rows for more than one {quoted(name)}: "
        f"{listed(found, 5)}. Their mean would mix different measures.\nKeep one with {keep}, or pass "
        f"`by={quoted(name)}` to see each beside that mean."
    )


def _is_number(value: object) -> bool:
    try:
        float(str(value))
    except ValueError:
        return False
    return True


def _codes(column: Any, name: str) -> Array:
    data = _flat(column, name)
    return data.codes if isinstance(data, Coded) else np.unique(data, return_inverse=True)[1]


def _flat(column: Any, name: str) -> Coded | Array:
    data = read(column, f"column {quoted(name)}").data
    if isinstance(data, Coded) or (isinstance(data, np.ndarray) and data.ndim == 1):
        return data
    raise InputError(f"Column {quoted(name)} must have one value on each row, not several.")
