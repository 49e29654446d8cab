"""A document as GitHub-flavoured Markdown, ready to post on a pull request."""

import re
from collections.abc import Callable, Sequence

from calipers.errors import printable
from calipers.render.document import Block, Item, Table, Text
from calipers.render.wording import split_options

# What could start markup, a link or a formula. An underscore inside a word, as in roc_auc, cannot.
_MARKUP = re.compile(r"[\\`*\[\]<>|#~&$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "❔", "warning": "⚠️", "note": "ℹ️"}


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def to_markdown(blocks: Sequence[Block], wording: Callable[[str], str] = str) -> str:
    def prose(text: str) -> str:
        return "".join(escaped(words) + (option and f"`{option}`") for words, option in split_options(wording(text)))

    lines: list[str] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not (isinstance(previous, Item) and isinstance(block, Item)):
            lines.append("")
        if isinstance(block, Text):
            lines.append(f"**{prose(block.text)}**" if block.style == "verdict" else prose(block.text))
        elif isinstance(block, Item):
            lines.append(f"- {_MARKS[block.tone]} **{block.tone}** ({escaped(block.tag)}): {prose(block.text)}")
        else:
            lines += [
                f"### {escaped(block.title)}",
                "",
                *_table(block),
                *(["", prose(block.caption)] if block.caption else []),
            ]
    return "\n".join(lines) + "\n"


def _table(table: Table) -> list[str]:
    def line(cells: Sequence[str], strong: bool = False) -> str:
        texts = (escaped(cell.strip()) for cell in cells)
        return "| " + " | ".join(f"**{text}**" if strong and text else text for text in texts) + " |"

    rule = "|" + "|".join("--:" if side == "r" else ":--" for side in table.align) + "|"
    return [line(table.header), rule, *(line(row, index in table.strong) for index, row in enumerate(table.rows))]
