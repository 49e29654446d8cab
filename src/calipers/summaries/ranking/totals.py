"""Weighted sums of per-row terms, for callers that want a mean without its interval.

A term's last axis runs over the rows of one block; a first axis, if there is one, over outputs.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from calipers.blocks import Array, dots, map_blocks

Term: TypeAlias = Callable[[slice], Array]

#: A variance may lose this factor of its precision to cancellation before it is computed again.
_CANCELLATION = 1000


def _total(values: Array, weight: Array | None) -> Any:
    if weight is not None:
        return dots(values.astype(np.float64, copy=False), weight)
    return np.count_nonzero(values) if values.dtype.kind == "b" else np.add.reduce(values, -1)


def _total_square(values: Array, weight: Array | None) -> Any:
    return dots(values, values if weight is None else values * weight)


def _total_in_place(values: Array, weight: Array | None) -> Any:
    """As `_total_square`, overwriting `values`. A second temporary would push the first out of the cache."""
    return dots(values, values) if weight is None else dots(np.square(values, out=values), weight)


def sum_rows(term: Term, rows: int, weight: Array | None, width: int = 1, squared: bool = False) -> tuple[Any, float]:
    """The weighted sum of a term, or of its square, and the summed weight."""
    total = _total_square if squared else _total
    if weight is None:
        parts = map_blocks(lambda block: total(term(block), None), rows, width)
        return parts[0] if len(parts) == 1 else sum(parts), rows
    pairs = map_blocks(lambda block: (total(term(block), weight[block]), weight[block].sum()), rows, width)
    return sum(part for part, _ in pairs), float(sum(mass for _, mass in pairs))


def mean_rows(term: Term, rows: int, weight: Array | None, width: int = 1, squared: bool = False) -> Any:
    """The weighted mean of a term, or of its square."""
    summed, mass = sum_rows(term, rows, weight, width, squared)
    return summed / mass


def mean_and_variance(term: Term, rows: int, weight: Array | None, width: int = 1) -> tuple[Any, Any]:
    """Both are exact for a constant, because the sums are taken about one of the term's own values."""
    return variance_beside(term, None, rows, weight, width)[:2]


def variance_beside(
    term: Term, other: Term | None, rows: int, weight: Array | None, width: int = 1
) -> tuple[Any, Any, Any]:
    """`mean_and_variance`, and in the same trip through memory the mean square of an `other` term, a new array."""

    def about(origin: Array, other: Term | None, square: Callable[..., Any] = _total_in_place) -> tuple[Any, Any, Any]:
        def sums(block: slice) -> tuple[Any, Any, Any, Any]:
            mass = None if weight is None else weight[block]
            beside = 0.0 if other is None else square(other(block), mass)
            distance = term(block) - origin
            total = distance.shape[-1] if mass is None else np.einsum("r->", mass)
            return _total(distance, mass), square(distance, mass), beside, total

        first, second, beside, mass = map(sum, zip(*map_blocks(sums, rows, width), strict=True))
        if weight is not None and square is _total_in_place and not np.isfinite(second + beside).all():
            return about(origin, other, _total_square)  # a square may overflow on a row that weighs nothing
        return first / mass, second / mass, beside / mass

    row = 0 if weight is None or weight[0] else int(weight.argmax())
    origin = term(slice(row, row + 1))
    shift, square, beside = about(origin, other)
    if np.count_nonzero(square > _CANCELLATION * (square - shift * shift)):
        origin = origin + shift[..., None]
        shift, square, _ = about(origin, None)
    return origin[..., 0] + shift, square - shift * shift, beside


def class_totals(codes: Array, classes: int, weight: Array | None) -> Array:
    """The weight of each class."""
    if classes == 2 and weight is None:
        ones = np.count_nonzero(codes)
        return np.array([len(codes) - ones, ones])
    parts = map_blocks(lambda b: np.bincount(codes[b], None if weight is None else weight[b], classes), len(codes))
    return np.asarray(sum(parts))
