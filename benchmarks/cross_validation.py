"""Times `cross_validate`, with every metric and interval, against scikit-learn's with five scorers on the same folds.

python benchmarks/cross_validation.py [--quick] [--cpu]
"""

import argparse
import time
from itertools import product

from sklearn import model_selection
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier
from timing import SMOKE

import calipers as cp

SCORERS = {
    2: ["accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss"],
    5: ["accuracy", "f1_macro", "roc_auc_ovr", "balanced_accuracy", "neg_log_loss"],
    0: [
        "r2",
        "neg_mean_absolute_error",
        "neg_root_mean_squared_error",
        "neg_median_absolute_error",
        "explained_variance",
    ],
}
#: The estimator, its rows and its classes. The quick run takes the first six.
CASES = [
    (GaussianNB(), 1_000, 2),
    (LogisticRegression(), 1_000, 2),
    (LogisticRegression(), 1_000, 5),
    (Ridge(), 1_000, 0),
    (GaussianNB(), 50_000, 2),
    (KNeighborsClassifier(), 3_000, 2),
    (Ridge(), 50_000, 0),
    (KNeighborsRegressor(), 3_000, 0),
    (DecisionTreeClassifier(random_state=0), 3_000, 2),
    (RandomForestClassifier(20, random_state=0), 1_000, 2),
]


def least_times(jobs, clock, runs):
    """The jobs take turns, so that a busy spell slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(runs):
        for job, own in zip(jobs, times, strict=True):
            start = clock()
            job()
            own.append(clock() - start)
    return [min(own) for own in times]


def measure(estimator, rows, classes, repeats, clock, runs):
    if classes:
        X, y = make_classification(rows, 20, n_informative=8, n_classes=classes, random_state=0)
    else:
        X, y = make_regression(rows, 20, noise=50, random_state=0)
    folds = list(model_selection.RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(X))
    jobs = [
        lambda: model_selection.cross_validate(estimator, X, y, cv=folds, scoring=SCORERS[classes]),
        lambda: cp.cross_validate(estimator, X, y, cv=folds),
        lambda: cp.cross_validate(estimator, X, y, cv=folds, train=False),
    ]
    return least_times(jobs, clock, runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="measure processor time, as on a busy machine")
    flags = parser.parse_args()
    print(
        "| Estimator | Rows | Classes | Folds | scikit-learn | Calipers | Speed-up | With `train=False` |\n"
        + "|---" * 8
        + "|"
    )
    for (estimator, rows, classes), repeats in product(CASES[: 1 if SMOKE else 6 if flags.quick else None], (1, 3)):
        clock = time.process_time if flags.cpu else time.perf_counter
        theirs, ours, bare = measure(
            estimator, rows, classes, repeats, clock, 2 if flags.quick else 5 if rows < 2_000 else 2
        )
        print(
            f"| {type(estimator).__name__} | {rows:,} | {classes or 'regression'} | {repeats} x 5 "
            f"| {theirs:.3f} s | {ours:.3f} s | {theirs / ours:.1f}x | {theirs / bare:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
