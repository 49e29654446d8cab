"""Whatever holds an argument's values, opened by the reader that `evaluate` uses."""

import struct
from collections.abc import Callable
from itertools import chain, starmap
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, counted
from calipers.inputs.arrays import Lists, read
from calipers.inputs.columns import match_names
from calipers.inputs.labels import Coded, canonical

_LIST_PIECE = 4096
_READY = frozenset(map(np.dtype, ("float64", "float32", "int64", "int32", "uint8", "bool")))


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def refuse_rows(bad: Array, name: str, what: str) -> None:
    """Raise if any entry of a vector or matrix is flagged."""
    if count := int(np.count_nonzero(bad)):
        raise InputError(f"`{name}` has {counted(count, 'value')} {what}, the first in row {bad.nonzero()[0][0]}.")


def unpack(values: Any, name: str) -> Array | Coded:
    """A vector or matrix of numbers, or coded text. It has rows and no nulls, but floats may be NaN."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in _READY and len(values):
        return values
    if type(values) is list and values and (packed := _pack_list(values)) is not None:
        return packed
    found = read(_plain_frame(values), f"`{name}`")
    if not len(found.data):
        raise InputError(f"`{name}` is empty.")
    if found.absent is not None:
        refuse_rows(found.absent, name, "missing")
    if isinstance(found.data, Lists):
        raise InputError(f"`{name}` holds lists of labels. Give one label a row, or a matrix with a column for each.")
    return found.data


def _plain_frame(values: Any) -> Any:
    """A Polars frame of complete numbers converts faster by itself than column by column through Arrow."""
    if type(values).__name__ == "DataFrame" and type(values).__module__.startswith("polars"):
        kinds = set(values.dtypes)
        if len(kinds) == 1 and ((kind := kinds.pop()).is_float() or kind.is_integer()):
            return values.to_numpy()  # a null becomes NaN, which is refused later
    return values


def _pack_list(items: list[Any]) -> Array | None:
    """Floats, or rows of floats or of small whole numbers, without NumPy's first pass to inspect every item."""
    first = items[0]
    try:
        if type(first) is float:
            return _in_pieces(np.empty(len(items)), items, lambda piece: struct.Struct(f"{len(piece)}d").pack(*piece))
        if type(first) is list and len(first) > 1 and set(map(len, items)) == {len(first)}:
            shape, row = (len(items), len(first)), struct.Struct(f"{len(first)}d")
            if type(first[0]) is int:
                return np.frombuffer(bytearray(chain.from_iterable(items)), np.uint8).reshape(shape)
            if type(first[0]) is float:
                return _in_pieces(np.empty(shape), items, lambda piece: b"".join(starmap(row.pack, piece)))
    except (struct.error, TypeError, ValueError):
        pass  # the general reader takes the rest, or says what is wrong
    return None


def _in_pieces(out: Array, items: list[Any], pack: Callable[[list[Any]], bytes]) -> Array:
    step = 1 + _LIST_PIECE * len(out) // out.size
    for start in range(0, len(items), step):
        out[start : start + step].ravel()[:] = np.frombuffer(pack(items[start : start + step]))
    return out


def column_names(values: Any) -> list[Any] | None:
    for attribute in ("column_names", "columns"):  # Arrow's spelling, then that of pandas and Polars
        if hasattr(type(values), attribute):
            return list(getattr(values, attribute))
    return list(values) if isinstance(values, dict) else None


def in_class_order(matrix: Array, source: Any, classes: list[Any]) -> Array:
    """The matrix read from `source`, with its columns in the order of `classes` if their names say which is which."""
    names = column_names(source)
    if names is None or matrix.ndim != 2 or not len(names) == len(classes) == matrix.shape[1]:
        return matrix
    wanted = [canonical(label) for label in classes]
    named, fitted = match_names(names, wanted)
    if fitted < len(wanted) or list(named) == wanted:
        return matrix
    column = {label: index for index, label in enumerate(named)}
    return matrix.take([column[label] for label in wanted], axis=1)
