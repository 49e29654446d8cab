"""One short pure function for each metric. Importing this package fills the registry."""

from calipers.formulas import calibration, counts, means, ranking
from calipers.formulas.registry import METRICS, Metric, find, lookup, metric

__all__ = ["METRICS", "Metric", "calibration", "counts", "find", "lookup", "means", "metric", "ranking"]
