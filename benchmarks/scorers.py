"""Times `scorer` beside scikit-learn's scorer of the same metric, with the estimator's prediction included in both.

python benchmarks/scorers.py [--quick]
"""

import argparse
from functools import partial
from math import isclose

from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from timing import best_time, machine, milliseconds, print_table

import calipers as cp

#: By the number of classes, 0 for a regression: our name for each metric, and scikit-learn's.
METRICS = {
    2: {"roc_auc": "roc_auc", "f1": "f1", "log_loss": "neg_log_loss", "accuracy": "accuracy"},
    5: {"roc_auc": "roc_auc_ovr", "f1_macro": "f1_macro", "log_loss": "neg_log_loss"},
    0: {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error", "r2": "r2"},
}
TARGETS = {(2, name, 1_000): "3x" for name in ("roc_auc", "f1", "log_loss")}


def measure(classes, rows, budget):
    if classes:
        features, truth = make_classification(rows, 20, n_informative=8, n_classes=classes, random_state=0)
    else:
        features, truth = make_regression(rows, 20, noise=50, random_state=0)
    model = (LogisticRegression() if classes else Ridge()).fit(features[:1000], truth[:1000])
    for name, theirs in METRICS[classes].items():
        calls = [partial(score, model, features, truth) for score in (cp.scorer(name), get_scorer(theirs))]
        assert isclose(*(call() for call in calls), rel_tol=1e-9), name
        mine, other = (best_time(call, 3, budget) for call in calls)
        times = milliseconds(mine), milliseconds(other), f"{other / mine:.1f}x"
        yield classes or "regression", name, f"{rows:,}", *times, TARGETS.get((classes, name, rows), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    sizes, budget = ((1_000,), 0.05) if parser.parse_args().quick else ((1_000, 100_000), 0.3)
    print(machine(), end="\n\n")
    print_table(
        ["Classes", "Metric", "Rows", "Calipers, ms", "scikit-learn, ms", "Ratio", "Target"],
        [line for rows in sizes for classes in METRICS for line in measure(classes, rows, budget)],
    )


if __name__ == "__main__":
    main()
