"""Which class a column of scores is named after."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from os.path import commonprefix
from typing import Any

from calipers.inputs.labels import Label, canonical

_PROBABILITY_PREFIX = re.compile(
    r"(y_?)?(pred(ict(ed|ion)?)?)?[\W_]*(p|proba?s?|probability|(?<=prediction_)score)?[\W_]*(class|label)?[\W_]*"
)
_PROBABILITY_WORDS = {"p", "pr", "prob", "probs", "proba", "probas", "probability", "logit", "logits"}
_FILLERS = {"y", "pred", "predict", "predicted", "prediction", "class", "label", "is", "of"}
#: What columns call the negative class, and the positive one.
_SIDES = ({"neg", "negative", "no", "false"}, {"pos", "positive", "yes", "true"})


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


def only_numbered(names: Sequence[Any]) -> bool:
    """Whether these are the names that pandas or Polars gives to columns that have none."""
    return any(all(str(name) == f"{prefix}{k}" for k, name in enumerate(names)) for prefix in ("", "column_"))


def match_hints(names: Sequence[Any], labels: Collection[Label], paired: bool) -> tuple[Label, ...] | None:
    """The class of each column, if each name is short for its own one. `paired` labels are negative, then positive."""
    if len(names) != len(labels) or len(names) > 1000:
        return None
    spelt = _spellings(labels)
    for words in (without_shared_prefix(names), ["_".join(_telling_words(str(name))) for name in names]):
        found = (_short_for(word, labels, spelt, paired) for word in words)
        matched = tuple(takewhile(lambda label: label is not None, found))
        if len(set(matched)) == len(words):
            return tuple(label for label in matched if label is not None)
    return None


def hinted_class(name: str, labels: Collection[Label], paired: bool) -> Label | None:
    """The class that a lone column such as "prob_neg" is short for."""
    words = _telling_words(name)
    if len(words) != 1 or _PROBABILITY_WORDS.isdisjoint(_words(name)) or (len(words[0]) < 3 and words != ["no"]):
        return None
    return _short_for(words[0], labels, _spellings(labels), paired)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold())


def _telling_words(name: str) -> list[str]:
    return [word for word in _words(name) if word not in _PROBABILITY_WORDS and word not in _FILLERS]


def _spellings(labels: Collection[Label]) -> dict[str, Label]:
    return {_loose(label): label for label in labels if isinstance(label, str) and label}


def _short_for(word: Label, labels: Collection[Label], spelt: dict[str, Label], paired: bool) -> Label | None:
    """The one label that starts with the word, or that the word starts with, or that is on its side of a pair."""
    text = _loose(word)
    if paired and (sides := [label for label, side in zip(labels, _SIDES, strict=True) if text in side]):
        return sides[0]
    fits = [text] if text in spelt else [own for own in spelt if own.startswith(text) or text.startswith(own)]
    return spelt[fits[0]] if len(fits) == 1 and isinstance(word, str) and text else None


def says_probability(name: str) -> bool:
    """Whether a name such as "p0" or "prob_0" leaves no doubt that its number is a class."""
    return re.match(r"(?i)(.*[\W_])?(p|proba?s?|probability)[\W_]*\d", name) is not None


def _loose(label: Label) -> str:
    return re.sub(r"[\s_.-]+", "_", label).casefold() if isinstance(label, str) else str(label).casefold()
