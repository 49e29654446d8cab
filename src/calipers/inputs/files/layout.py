"""The rows that people put around a table: a title above it, and totals below."""

import re
from collections.abc import Callable, Sequence

from calipers.errors import quoted

#: How far down the header may be, and how many of the last rows show what a column is like.
ROWS_SEARCHED = 100

#: Whether a cell is the name of a column that is looked for.
Recognises = Callable[[str], bool]

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|合计|合計)( \w+)?:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(mean|average|avg|median|std|count|min|max|all|overall):?", re.IGNORECASE)
_NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+|%)?", re.IGNORECASE)


def header_fit(cells: Sequence[str], recognises: Recognises) -> tuple[int, int]:
    """How much a row looks like the header, which is the first row that fits best."""
    names = {cell.strip() for cell in cells} - {""}
    known = sum(map(recognises, names))
    return known, 0 if known > 1 else sum(not _NUMERAL.fullmatch(name) for name in names)


def find_totals(rows: Sequence[Sequence[str]]) -> tuple[int, str] | None:
    """Among a table's last rows, one that sums up the others: its position, and what to say of it."""
    for position in range(max(len(rows) - 5, 1), len(rows)):
        cells = [cell.strip() for cell in rows[position]]
        column, word = next(((column, cell) for column, cell in enumerate(cells) if cell), (0, ""))
        above = [row[column].strip() for row in rows[:position]]
        only_numbers_follow = all(_NUMERAL.fullmatch(cell) for cell in cells[column + 1 :] if cell)
        # "average" is also a fine label, so it counts only below numbers.
        if (_TOTAL.fullmatch(word) and word not in above and only_numbers_follow) or (
            (_TOTAL.fullmatch(word) or _STATISTIC.fullmatch(word)) and all(map(_NUMERAL.fullmatch, above))
        ):
            return position, f"starts with {quoted(word)}, so it looks like a row of totals. Delete it."
    return None
