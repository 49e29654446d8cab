"""Derivatives of count formulas, by recording their arithmetic and running the chain rule backwards.

This is why a new count metric needs no formula for its interval.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from calipers.blocks import Array

#: Each function's derivative, from its argument and its value.
_UNARY: dict[np.ufunc, Callable[[Array, Array], Array]] = {
    np.sqrt: lambda x, y: 0.5 / y,
    np.square: lambda x, y: 2 * x,
    np.log: lambda x, y: 1 / x,
    np.exp: lambda x, y: y,
    np.absolute: lambda x, y: np.sign(x),
}
_OPERATORS: dict[np.ufunc, str] = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv"}


#: How an array was made: an input's place in the gradient, or each source with its width and the derivative by it,
#: where None stands for 1.
_Origin: TypeAlias = "int | tuple[tuple[_Origin, int, Any], ...]"


class Traced:
    """An array whose last axis is the class, and how it depends on the arrays that it was computed from.

    Formulas have much in common, such as TP + FN, so it remembers its sums.
    """

    __slots__ = ("known", "origin", "value", "width")

    def __init__(self, value: Array, origin: _Origin) -> None:
        self.value, self.origin, self.width = value, origin, value.shape[-1]
        #: By the operation and the `id` of the other side's origin, which the result keeps alive.
        self.known: dict[tuple[str, int], Any] = {}

    def _then(self, value: Array, derivative: Any) -> "Traced":
        return Traced(value, ((self.origin, self.width, derivative),))

    def _with(self, other: "Traced", value: Array, by_self: Any, by_other: Any) -> "Traced":
        return Traced(value, ((self.origin, self.width, by_self), (other.origin, other.width, by_other)))

    def __add__(self, other: Any) -> "Traced":
        if not isinstance(other, Traced):
            return self._then(self.value + other, None)
        if (key := ("+", id(other.origin))) not in self.known:
            self.known[key] = self._with(other, self.value + other.value, None, None)
        return self.known[key]  # type: ignore[no-any-return]

    def __sub__(self, other: Any) -> "Traced":
        if isinstance(other, Traced):
            return self._with(other, self.value - other.value, None, -1.0)
        return self._then(self.value - other, None)

    def __mul__(self, other: Any) -> "Traced":
        if isinstance(other, Traced):
            return self._with(other, self.value * other.value, other.value, self.value)
        return self._then(self.value * other, other)

    def __truediv__(self, other: Any) -> "Traced":
        if isinstance(other, Traced):
            quotient, inverse = self.value / other.value, 1 / other.value
            return self._with(other, quotient, inverse, -quotient * inverse)
        return self._then(self.value / other, 1 / other)

    def __pow__(self, exponent: float) -> "Traced":
        return self._then(self.value**exponent, exponent * self.value ** (exponent - 1))

    def __neg__(self) -> "Traced":
        return self * -1.0

    def __rsub__(self, other: Any) -> "Traced":
        return self._then(other - self.value, -1.0)

    def __rtruediv__(self, other: Any) -> "Traced":
        return self.__pow__(-1).__mul__(other)

    def __abs__(self) -> "Traced":
        return self._then(np.abs(self.value), np.sign(self.value))

    def __bool__(self) -> bool:
        raise TypeError("counts have no truth value")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        """NumPy's functions of counts, and arithmetic with an array on the left."""
        if method != "__call__" or keywords:
            return NotImplemented
        if ufunc in _UNARY:
            value = ufunc(self.value)
            return self._then(value, _UNARY[ufunc](self.value, value))
        if ufunc in (np.minimum, np.maximum):
            values = [value_of(side) for side in inputs]
            value = ufunc(*values)
            # In a tie each side takes half of the slope.
            first = (1.0 + (values[0] == value) - (values[1] == value)) / 2
            sources = zip(inputs, (first, 1 - first), strict=True)
            return Traced(value, tuple((s.origin, s.width, slope) for s, slope in sources if isinstance(s, Traced)))
        if name := _OPERATORS.get(ufunc):
            left, right = inputs
            return getattr(self, f"__{name}__")(right) if left is self else getattr(self, f"__r{name}__")(left)
        return NotImplemented

    def __le__(self, other: float) -> Array:
        return self.value <= other

    __radd__, __rmul__ = __add__, __mul__

    def sum(self, axis: int, keepdims: bool) -> "Traced":
        if (key := ("sum", axis)) not in self.known:
            self.known[key] = self._then(np.add.reduce(self.value, axis, keepdims=True), None)
        return self.known[key]  # type: ignore[no-any-return]

    def add_gradient(self, gradient: dict[int, Array], scale: Array) -> None:
        """Add `scale` times the derivative by each input to the entry at its place, which may have one column."""
        sources = self.origin if isinstance(self.origin, tuple) else ((self.origin, self.width, None),)
        _chain(sources, self.width, gradient, scale)


def _chain(sources: Any, width: int, gradient: dict[int, Array], scale: Array) -> None:
    for origin, own_width, derivative in sources:
        part = scale if derivative is None else scale * derivative
        if own_width < width:  # a total that was spread over the classes gathers from them all
            part = np.add.reduce(part, -1, keepdims=True) if part.shape[-1] == width else part * width
        if type(origin) is not int:
            _chain(origin, own_width, gradient, part)
        else:
            gradient[origin] = gradient[origin] + part if origin in gradient else part


def value_of(amount: Any) -> Any:
    return amount.value if isinstance(amount, Traced) else amount
