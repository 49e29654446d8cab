"""Which class a column of scores is named after."""

import re
from collections.abc import Collection, Iterator, Sequence
from os.path import commonprefix
from typing import Any

from calipers.inputs.labels import Label, canonical

_PROBABILITY_PREFIX = re.compile(
    r"(y_?)?(pred(ict(ed|ion)?)?)?[\W_]*(p|proba?s?|probability|(?<=prediction_)score)?[\W_]*(class|label)?[\W_]*"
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
    """The class that a lone column is named after: bare, behind a prefix, before "_prob", or as the other's "not"."""
    for label in labels:
        if canonical(name) == label:
            return label
    spelt = re.sub(r"(?<=\d)\.0+$", "", name.rstrip(")]")).casefold()
    for label in sorted(labels, key=lambda label: -len(str(label))):
        text, own = spelt, str(label).casefold()
        if isinstance(label, str):
            text, own = _loose(text), _loose(own)
            text = text if text.endswith(own) else re.sub(r"_(proba?s?|probability|score)$", "", text)
        prefix = text.removesuffix(own)
        if prefix == text:
            continue
        if re.search(r"(^|[\W_])(not|non|no)_?$", prefix) and isinstance(label, str):
            others = set(labels) - {label}
            return others.pop() if len(others) == 1 else None
        # "model_0" and "run_b" are not about the classes 0 and b.
        is_word = isinstance(label, str) and len(label) > 1 and prefix[-1:] in "_(=:["
        if is_word or _PROBABILITY_PREFIX.fullmatch(prefix):
            return label
    return None


def says_probability(name: str) -> bool:
    """Whether a name such as "p0" or "prob_0" leaves no doubt that its number is a class."""
    return re.match(r"(?i)(.*[\W_])?(p|proba?s?|probability)[\W_]*\d", name) is not None


def _loose(label: Label) -> str:
    return re.sub(r"[\s_.-]+", "_", label).casefold() if isinstance(label, str) else str(label).casefold()
