"""A document as terminal text that fits the width and reads the same without colour."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from calipers.errors import printable
from calipers.render.document import Block, Item, Table, Text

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


def to_terminal(
    blocks: Sequence[Block], width: int = 80, colour: bool = False, wording: Callable[[str], str] = str
) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style in _STYLES and text else text

    def wrap(text: str, indent: str = "") -> list[str]:
        text = printable(wording(text))
        room = width - min(_width(text) - len(text), width // 2)  # wide characters take two columns each
        return textwrap.wrap(text, min(room, width), subsequent_indent=indent, break_on_hyphens=False)

    lines: list[str] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not (isinstance(previous, Item) and isinstance(block, Item)):
            lines.append("")
        if isinstance(block, Text):
            lines += (paint(line, block.style) for line in wrap(block.text))
        elif isinstance(block, Item):
            tone = block.tone if block.tone in ("warning", "note") else block.tone.upper()
            first, *rest = wrap(f"{tone} [{block.tag}] {block.text}", "  ")
            lines += [paint(tone, block.tone) + first[len(tone) :], *rest]
        else:
            lines += (paint(line, "title") for line in wrap(block.title))
            for header, *rows in _grids(block, width):
                lines.append(paint(header, "quiet"))
                lines += (paint(row, "strong" if index in block.strong else "") for index, row in enumerate(rows))
            lines += (
                paint(f"  {line}", "quiet") for line in textwrap.wrap(printable(wording(block.caption)), width - 2)
            )
    return "\n".join(lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _grids(table: Table, width: int) -> Iterator[list[str]]:
    """The header and rows. Where they are too wide, names are shortened, and then columns continue below."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    columns = list(zip(*rows, strict=True))
    natural = [max(map(_width, column)) for column in columns]
    least = [
        max([min(size, _SHORTEST_NAME), *(_width(cell) for cell in column[1:] if side != "n")])
        for size, column, side in zip(natural, columns, table.align, strict=True)
    ]
    least[0] = max(least[0], min(natural[0], 2 * _SHORTEST_NAME))
    pages = [[0]]
    for index in range(1, len(columns)):
        if len(pages[-1]) > 1 and sum(least[shown] + _GAP for shown in (*pages[-1], index)) > width:
            pages.append([0])
        pages[-1].append(index)
    for page in pages:
        widths = {index: min(natural[index], max(width, least[index])) for index in page}
        while sum(widths.values()) + _GAP * len(page) > width and (spare := [i for i in page if widths[i] > least[i]]):
            widths[max(spare, key=widths.__getitem__)] -= 1
        lines = ((" " * _GAP).join(_fitted(row[i], widths[i], table.align[i]) for i in page) for row in rows)
        yield [(("* " if number in table.strong else "  ") + line).rstrip() for number, line in enumerate(lines, -1)]


def _fitted(text: str, width: int, side: str) -> str:
    # The middle goes, since long names tend to differ at their ends.
    keep = min(len(text), width) - 1
    shown = text
    while _width(shown) > width:
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
        keep -= 1
    padding = " " * (width - _width(shown))
    return padding + shown if side == "r" else shown + padding
