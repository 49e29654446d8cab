"""The classes of a single-label task: which there are, which is positive, and which score column is whose."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from calipers.errors import InputError, listed, quoted
from calipers.inputs.columns import (
    hinted_class,
    match_hints,
    match_names,
    named_class,
    only_numbered,
    says_probability,
    without_shared_prefix,
)
from calipers.inputs.labels import Label, in_order
from calipers.inputs.options import Options
from calipers.inputs.profile import MOST_CLASSES, ColumnProfile, InputProfile
from calipers.inputs.spec import Spec
from calipers.inputs.tasks import BINARY, MULTICLASS

#: Says where a label occurs, as words to follow it in a message; or nothing.
Locate = Callable[[Label], str]

_USUAL_PAIRS: tuple[tuple[Label, Label], ...] = (
    (False, True),
    (0, 1),
    (-1, 1),
    ("no", "yes"),
    ("false", "true"),
    ("negative", "positive"),
)

NO_SOFT_LABELS = "Soft labels are not supported: give each row its most likely class."


class Undecided(InputError):
    """The rows so far do not settle the task, though more rows might."""


def stray_label(strays: Collection[Label], classes: Collection[Label], locate: Locate) -> InputError:
    first, *others = in_order(strays)
    more = f" Nor {'is' if len(others) == 1 else 'are'} {listed(others, 4)}." if others else ""
    return InputError(
        f"The label {quoted(first)}{locate(first)} is not one of the classes {listed(classes)}.{more}\n"
        "Correct it, or give every class a place in `classes=` and among the score columns."
    )


def check_limit(classes: int, profile: InputProfile) -> None:
    if classes > MOST_CLASSES and profile.guarded:
        raise InputError(
            f"There are {classes:,} different labels, and the limit on classes is {MOST_CLASSES:,}. Group the rare "
            'ones. If they are measurements, pass `task="regression"`.'
        )


def single_label_specs(
    profile: InputProfile, sources: Mapping[str, str | None], options: Options, locate: Locate
) -> dict[str, Spec]:
    labels = _labels(profile, sources, options, locate)
    if len(labels) <= 2 and any(isinstance(label, bool) for label in labels):
        options = _with_booleans(options)
    listed_classes = options.classes or (profile.truth.names if profile.truth.text else None)
    if listed_classes and (strays := labels - set(listed_classes)):
        raise stray_label(strays, listed_classes, locate)
    scores = {name: profile.models[name][role] for name, role in sources.items() if role not in (None, "confidence")}
    stated = options.classes is not None
    read = {
        name: _column_classes(s, labels, listed_classes, stated, locate) for name, s in scores.items() if s.width > 1
    }
    columns = {name: found for name, (found, _) in read.items()}
    classes = listed_classes or next(iter(columns.values()), None) or in_order(labels)
    check_limit(len(classes), profile)
    for name, found in columns.items():
        if set(found) != set(classes):
            raise InputError(f"The columns of {scores[name].title} are for {listed(found)}, not for {listed(classes)}.")
    lone = [column for column in scores.values() if column.width == 1]
    positive, assumed = _positive(classes, lone, options, locate)
    if positive is not None:
        others = [label for label in classes if label != positive]
        usual = None if others else usual_pair([positive])
        negative = others[0] if len(others) == 1 else usual[0] if usual and usual[0] != positive else f"not {positive}"
        classes = (negative, next((label for label in classes if label == positive), positive))
        positive = classes[1]
    elif options.two_classes and len(classes) > 2:
        raise InputError(f'`task="binary"` with the classes {listed(classes)} needs `positive=` to set one apart.')

    task = BINARY if len(classes) <= 2 and not options.many_classes else MULTICLASS
    specs = {}
    for name, source in sources.items():
        uses_pred = "pred" in profile.models[name] and source != "pred"
        spec = Spec(task, classes, positive, options.classes is not None, source, source, uses_pred=uses_pred)
        if source == "confidence" and len(classes) != 2:
            spec = replace(spec, kind=None, scores_from=None, uses_confidence=True)
        elif source in ("confidence", "pred"):
            spec = replace(spec, kind="proba")
        if name in columns:
            position = {label: column for column, label in enumerate(columns[name])}
            if positive is not None and positive not in position:
                raise stray_label([positive], columns[name], lambda label: ", given as `positive=`,")
            note = _matching_note(scores[name], columns[name])
            spec = replace(spec, score_columns=tuple(position.get(label, -1) for label in classes), notes=(note,))
            # The columns of a one-hot truth without names are classes only by their position, as the scores' are.
            by_position = not stated and listed_classes == columns[name] == tuple(range(len(columns[name])))
            spec = replace(spec, assumed=None if by_position else read[name][1])
        elif name in scores and assumed != spec.assumed:
            spec = replace(spec, assumed=assumed)
        specs[name] = spec
    return specs


def _with_booleans(options: Options) -> Options:
    """Among boolean labels, a flag's "true" and "false" mean True and False."""

    def meant(label: Label) -> Label:
        return {"true": True, "false": False}.get(str(label).lower(), label)

    positive = None if options.positive is None else meant(options.positive)
    return replace(options, positive=positive, classes=options.classes and tuple(map(meant, options.classes)))


