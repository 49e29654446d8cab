"""Whatever holds an argument's values, opened by the reader that `evaluate` uses."""

import struct
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, counted
from calipers.inputs.arrays import Lists, read
from calipers.inputs.columns import match_names
from calipers.inputs.labels import Coded, canonical

_LIST_PIECE = 4096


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
    if type(values) is list and values and type(values[0]) is float and (floats := _pack_floats(values)) is not None:
        return floats
    found = read(values, f"`{name}`")
    if not len(found.data):
        raise InputError(f"`{name}` is empty.")
    if found.absent is not None:
        refuse_rows(found.absent, name, "missing")
    if isinstance(found.data, Lists):
        raise InputError(f"`{name}` holds lists of labels. Give one label a row, or a matrix with a column for each.")
    return found.data


_READY = frozenset(map(np.dtype, ("float64", "float32", "int64", "int32", "uint8", "bool")))


def _pack_floats(items: list[Any]) -> Array | None:
    """Three times as fast as NumPy, which first inspects every item. None if some item is not a number."""
    floats = np.empty(len(items))
    try:
        for start in range(0, len(items), _LIST_PIECE):
            piece = items[start : start + _LIST_PIECE]
            struct.Struct(f"{len(piece)}d").pack_into(floats.data, 8 * start, *piece)
    except struct.error:
        return None
    return floats


def column_names(values: Any) -> list[Any] | None:
    names = getattr(values, "column_names", None) or getattr(values, "columns", None)
    return list(values) if isinstance(values, dict) else None if names is None else list(names)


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
