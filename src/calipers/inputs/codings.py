"""Labels that are no classes: padding, and predictions that write the truth's classes another way."""

import re
import unicodedata

from calipers.errors import InputError, listed, quoted
from calipers.inputs.labels import Label, in_order
from calipers.inputs.options import Options
from calipers.inputs.profile import InputProfile

#: Labels that mark padding unless there are other negative ones. PyTorch's losses skip -100.
PADDING: tuple[Label, ...] = (-100, -99, -999, -9999, "<pad>", "<PAD>", "[PAD]")
_MAYBE_PADDING = (255, -1)
#: With this many rows a class, it is not by chance that each side lacks a class of the other's.
_ROWS_A_CLASS = 10


def padding(profile: InputProfile, options: Options, misfit: InputError | None = None) -> InputError | None:
    """An error for a true label that seems to mark rows without one. `misfit` is what it may have caused."""
    true = profile.truth.labels or frozenset()
    found = [
        x for x in (*PADDING, *_MAYBE_PADDING) if x in true and x not in (options.positive, *(options.classes or ()))
    ]
    if not found or profile.truth.fractional:
        return None
    mark, rest = found[0], true - {found[0]}
    numbers = [label for label in rest if not isinstance(label, str)]
    preds = [model["pred"].labels for model in profile.models.values() if "pred" in model]
    if not rest or min(numbers, default=0) < 0:
        return None
    if mark in _MAYBE_PADDING:
        # These are also ordinary classes, as in a mask of 0 and 255, or ratings of -1, 0 and 1.
        apart = len(rest) > 1 and (mark == -1 or max(numbers, default=0) < 200)
        if not apart or any(mark in (labels or ()) for labels in preds):
            return None
        if not misfit and _has_a_place(profile, options):
            return None
        all_others_predicted = preds and all(labels and rest <= labels for labels in preds)
        if not (misfit or (preds and mark == 255) or (all_others_predicted and profile.rows >= 100)):
            return None
        if misfit:
            return type(misfit)(f"{misfit}\nIf {mark} marks padding or rows without a label, pass `ignore={mark}`.")
    return InputError(
        f"{profile.truth.title} holds {quoted(mark)} beside {listed(in_order(rest), 4)}, and that usually marks "
        f"padding or rows without a label.\nLeave those rows out with `ignore={quoted(mark)}`. If it is a class, list "
        "it in `classes=`."
    )


def _has_a_place(profile: InputProfile, options: Options) -> bool:
    """Whether the doubtful label has a score column, or makes up the three classes that the stated task implies."""
    classes = len(profile.truth.labels or ())
    widths = {column.width for model in profile.models.values() for column in model.values()}
    return classes in widths or (options.many_classes and classes == 3)


def other_coding(profile: InputProfile, options: Options) -> InputError | None:
    """An error for predictions that code the classes otherwise than the truth does, or are scores in whole numbers."""
    truth = profile.truth
    true = set(truth.labels or ())
    if options.classes or options.many_classes or len(true) < 2:
        return None
    for pred in (model["pred"] for model in profile.models.values() if "pred" in model):
        predicted = set(pred.labels or ())
        if predicted != true and (cause := _recoding(true, predicted, profile.rows >= _ROWS_A_CLASS * len(true))):
            return InputError(
                f"{truth.title} holds {listed(in_order(true))} but {pred.title} holds {listed(in_order(predicted))}. "
                f'{cause}.\nWrite both the same way. If these really are different classes, pass `task="multiclass"`.'
            )
    return None


def _recoding(true: set[Label], predicted: set[Label], enough: bool) -> str | None:
    numbers = [label for label in true if not isinstance(label, str)]
    if len(numbers) < len(true) or any(isinstance(label, str) for label in predicted):
        # Spellings of one label, and free text, are findings of the report.
        apart = 1 < len(predicted) <= len(true) and set(map(_letters, true)).isdisjoint(map(_letters, predicted))
        return "No prediction can be right, so they seem to name the classes in two ways" if enough and apart else None
    recoded = len(true) == len(predicted) == 2 and (true.isdisjoint(predicted) or true ^ predicted == {1, 255})
    if true == {0, 1} and predicted in ({-1, 1}, {-1}):
        return "An outlier detector marks outliers -1 and all others 1, so for outliers labelled 1 use pred == -1"
    if (true == {-1, 1} and predicted in ({0, 1}, {0})) or (enough and recoded):
        return "They seem to code two classes in two ways"
    if enough and any({label + shift for label in numbers} == predicted for shift in (-1, 1)):
        return "One seems to count the classes from another start, as the position of the top score does"
    if enough and true in ({0, 1}, {-1, 1}) and len(predicted - true) > 2:
        return "If the predictions are ratings or points, pass them as `score=`"
    return None


def _letters(label: Label) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(label)).casefold())
