"""A row of units or dashes under the header. Among measurements it is no number, but among labels it makes a class."""

from collections.abc import Collection, Sequence

import pyarrow.compute as pc

from calipers.errors import InputError, listed
from calipers.inputs.arrow import is_text
from calipers.inputs.files.numerals import is_numeral
from calipers.inputs.files.table import Chunk

_FEWEST_ROWS = 4
_FIRST_LOOK = 64


class UnitsRow:
    """Watches whether the first row has a word in each column of labels, and all the others have only numbers."""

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
        if any(not word or is_numeral(word) or word in self._ignored for word in self._words) or not all(
            is_numeral(cell.as_py() or "0") for part in parts for cell in pc.unique(part)
        ):
            self._keys = []

    def refuse(self) -> None:
        if self._keys and self._rows >= _FEWEST_ROWS:
            raise InputError(
                f"The first row, {self._place}, has {listed(list(dict.fromkeys(self._words)))} where all the others "
                'have numbers, so it looks like a row of units. Delete it. If it is a class, pass `task="multiclass"`.'
            )
