"""Scores, values and weights as checked NumPy arrays."""

from math import isfinite
from typing import Any

import numpy as np

from calipers.blocks import Array, extremes
from calipers.errors import InputError, counted
from calipers.inputs.labels import Coded
from calipers.metrics.annotations import ArrayLike
from calipers.metrics.containers import is_sparse, refuse_rows, unpack
from calipers.metrics.options import InputTypeError


def read_numbers(values: ArrayLike, name: str) -> Array:
    """A non-empty vector, or a matrix of two or more columns. The values are not yet checked to be finite."""
    if is_sparse(values):
        raise InputTypeError(f"`{name}` is a sparse matrix. Pass `{name}.toarray()`.")
    found = unpack(values, name)
    if not isinstance(found, Coded):
        # Lists of small whole numbers arrive as bytes, a type that must not show in returned thresholds.
        return found.astype(np.int64) if type(values) in (list, tuple) and found.dtype == np.uint8 else found
    try:
        return np.array([float(value) for value in found.values]).take(found.codes)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold real numbers only: {error}.") from None


def read_vector(values: ArrayLike, name: str) -> Array:
    array = read_numbers(values, name)
    if array.ndim != 1:
        raise InputError(f"`{name}` must hold one number for each row, but it has {array.shape[1]} columns.")
    return array


def finite_extremes(array: Array, name: str) -> tuple[float, float]:
    """The least and greatest value, after checking that all are finite."""
    least, greatest = extremes(array)
    if not (isfinite(least) and isfinite(greatest)):
        refuse_rows(np.isnan(array), name, "missing or NaN")
        refuse_rows(np.isinf(array), name, "at infinity")
    return float(least), float(greatest)


def check_finite(array: Array, name: str) -> None:
    if array.dtype.kind == "f":
        finite_extremes(array, name)


def check_rows(name: str, found: int, rows: int, truth_name: str = "y_true") -> None:
    if found != rows:
        raise InputError(f"`{name}` has {counted(found, 'row')} but `{truth_name}` has {rows:,}.")


def check_shape(name: str, found: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if found != shape:
        raise InputError(f"`{name}` has the shape {found} but `y_true` has {shape}.")


def unchecked_weights(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    """A float64 for each row, whatever its value."""
    if sample_weight is None:
        return None
    weight = read_vector(sample_weight, "sample_weight").astype(np.float64, copy=False)
    check_rows("sample_weight", len(weight), rows)
    return weight


def read_weights(sample_weight: ArrayLike | None, rows: int, signed: bool = True) -> Array | None:
    """Finite float64 weights that do not sum to 0. Only if `signed` may some be negative."""
    if (weight := unchecked_weights(sample_weight, rows)) is None:
        return None
    least, greatest = finite_extremes(weight, "sample_weight")
    if least < 0 and not signed:
        refuse_rows(weight < 0, "sample_weight", "below 0, which a metric of ranks cannot use")
    if not (weight.sum() if least < 0 else greatest):
        raise InputError("`sample_weight` sums to 0, which leaves nothing to evaluate.")
    return weight


def without_weightless(weight: Array | None, *columns: Array) -> tuple[Any, ...]:
    """The weights and columns without the rows of weight 0."""
    if weight is None or (kept := weight != 0).all():
        return weight, *columns
    rows = kept.nonzero()[0]
    return tuple(column.take(rows, axis=0) for column in (weight, *columns))
