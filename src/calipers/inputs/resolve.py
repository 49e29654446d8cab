"""Deciding the task from the profile, for all models of a comparison together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from calipers.errors import InputError, listed, quoted
from calipers.inputs.classes import (
    NO_SOFT_LABELS,
    Locate,
    Undecided,
    check_limit,
    single_label_specs,
    stray_label,
    usual_pair,
)
from calipers.inputs.codings import other_coding, padding
from calipers.inputs.columns import match_hints, match_names, only_numbered, without_shared_prefix
from calipers.inputs.direction import require_direction
from calipers.inputs.labels import Label, canonical, in_order
from calipers.inputs.named import SCORE_ROLES
from calipers.inputs.operating import ABOVE_ONE, budget, of_labels, of_model
from calipers.inputs.options import Options
from calipers.inputs.profile import MOST_CLASSES, ColumnProfile, InputProfile, one_hot_classes
from calipers.inputs.spec import Spec
from calipers.inputs.tasks import MULTILABEL, REGRESSION, VALUES

Model = Mapping[str, ColumnProfile]
_AS_PROBABILITIES = "Read the predictions as probabilities, since the truth is yes or no and they lie from 0 to 1."
_AS_ONE_HOT = (
    'Read the truth as one-hot, since each row has one label. If rows may have more, pass `task="multilabel"`.'
)
_IN_STREAMS = "which a stream or a saved summary does not have. Save the rows to files, and evaluate those."
_DEFAULT_THRESHOLD = {"proba": 0.5, "logits": 0.0}


def resolve(profile: InputProfile, options: Options, locate: Locate = lambda label: "") -> dict[str, Spec]:
    """Each model's Spec. Raises `Undecided` where more rows could still settle the question."""
    if options.settled is None:
        require_one_reading(options)
    specs = _specs(profile, options, locate)
    if options.settled:
        specs = {name: replace(spec, **options.settled[name]) for name, spec in specs.items()}
    if options.metrics:
        specs = {name: replace(s, metrics=options.metrics, order=profile.truth.order) for name, s in specs.items()}
    return specs


def require_one_reading(options: Options) -> None:
    """Refuse what a stream or a saved summary cannot give."""
    if options.prevalence is not None:
        raise InputError(f"`prevalence=` weighs each class by its size in all the rows, {_IN_STREAMS}")
    if options.cost_columns:
        raise InputError(f"With a column in `costs=`, each row's amount is needed, {_IN_STREAMS}")


def _specs(profile: InputProfile, options: Options, locate: Locate) -> dict[str, Spec]:
    truth = profile.truth
    if not truth.width:  # only a task that the user states has no truth
        if name := options.for_classification():
            raise InputError(f"`{name}=` is for classification. Leave it out for {options.task}.")
        if wide := next((c for model in profile.models.values() for c in model.values() if c.width > 1), None):
            raise InputError(
                f"{wide.title} has {wide.width:,} numbers on each row, and must have one. Give each sample of an "
                "example its own row, with the example as `cluster=`; or use compare for several models."
            )
        require_direction(profile, options)
        spec = Spec(VALUES, (), uses_pred=True, targets=(0,), direction=-1 if options.lower_is_better else 1)
        if options.positive is not None:
            spec = replace(spec, notes=(f"Counted the value {quoted(options.positive)} as 1, and every other as 0.",))
        return dict.fromkeys(profile.models, spec)
    if _is_one_hot(profile, options):
        return _one_hot_specs(profile, options, locate)
    sources = {name: _score_source(model, truth, options) for name, model in profile.models.items()}
    preds = [model["pred"] for name, model in profile.models.items() if "pred" in model and sources[name] != "pred"]
    if _is_regression(truth, preds, any(sources.values()), options):
        return {name: _regression(truth, model["pred"], options) for name, model in profile.models.items()}
    if truth.width > 1 or truth.lists:
        classes = _multilabel_classes(profile, options, locate)
        check_limit(len(classes), profile)
        specs = {
            name: _multilabel(truth, model, sources[name], classes, options) for name, model in profile.models.items()
        }
    else:
        if options.label_sets:
            raise InputError(f'For `task="multilabel"`, {truth.title} must be a 0/1 matrix or lists of labels.')
        try:
            specs = single_label_specs(profile, sources, options, locate)
        except InputError as error:
            recoded = None if isinstance(error, Undecided) or truth.text else other_coding(profile, options)
            raise padding(profile, options, error) or recoded or error from None
    return {name: _with_threshold(spec, options, name, specs.keys()) for name, spec in specs.items()}


