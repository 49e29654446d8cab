"""Do intervals cover, and do tests keep their level? Prints the tables of docs/methods.md.

python benchmarks/simulation.py [coverage|tests|power|thresholds ...] [--repeats 4000] [--each]
"""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import populations as pop
from scipy.special import logit
from scipy.stats import norm
from timing import print_table

import calipers as cp

POPULATION_ROWS = 3_000_000
#: Each case's population, its rows, and the range that coverage should lie in.
ORDINARY, HARD, CLUSTERED = (0.93, 0.975), (0.90, 1), (0.92, 1)
CASES = {
    "binary": (pop.binary, 400, ORDINARY),
    "binary, calibrated": (pop.calibrated, 400, ORDINARY),
    "binary, weighted": (pop.weighted(pop.binary), 600, ORDINARY),
    "binary, case-control weights": (pop.case_control, 600, ORDINARY),
    "5 classes": (pop.multiclass, 500, ORDINARY),
    "5 classes, weighted": (pop.weighted(pop.multiclass), 700, ORDINARY),
    "5 labels": (pop.multilabel, 400, ORDINARY),
    "5 labels, weighted": (pop.weighted(pop.multilabel), 600, ORDINARY),
    "regression": (pop.regression, 300, ORDINARY),
    "regression, weighted": (pop.weighted(pop.regression), 500, ORDINARY),
    "20 positives, AUC 0.80": (partial(pop.rare, separation=1.2), 500, HARD),
    "20 positives, AUC 0.96": (partial(pop.rare, separation=2.5), 500, HARD),
    "30 classes of 20 examples": (partial(pop.multiclass, shares=[1 / 30] * 30), 600, HARD),
    "log-normal truth and errors": (pop.skewed, 300, HARD),
    "t errors, 5 degrees of freedom": (partial(pop.regression, tails=5), 300, HARD),
    "t errors, 3 degrees of freedom": (partial(pop.regression, tails=3), 300, HARD),
    "binary, 50 clusters": (pop.clustered("binary"), 1000, CLUSTERED),
    "regression, 50 clusters": (pop.clustered("regression"), 1000, CLUSTERED),
}
TESTED = {
    "binary": ("accuracy", "f1", "mcc", "roc_auc", "average_precision", "log_loss", "brier"),
    "regression": ("mae", "rmse"),
}


def estimates(report):
    """Every estimate with an interval: the report's own, and those of its last class if it has over two."""
    found = dict(report.metrics)
    if len(report.classes) > 2:
        last = report.classes[report.classes.labels[-1]]
        found |= {f"{name} of the rarest class": last[name] for name in ("precision", "recall", "f1", "roc_auc")}
    return {name: estimate for name, estimate in found.items() if estimate.low == estimate.low}


def coverage_of(case, repeats):
    population, rows, _ = CASES[case]
    rng = np.random.default_rng(1)
    whole = population(rng, POPULATION_ROWS)
    whole.pop("cluster", None)
    true = {name: estimate.value for name, estimate in estimates(cp.evaluate(**whole)).items()}
    covered = defaultdict(list)
    for _ in range(repeats):
        for name, estimate in estimates(cp.evaluate(**population(rng, rows))).items():
            covered[name].append(estimate.low <= true[name] <= estimate.high)
    return {name: float(np.mean(hits)) for name, hits in covered.items()}


def coverage(pool, repeats, each, cases):
    rows = []
    for case, found in zip(cases, pool.map(partial(coverage_of, repeats=repeats), cases), strict=True):
        _, size, (least, most) = CASES[case]
        outside = ", ".join(
            f"{name} {share:.1%}" for name, share in found.items() if not least <= round(share, 3) <= most
        )
        shares = list(found.values())
        rows.append([case, size, len(found), *(f"{f(shares):.1%}" for f in (min, np.median, max)), outside or "none"])
        if each:
            print(case, {name: round(100 * share, 1) for name, share in found.items()}, "\n")
    print_table(["Population", "Rows", "Metrics", "Least", "Median", "Most", "Outside the target"], rows)


def false_alarms(setting, repeats):
    task, rows, cluster_size, options = setting
    rng, called = np.random.default_rng(2), defaultdict(int)
    for _ in range(repeats):
        given = pop.models(rng, rows, task, cluster_size)
        result = cp.compare(**given | (options if task == "binary" or "cluster" in options else {}))
        gaps = {**result.differences["new"], **result.cross_fitted.get("new", {})}
        for name in TESTED[task]:
            called[name] += gaps[name].verdict != "unclear"
    return {name: count / repeats for name, count in called.items()}


