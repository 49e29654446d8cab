"""The one error that users see, and the helpers that word it."""

import re
from collections.abc import Callable, Iterable
from typing import Any

# Control characters, line separators, the marks that reverse the direction of text, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """The input cannot be evaluated. The message names the place and the fix.

    Messages write options as Python keywords in backticks, such as `missing="drop"` or `positive=`.
    The command rewrites those as its flags.

    Examples:
        >>> import calipers as cp
        >>> try:
        ...     cp.evaluate([1, 0, 1], [1, 0])
        ... except cp.InputError as error:
        ...     print(isinstance(error, ValueError))
        True
    """


def printable(text: str) -> str:
    """Text that cannot move the cursor or change the terminal: such characters are spelt out as escapes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it appears in a message: text in quotes, with the middle of a long one cut."""
    if not isinstance(value, str):
        return str(value)
    end = limit // 3
    return f'"{printable(value if len(value) <= limit else value[: limit - end - 1] + "…" + value[-end:])}"'


def listed(values: Iterable[object], limit: int = 8, quote: Callable[[Any], str] = quoted) -> str:
    """The first few of a user's values, and how many more there are."""
    items = list(values)
    shown = ", ".join(map(quote, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def series(items: Iterable[str]) -> str:
    """As a sentence lists them: a, b and c."""
    *others, last = list(items) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """A number with its noun: 1 row, or 1,200 rows."""
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
