"""Which class a column of scores is named after."""

import re
from collections.abc import Collection, Iterator, Sequence
from os.path import commonprefix
from typing import Any

from calipers.inputs.labels import Label, canonical

_PROBABILITY_PREFIX = re.compile(
    r"(y_?)?(pred(ict(ed|ion)?)?)?[\W_]*(p|proba?s?|probability)?[\W_]*(class|label)?[\W_]*"
)


def readings(names: Sequence[Any]) -> Iterator[tuple[Label, ...]]:
    """The labels that the names could stand for: as they are, then without more and more of what they all share."""
    yield tuple(canonical(name) for name in names)
    texts = [str(name) for name in names]
    prefix, suffix = len(commonprefix(texts)), len(commonprefix([text[::-1] for text in texts]))
    for end in range(suffix + 1):
        for start in range(end == 0, prefix + 1):
            cut = [text[start : len(text) - end] for text in texts]
            if all(cut):
                yield tuple(map(canonical, cut))


def match_names(names: Sequence[Any], labels: Collection[Label]) -> tuple[tuple[Label, ...], int]:
    """The class of each column under the reading that fits the most labels, and how many labels it fits."""
    wanted = set(labels)
    spelt = {_loose(label): label for label in wanted}
    best: tuple[tuple[Label, ...], int] = (tuple(map(canonical, names)), 0)
    for reading in readings(names):
        classes = tuple(name if name in wanted else spelt.get(_loose(name), name) for name in reading)
        fitted = len(wanted.intersection(classes))
        if fitted > best[1] and len(set(classes)) == len(classes):
            best = classes, fitted
            if fitted == len(wanted):
                break
    return best


def without_shared_prefix(names: Sequence[Any]) -> tuple[Label, ...]:
    """Column names as labels: "is_cat" and "is_dog" are "cat" and "dog"."""
    texts = [str(name) for name in names]
    shared = re.match(r".*[\W_]", commonprefix(texts))
    cut = [text[shared.end() :] for text in texts] if shared else texts
    return tuple(map(canonical, cut if all(cut) else texts))


def named_class(name: str, labels: Collection[Label]) -> Label | None:
    """The class that a lone column is named after, bare or behind a prefix."""
    for label in labels:
        if canonical(name) == label:
            return label
    text = name.casefold().rstrip(")]")
    for label in sorted(labels, key=lambda label: -len(str(label))):
        prefix = text.removesuffix(str(label).casefold())
        if prefix == text:
            continue
        # "model_0" and "run_1" are not about the classes 0 and 1.
        if _PROBABILITY_PREFIX.fullmatch(prefix) or (isinstance(label, str) and not prefix[-1].isalnum()):
            return label
    return None


def _loose(label: Label) -> str:
    return re.sub(r"[\s_.-]+", "_", label).casefold() if isinstance(label, str) else str(label).casefold()
