"""A document as terminal text that fits the width and reads the same without colour."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from calipers.errors import printable
from calipers.render.document import Document, Element, EntryTable, Item, Notes, Text, Verbatim, Words, spans
from calipers.render.grid import Grid
from calipers.render.wording import Wording
from calipers.results.estimates import OUTCOMES
from calipers.results.names import shortened_apart

_STYLES = {
    "verdict": "1",
    "strong": "1",
    "title": "1;36",
    "quiet": "2",
    "warning": "1;33",
    "note": "36",
    "pass": "1;32",
    "fail": "1;31",
    "inconclusive": "1;33",
}
_GAP = 2
_SHORTEST_NAME = 6


def to_terminal(document: Document, width: int = 80, colour: bool = False, wording: Wording = str) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style in _STYLES and text else text

    def wrap(words: Words, style: str = "", first: str = "", later: str = "") -> list[str]:
        text = _plain(words, wording)
        lines = textwrap.wrap(
            text, _room(text, width), initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )
        return [paint(line, style) for line in lines]

    def lines_of(element: Element) -> Iterator[str]:
        match element:
            case Text():
                yield from wrap(element.words, element.style)
            case Notes():
                yield from wrap(" ".join(element.lines), "quiet")
            case Item():
                tone = element.tone.upper() if element.tone in OUTCOMES else element.tone
                first, *rest = wrap((tone, f" [{element.tag}] " if element.tag else ": ", element.words), later="  ")
                yield from (paint(tone, element.tone) + first[len(tone) :], *rest)
            case EntryTable():
                grid = Grid.of(element, document.interval_title)
                yield from wrap(grid.title, "title")
                for header, *rows in _fitted_rows(grid, width):
                    yield paint(header, "quiet")
                    yield from (paint(row, "strong" * strong) for row, strong in zip(rows, grid.strong, strict=True))
                yield from wrap(grid.caption, "quiet", "  ", "  ")

    lines = [*lines_of(document.outcome), ""] if document.outcome else []
    lines += [
        *wrap(document.headline + document.grounds, "verdict"),
        *[""] * bool(document.setting),
        *wrap(document.setting),
    ]
    for previous, element in pairwise([None, *document.elements]):
        assert element is not None
        lines += [""] * (not (isinstance(previous, Item) and isinstance(element, Item)))
        lines += lines_of(element)
    return "\n".join(lines)


def _plain(words: Words, wording: Wording = str) -> str:
    return printable("".join(str(span.label) if isinstance(span, Verbatim) else wording(span) for span in spans(words)))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fitted_rows(grid: Grid, width: int) -> Iterator[list[str]]:
    """The header and rows. Where they are too wide, names are shortened, and then columns continue below."""
    rows = [[_plain(cell) for cell in row] for row in (grid.header, *grid.rows)]
    columns = list(zip(*rows, strict=True))
    natural = [max(map(_width, column)) for column in columns]
    least = [min(size, _SHORTEST_NAME) for size in natural]
    for cells, texts in zip(grid.rows, rows[1:], strict=True):
        for index, cell in enumerate(cells):
            if not any(isinstance(span, Verbatim) for span in spans(cell)):
                least[index] = max(least[index], _width(texts[index]))
    least[0] = max(least[0], min(natural[0], 2 * _SHORTEST_NAME))
    whole = {_plain(row[0]) for row in grid.rows if isinstance(row[0], Verbatim) and row[0].whole}
    titled = [_plain(span) for span in spans(grid.title) if isinstance(span, Verbatim)]
    pages = [[0]]
    for index in range(1, len(columns)):
        if len(pages[-1]) > 1 and sum(least[shown] + _GAP for shown in (*pages[-1], index)) > width:
            pages.append([0])
        pages[-1].append(index)
    for page in pages:
        widths = {index: min(natural[index], max(width, least[index])) for index in page}
        while sum(widths.values()) + _GAP * len(page) > width and (spare := [i for i in page if widths[i] > least[i]]):
            widths[max(spare, key=widths.__getitem__)] -= 1
        titles = _titles(rows[0], widths)
        named = {i: [titles[i], *columns[i][1:]] for i in page}
        above = [_wrapped(text, widths[0]) if text in whole else [text] for text in named[0]]
        named[0] = [parts.pop() for parts in above]
        shown = zip(*(_fitted(named[i], widths[i], grid.right[i], titled) for i in page), strict=True)
        lines = ("\n  ".join([*first, (" " * _GAP).join(row)]) for first, row in zip(above, shown, strict=True))
        marks = ("* " if strong else "  " for strong in (False, *grid.strong))
        yield [(mark + line).rstrip() for mark, line in zip(marks, lines, strict=True)]


def _titles(header: Sequence[str], widths: Mapping[int, int]) -> list[str]:
    """Those that are too wide, such as models' names side by side, are shortened together so that they differ."""
    cut = [index for index, width in widths.items() if _width(header[index]) > width]
    if not cut:
        return list(header)
    short = shortened_apart(header, min(widths[index] for index in cut), _width)
    return [short[index] if index in cut else title for index, title in enumerate(header)]


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, _room(text, width), subsequent_indent="  ", break_on_hyphens=False)


def _room(text: str, width: int) -> int:
    """The characters that fit on a line, where wide ones take two columns each."""
    return min(width - min(_width(text) - len(text), width // 2), width)


def _fitted(column: Sequence[str], width: int, right: bool, titled: Sequence[str]) -> Iterator[str]:
    """`titled` are the names in the table's title, such as the reference's, from which these must differ too."""
    for text in shortened_apart([*column, *titled], width, _width)[: len(column)]:
        padding = " " * (width - _width(text))
        yield padding + text if right else text + padding
