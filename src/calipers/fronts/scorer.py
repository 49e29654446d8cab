"""Any metric of the registry as a scikit-learn scorer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calipers.formulas import find
from calipers.fronts.engine import Local
from calipers.fronts.pipeline import run_report
from calipers.inputs.memory import InMemory, from_arrays
from calipers.inputs.options import Options


@dataclass(frozen=True)
class Scorer:
    name: str
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, estimator: Any, features: Any, truth: Any, sample_weight: Any = None) -> float:
        metric, options = find(self.name), dict(self.options)
        classes = getattr(estimator, "classes_", None)
        several_outputs = getattr(truth, "ndim", 1) > 1 and truth.shape[1] > 1
        role, method = "pred", "predict"
        if metric.reads == "Errors":
            options["task"] = "regression"
        elif (metric.reads not in ("Counts", "Table") and metric.tasks != ("multilabel",)) or "threshold" in options:
            ranks = metric.reads == "Ranking" or metric.name.startswith("top_")
            use_scores = ranks and not hasattr(estimator, "predict_proba")
            role, method = ("score", "decision_function") if use_scores else ("proba", "predict_proba")
        predicted = getattr(estimator, method)(features)
        if isinstance(predicted, list) and several_outputs:  # a matrix for each label
            predicted = np.array([matrix[:, -1] for matrix in predicted]).T
        if classes is not None and not several_outputs and metric.reads != "Errors":
            if role != "pred":
                options.setdefault("classes", classes)
            if len(classes) == 2:
                options.setdefault("positive", classes[1])
            elif "positive" not in options:
                options.setdefault("task", "multiclass")
        parsed = Options.parse(**options)
        if role == "score" and predicted.ndim == 1 and parsed.classes and parsed.positive == parsed.classes[0]:
            predicted = -predicted  # a decision function scores the second class
        given = from_arrays(truth, {"": {role: predicted}}, None, sample_weight, None, None)
        report = run_report(Local(InMemory(given)), parsed, exact=True)
        return -metric.shortfall(report[metric.name].value)


def scorer(name: str, **options: Any) -> Scorer:
    """A scorer for `cross_val_score` and `GridSearchCV`. Higher is better, so losses are negated.

    `options` are those of `evaluate` that a metric needs: `positive`, `threshold`, `costs` or `beta`.
    """
    Options.parse(**options)
    return Scorer(find(name).name, options)