def _is_one_hot(profile: InputProfile, options: Options) -> bool:
    """Whether a 0/1 matrix has one label on each row, and every model predicts as if that were the rule."""
    truth = profile.truth
    if not truth.one_each or truth.lists or (options.threshold is not None and truth.width > 2):
        return False

    def chooses_one(model: Model) -> bool:
        pred, proba = model.get("pred"), model.get("proba")
        if pred and (pred.lists or (pred.width > 1 and not pred.one_each)):
            return False
        if proba and proba.width > 1:
            return proba.one_each
        if "logits" in model or any(column.width == 1 for column in model.values()):
            return True
        return pred is not None and pred.fractional

    return all(map(chooses_one, profile.models.values()))


def _one_hot_specs(profile: InputProfile, options: Options, locate: Locate) -> dict[str, Spec]:
    truth = profile.truth
    classes = one_hot_classes(truth.names, truth.width, None, options)
    guesses = {label for model in profile.models.values() if "pred" in model for label in model["pred"].labels or ()}
    if guesses and guesses <= set(range(truth.width)) and guesses.isdisjoint(classes) and not options.classes:
        classes = tuple(range(truth.width))  # the position of each row's top score

    def as_labels(column: ColumnProfile, labels: tuple[Label, ...]) -> ColumnProfile:
        return ColumnProfile(column.title, names=labels, text=True, in_unit_range=False, labels=frozenset(labels))

    models, hot = dict(profile.models), {}
    for name, model in profile.models.items():
        if (pred := model.get("pred")) and pred.width > 1 and not pred.fractional:
            hot[name] = tuple(classes[k] for k in np.argsort(_aligned(pred, truth, classes)[0]))
            models[name] = {**model, "pred": as_labels(pred, classes)}
    specs = resolve(replace(profile, truth=as_labels(truth, classes), models=models), options, locate)
    return {
        name: replace(spec, hot_truth=classes, hot_pred=hot.get(name), notes=(_AS_ONE_HOT, *spec.notes))
        for name, spec in specs.items()
    }


def ask_for_task(cause: str, truth: ColumnProfile, other: str = "multiclass") -> Undecided:
    return Undecided(
        f"Cannot tell classes from measurements: {truth.title} and the predictions {cause}.\n"
        f'Pass `task="regression"` or `task="{other}"`.'
    )


def _score_source(model: Model, truth: ColumnProfile, options: Options) -> str | None:
    roles = [role for role in (*SCORE_ROLES, "confidence") if role in model]
    if len(roles) > 1:
        raise InputError(f"Pass one kind of score, not both `{roles[0]}=` and `{roles[1]}=`.")
    if roles == ["confidence"] and ("pred" not in model or model["confidence"].width > 1):
        raise InputError("`confidence=` is one probability on each row, of the predicted label. Pass `pred=` with it.")
    if roles and options.measures:
        raise InputError(f"`{roles[0]}=` is for classification. Pass predicted values as `pred=`.")
    if roles:
        return roles[0]
    pred = model["pred"]
    one_hot = truth.text and truth.names is not None
    yes_or_no = (truth.text or options.two_classes) and usual_pair(truth.labels or ()) is not None
    indicators = truth.zeros_and_ones or truth.lists or one_hot or yes_or_no
    return "pred" if indicators and pred.fractional and pred.in_unit_range and not options.measures else None


def _is_regression(truth: ColumnProfile, preds: list[ColumnProfile], scored: bool, options: Options) -> bool:
    sides = [truth, *preds]
    worded = next((side for side in sides if side.text or side.lists), None)
    fractional = next((side for side in sides if side.fractional), None)
    if options.task is not None or scored:
        if options.measures and worded:
            found = listed(in_order(label for label in worded.labels or () if isinstance(label, str)), 3)
            raise InputError(
                f"Regression needs numbers, but {worded.title} holds labels{found and ' such as '}{found}."
            )
        return options.measures
    if worded and fractional:
        raise InputError(
            f"{worded.title} holds labels but {fractional.title} holds fractions. If those are probabilities, pass "
            "them as `proba=`, or other scores as `score=`. For regression, give numbers on both sides."
            + f"\nThe two may be swapped: the truth comes first. {NO_SOFT_LABELS}"
            * (fractional is truth)
        )
    if not (worded or fractional):
        if truth.width > 1 and not all(side.zeros_and_ones for side in sides):
            # Refused at once: in a stream, such a batch would make the earlier rows ambiguous for good.
            error = ask_for_task("are matrices of whole numbers other than 0 and 1", truth, "multilabel")
            raise InputError(
                f'{error} For a class on each token or pixel, pass `task="multiclass"`. If a label such as -100 marks '
                "padding, name it with `ignore=`."
            )
        if truth.width == 1 and any(side.labels is None and side.width == 1 for side in sides):
            raise ask_for_task(f"hold over {MOST_CLASSES:,} distinct whole numbers", truth)
    return fractional is not None


