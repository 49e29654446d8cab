"""One short pure function for each metric. Importing this package fills the registry."""

from calipers.formulas import counts, ranking
from calipers.formulas.registry import METRICS, Metric, find, lookup, metric

__all__ = ["METRICS", "Metric", "counts", "find", "lookup", "metric", "ranking"]
