"""Whether a column of text holds numbers or labels. All its cells count, so the answer is the same in any order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from calipers.inputs.arrow import is_text, matches, present, spellings, to_arrow, to_numpy
from calipers.inputs.files.lists import LIST, LIST_OF_NUMBERS
from calipers.inputs.files.numerals import MISSING, Notation
from calipers.inputs.named import SCORE_ROLES
from calipers.inputs.raw import Request

#: More distinct numbers than this look like measurements rather than classes.
FEW_NUMBERS = 20
#: So many distinct fractions are measurements whatever follows.
MANY_FRACTIONS = 1000
_FEW_SPELLINGS = 200

#: Numerals that would lose something as numbers: leading zeros, or digits past a float's.
_CODE = r"[-+]?0\d+(?:\.\d+)?|[-+]?\d{16,}(?:\.0+)?"


class Reading(Enum):
    NUMBERS = auto()
    WHOLE_NUMBERS = auto()
    VALUES = auto()  #: numbers, with true and false as 1 and 0; or words alone, for `positive=` to grade
    BOOLEANS = auto()
    TEXT = auto()
    LISTS_OF_NUMBERS = auto()
    LISTS_OF_LABELS = auto()
    #: Without brackets, where only an empty cell can say "no labels".
    JOINED_LABELS = auto()


@dataclass
class ReadingTally:
    """How many cells of each kind a column has."""

    cells: Counter[str] = field(default_factory=Counter)
    #: The first few distinct numerals, with their values.
    numerals: dict[str, float] = field(default_factory=dict)
    #: Spellings that need no second look.
    _plain_words: set[str] = field(default_factory=set)

    def add(self, array: pa.Array, notation: Notation, classes: Sequence[object] | None) -> None:
        if not is_text(array):
            self._add_typed(array)
            return
        texts = spellings(array)
        few = set(texts.to_pylist()) if len(texts) <= _FEW_SPELLINGS else None
        if few and few <= self._plain_words:
            self.cells["word"] += len(array) - array.null_count
            return
        numbers = notation.parse(texts).numbers
        values = to_numpy(numbers)
        numeral = present(numbers) & ~np.isnan(values)
        kinds = {"numeral": numeral, "fraction": numeral & (values != np.trunc(values))}
        kinds["code"] = matches(texts, _CODE, numeral)
        if not numeral.all():
            # One search rules out nearly every id or timestamp.
            special = matches(texts, f"{MISSING}|true|false|{LIST}|{LIST_OF_NUMBERS}", ~numeral)
            missing = matches(texts, MISSING, special)
            if classes:
                missing = missing & ~matches(texts, "(?-i:" + "|".join(re.escape(str(name)) for name in classes) + ")")
            kinds |= {
                "missing": missing,
                "none": matches(texts, "none", missing),
                "word": present(texts) & ~numeral & ~missing,
                "boolean": matches(texts, "true|false", special),
                "list": matches(texts, LIST, special),
                "list of numbers": matches(texts, LIST_OF_NUMBERS, special),
            }
        if all(found.all() or not found.any() for found in kinds.values()):
            shared = [kind for kind, found in kinds.items() if found.any()]
            self.cells.update(dict.fromkeys(shared, len(array) - array.null_count))
            self._plain_words |= few if few and shared == ["word"] else set()
        else:
            rows = np.bincount(to_numpy(array.indices.drop_null()), minlength=len(texts))
            self.cells.update({kind: int(rows[found].sum()) for kind, found in kinds.items()})
            numeral &= rows > 0
        if self.has_few_numbers:
            first = np.flatnonzero(numeral)[: FEW_NUMBERS + 1]
            self.numerals.update(zip(texts.take(to_arrow(first)).to_pylist(), values[first].tolist(), strict=True))

    def _add_typed(self, array: pa.Array) -> None:
        """Numbers that a file stores as such count too, since other rows may be text."""
        if pa.types.is_boolean(array.type):
            self.cells.update(dict.fromkeys(("word", "boolean"), len(array) - array.null_count))
        elif pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            values = to_numpy(array.drop_null())
            values = values[~np.isnan(values)]
            self.cells.update({"numeral": len(values), "fraction": int((values != np.trunc(values)).sum())})
            if self.has_few_numbers:
                self.numerals.update({str(value): float(value) for value in np.unique(values)[: FEW_NUMBERS + 1]})

    def __add__(self, other: "ReadingTally") -> "ReadingTally":
        return ReadingTally(self.cells + other.cells, self.numerals | other.numerals)

    @property
    def has_few_numbers(self) -> bool:
        return len(self.numerals) <= FEW_NUMBERS

    @property
    def has_versions(self) -> bool:
        """Whether numerals such as 3.1 and 3.10 stand side by side, and so name different things."""
        fractions = [
            value for text, value in self.numerals.items() if not value.is_integer() and re.fullmatch(r"\d+\.\d+", text)
        ]
        return self.has_few_numbers and len(set(fractions)) < len(fractions)

    @property
    def mixes_booleans(self) -> bool:
        """Whether it has true or false beside 0 or 1, and nothing else."""
        only_booleans = 0 < self.cells["boolean"] == self.cells["word"]
        return only_booleans and bool(self.numerals) and set(self.numerals.values()) <= {0, 1}

    @property
    def as_numbers(self) -> Reading:
        return Reading.NUMBERS if self.cells["fraction"] else Reading.WHOLE_NUMBERS


def measured(arrays: Sequence[pa.Array], notation: Notation) -> list[bool]:
    """Which columns, of some that are decided together, are measurements by their first rows alone."""
    varied = {
        position: to_numpy(parsed.numbers)
        for position, array in enumerate(arrays)
        if is_text(array)
        and len(spellings(array)) > MANY_FRACTIONS
        and not notation.parse(spellings(array).slice(0, MANY_FRACTIONS)).stray.any()
        and not (parsed := notation.parse(spellings(array))).stray.any()
    }
    has_fractions = any((values > np.floor(values)).sum() > MANY_FRACTIONS for values in varied.values())
    return [has_fractions and position in varied for position in range(len(arrays))]


def names_classes(request: Request) -> bool:
    return not request.measures and bool(request.task or request.classes)


def label_readings(
    truths: Sequence[ReadingTally], predictions: Sequence[ReadingTally], request: Request
) -> list[Reading]:
    """The reading of each truth and each prediction. They are decided together, so that equal cells stay equal."""
    tallies = [*truths, *predictions]
    if request.measures:
        return [Reading.NUMBERS] * len(tallies)
    total = sum(tallies, ReadingTally())
    cells = total.cells
    if cells["list"] and cells["list"] == cells["word"] and not any(t.cells["list"] and t.numerals for t in tallies):
        lists = Reading.LISTS_OF_NUMBERS if cells["list of numbers"] == cells["list"] else Reading.LISTS_OF_LABELS
        return [lists if tally.cells["list"] else tally.as_numbers for tally in tallies]
    if request.label_sets and len(truths) == 1:
        return [Reading.JOINED_LABELS] * len(tallies)

    # A column with no numeral has no say: the truth may be yes and no, and the prediction a probability.
    numeric = sum((tally for tally in tallies if tally.numerals and not tally.mixes_booleans), ReadingTally())
    if names_classes(request):
        numbers = not (numeric.cells["word"] or numeric.cells["code"] or any(t.cells["fraction"] for t in truths))
    else:
        has_scores = any(role in SCORE_ROLES for model in request.models.values() for role in model)
        numbers = _are_numbers(numeric, may_count_things=not has_scores) and not any(t.has_versions for t in truths)
    words = Reading.BOOLEANS if numbers and cells["word"] == cells["boolean"] else Reading.TEXT
    return [
        tally.as_numbers
        if not tally.cells.total() or (numbers and not tally.mixes_booleans and (tally.numerals or not cells["word"]))
        else words
        for tally in tallies
    ]


def group_reading(tally: ReadingTally) -> Reading:
    """The reading of a column that gives slices or clusters."""
    cells = tally.cells
    if not cells.total():
        return Reading.NUMBERS
    if not tally.numerals:
        return Reading.BOOLEANS if cells["word"] and cells["word"] == cells["boolean"] else Reading.TEXT
    if not tally.has_few_numbers:
        return tally.as_numbers if _are_numbers(tally, may_count_things=False) else Reading.TEXT
    return Reading.TEXT if cells["word"] or cells["code"] or tally.has_versions else tally.as_numbers


def _are_numbers(tally: ReadingTally, may_count_things: bool) -> bool:
    """True also where a few words stray among measurements: reading those as numbers then names their line."""
    cells = tally.cells
    if tally.has_few_numbers:
        if cells["code"]:
            return False
        if not cells["fraction"]:
            return not cells["word"]
        return not (cells["word"] or cells["none"]) or cells["numeral"] > cells["word"] + cells["missing"]
    if cells["fraction"] or (may_count_things and not cells["code"]):
        return cells["numeral"] > cells["word"]
    return not (cells["word"] or cells["code"])
