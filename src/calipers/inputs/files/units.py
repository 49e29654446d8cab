"""A row of units or dashes under the header. Among measurements it is no number, but among labels it makes a class."""

import re
from collections.abc import Collection, Sequence

import pyarrow.compute as pc

from calipers.errors import InputError, listed
from calipers.inputs.arrow import is_text
from calipers.inputs.files.numerals import is_numeral
from calipers.inputs.files.table import Chunk

_FEWEST_ROWS = 4
_FIRST_LOOK = 64
#: Dashes or the like, or anything in brackets.
_MARK = re.compile(r"[-\u2010-\u2015_=+*/.?]+|[(\[].*[)\]]")


class UnitsRow:
    """Watches whether the first row of labels is of another kind than all the others: words above numbers, or dashes
    and brackets above anything else."""

    def __init__(self, keys: Sequence[str], ignored: Collection[object]) -> None:
        self._keys, self._ignored = list(keys), ignored
        self._words: list[str] = []
        self._place, self._rows = "", 0

    def add(self, chunk: Chunk[str]) -> None:
        if not (self._keys and len(chunk)):
            return
        columns = [chunk.columns[key] for key in self._keys]
        if not all(hasattr(column, "type") and is_text(column) for column in columns):
            self._keys = []
            return
        if not self._rows:
            self._words, self._place = [column[0].as_py() for column in columns], chunk.place(0)
            columns = [column.slice(1) for column in columns]
        self._rows += len(chunk)
        # Ordinary text labels show in the first rows, which saves a pass.
        parts = (column.slice(0, rows) for rows in (_FIRST_LOOK, None) for column in columns)
        cells = (cell.as_py() or "0" for part in parts for cell in pc.unique(part))
        if any(not word or is_numeral(word) or word in self._ignored for word in self._words) or (
            any(map(_MARK.fullmatch, cells))
            if all(map(_MARK.fullmatch, self._words))
            else not all(map(is_numeral, cells))
        ):
            self._keys = []

    def refuse(self) -> None:
        if self._keys and self._rows >= _FEWEST_ROWS:
            raise InputError(
                f"The first row, {self._place}, has {listed(list(dict.fromkeys(self._words)))}, unlike all the "
                'others, so it looks like a row of units. Delete it. If it is a class, pass `task="multiclass"`.'
            )
