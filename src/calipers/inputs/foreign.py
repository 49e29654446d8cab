"""Other libraries' keywords, and what to write here in their place."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

#: Keywords of scikit-learn and torchmetrics -> ours. An entry point names those of them that it takes.
_OURS = {
    "y_true y target targets label": "truth y",
    "y_pred": "pred",
    "preds predictions": "pred proba logits",
    "y_score pred_decision scores": "score proba logits",
    "y_prob y_proba probas_pred probs": "proba",
    "sample_weight sample_weights class_weight": "weight",
    "weights": "weight metrics",
    "pos_label": "positive",
    "labels target_names display_labels num_classes num_labels n_classes": "classes",
    "groups group indexes": "cluster groups",
    "sensitive_features": "by",
    "ignore_index": "ignore",
    "thresholds": "threshold",
    "nan_strategy": "missing",
    "confidence_level": "level",
    "scoring metric score_func": "metrics primary name function",
    "refit": "primary",
    "greater_is_better higher_is_better": "lower_is_better",
    "estimator": "estimators search",
    "random_state": "seed",
    "n_splits": "cv",
    "n_repeats": "repeats",
    "train_sizes": "sizes",
    "return_train_score": "train",
    "fit_params": "params",
    "verbose": "progress",
    "confusion_matrix confmat": "matrix",
}
#: Those that have no keyword here, since the result holds every variant or a metric's name says it.
_INSTEAD = {
    "average multi_class": "Each average is a metric of its own, such as f1_macro, f1_micro or f1_weighted.",
    "multioutput num_outputs": "The metrics are means over the targets, and report.targets has each one's.",
    "multidim_average": "Tokens and pixels are pooled, and the first axis is the `cluster=`.",
    "zero_division force_finite": "An undefined metric is NaN, with its reason, and flat() leaves it out.",
    "normalize": "A report has the rates as metrics, and the counts in report.confusion.",
    "squared": "A report has both mse and rmse.",
    "top_k k": "Top-k accuracy is a metric of its own, given scores for each class.",
    "max_fpr": 'Ask for `metrics="partial_auc(0.1)"`.',
    "alpha quantile": 'For a quantile\'s loss, ask for `metrics="pinball(0.9)"`. The intervals have a `level=`.',
    "power": 'Ask for `metrics="tweedie_deviance(1.5)"`.',
    "min_specificity": 'Ask for `metrics="recall_at_specificity(0.95)"`.',
    "min_recall min_precision min_sensitivity": 'Pass a rule such as `threshold="recall>=0.9"`.',
    "from_logits": "Pass logits as `logits=`.",
    "needs_proba needs_threshold response_method": "Each metric knows which kind of prediction it needs.",
    "n_bins": "The bins of calibration are chosen from the rows.",
    "output_dict": "A result has flat(), to_dict() and to_pandas().",
    "all": "To show everything, print the result's to_text(all=True).",
    "digits": "The digits follow each interval's width. report[name].value has them all.",
    "eps": "Log loss clips probabilities at float64's epsilon.",
    "validate_args": "The input is always checked.",
}


def hint(name: str, known: Collection[str]) -> str:
    """What to write in place of a keyword that is not among the `known` ones. Empty if there is nothing to say."""
    from difflib import get_close_matches

    ours = next((ours.split() for theirs, ours in _OURS.items() if name in theirs.split()), [])
    if taken := [f"`{each}=`" for each in ours if each in known]:
        return f"Calipers calls it {' or '.join(taken)}."
    if ours:
        return f"Calipers calls it `{ours[0]}=`, which this call does not take."
    close = get_close_matches(name, known, 1, 0.8)
    instead = (text for theirs, text in _INSTEAD.items() if name in theirs.split())
    return next(instead, f"Did you mean `{close[0]}=`?" if close else "")


def unexpected(function: Callable[..., Any], name: str, known: Collection[str]) -> TypeError:
    """Python's own error, and the hint."""
    message = f"{function.__qualname__}() got an unexpected keyword argument {name!r}"
    return TypeError(". ".join(filter(None, [message, hint(name, known)])))


def naming_ours(function: Function) -> Function:
    """Gives the hint where Python would refuse the call first, for a keyword or for the argument that it misnames."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*values: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name not in known:
                raise unexpected(function, name, known)
        return function(*values, **keywords)

    return cast(Function, checked)
