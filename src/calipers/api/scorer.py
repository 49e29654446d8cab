"""Any metric as a scikit-learn scorer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import copysign, isfinite, isnan, nan
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from calipers.api.pipeline import run_report
from calipers.errors import InputError, quoted
from calipers.execution.engine import Local, accumulate
from calipers.formulas import Metric, with_metrics
from calipers.formulas.functions import FunctionMetric
from calipers.formulas.kinds import MomentMetric
from calipers.formulas.selection import as_metric
from calipers.inference.unranked import value_from_terms
from calipers.inference.values_only import values_of
from calipers.inputs.arguments import LabelLike, MetricLike
from calipers.inputs.foreign import hint
from calipers.inputs.memory import InMemory, from_arrays
from calipers.inputs.operating import cost_columns
from calipers.inputs.options import Options
from calipers.inputs.rows import rows_of_all
from calipers.warning import warn_undefined

_ELSEWHERE = {
    "sample_weight": "Weights go to the scorer's call; `weight=` is for evaluate.",
    "greater_is_better": "Each metric knows its direction. For your own, see function_metric.",
}
#: Stands for infinity. A mean over folds that includes it still shows the other folds to about 7 decimals.
_FAR = 1e9


@dataclass(eq=False, repr=False)
class Scorer:
    """What `scorer` returns: a function of a fitted estimator, features, their truth and optional weights."""

    metric: Metric
    options: Options
    weight_request: bool | str | None = None

    def __call__(self, estimator: Any, features: Any, truth: Any, sample_weight: Any = None) -> float:
        metric = self.metric
        role, method = self._role(metric, estimator)
        predicted, options = getattr(estimator, method)(features), self.options
        if metric.needs == "values" or (metric.needs == "predictions" and not hasattr(estimator, "classes_")):
            options = replace(options, task="regression")
        elif np.shape(truth)[1:] not in ((), (1,)):
            options = replace(options, task="multilabel")
            if isinstance(predicted, list):  # a matrix for each label
                predicted = np.array([matrix[:, -1] for matrix in predicted]).T
        elif hasattr(estimator, "classes_"):
            classes = Options.parse(classes=estimator.classes_).classes or ()
            positive = classes[1] if options.positive is None and len(classes) == 2 else options.positive
            task = "multiclass" if positive is None else "binary"
            options = replace(
                options, task=task, positive=positive, classes=options.classes if role == "pred" else classes
            )
            if role == "score" and predicted.ndim == 1 and positive == classes[0]:
                predicted = -predicted  # a decision function scores the second class
        weights = {} if sample_weight is None else {"weight": sample_weight}
        engine = Local(InMemory(from_arrays(truth, {"": {role: predicted}}, weights)))
        if not isnan(value := _value_alone(metric, engine, options)):
            return _finite_score(metric, value)
        report = run_report(engine, options, exact=True)
        if report.task not in metric.tasks:
            raise InputError(f"{metric.name} is not a {report.task} metric. These are: {', '.join(report.metrics)}.")
        estimate = report.cross_fitted.get(metric.name, report[metric.name])
        if not isnan(estimate.value):
            return _finite_score(metric, estimate.value)
        # Several of scikit-learn's searches choose by argmax, which takes NaN for the greatest.
        worst = min(_finite_score(metric, end) for end in metric.range)
        warn_undefined(f"{metric.name} is undefined, so it gets the worst score, {worst:g}: {estimate.reason}")
        return worst

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing passes weights to this scorer.

        Args:
            sample_weight: True to weigh the rows, False not to, the name under which the weights are routed, or None
                to make routed weights an error, as they are at first.

        Returns:
            This scorer, changed.

        Examples:
            >>> import calipers as cp, sklearn
            >>> with sklearn.config_context(enable_metadata_routing=True):
            ...     weighted = cp.scorer("f1").set_score_request(sample_weight=True)
        """
        import sklearn

        if not sklearn.get_config()["enable_metadata_routing"]:
            raise RuntimeError("Metadata routing is off. Call `sklearn.set_config(enable_metadata_routing=True)`.")
        replace(self, weight_request=sample_weight).get_metadata_routing()  # refuses a bad request
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """The `MetadataRequest` from which scikit-learn learns what to pass to this scorer."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Asked by a search with several scorers when routing is off."""
        return True

    def __repr__(self) -> str:
        chosen = {option: getattr(self.options, option) for option in _OPTIONS}
        options = "".join(f", {option}={value!r}" for option, value in chosen.items() if value is not None)
        return f"scorer({self.metric.name!r}{options})"

    def _role(self, metric: Metric, estimator: Any) -> tuple[str, str]:
        """What kind of prediction the metric needs, and the estimator's method that gives it."""
        if metric.needs == "values" or (metric.needs in ("labels", "predictions") and self.options.threshold is None):
            return "pred", "predict"
        if hasattr(estimator, "predict_proba"):
            return "proba", "predict_proba"
        if metric.needs != "probabilities" and hasattr(estimator, "decision_function"):
            return "score", "decision_function"
        raise InputError(f"{metric.name} needs predict_proba, which {type(estimator).__name__} does not have.")


