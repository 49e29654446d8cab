"""Findings about how the labels are written. They come first, since they can decide every other number."""

import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import category, normalize

import numpy as np

from calipers.advice.context import WARNING, FindingContext, Found, finding
from calipers.errors import listed
from calipers.inputs.labels import Label
from calipers.results.digits import percent

#: Stray labels get a warning from the first number if they outnumber the true classes, and from the second always.
FEW_STRAYS, MANY_STRAYS = 10, 100
#: The verdict starts from the labels when they decide this share of the rows.
DECISIVE_SHARE = 0.05
_WRAPPED = re.compile(r"""^[\s"'`*“”‘’«»「」¡¿]+(?=.)|(?<=.)(?:[\s"'`“”‘’«»「」.,;:!?。、]|\*\*)+$""")


@finding
def label_spelling(context: FindingContext) -> Iterator[Found]:
    """Some labels differ only in letter case, spaces, punctuation, the width of their characters, or leading and
    trailing zeros. They are kept as different classes. If they are one class, spell them alike."""
    labels, confusion = context.report.classes.labels, context.report.confusion
    if not any(isinstance(label, str) for label in labels):
        return
    keys = [_spelling(label) for label in labels]
    # True labels such as "A" and "A-" differ on purpose. One that is only ever predicted gets less benefit of doubt.
    occurs = (context.report.classes.counts["support"] > 0).tolist()
    if not all(occurs) and not context.stats.spec.declared:
        true = {key for key, seen in zip(keys, occurs, strict=True) if seen}
        bare = {_letters(key): key for key, seen in zip(keys, occurs, strict=True) if seen}
        keys = [key if key in true else bare.get(_letters(key), key) for key in keys]
    alike = defaultdict(list)
    for label, key in zip(labels, keys, strict=True):
        alike[key].append(label)
    if groups := [group for group in alike.values() if len(group) > 1]:
        share = 0.0
        if confusion is not None:
            number = {key: position for position, key in enumerate(alike)}
            group = np.array([number[key] for key in keys])
            misspelt = (confusion.truth != confusion.pred) & (group[confusion.truth] == group[confusion.pred])
            share = float(confusion.counts[misspelt].sum() / confusion.counts.sum())
        others = len(groups) - 1
        more = f", as {'is 1 more such set' if others == 1 else f'are {others:,} more such sets'}" * (others > 0)
        cost = f" That alone makes {percent(share)} of the predictions wrong." * (share > 0)
        yield (
            WARNING,
            f"The labels {listed(groups[0])} look alike but are counted as different classes{more}.{cost} If they are "
            "one, spell them alike.",
            {"labels": groups[:100], "share": share},
        )


@finding
def stray_labels(context: FindingContext) -> Iterator[Found]:
    """Many different predicted labels never occur in the truth, as when a language model answers in its own words.
    Each is counted as wrong and as a class of its own, which sinks the macro averages. Map the answers to the classes,
    and all that fit none to one label such as "other"."""
    spec, classes = context.stats.spec, context.report.classes
    if not spec.uses_pred or spec.kind or "fp" not in classes.counts or (spec.declared and spec.single_label):
        return
    support, wrong = classes.counts["support"], classes.counts["fp"]
    strays = [k for k in np.flatnonzero((support == 0) & (wrong > 0)).tolist() if isinstance(classes.labels[k], str)]
    if len(strays) >= MANY_STRAYS or len(strays) >= max(FEW_STRAYS, int((support > 0).sum()) + 1):
        commonest = [classes.labels[k] for k in sorted(strays, key=lambda k: -wrong[k])[:100]]
        share = float(wrong[strays].sum() / (wrong.sum() + classes.counts["tp"].sum()))
        yield (
            WARNING,
            f"{len(strays):,} predicted labels never occur in the truth, such as {listed(commonest[:3])}. They are "
            f"{percent(share)} of the predictions, and each counts as wrong and as a class of its own. If they are "
            "free text, map them to the classes first.",
            {"labels": commonest, "count": len(strays), "share": share},
        )


def label_verdict(context: FindingContext) -> str | None:
    """The start of the verdict, where the way that labels are written decides much of the result."""
    shares = {found.code: found.evidence.get("share", 0) for found in context.report.findings[:2]}
    if (share := shares.get("label-spelling", 0)) >= DECISIVE_SHARE:
        return f"Check the labels first, since {percent(share)} of the predictions are wrong only in their spelling"
    if (share := shares.get("stray-labels", 0)) >= DECISIVE_SHARE:
        return f"Check the labels first, since {percent(share)} of the predictions are none of the true classes"
    return None


def _spelling(label: Label) -> str | float:
    """A label without its letter case, width, word separators, and the quotes or full stop around it."""
    text = " ".join(normalize("NFKC", str(label)).casefold().split())
    if any(map(str.isalnum, text)):  # a tag set may have "." and "," for classes
        text = re.sub(r"(?<=[^\W\d_])[_-](?=[^\W\d_])", " ", _WRAPPED.sub("", text[:500]) + text[500:])
    return float(text) if re.fullmatch(r"\d{1,15}(\.\d+)?", text) else text


def _letters(key: str | float) -> str | float:
    """Without any punctuation or spaces, unless they may be part of a number."""
    if isinstance(key, float) or any(map(str.isdigit, key)):
        return key
    return "".join(mark for mark in key if category(mark)[0] not in "PZ" and category(mark) != "Cf") or key