def _regression(truth: ColumnProfile, pred: ColumnProfile, options: Options) -> Spec:
    if name := options.for_classification():
        raise InputError(
            f"`{name}=` is for classification, but fractional values make this regression. "
            "Pass probabilities as `proba=` and other scores as `score=`."
        )
    if truth.width == 1 < pred.width:
        raise InputError(f"{pred.title} has {pred.width} columns for one truth. Pass class probabilities as `proba=`.")
    if pred.width == 1 < truth.width and not pred.fractional:
        raise InputError(
            f"{truth.title} has {truth.width} columns of fractions and {pred.title} one of whole numbers, so the two "
            f"may be swapped: the truth comes first.\n{NO_SOFT_LABELS}"
        )
    targets = tuple(map(canonical, truth.names or range(truth.width))) if truth.width > 1 else (0,)
    columns, notes, _ = _aligned(pred, truth, targets)
    return Spec(REGRESSION, (), pred_columns=columns, uses_pred=True, targets=targets, notes=notes)


def _multilabel_classes(profile: InputProfile, options: Options, locate: Locate) -> tuple[Label, ...]:
    truth = profile.truth
    if options.single_label:
        raise InputError(f'{truth.title} has several values on a row, which `task="{options.task}"` cannot read.')
    for name in ("positive", "costs", "prevalence"):
        if getattr(options, name) is not None:
            raise InputError(f"`{name}=` is for two classes. Leave it out of a multilabel task.")
    if not truth.lists:
        if not truth.zeros_and_ones:
            fix = (
                NO_SOFT_LABELS if truth.fractional else "If a label such as -100 marks padding, name it with `ignore=`."
            )
            raise InputError(f"With a column for each label, {truth.title} must hold only 0 and 1. {fix}")
        if options.classes and len(options.classes) != truth.width:
            raise InputError(f"`classes=` lists {len(options.classes)} labels for {truth.width} columns of truth.")
        named = tuple(map(canonical, truth.names or ()))
        return (
            named
            if named and set(options.classes or named) == set(named)
            else options.classes or tuple(range(truth.width))
        )
    sides = [truth, *(column for model in profile.models.values() for column in model.values())]
    labels = {label for side in sides if side.lists for label in side.labels or ()}
    matrix = next((side for side in sides if side.width > 1), None)
    classes = options.classes or in_order(labels)
    if matrix and not options.classes:
        named, fitted = match_names(matrix.names, labels) if matrix.names else ((), 0)
        if fitted:
            classes = named
        elif labels <= set(range(matrix.width)):
            classes = tuple(range(matrix.width))
        elif len(labels) < matrix.width:
            raise Undecided(f"{matrix.title} has more columns than there are labels. List them as `classes=`.")
    if strays := labels - set(classes):
        raise stray_label(strays, classes, locate)
    if not classes:
        raise Undecided("Every list of labels is empty. List the possible labels as `classes=`.")
    return classes


def _multilabel(
    truth: ColumnProfile, model: Model, source: str | None, classes: tuple[Label, ...], options: Options
) -> Spec:
    if source == "confidence":
        raise InputError("`confidence=` is for one label on each row. Pass each label's probability as `proba=`.")
    uses_pred = "pred" in model and source != "pred"
    pred_columns = score_columns = assumed = None
    notes: tuple[str, ...] = ()
    if uses_pred and not model["pred"].lists:
        if not model["pred"].zeros_and_ones:
            raise InputError(f"{model['pred'].title} must hold only 0 and 1. Pass scores as `proba=` or `score=`.")
        pred_columns, more, _ = _aligned(model["pred"], truth, classes, options.classes)
        notes += more
    if source is not None:
        score_columns, more, assumed = _aligned(model[source], truth, classes, options.classes)
        notes += more
    kind = "proba" if source == "pred" else source
    spec = Spec(MULTILABEL, classes, None, True, kind, source, score_columns, pred_columns, uses_pred, notes=notes)
    return replace(spec, assumed=assumed)


