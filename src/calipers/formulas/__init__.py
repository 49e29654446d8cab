"""One short pure function for each metric. Importing this package fills the registry, in the reports' order."""

# isort: off
from calipers.formulas import counts, ranking, means, calibration
from calipers.formulas.registry import METRICS, Metric, find, lookup, metric
# isort: on

__all__ = ["METRICS", "Metric", "calibration", "counts", "find", "lookup", "means", "metric", "ranking"]
