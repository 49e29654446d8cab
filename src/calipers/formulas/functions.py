"""Any function of the truth and the predictions, as a metric."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, Literal, SupportsFloat

from calipers.errors import InputError, quoted
from calipers.formulas.registry import Metric, Needs, lookup, wording
from calipers.inputs.foreign import naming_ours

PlainFunction = Callable[..., SupportsFloat]

_NAME = re.compile(r"[^\W\d]\w*")
#: scikit-learn's functions, and ours of the same names, say by their names which way is better and what they judge.
_LIBRARIES = ("sklearn.metrics.", "calipers.metrics.")
_LOSS = re.compile(r".*_(error|loss|deviance)")
_SCORE_PARAMETERS = ("y_score", "y_proba", "y_prob", "pred_decision")
_OF_NUMBERS = re.compile(r".*(_error|_deviance|pinball|r2_|d2_|explained_variance).*")


@dataclass(frozen=True, kw_only=True)
class FunctionMetric(Metric):
    """A function that is called on whole arrays, and so again on each resample of a bootstrap."""

    in_memory: bool = True
    weighs: bool = False  #: whether it takes `sample_weight`
    #: Whether it takes the greater of two labels for the positive class, and score columns for the sorted labels.
    #: It then gets each class's position in place of its label.
    sorts_labels: bool = False
    direction_assumed: bool = False  #: whether higher is better only by default
    resampled: bool = True  #: False where only the value is wanted

    def __call__(self, truth: Any, prediction: Any, **keywords: Any) -> Any:
        assert self.function is not None
        return self.function(truth, prediction, **keywords)


@naming_ours
def function_metric(
    function: PlainFunction,
    *,
    name: str | None = None,
    lower_is_better: bool | None = None,
    range: tuple[float, float] = (-inf, inf),
    needs: Literal["labels", "scores"] | None = None,
) -> FunctionMetric:
    """Describe a plain function for `metrics=`, `primary=` or `scorer`. Without this it gets the defaults below.

    Args:
        function: Takes the truth and the predictions as NumPy arrays, and returns one number. With `weight=` it must
            take `sample_weight` too. Its docstring explains it in reports.
        name: Its name in reports and gates. By default the function's; a lambda needs one.
        lower_is_better: True for a loss. By default higher is better, except for scikit-learn's functions whose names
            end in "error", "loss" or "deviance".
        range: The least and the greatest value that it can have. Intervals stay within them.
        needs: "scores" gives it the scores though there is a `pred`, and "labels" the labels that the scores predict.
            By default it gets `pred` if there is one, and else the scores; scikit-learn's get what they judge.

    Returns:
        The metric. Its interval and paired tests come from a seeded bootstrap, so the rows must be in memory.

    Raises:
        InputError: If the function cannot take two arrays or has no name, or a setting makes no sense.

    Examples:
        >>> import calipers as cp
        >>> late = cp.function_metric(lambda y, p: (p > y).mean(), name="late", lower_is_better=True, range=(0, 1))
        >>> cp.evaluate([1.5, 2.5, 4.5, 3.0] * 25, [2.5, 2.0, 3.5, 2.5] * 25, metrics=[late])["late"].value
        0.25
    """
    if not callable(function) or isinstance(function, type):
        raise InputError(f'`metrics=` takes names, such as "rmsle", and functions, not {quoted(function)}.')
    if isinstance(function, Metric):
        raise InputError(f"{function.name} is a metric already. Wrap its function once, with all the settings.")
    if hasattr(function, "get_metadata_routing"):
        raise InputError("That is a scorer, which takes an estimator. Pass the function that it was made from.")
    inner: Any = function
    bound: dict[str, Any] = {}
    while isinstance(inner, partial):
        inner, bound = inner.func, inner.keywords | bound
    own_name = getattr(inner, "__name__", type(inner).__name__)
    library = _of_library(inner)
    name = _checked_name(
        ("sklearn_" if library and lookup(own_name, bind=False) else "") + own_name if name is None else name
    )
    parameters = _parameters(function, name, bound)
    if needs not in (None, "labels", "scores"):
        raise InputError(f'`needs=` must be "labels" or "scores", not {quoted(needs)}.')
    try:
        low, high = map(float, range)
    except (TypeError, ValueError):
        low = high = 0.0
    if not low < high:
        raise InputError(f"`range=` must be the least and the greatest value, such as (0, 1), not {quoted(range)}.")
    judges: Needs = needs or (_judged_by_library(own_name, parameters) if library else "predictions")
    lower = library and bool(_LOSS.fullmatch(own_name)) if lower_is_better is None else lower_is_better
    documented = (inspect.getdoc(inner) or "").partition("\n\n")[0]
    return FunctionMetric(
        **wording(name, documented or "A function of the truth and the predictions.", name, name),
        formula=f"{name}(truth, {'prediction' if judges == 'predictions' else judges})",
        best=low if lower else high,
        range=(low, high),
        needs=judges,
        function=function,
        direction_assumed=lower_is_better is None and not library,
        weighs="sample_weight" in parameters,
        sorts_labels=library and judges != "predictions" and not {"labels", "pos_label"} & bound.keys(),
    )


def plain_function(function: Any) -> Metric:
    """Unwrapped. scikit-learn's `log_loss` and its like are ours; its `hamming_loss` has more tasks."""
    ours = lookup(function.__name__, bind=False) if _of_library(function) else None
    return ours if ours and ours.built_in and ours.needs != "labels" else function_metric(function)


def _of_library(function: Any) -> bool:
    return inspect.isfunction(function) and str(function.__module__).startswith(_LIBRARIES)


def _judged_by_library(name: str, parameters: list[str]) -> Needs:
    if set(parameters[1:2]) & set(_SCORE_PARAMETERS):
        return "scores"
    return "predictions" if _OF_NUMBERS.fullmatch(name) else "labels"


def _checked_name(name: str) -> str:
    if name == "<lambda>":
        raise InputError('A lambda has no name to report it under. Pass `calipers.function_metric(f, name="...")`.')
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"{quoted(name)} cannot name a metric, since a gate could not spell it. Use letters, digits and "
            'underscores: `calipers.function_metric(f, name="...")`.'
        )
    return name


def _parameters(function: PlainFunction, name: str, bound: Mapping[str, Any]) -> list[str]:
    if bound.get("sample_weight") is not None:
        raise InputError(f"{name} has its own `sample_weight`, which cannot follow resampled rows. Pass `weight=`.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # some compiled functions have none
        return []
    try:
        signature.bind("truth", "prediction")
    except TypeError as error:
        raise InputError(
            f"{name} cannot be called as {name}(truth, prediction): {error}. Fix any other argument with "
            "functools.partial."
        ) from None
    return list(signature.parameters)
