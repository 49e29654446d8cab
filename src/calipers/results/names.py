"""Users' names, shortened so that different ones stay different."""

from collections.abc import Callable, Iterable
from os.path import commonprefix

from calipers.errors import printable, quoted

Measure = Callable[[str], int]


def shortened(name: object, limit: int = 28, measure: Measure = len) -> str:
    """The middle gives way, since long names often differ only at the end."""
    text = shown = printable(str(name))
    keep = min(len(text), limit) - 1
    while measure(shown) > limit and keep >= 0:
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
        keep -= 1
    return shown


def shortened_apart(names: Iterable[object], limit: int = 28, measure: Measure = len) -> list[str]:
    """Names that would look alike show the part where they differ, or failing that a number.

    >>> shortened_apart(["boosted_trees_depth6_all_features", "boosted_trees_depth8_all_features"], 16)
    ['boos…s_depth6_a…', 'boos…s_depth8_a…']
    """
    texts = [printable(str(name)) for name in names]
    shown = {text: shortened(text, limit, measure) for text in texts}
    for group in _alike(shown):
        shown |= _where_they_differ(group, limit, measure)
    for number, text in enumerate((text for group in _alike(shown) for text in group), 1):
        shown[text] = f"{shortened(text, limit - len(f' #{number}'), measure)} #{number}"
    return [shown[text] for text in texts]


def quoted_among(name: object, others: Iterable[object], limit: int = 60) -> str:
    """As `quoted`, but a long name keeps the part that tells it from the others."""
    if not isinstance(name, str) or len(name) <= limit:
        return quoted(name, limit)
    return f'"{shortened_apart([*others, name], limit)[-1]}"'


def _alike(shown: dict[str, str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text, short in shown.items():
        groups.setdefault(short, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def _where_they_differ(group: list[str], limit: int, measure: Measure) -> dict[str, str]:
    """A little of the start, then what lies between the shared start and the shared end, with context that fits."""
    start = len(commonprefix(group))
    end = len(commonprefix([text[start:][::-1] for text in group]))

    def excerpt(text: str, head: int, context: int) -> str:
        first, last = max(start - context, head), len(text) - max(end - context // 3, 0)
        return text[:head] + "…" * (first > head) + text[first:last] + "…" * (last < len(text))

    head = min(limit // 4, start)
    for context in range(limit, -1, -1):
        if all(measure(excerpt(text, head, context)) <= limit for text in group):
            return {text: excerpt(text, head, context) for text in group}
    return {text: shortened(excerpt(text, 0, 0), limit, measure) for text in group}
