"""Between arrays and strict JSON, which has no NaN and no infinity."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from calipers.blocks import Array

#: Named columns of equal length.
Columns = Mapping[str, Array]


def to_plain(value: Any) -> Any:
    """NaN becomes null, and the infinities become "inf" and "-inf"."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(float(value))
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else to_plain(value.tolist())
    if isinstance(value, np.generic):
        return to_plain(value.item())
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def number(value: Any) -> float:
    return math.nan if value is None else float(value)


def numbers(values: list[Any]) -> Array:
    """An array of what `to_plain` made of one: int64 if it was."""
    array = np.array(values)
    return array if array.dtype.kind in "if" and array.size else np.array(values, np.float64)


def columns(plain: Mapping[str, list[Any]]) -> dict[str, Array]:
    return {name: numbers(values) for name, values in plain.items()}


def whole_if_possible(amounts: Array) -> Array:
    """Counts as int64; summed weights as they are."""
    rounded = np.minimum(amounts, 2.0**62).astype(np.int64)
    return amounts if np.count_nonzero(rounded != amounts) else rounded


class Stored:
    """Equal when the stored forms are, so that an undefined value equals itself."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stored) and self.to_dict() == other.to_dict()

    __hash__ = None  # type: ignore[assignment]
