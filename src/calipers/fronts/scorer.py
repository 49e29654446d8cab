"""Any metric of the registry as a scikit-learn scorer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calipers.errors import InputError, quoted
from calipers.formulas import Metric, find
from calipers.fronts.engine import Local
from calipers.fronts.pipeline import run_report
from calipers.inputs.memory import InMemory, from_arrays
from calipers.inputs.options import Options

_OPTIONS = ("positive", "threshold", "costs", "beta")


@dataclass(frozen=True)
class Scorer:
    name: str
    options: Options

    def __call__(self, estimator: Any, features: Any, truth: Any, sample_weight: Any = None) -> float:
        metric = find(self.name)
        role, method = self._role(metric, estimator)
        predicted, options = getattr(estimator, method)(features), self.options
        if metric.reads == "Errors":
            options = replace(options, task="regression")
        elif np.shape(truth)[1:] not in ((), (1,)):
            if isinstance(predicted, list):  # a matrix for each label
                predicted = np.array([matrix[:, -1] for matrix in predicted]).T
        elif hasattr(estimator, "classes_"):
            classes = Options.parse(classes=estimator.classes_).classes or ()
            positive = classes[1] if options.positive is None and len(classes) == 2 else options.positive
            task = "multiclass" if positive is None else "binary"
            options = replace(options, task=task, positive=positive, classes=None if role == "pred" else classes)
            if role == "score" and predicted.ndim == 1 and positive == classes[0]:
                predicted = -predicted  # a decision function scores the second class
        given = from_arrays(truth, {"": {role: predicted}}, None, sample_weight, None, None)
        report = run_report(Local(InMemory(given)), options, exact=True)
        if report.task not in metric.tasks:
            raise InputError(f"{metric.name} is not a {report.task} metric. These are: {', '.join(report.metrics)}.")
        return -metric.shortfall(report.cross_fitted.get(metric.name, report[metric.name]).value)

    def _role(self, metric: Metric, estimator: Any) -> tuple[str, str]:
        """What kind of prediction the metric needs, and the estimator's method that gives it."""
        of_labels = metric.reads in ("Counts", "Table") or metric.tasks == ("multilabel",)
        if metric.reads == "Errors" or (of_labels and self.options.threshold is None):
            return "pred", "predict"
        if hasattr(estimator, "predict_proba"):
            return "proba", "predict_proba"
        order_will_do = of_labels or metric.reads == "Ranking" or metric.name.startswith("top_")
        if order_will_do and hasattr(estimator, "decision_function"):
            return "score", "decision_function"
        raise InputError(f"{metric.name} needs predict_proba, which {type(estimator).__name__} does not have.")


def scorer(name: str, **options: Any) -> Scorer:
    """A scorer for `cross_val_score` and `GridSearchCV`. Higher is better, so losses are negated.

    `options` are `positive`, `threshold`, `costs` and `beta`, as for `evaluate`. Without a threshold, count metrics
    judge the estimator's own predictions; with a rule, they are cross-fitted.
    """
    metric = find(name)
    for option in options.keys() - _OPTIONS:
        raise InputError(f"A scorer has no option {quoted(option)}. It takes {', '.join(f'`{o}=`' for o in _OPTIONS)}.")
    if metric.needs and options.get(metric.needs) is None:
        raise InputError(f"{metric.name} needs `{metric.needs}=`.")
    return Scorer(metric.name, Options.parse(**options))
