"""Axes: where a value lies along one, and which values get a tick."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from calipers.blocks import Array
from calipers.results.digits import brief, fixed
from calipers.results.names import shortened_apart

Tick = tuple[float, str]

_TINY = 1e-300
_HUGE = 1e300
_NEAR_ONE = 1 - 1e-16
#: About how many characters fit along the narrowest horizontal axis.
_CHARACTERS = 42


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    #: "linear", "log", "logit", "category", or "squeezed": linear within `core` and logarithmic beyond it.
    kind: str = "linear"
    core: tuple[float, float] = (0.0, 1.0)
    tail: float = 1.0  #: the length of one e-fold beyond the core, as a share of the core's
    named: Sequence[Tick] | None = None  #: ticks to use in place of round numbers

    def forward(self, values: ArrayLike) -> Array:
        """The values in a space where this axis is even."""
        even: Array = np.clip(np.asarray(values, np.float64), -_HUGE, _HUGE)
        if self.kind == "log":
            even = np.log(np.maximum(even, _TINY))
        elif self.kind == "logit":
            even = np.clip(even, _TINY, _NEAR_ONE)
            even = np.log(even) - np.log1p(-even)
        elif self.kind == "squeezed":
            even = (even - self.core[0]) / (self.core[1] - self.core[0])
            beyond = even - even.clip(0, 1)
            even = even.clip(0, 1) + np.sign(beyond) * np.log1p(np.abs(beyond)) * self.tail
        return even

    def inverse(self, evens: ArrayLike) -> Array:
        values: Array = np.asarray(evens, np.float64)
        if self.kind == "log":
            values = np.exp(values)
        elif self.kind == "logit":
            values = np.exp(-np.logaddexp(0, -values))
        elif self.kind == "squeezed":
            beyond = (values - values.clip(0, 1)) / self.tail
            values = values.clip(0, 1) + np.sign(beyond) * np.expm1(np.minimum(np.abs(beyond), 700))
            values = self.core[0] + values * (self.core[1] - self.core[0])
        return values

    def position(self, values: ArrayLike) -> Array:
        """0 at the low end and 1 at the high end."""
        start, end = self.forward([self.low, self.high])
        with np.errstate(over="ignore"):
            return (self.forward(values) - start) / (end - start)  # type: ignore[no-any-return]

    def at(self, positions: ArrayLike) -> Array:
        start, end = self.forward([self.low, self.high])
        return self.inverse(start + np.asarray(positions) * (end - start))

    def clamp(self, values: ArrayLike) -> Array:
        """Values beyond the axis, such as 0 on a logarithmic one, move to just inside its ends."""
        numbers = np.asarray(values, np.float64)
        return numbers if self.kind == "category" else numbers.clip(*self.at([0.015, 0.985]))

    def squeezed(self, core: tuple[float, float]) -> "Scale":
        """The same span and a margin, in which a tail beyond `core` takes about a third of the core's room at most."""
        farthest = max(core[0] - self.low, self.high - core[1]) / (core[1] - core[0])
        tail = min(1.0, 0.33 / math.log1p(max(farthest, 1e-9)))
        roomy = replace(self, kind="squeezed", core=core, tail=tail).padded(0.04)
        low, high = roomy.low if self.low < core[0] else core[0], roomy.high if self.high > core[1] else core[1]
        return replace(roomy, low=low, high=high)

    def padded(self, share: float = 0.025) -> "Scale":
        """A little longer, so that marks at the ends are whole. An axis of no length gets one."""
        start, end = self.forward([self.low, self.high]).tolist()
        room = (end - start) * share if end - start > 1e-12 * abs(start) else abs(start) / 10 or 1.0
        low, high = self.inverse([start - room, end + room]).tolist()
        return replace(self, low=low, high=high)

    @property
    def offset(self) -> float:
        """A round number to take from the ticks of a short axis far from zero, whose own would be too long."""
        low, high = self.core if self.kind == "squeezed" else (self.low, self.high)
        if self.kind not in ("linear", "squeezed") or abs(low) < 1e4 * (high - low):
            return 0.0
        return round((low + high) / 2, -math.ceil(math.log10(high - low)))

    @property
    def title(self) -> str:
        if self.offset:
            return f"{self.label} (minus {self.offset:,.15g})"
        return f"{self.label} ({self.kind} scale)" if self.kind in ("log", "logit") else self.label

    def ticks(self) -> Sequence[Tick]:
        if self.named is not None:
            return self.named
        if offset := self.offset:
            core = self.core[0] - offset, self.core[1] - offset
            shifted = replace(self, low=self.low - offset, high=self.high - offset, core=core)
            return [(value + offset, text) for value, text in shifted.ticks()]
        if self.kind != "linear":
            return self._spaced(self._candidates())
        for most in (6, 5, 4, 3):
            ticks = round_ticks(self.low, self.high, most)
            if all(self._apart(*pair) for pair in pairwise(ticks)):
                break
        return ticks

    def _apart(self, one: Tick, other: Tick) -> bool:
        gap = abs(float(self.position(one[0]) - self.position(other[0])))
        return gap >= max(0.1, ((len(one[1]) + len(other[1])) / 2 + 1.5) / _CHARACTERS)

    def _spaced(self, candidates: Iterable[Tick]) -> list[Tick]:
        """The earliest candidates that do not crowd each other."""
        kept: list[Tick] = []
        for tick in candidates:
            if self.low <= tick[0] <= self.high and all(self._apart(tick, other) for other in kept):
                kept.append(tick)
        return sorted(kept)

    def _candidates(self) -> Iterator[Tick]:
        """Round values, the roundest first."""
        if self.kind == "squeezed":
            yield from sorted(round_ticks(*self.core, 5), key=lambda tick: abs(tick[0]))
            for edge, end in zip(self.core, self.at([0.03, 0.97]).tolist(), strict=True):
                for reach in (end - edge, (end - edge) / 4, (end - edge) / 20) * (edge not in (self.low, self.high)):
                    ticks = round_ticks(min(edge, edge + reach), max(edge, edge + reach), 4)
                    yield ticks[0 if reach < 0 else -1]
            return
        logit = self.kind == "logit"
        yield (0.5, "0.5") if logit else (1.0, "1")
        decades = -math.floor(math.log10(max(min(self.low, 1 - self.high) if logit else self.low, _TINY)))
        for digit in (1, 3) if float(np.ptp(self.forward([self.low, self.high]))) < 5 else (1,):
            for power in range(1, decades + 1):
                value = float(f"{digit}e-{power}")
                yield value, fixed(value, power) if power < 4 else f"{digit}e-{power}"
                if logit and power < 7:
                    yield 1 - value, fixed(1 - value, power)


