"""The settings of an evaluation, checked once. An option is a line of `OptionArguments` and a field of `Options`."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from calipers.errors import InputError, listed, quoted
from calipers.inputs.arguments import Argument, ColumnLike, LabelLike, MetricLike, comma_separated, declared
from calipers.inputs.operating import (
    Asked,
    by_name,
    cost_columns,
    number,
    parse_costs,
    parse_prevalence,
    parse_threshold,
    thresholds_from_text,
)
from calipers.inputs.tasks import TASKS, StatesTask, TaskName

if TYPE_CHECKING:
    from calipers.formulas import Metric
    from calipers.inputs.labels import Label

PERIODS = ("hour", "day", "week", "month", "quarter", "year")
DATE_ORDERS = ("mdy", "dmy", "ymd")
MOST_WORST = 10_000


def _label(value: Any) -> "Label":
    from calipers.inputs.labels import canonical  # which needs NumPy, and `--help` does not

    return canonical(value)


def _one_of(name: str, choices: tuple[object, ...], wanted: str, value: object) -> object:
    if value not in choices:
        raise InputError(f"`{name}=` must be {wanted}, not {quoted(value)}.")
    return value


def _task(task: Any) -> object:
    return _one_of("task", (*TASKS, "classification"), f"one of {listed(TASKS)}", task)


def _level(level: Any) -> float:
    if not 0.5 <= number(level, "level") < 1:
        raise InputError(f"`level=` must be at least 0.5 and below 1, such as 0.95, not {level}.")
    return float(level)


def _beta(beta: Any) -> float:
    if not 0 < number(beta, "beta") < math.inf:
        raise InputError(f"`beta=` must be above 0, not {beta}.")
    return float(beta)


def _classes(classes: Any) -> "tuple[Label, ...]":
    if isinstance(classes, Mapping):
        raise InputError(
            "`classes=` lists the labels in order, and renames none, so it takes no dict. To show names, map the "
            "truth and predictions to them first, as in np.array(names)[truth]."
        )
    if isinstance(classes, str | set | frozenset) or not hasattr(classes, "__iter__"):
        raise InputError('`classes=` must list the labels in order, such as ["cat", "dog"].')
    labels = tuple(map(_label, classes.tolist() if hasattr(classes, "tolist") else classes))
    if len(set(labels)) < max(2, len(labels)):
        raise InputError(f"`classes=` must list two or more labels, each once, not {listed(labels)}.")
    return labels


def _ignored(ignore: Any) -> "tuple[Label, ...] | None":
    from calipers.inputs.labels import in_order

    if isinstance(ignore, Mapping):
        raise InputError("`ignore=` holds for every column, so it takes no dict. Give one label or a list of them.")
    ignore = ignore.tolist() if hasattr(ignore, "tolist") else ignore
    labels = list(ignore) if hasattr(ignore, "__iter__") and not isinstance(ignore, str | bytes) else [ignore]
    for label in labels:
        if isinstance(label, list | tuple | set | dict):
            raise InputError("`ignore=` must be one label or a flat list of them, such as -100.")
        if label is None or type(label).__name__ == "NAType" or label != label:  # NaN or NaT
            raise InputError('`ignore=` takes labels. To leave out missing values, pass `missing="drop"`.')
    return in_order(set(map(_label, labels))) or None


def _worst(worst: Any) -> int:
    if isinstance(worst, bool) or not isinstance(worst, Integral) or not 0 <= int(worst) <= MOST_WORST:
        raise InputError(f"`worst=` is a number of rows up to {MOST_WORST:,}, such as 20, not {quoted(worst)}.")
    return int(worst)


@dataclass(frozen=True)
class Option(Argument):
    _: KW_ONLY
    parse: Callable[[Any], object] = lambda value: value  #: checks a value, and gives the field of `Options`
    classifying: bool = False  #: whether it is for classification alone
    late: bool = False  #: whether no summary depends on it, so that a saved one can be reported with another value
    summarised: bool = True  #: if not, it serves a pass over the rows, and an `Evaluator` refuses it


class CountOptionArguments(TypedDict, total=False):
    """The options that apply to a confusion matrix too."""

    positive: Annotated[
        LabelLike | None,
        Option(
            "The positive class, where it is not 1, true or yes. With `values`, the one that counts as right.",
            "LABEL",
            parse=_label,
            classifying=True,
        ),
    ]
    classes: Annotated[
        Iterable[LabelLike] | None,
        Option(
            "Every class, in the order of the score columns.",
            "A,B,C",
            from_text=comma_separated,
            parse=_classes,
            classifying=True,
        ),
    ]
    costs: Annotated[
        Mapping[str, float | ColumnLike] | None,
        Option(
            'The cost of a miss and of a false alarm, such as {"fn": 50, "fp": 1}. Either may be a column, with a '
            'cost for each row. Implies threshold="cost".',
            parse=parse_costs,
            classifying=True,
        ),
    ]
    prevalence: Annotated[
        float | None,
        Option(
            "The share of positives in use, where the rows have another. The classes are reweighted to it.",
            "SHARE",
            from_text=float,
            parse=parse_prevalence,
            summarised=False,
            classifying=True,
        ),
    ]
    beta: Annotated[
        float | None,
        Option("Adds the F-beta score.", "NUMBER", from_text=float, parse=_beta, classifying=True, late=True),
    ]
    level: Annotated[
        float, Option("The intervals' confidence level.", "NUMBER", from_text=float, parse=_level, late=True)
    ]
    metrics: Annotated[
        MetricLike | Iterable[MetricLike] | None,
        Option(
            'More metrics than the usual ones: names such as "rmsle" or "pinball(0.9)", and functions.',
            "NAME",
            "add a metric, such as rmsle or 'pinball(0.9)'; may repeat",
            flag="metric",
            repeats=True,
            late=True,
        ),
    ]
    primary: Annotated[
        MetricLike | None,
        Option("The metric to judge by, in place of the one that Calipers would choose.", "METRIC", late=True),
    ]


class OptionArguments(CountOptionArguments, total=False):
    task: Annotated[
        TaskName | Literal["classification"] | None,
        Option(f"One of {listed(TASKS)}, where the values do not show it.", "TASK", ", ".join(TASKS), parse=_task),
    ]
    threshold: Annotated[
        float | str | Iterable[float] | Mapping[Any, Any] | None,
        Option(
            "A row is positive when its score reaches this: 0.5 for probabilities and 0 for logits. Or a rule: "
            '"f1", "youden", "cost", "recall>=0.9", "precision>=0.8", "specificity>=0.9", "top 1%" or "top 500". A '
            "dict gives one for each model or label, and a list one for each label.",
            "RULE",
            "a number, f1, youden, cost, 'recall>=0.9', 'precision>=0.8', 'specificity>=0.9', 'top 1%' or 'top 500'; "
            "for each model or label, old=0.3,new=0.5",
            from_text=thresholds_from_text,
            parse=parse_threshold,
            classifying=True,
        ),
    ]
    missing: Annotated[
        Literal["error", "drop"],
        Option(
            '"drop" leaves out and counts rows with missing values; "error" refuses them.',
            "{error,drop}",
            "what to do about missing values",
            parse=partial(_one_of, "missing", ("error", "drop"), '"error" or "drop"'),
        ),
    ]
    ignore: Annotated[
        LabelLike | Iterable[LabelLike] | None,
        Option(
            "One label or several, such as the padding -100. Rows whose truth it is are left out and counted. In a "
            'multilabel truth, that cell alone is left out, as is a missing cell under missing="drop".',
            "A,B",
            "leave out rows whose truth is such a label, as the padding -100; may repeat",
            repeats=True,
            from_text=comma_separated,
            parse=_ignored,
        ),
    ]
    lower_is_better: Annotated[
        bool | None,
        Option(
            "True if the `values` are losses or costs. By default higher is better, but where their name suggests a "
            "loss, this must be stated to rank models or find weak rows.",
            brief="the values are losses or costs, not merits",
            switch=True,
            parse=partial(_one_of, "lower_is_better", (True, False), "True or False"),
            late=True,
        ),
    ]
    class_axis: Annotated[
        Literal[-1, 1] | None,
        Option(
            "-1 or 1: where the scores of tokens or pixels have their classes, if the shapes fit both.",
            "AXIS",
            from_text=int,
            parse=partial(_one_of, "class_axis", (-1, 1), "-1 for the last axis or 1 for the second"),
        ),
    ]
    worst: Annotated[
        int | None,
        Option("List this many rows with the largest loss.", "N", from_text=int, parse=_worst, summarised=False),
    ]
    every: Annotated[
        Literal["hour", "day", "week", "month", "quarter", "year"] | None,
        Option(
            "The periods of `time`: hour, day, week, month, quarter or year. By default their span decides.",
            "PERIOD",
            parse=partial(_one_of, "every", PERIODS, f"one of {listed(PERIODS)}"),
            summarised=False,
        ),
    ]
    timezone: Annotated[
        str | None,
        Option(
            "The zone whose days count, such as Europe/Paris, if not that of `time`.",
            "ZONE",
            parse=str,
            summarised=False,
        ),
    ]
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        Option(
            "How to read dates such as 03/04/2026, where no row shows it: dmy, mdy or ymd.",
            "ORDER",
            parse=partial(_one_of, "date_order", DATE_ORDERS, f"one of {listed(DATE_ORDERS)}"),
            summarised=False,
        ),
    ]


@dataclass(frozen=True)
class Options(StatesTask):
    task: str | None = None
    positive: "Label | None" = None
    classes: "tuple[Label, ...] | None" = None
    threshold: Asked | None = None  #: rules are in lower case
    costs: tuple[float, float] | None = None  #: of a false negative and a false positive
    #: The errors whose cost multiplies each row's amount, and the names of those columns; "" for an array.
    cost_columns: tuple[tuple[str, str], ...] = ()
    prevalence: float | None = None
    #: What a first reading has settled: fields of each model's Spec. None where there can be no second reading.
    settled: Mapping[str, Mapping[str, Any]] | None = None
    beta: float | None = None
    level: float = 0.95
    missing: str = "error"
    primary: str | None = None
    ignore: "tuple[Label, ...] | None" = None  #: truths that mark padding or a cell that was not measured
    class_axis: int | None = None  #: of the scores of tokens or pixels: -1 or 1
    worst: int | None = None
    every: str | None = None
    timezone: str | None = None
    date_order: str | None = None
    lower_is_better: bool | None = None  #: of the values task's scores
    metrics: "tuple[Metric, ...]" = ()  #: those that were asked for, once `formulas.with_metrics` has found them
    only_repeat: "Label | None" = None  #: no argument: the one `repeat` whose rows are read, see `analyses.folds`

    @classmethod
    def parse(cls, **raw: Any) -> "Options":
        """From any of the `OptionArguments`."""
        stated = {name: value for name, value in raw.items() if value is not None or OPTIONS[name].default is not None}
        parsed: dict[str, Any] = {name: OPTIONS[name].parse(value) for name, value in stated.items()}
        columns = cost_columns(stated.get("costs")).items()
        options = cls(
            **parsed, cost_columns=tuple((kind, own if isinstance(own, str) else "") for kind, own in columns)
        )
        if options.ignore and options.positive in options.ignore:
            raise InputError(f"{quoted(options.positive)} is both `positive=` and in `ignore=`. Take it out of one.")
        if "cost" in (options.threshold, *(by_name(options.threshold) or {}).values()) and options.costs is None:
            raise InputError('`threshold="cost"` needs the cost of each kind of error. Pass `costs=`.')
        if options.measures and (name := options.for_classification()):
            raise InputError(f"`{name}=` is for classification. Leave it out for {options.task}.")
        return options

    def for_classification(self) -> str | None:
        """The name of an option that is set and means nothing unless there are classes."""
        names = (name for name, option in OPTIONS.items() if option.classifying)
        names = (name for name in names if self.needs_truth or name != "positive")
        return next((name for name in names if getattr(self, name) is not None), None)


OPTIONS = {
    name: replace(option, default=getattr(Options, name)) for name, option in declared(OptionArguments, Option).items()
}
COUNT_OPTIONS = {name: OPTIONS[name] for name in CountOptionArguments.__annotations__}