def _labels(profile: InputProfile, sources: Mapping[str, str | None], options: Options, locate: Locate) -> set[Label]:
    truth = profile.truth
    preds = [model["pred"] for name, model in profile.models.items() if "pred" in model and sources[name] != "pred"]
    labels: set[Label] = set()
    for side in (truth, *preds):
        if side is truth and side.width > 1 and side.fractional:
            raise InputError(f"{side.title} has {side.width} columns of fractions. {NO_SOFT_LABELS}")
        if side.width > 1 or side.lists:
            raise InputError(
                f"{side.title} has several values on a row but {truth.title} has one. "
                "Pass class probabilities as `proba=`, logits as `logits=`, and other scores as `score=`."
            )
        if side.fractional and options.classes is None and (not options.many_classes or side.labels is None):
            first = next((label for label in in_order(side.labels or ()) if isinstance(label, str)), None)
            example = f", such as {first}{locate(first)}" if first else ""
            soft = f" {NO_SOFT_LABELS} Check also that truth and scores are not swapped." * side.in_unit_range
            cause = soft if side is truth else " Pass scores as `proba=`, `logits=` or `score=`."
            raise InputError(
                f"{side.title} must hold class labels, but has fractions{example}.{cause}\n"
                'Remove or relabel those rows. If the fractions do name classes, pass `task="multiclass"`.'
            )
        if side.labels is None:
            raise InputError(f"{side.title} has over {MOST_CLASSES:,} distinct labels, which is the limit on classes.")
        labels |= side.labels
    check_limit(len(labels), profile)
    for pred in preds:
        numbered = [all(not isinstance(label, str) for label in side.labels or ()) for side in (truth, pred)]
        if numbered[0] != numbered[1] and not (truth.labels or set()) & (pred.labels or set()) and not options.classes:
            raise Undecided(
                f"{truth.title} holds {listed(in_order(truth.labels or ()), 4)} but {pred.title} holds "
                f"{listed(in_order(pred.labels or ()), 4)}, so no prediction can be right. Write both the same way."
            )
    return labels


def _column_classes(
    scores: ColumnProfile, labels: set[Label], classes: tuple[Label, ...] | None, stated: bool, locate: Locate
) -> tuple[tuple[Label, ...], str | None]:
    """The class of each score column, and what that rests on if the rows must bear it out."""
    names, width, wanted = scores.names, scores.width, set(classes or labels)
    if names and not (stated and only_numbered(names) and len(wanted) == width):
        named, fitted = match_names(names, wanted)
        if fitted == len(wanted):
            numbered = named == tuple(range(width)) and not (stated and named == classes)
            return named, ("order" if only_numbered(names) else "numbered") if numbered else None
        # Columns called "yes" and "no" are for a truth of 1 and 0.
        own = usual_pair(wanted) if width == 2 else None
        if own and (theirs := usual_pair(words := without_shared_prefix(names))) and not only_numbered(names):
            return tuple(own[theirs.index(word)] for word in words), None if isinstance(words[0], str) else "numbered"
        if not stated and (hinted := match_hints(names, own or wanted, bool(own))):
            return hinted, "order"
        # p0, p1, p2 only number the columns, as the 2, 3, 4 of a file without a header do.
        counting = set(named) == set(range(width)) or (
            wanted <= set(range(width)) and all(str(name).isdigit() for name in names)
        )
        agrees = stated and all(x == y or x not in wanted for x, y in zip(named, classes or (), strict=False))
        if fitted and not (counting or agrees):
            error = stray_label(wanted - set(named), named, locate)
            raise Undecided(*error.args) if len(wanted) < width else error  # later labels may explain short names
    return _by_position(scores, labels, classes), None if stated else "order"