def _aligned(
    output: ColumnProfile, truth: ColumnProfile, targets: tuple[Label, ...], stated: tuple[Label, ...] | None = None
) -> tuple[tuple[int, ...], tuple[str, ...], str | None]:
    """The column of `output` for each label or target, a note of the matching, and what the rows must bear out."""
    if output.width != len(targets):
        raise InputError(f"{output.title} is {output.width} wide, but {truth.title} needs {len(targets)} columns.")
    place = {label: column for column, label in enumerate(stated or targets)}
    columns = tuple(place[label] for label in targets) if stated else tuple(range(output.width))
    # Two matrices without names have only their positions, so there is nothing to assume.
    assumed = "order" if output.width > 1 and not stated and (truth.lists or truth.names) else None
    if output.width == 1 or not output.names or (only_numbered(output.names) and (stated or not truth.names)):
        return columns, (), assumed
    for wanted in (targets, without_shared_prefix(targets)):
        named, fitted = match_names(output.names, wanted)
        if fitted == len(wanted):
            position = {label: column for column, label in enumerate(named)}
            columns, assumed = tuple(position[label] for label in wanted), None
            break
    else:
        shared = set(map(canonical, output.names)) & set(targets)
        if shared and truth.names:
            unmatched = listed(target for target in targets if target not in shared)
            raise InputError(f"{output.title} has no column for {unmatched}. Give both sides the same column names.")
        if assumed and (hinted := match_hints(output.names, wanted, False)):
            columns = tuple(map(hinted.index, wanted))
    pairs = [
        f"{quoted(output.names[column])} to {quoted(target)}" for column, target in zip(columns, targets, strict=True)
    ]
    return columns, (f"Matched the columns {', '.join(pairs[:6])}{', ...' if len(pairs) > 6 else '.'}",), assumed


def _with_threshold(spec: Spec, options: Options, model: str, models: Collection[str]) -> Spec:
    asked = of_model(options.threshold, model, models, spec.classes if spec.task.label_sets else ())
    if spec.scores_from == "pred":
        spec = replace(spec, notes=(_AS_PROBABILITIES, *spec.notes))
    if spec.single_label and spec.positive is None:
        name = next((name for name in ("threshold", "costs", "prevalence") if getattr(options, name) is not None), None)
        if name and spec.task.two_classes:
            raise InputError(f"`{name}=` needs to know which of {listed(spec.classes)} is positive. Pass `positive=`.")
        if name:
            raise InputError(
                f"`{name}=` is for two classes, but there are {len(spec.classes):,}. "
                'For one class against the rest, pass `task="binary"` and `positive=`.'
            )
        return spec
    if spec.kind is None:
        if asked is not None:
            raise InputError("`threshold=` needs scores to cut. Pass `proba=`, `logits=` or `score=`.")
        return spec
    if isinstance(asked, str) and spec.task.label_sets and options.settled is None:
        raise InputError(f"To choose each label's `threshold=`, the rows are needed twice, {_IN_STREAMS}")
    if (top := budget(asked)) and not top.is_share and options.prevalence is not None:
        raise InputError('With `prevalence=`, the number of rows in use is not known. Give a share, such as "top 1%".')
    if isinstance(asked, tuple):
        if not spec.task.label_sets:
            raise InputError(
                "Several values of `threshold=` are for the labels of a multilabel task, or in a dict for the models "
                "of a comparison. To see one model at several, use report.thresholds() or --thresholds."
            )
        asked = of_labels(asked, spec.classes)
    for each in asked if isinstance(asked, tuple) else [asked]:
        flags_nothing = each == float("inf") and isinstance(asked, tuple)  # a rule's choice for an absent label
        if spec.kind == "proba" and isinstance(each, float) and not (0 <= each <= ABOVE_ONE or flags_nothing):
            raise InputError(f"`threshold=` must lie from 0 to 1 for probabilities, not at {each:g}.")
    if asked is None and options.costs is not None:
        asked = "cost"
    if asked is None:
        rival_scores = spec.kind == "score" and spec.one_score and min(spec.score_columns or [-1]) >= 0
        default = 0.0 if rival_scores else _DEFAULT_THRESHOLD.get(spec.kind)
        if default is None and not spec.uses_pred:
            return replace(spec, notes=(*spec.notes, "For recall, precision and the like, give a `threshold=`."))
        return spec if spec.uses_pred else replace(spec, threshold=default)
    notes = ("Predicted labels come from the threshold, not from `pred`.",) if spec.uses_pred else ()
    return replace(spec, threshold=asked, uses_pred=False, notes=spec.notes + notes)
