"""Whatever holds an argument's values, opened by the reader that `evaluate` uses."""

from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, counted
from calipers.inputs.arrays import Lists, column_names, read
from calipers.inputs.columns import match_names
from calipers.inputs.labels import Coded, canonical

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
    found = read(values, f"`{name}`")
    if not len(found.data):
        raise InputError(f"`{name}` is empty.")
    if found.absent is not None:
        refuse_rows(found.absent, name, "missing")
    if isinstance(found.data, Lists):
        raise InputError(f"`{name}` holds lists of labels. Give one label a row, or a matrix with a column for each.")
    return found.data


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