def round_ticks(low: float, high: float, most: int) -> list[Tick]:
    """Multiples of 1, 2 or 5 times a power of ten, at most `most` steps apart."""
    power = math.floor(math.log10(max((high - low) / most, _TINY)))
    step = next((s for digit in (1, 2, 5) if (high - low) / (s := digit * 10.0**power) <= most), 10.0 ** (power + 1))
    places = -math.floor(math.log10(step) + 1e-9)
    values = [index * step for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return [
        (v, "0" if not v else short(v, 6) if step >= 1e4 and max(-low, high) >= 1e5 else fixed(v, places))
        for v in values
    ]


def short(number: float, digits: int = 3) -> str:
    """A count in few characters: 950, 12k, 1.5M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(number) < size * 1000:
            return brief(number / size, digits) + suffix
    return f"{number:.{digits}g}" if abs(number) >= 1e12 else brief(number, digits)


def unit(label: str) -> Scale:
    return Scale(label, 0.0, 1.0).padded()


def shares(label: str, values: Iterable[Array], log: bool, floor: float = 1e-6) -> Scale:
    """An axis from 0 to 1, or a logarithmic one that reaches down to the least value above 0."""
    if not log:
        return unit(label)
    least = min(float(each[each > 0].min(initial=0.1)) for each in values)
    return Scale(label, min(max(least, floor), 0.1), 1.0, "log").padded()


def spanning(label: str, values: ArrayLike) -> Scale:
    """A linear axis that holds every finite value."""
    numbers = np.asarray(values, np.float64)
    finite = numbers[np.abs(numbers) < _HUGE]
    return Scale(label, *((float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0))).padded(0.04)


def categories(label: str, names: Sequence[object], downwards: bool = False) -> Scale:
    """Name i lies at i."""
    ends = (len(names) - 0.5, -0.5) if downwards else (-0.5, len(names) - 0.5)
    return Scale(label, *ends, "category", named=list(enumerate(shortened_apart(names))))
