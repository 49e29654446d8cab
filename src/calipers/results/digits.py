"""Numbers as text, with no more digits than their uncertainty supports."""

import math
from collections.abc import Iterable
from typing import Protocol

_ROUNDING = 1e-6


class Ranged(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def decimals(estimate: Ranged) -> int:
    """Decimal places that show half the interval's width to two digits. Negative for tens, hundreds and so on."""
    value, low, high = estimate.value, estimate.low, estimate.high
    width = high - low
    if not 0 < width < math.inf:
        return _places(value, 4)
    places = _places(width / 2, 2)
    for side in (value - low, high - value):  # a lopsided interval's short side must not round away
        if width / 100 < side < width / 4:
            places = max(places, _places(side, 1))
    if low > 0 or high < 0:  # nor must a value that is clearly not 0
        places = max(places, _places(value, 2))
    return min(places, _places(value or width, 12))


def showing_gap(first: float, second: float, places: int, clear: bool = False) -> int:
    """The places that reach the gap's first digit. One past six digits is rounding, unless a test made it `clear`."""
    gap = abs(first - second)
    if not (1e-11 if clear else _ROUNDING) * max(abs(first), abs(second)) < gap < math.inf:
        return places
    return max(places, -math.floor(math.log10(gap)))


def decimals_among(estimate: Ranged, others: Iterable[Ranged], clear: bool = False) -> int:
    """Its own places, or as many more as tell it from the others that it is read against. Equal ones read alike."""
    own = decimals(estimate)

    def beside_it(other: Ranged) -> int:
        same = math.isclose(estimate.value, other.value, rel_tol=_ROUNDING)
        return showing_gap(estimate.value, other.value, max(own, decimals(other)) if same else own, clear)

    return max(map(beside_it, others), default=own)


def _places(number: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(abs(number))) if number and math.isfinite(number) else 0


def fixed(number: float, places: int, signed: bool = False) -> str:
    if math.isnan(number):
        return "n/a"
    sign = "+" if signed and number else ""
    if math.isfinite(number) and number and (places > 8 or abs(number) >= 1e10) and not 1e-3 < abs(number) < 1e10:
        return f"{number:{sign}.{min(max(places - _places(number, 1), 1), 11)}e}"
    places = min(places, 12)
    text = f"{round(number, places) + 0.0:{sign},.{max(places, 0)}f}"
    return text if not signed or text.strip("+-0.") else text.lstrip("+-")


def value_text(estimate: Ranged, signed: bool = False) -> str:
    return fixed(estimate.value, decimals(estimate), signed)


def _showing_side(number: float, bar: float, places: int) -> int:
    """The fewest places from these on at which a number stays on its side of a bar."""
    if number == bar or not math.isfinite(number - bar):
        return places
    enough = (more for more in range(places, places + 9) if (round(number, more) - bar) * (number - bar) > 0)
    return next(enough, places)


def interval_text(estimate: Ranged, signed: bool = False, bar: float = math.nan) -> str:
    """Empty where there is no interval. No end is rounded to the `bar` of a gate, nor a clear difference's to 0."""
    if math.isnan(estimate.low):
        return ""
    if signed and math.isnan(bar) and (estimate.low > 0 or estimate.high < 0):
        bar = 0.0
    places = decimals(estimate)
    return " to ".join(fixed(end, _showing_side(end, bar, places), signed) for end in (estimate.low, estimate.high))


def with_interval(estimate: Ranged, signed: bool = False, bar: float = math.nan) -> str:
    if interval := interval_text(estimate, signed, bar):
        return f"{value_text(estimate, signed)} ({interval})"
    return fixed(estimate.value, _showing_side(estimate.value, bar, decimals(estimate)), signed)


def beside(number: float, estimate: Ranged) -> str:
    """A number that is read against an estimate, such as its baseline: to the same places, but six digits at most.

    It keeps its own first digits however wide the interval is, unless they would put it on the wrong side of the value.
    """
    if math.isnan(estimate.value):
        return fixed(number, max(_places(number, 3), 0))
    places = decimals(estimate)
    unit = 10.0 ** min(-places, 300)
    if abs(number) > 1e-9 * unit and not abs(number - estimate.value) < unit < 2 * abs(number):
        places = max(places, _places(number, 2 if abs(number) < 100 else 3))
    return fixed(number, min(places, max(_places(number, 6), 0) if number else 3))


def brief(number: float, digits: int = 3) -> str:
    """A number with no interval, without trailing zeros."""
    needed = len(f"{abs(number):.{digits - 1}e}".partition("e")[0].replace(".", "").rstrip("0"))
    places = _places(number, digits if 1e-3 < abs(number) < 1e10 else needed)
    text = fixed(number, places if abs(number) >= 1e10 else max(places, 0))
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def percent_places(share: float) -> int:
    """The decimal places at which a share does not round to 0% or 100%, unless it is."""
    nearest_end = min(share, 1 - share)
    return max(0, _places(nearest_end * 100, 2)) if nearest_end > 0 else 0


def percent(share: float, places: int | None = None) -> str:
    places = percent_places(share) if places is None else places
    text = f"{share * 100:.{min(places, 10)}f}"
    return f"{text.rstrip('0').rstrip('.') if '.' in text else text}%"


def p_value(p: float) -> str:
    return "n/a" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def apart(first: float, second: float) -> tuple[str, str]:
    """Both, with enough digits to show the first two of their difference."""
    gap, size = abs(first - second), max(abs(first), abs(second))
    digits = (
        min(max(math.floor(math.log10(size)) - math.floor(math.log10(gap)) + 2, 2), 12) if 0 < gap < math.inf else 2
    )
    return brief(first, digits), brief(second, digits)
