"""Evaluate machine-learning models from their predictions: every number with its interval and baseline.

Start with `evaluate` for one model, `compare` for several on the same rows, and `cross_validate` to choose among
algorithms. `calipers.metrics` stands in for `sklearn.metrics`.

Examples:
    >>> import calipers as cp
    >>> report = cp.evaluate([0, 1, 1, 0] * 25, proba=[0.2, 0.9, 0.4, 0.1] * 25)
    >>> print(report["recall"])
    0.50 (0.37 to 0.63)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calipers.errors import InputError

if TYPE_CHECKING:
    from calipers import metrics
    from calipers.api.calibration import calibrate
    from calipers.api.cross_validation import cross_validate
    from calipers.api.evaluation import compare, evaluate, evaluate_counts
    from calipers.api.evaluator import Evaluator
    from calipers.api.recalibration import Recalibration
    from calipers.api.reports import compare_reports
    from calipers.api.results import Comparison, Report
    from calipers.api.saved import load
    from calipers.api.scorer import scorer
    from calipers.api.search import compare_search
    from calipers.formulas.functions import function_metric
    from calipers.results.estimates import Check, Difference, Estimate, Finding
    from calipers.results.segments import Segment

__version__ = "0.2.0"
__all__ = [
    "Check",
    "Comparison",
    "Difference",
    "Estimate",
    "Evaluator",
    "Finding",
    "InputError",
    "Recalibration",
    "Report",
    "Segment",
    "calibrate",
    "compare",
    "compare_reports",
    "compare_search",
    "cross_validate",
    "evaluate",
    "evaluate_counts",
    "function_metric",
    "load",
    "metrics",
    "scorer",
]

# Each name is imported when first used, so that `from calipers import metrics` and `calipers --help` start quickly.
_HOMES = {
    "api.calibration": ("calibrate",),
    "api.recalibration": ("Recalibration",),
    "api.cross_validation": ("cross_validate",),
    "api.evaluation": ("compare", "evaluate", "evaluate_counts"),
    "api.evaluator": ("Evaluator",),
    "api.reports": ("compare_reports",),
    "api.search": ("compare_search",),
    "api.results": ("Comparison", "Report"),
    "api.saved": ("load",),
    "api.scorer": ("scorer",),
    "formulas.functions": ("function_metric",),
    "results.estimates": ("Check", "Difference", "Estimate", "Finding"),
    "results.segments": ("Segment",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "metrics":
            return import_module("calipers.metrics")
        for home, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"calipers.{home}"), name)
                return value
        raise AttributeError(f"module 'calipers' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
