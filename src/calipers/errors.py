"""The one error that users see, and the helpers that word it."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be evaluated. The message names the place and the fix.

    Messages write options as Python keywords in backticks, such as `missing="drop"` or `positive=`.
    The command rewrites those as its flags.
    """


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it appears in a message: text in quotes, cut to a readable length."""
    if not isinstance(value, str):
        return str(value)
    return f'"{value}"' if len(value) <= limit else f'"{value[: limit - 1]}…"'


def listed(values: Iterable[object], limit: int = 8) -> str:
    """The first few of a user's values, and how many more there are."""
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """A number with its noun: 1 row, or 1,200 rows."""
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