def _by_position(scores: ColumnProfile, labels: set[Label], classes: tuple[Label, ...] | None) -> tuple[Label, ...]:
    width = scores.width
    if classes:
        if len(classes) != width:
            raise InputError(f"{scores.title} has {width} columns, but there are {len(classes)} classes in `classes=`.")
        return classes
    if labels <= set(range(width)):
        spelt = {label: label for label in labels}
        boolean = width == 2 and any(isinstance(label, bool) for label in labels)
        return tuple(spelt.get(number, bool(number) if boolean else number) for number in range(width))
    if len(labels) == width:
        return in_order(labels)
    if width == 2 and (usual := usual_pair(labels)):
        return in_order(usual)
    error = Undecided if len(labels) < width else InputError
    raise error(
        f"{scores.title} has {width} columns, but the labels are {listed(in_order(labels))}. "
        "Give each class a column, and name the columns or list their classes in order as `classes=`."
    )


def _matching_note(scores: ColumnProfile, classes: tuple[Label, ...]) -> str:
    if not scores.names or scores.names == classes:
        return f"The score columns are, in order, for the classes {listed(classes)}."
    return f"The score columns {listed(scores.names, 5)} are for the classes {listed(classes, 5)}."


def usual_pair(labels: Collection[Label]) -> tuple[Label, Label] | None:
    """The conventional negative and positive label that `labels` are among, spelt as they are."""
    spelt = {label.casefold() if isinstance(label, str) else label: label for label in labels}
    for pair in _USUAL_PAIRS[0 if any(isinstance(label, bool) for label in labels) else 1 :]:
        if len(spelt) == len(labels) and set(spelt) <= set(pair):
            return spelt.get(pair[0], pair[0]), spelt.get(pair[1], pair[1])
    return None


def _positive(
    classes: tuple[Label, ...], lone: list[ColumnProfile], options: Options, locate: Locate
) -> tuple[Label | None, str | None]:
    """The positive class, and what it rests on if the rows must bear it out."""
    stated = options.positive
    if len(classes) > 2 and not (stated is not None and options.two_classes):
        if stated is None and not lone:
            return None, None
        cause = f"{lone[0].title} is one score for each row" if lone else "`positive=` was given"
        usual = usual_pair([label for label in classes if label in (0, 1)]) or ()
        odd = next(label for label in reversed(classes) if label != stated and label not in usual)
        raise InputError(
            f"{cause}, which suits two classes, but the labels are {listed(classes)}; see {quoted(odd)}{locate(odd)}.\n"
            'Correct the labels, give a score for each class, or pass `task="binary"` with `positive=` to judge one '
            "class against the rest. The probability of each predicted label goes in `confidence=`."
        )
    # Columns called p0 and p1 that are two models' scores name no class.
    known = classes if stated is None else (*classes, stated)
    names = {named_class(str(column.names[0]), known) if column.names else None for column in lone}
    named = names.pop() if len(names) == 1 else None
    if stated is not None:
        if stated not in classes and len(classes) > 1:
            raise InputError(f"`positive={quoted(stated)}` is not one of the labels, which are {listed(classes)}.")
        if named not in (None, stated) and (
            isinstance(named, str) or says_probability(str((lone[0].names or [""])[0]))
        ):
            raise InputError(
                f"{lone[0].title} is named after the class {quoted(named)}, but `positive={quoted(stated)}`. "
                f"Pass the scores for {quoted(stated)}, or leave `positive=` out."
            )
        return stated, None
    pair = usual_pair(classes)
    if isinstance(named, str) or (named is not None and pair and named == pair[1]):
        return named, None
    if named is not None:
        name = str((lone[0].names or [""])[0])
        return named, "index" if name == "0" else "numbered" if says_probability(name) else "name"
    hints = {
        hinted_class(str(column.names[0]), pair or classes, bool(pair)) if column.names else None for column in lone
    }
    if len(hints) == 1 and (hinted := hints.pop()) is not None and not (pair and hinted == pair[1]):
        return hinted, "name"
    if options.many_classes and not lone:
        return None, None
    if pair:
        return pair[1], None
    if lone:
        raise (Undecided if len(classes) < 2 else InputError)(
            f"Cannot tell which class is the positive one for {lone[0].title}. The labels are {listed(classes)}: "
            f"name the one that it scores with `positive=`. If it is the last column of scikit-learn's predict_proba, "
            f"that is `positive={quoted(classes[-1])}`."
        )
    return None, None
