"""Numbers as people write them: 0.5, "0,5", 50%, "1,234.5", "1 234,5", "$9.99"."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calipers.inputs.arrow import Mask, matches, nulled, present, to_arrow

#: Among numbers these stand for a missing value, as do the errors of spreadsheets.
MISSING = r"[+-]?nan|na|n/a|<na>|null|none|\\N|#N/A|#NUM!|#VALUE!|#DIV/0!|#REF!|#NAME\?|#NULL!"

_GAPS = " '’\u00a0\u202f\u2009"
_CURRENCIES = "$€£¥₹"
_SAMPLE = 1000
_NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+|%)?", re.IGNORECASE)


def _numeral(mark: str, thousands: str) -> str:
    digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+)"
    number, currency = rf"(?:{digits}(?:[{mark}]\d*)?|[{mark}]\d+)", f"[{_CURRENCIES}]"
    with_unit = rf"[-+−]?{number}(?:e[-+]?\d+|[{_GAPS}]?[%{_CURRENCIES}])?"
    return rf"{with_unit}|(?:[-+−]{currency}|{currency}[{_GAPS}]?[-+−]?){number}|[-+]?inf(?:inity)?"


_WITH_POINT, _WITH_COMMA = _numeral(".", ","), _numeral(",", ".")


@dataclass(frozen=True)
class Parsed:
    #: float64, and null where the text is not a number.
    numbers: pa.Array
    #: Neither a number, nor empty, nor a word for a missing value.
    stray: Mask
    #: Such as "1,234" where nothing shows whether the comma is a decimal mark.
    ambiguous: Mask


class Notation:
    """Which decimal marks a table uses. Most numerals show their own; this settles those like "1,234"."""

    def __init__(self, decimal: str | None, hints_at_commas: bool) -> None:
        self._is_stated = decimal is not None
        self._marks = {decimal} if decimal else set()
        self._hints_at_commas = hints_at_commas

    def learn(self, texts: pa.Array) -> None:
        if self._is_stated or not (_holds(texts, ".") or _holds(texts, ",")):
            return
        marks = _marks_shown(texts.slice(0, _SAMPLE))
        if not marks and len(texts) > _SAMPLE and (self._hints_at_commas or _holds(texts, ",")):
            marks = _marks_shown(texts)
        self._marks |= marks

    def parse(self, texts: pa.Array) -> Parsed:
        points_are_decimal = "," not in self._marks and (bool(self._marks) or not self._hints_at_commas)
        commas_are_decimal = self._marks == {","}
        nowhere = np.zeros(len(texts), np.bool_)
        with suppress(pa.ArrowInvalid):
            if points_are_decimal:
                return Parsed(_floats(texts), nowhere, nowhere)
            if commas_are_decimal and not _holds(texts, "."):
                return Parsed(_floats(pc.replace_substring(texts, ",", ".")), nowhere, nowhere)

        known = matches(texts, f"{_WITH_POINT}|{_WITH_COMMA}|{MISSING}")
        with_point, with_comma = matches(texts, _WITH_POINT, known), matches(texts, _WITH_COMMA, known)
        numeral, stray = with_point | with_comma, present(texts) & ~known
        if not numeral.any():
            return Parsed(pa.nulls(len(texts), pa.float64()), stray, nowhere)
        texts = nulled(texts, ~numeral)
        ambiguous = nowhere
        if len(self._marks) != 1:
            ambiguous = matches(texts, ".*,.*" if points_are_decimal else ".*[.,].*", with_point & with_comma)
        by_comma = with_comma if commas_are_decimal else with_comma & ~with_point
        plain = pc.if_else(
            to_arrow(by_comma),
            pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", "."),
            pc.replace_substring(texts, ",", ""),
        )
        # As an exponent, 10.1% gives the very number that 0.101 does.
        plain = pc.replace_substring(pc.replace_substring(plain, "%", "e-2"), "−", "-")
        numbers = pc.replace_substring_regex(plain, f"[{_GAPS}{_CURRENCIES}]", "").cast(pa.float64())
        return Parsed(numbers, stray, ambiguous)


def _floats(texts: pa.Array) -> pa.Array:
    """Arrow words an error for every cell that is no number before it raises one, so a few are tried first."""
    if len(texts) > _SAMPLE:
        texts.slice(0, _SAMPLE).cast(pa.float64())
    return texts.cast(pa.float64())


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell.strip()) is not None


def _marks_shown(texts: pa.Array) -> set[str]:
    with_point, with_comma = matches(texts, _WITH_POINT), matches(texts, _WITH_COMMA)
    return {mark for mark, only in ((".", with_point & ~with_comma), (",", with_comma & ~with_point)) if only.any()}


def _holds(texts: pa.Array, character: str) -> bool:
    """A quick look at the bytes, which may include those of neighbouring rows."""
    data = texts.buffers()[2]
    return data is not None and bool((np.frombuffer(data, np.uint8) == ord(character)).any())
