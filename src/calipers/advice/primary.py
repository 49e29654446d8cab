"""The metric to judge by. Its reason is a report's only advice on that: no finding names another."""

from collections.abc import Collection

from calipers.advice.context import IMBALANCE, imbalanced
from calipers.errors import InputError, listed, quoted
from calipers.formulas import name_among
from calipers.inference.model_statistics import ModelStatistics

#: Classes are about equally common when the commonest has at most this many times the examples of the rarest.
_ABOUT_EQUAL = 1.5

_PREFERRED = {
    "cost": "you priced the errors",
    "log_loss": "it rewards probabilities that both separate the classes and are honest",
    "roc_auc": "the scores were not given as probabilities, so only their order can be judged",
    "rmse": "it is in the target's units and counts large errors extra",
    "mean": "the examples come already scored",
    "balanced_accuracy": "the classes are imbalanced, and it counts each the same",
    "accuracy": "the classes are about equally common",
    "f1_macro": "it counts each label the same and ignores the many true negatives",
    "f1_micro": "most labels have too few examples to judge each alone, and it pools them",
}


def choose_primary(models: Collection[ModelStatistics], chosen: str | None) -> tuple[str, str]:
    """The metric to judge by, among those that every model has, and the reason."""
    metrics = next(iter(models)).metrics
    shared = set(metrics).intersection(*(stats.statistics for stats in models))
    available = [name for name in metrics if name in shared]
    if chosen is not None:
        if (name := name_among(chosen, metrics)) not in available:
            reasons = (metrics[name].missing(each.spec) for each in models if name in metrics)
            why = next((f": {reason}" for reason in reasons if reason), "")
            raise InputError(
                f"`primary={quoted(chosen)}` cannot be computed from this input{why}. "
                f"Choose from {listed(available, 40)}."
            )
        return name, "you chose it"
    skipped = None if imbalanced(next(iter(models))) else "balanced_accuracy"
    if "f1_macro" in available and any(stats.statistics["f1_macro"].reason for stats in models):
        available.remove("f1_macro")
    for name in _PREFERRED:
        if name in available and name != skipped:
            return name, _reason(name, models)
    raise InputError("The models have no metric in common. Give each the same kind of prediction, or a `threshold=`.")


def _reason(name: str, models: Collection[ModelStatistics]) -> str:
    if name == "roc_auc" and any(stats.spec.probabilistic for stats in models):
        return "not every model gives probabilities, so only the scores' order can be compared"
    if name == "accuracy":
        support = next(iter(models)).support
        sizes, which = support[support > 0], "" if support.all() else " that occurs"
        if len(sizes) == 1:
            return "only one class occurs, so it is that class's recall"
        if which or sizes.max() > _ABOUT_EQUAL * sizes.min():
            return f"no class is over {IMBALANCE} times as common as another{which}"
    return _PREFERRED[name]