def tests(pool, repeats):
    designs = {
        "400 independent rows": (400, None, {}),
        "400 rows, threshold tuned for F1": (400, None, {"threshold": "f1"}),
        "50 clusters": (1000, 20, {}),
        "50 clusters, undeclared": (1000, 20, {"cluster": None}),
    }
    settings = [(task, *design) for design in designs.values() for task in TESTED]
    results = list(pool.map(partial(false_alarms, repeats=repeats), settings))
    shares = [results[2 * index] | results[2 * index + 1] for index in range(len(designs))]
    print_table(
        ["Equal models called different", *designs], [[name, *(f"{s[name]:.1%}" for s in shares)] for name in shares[0]]
    )


def resampled(truth, proba, copies):
    """Accuracy, F1, ROC AUC and log loss in each bootstrap resample, given how often each drew each row."""
    pred, order = proba >= 0.5, np.argsort(proba)
    positives, negatives = (copies * truth)[:, order], (copies * ~truth)[:, order]
    return {
        "accuracy": copies @ (pred == truth) / len(truth),
        "f1": 2 * (copies @ (pred & truth)) / (copies @ pred + copies @ truth),
        "roc_auc": (positives * negatives.cumsum(axis=1)).sum(axis=1) / positives.sum(axis=1) / negatives.sum(axis=1),
        "log_loss": copies @ -np.log(np.where(truth, proba, 1 - proba)) / len(truth),
    }


def detections(seed, repeats, rows=400, resamples=1000):
    rng, found = np.random.default_rng(seed), defaultdict(lambda: np.zeros(2))
    for _ in range(repeats):
        given = pop.models(rng, rows, gain=0.17)
        gaps = cp.compare(**given).differences["new"]
        drawn = rng.integers(0, rows, (resamples, rows)) + rows * np.arange(resamples)[:, None]
        copies = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        old, new = (resampled(given["truth"], proba, copies) for proba in given["proba"].values())
        for name in old:
            low, high = np.quantile(new[name] - old[name], [0.025, 0.975])
            found[name] += gaps[name].verdict != "unclear", low > 1e-12 or high < -1e-12
    return {name: counts / repeats for name, counts in found.items()}


def power(pool, repeats):
    halves = list(pool.map(partial(detections, repeats=repeats // 2), (3, 4)))
    rows = [[name, *(f"{share:.1%}" for share in (halves[0][name] + halves[1][name]) / 2)] for name in halves[0]]
    print_table(["A better model is found", "Calipers", "Paired bootstrap"], rows)


def costs_of(rows, repeats, separation=2.0, prevalence=0.04, miss=20):
    rng, found = np.random.default_rng(5), []
    for _ in range(repeats):
        report = cp.evaluate(**pop.binary(rng, rows, prevalence, separation, 1.0), costs={"fn": miss, "fp": 1})
        cut = (logit(min(report.threshold, 1.0)) - logit(prevalence)) / separation
        true = miss * prevalence * norm.cdf(cut - separation / 2) + (1 - prevalence) * norm.sf(cut + separation / 2)
        fair = report.cross_fitted["cost"]
        found.append((true, report["cost"].value, fair.value, fair.low <= true <= fair.high))
    true, tuned, fair, covered = np.mean(found, axis=0)
    return [
        round(rows * prevalence),
        f"{true:.4f}",
        f"{tuned / true - 1:+.1%}",
        f"{fair / true - 1:+.1%}",
        f"{covered:.1%}",
    ]


def thresholds(pool, repeats):
    header = ["Positives", "True cost at the tuned threshold", "On the same rows", "Cross-fitted", "Its coverage"]
    print_table(header, pool.map(partial(costs_of, repeats=repeats), (500, 2500)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "tests", "power", "thresholds"])
    parser.add_argument("--repeats", type=int, default=4000)
    parser.add_argument("--each", action="store_true", help="print every metric's coverage")
    parser.add_argument("--only", default="", help="the coverage cases whose names hold this text")
    arguments = parser.parse_args()
    cases = [case for case in CASES if arguments.only in case]
    parts = {
        "coverage": partial(coverage, each=arguments.each, cases=cases),
        "tests": tests,
        "power": power,
        "thresholds": thresholds,
    }
    with ProcessPoolExecutor() as pool:
        for part in arguments.parts:
            parts[part](pool, arguments.repeats)