@np.errstate(all="ignore")
def _value_alone(metric: Metric, engine: Local, options: Options) -> float:
    """Without intervals or other metrics. NaN where only a whole report can give the value or its reason."""
    settled = options.costs or options.prevalence or isinstance(options.threshold, str | tuple)
    if settled or metric.option or options.task not in metric.tasks:
        return nan
    accumulator = accumulate(engine, options, exact=True)
    if isinstance(metric, MomentMetric) and options.task != "multilabel":
        spec = accumulator.resolved()[""]
        if not (spec.assumed and spec.scores_from):  # an assumed order of columns is checked against whole summaries
            return value_from_terms(metric, rows_of_all(accumulator.waiting, "", spec), spec)
    summarised = accumulator.finish()
    spec = summarised.specs[""]
    assert not isinstance(spec.threshold, str)
    own = values_of([(summarised.partition.whole[""], spec.threshold, None)], spec, options, metric)[0]
    return own.statistics[metric.name].value if metric.name in own.statistics else nan


def _finite_score(metric: Metric, value: float) -> float:
    score = -float(metric.shortfall(value))
    return score + 0.0 if isfinite(score) else copysign(_FAR, score)  # never -0.0


class ScorerArguments(TypedDict, total=False):
    positive: LabelLike | None
    threshold: float | str | None
    costs: Mapping[str, float] | None
    beta: float | None
    classes: Iterable[LabelLike] | None


_OPTIONS = tuple(ScorerArguments.__annotations__)


def scorer(name: MetricLike, **options: Unpack[ScorerArguments]) -> Scorer:
    """A scorer for `cross_val_score` and `GridSearchCV`. Higher is better, so losses are negated.

    Args:
        name: Any metric that a report can hold, such as "mcc" or "pinball(0.9)", or a function as for `metrics=`.
        **options: `positive`, `threshold`, `costs` and `beta`, as for `evaluate`. Without a threshold, count metrics
            judge the estimator's own predictions; with a rule, they are cross-fitted. `classes` gives a weighted
            kappa their order.

    Returns:
        A function of a fitted estimator, features, their truth and optionally `sample_weight`. Where the metric is
        undefined, it warns and gives the worst score that the metric can have, or -1e9 if there is no worst.

    Examples:
        >>> import calipers as cp
        >>> from sklearn.dummy import DummyRegressor
        >>> features, truth = [[0], [1], [2]], [1.0, 2.0, 6.0]
        >>> cp.scorer("mae")(DummyRegressor().fit(features, truth), features, truth)
        -2.0
    """
    metric = as_metric(name)
    if metric.tasks == ("values",):
        raise InputError(f"{metric.name} is for examples that are already scored. Name a metric of predictions.")
    if isinstance(metric, FunctionMetric):
        metric = replace(metric, resampled=False)
    for option in options.keys() - _OPTIONS:
        takes = f"It takes {', '.join(f'`{name}=`' for name in _OPTIONS)}."
        instead = _ELSEWHERE.get(option) or hint(option, _OPTIONS)
        raise InputError(f"A scorer has no option {quoted(option)}. {takes} {instead}".rstrip())
    if options.get("classes") is not None and (metric.needs != "labels" or options.get("threshold") is not None):
        raise InputError("A scorer takes `classes=` only for predicted labels. Scores are in the estimator's order.")
    if metric.option and options.get(metric.option) is None:
        raise InputError(f"{metric.name} needs `{metric.option}=`.")
    if cost_columns(options.get("costs")):
        raise InputError("A scorer is not told which rows it scores, so `costs=` must be numbers. Use cross_validate.")
    parsed = Options.parse(**options)
    used = {
        "threshold": metric.needs in ("labels", "predictions"),
        "beta": metric.option == "beta",
        "costs": metric.option == "costs" or parsed.threshold == "cost",
    }
    if unused := [name for name in used if options.get(name) is not None and not used[name]]:
        unless = ', or add `threshold="cost"`' * (unused[0] == "costs" and used["threshold"])
        raise InputError(f"`{unused[0]}=` does not change {metric.name}. Leave it out{unless}.")
    in_every_report = metric.usual and metric.built_in and not metric.arguments
    return Scorer(metric, with_metrics(parsed, None if in_every_report else metric))
