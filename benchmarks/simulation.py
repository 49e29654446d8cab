"""Do intervals cover without being too wide, and do tests keep their level? Prints tables of docs/methods.md.

python benchmarks/simulation.py [TABLE ...] [--runs 1000] [--only TEXT] [--each] [--processes N]
"""

import argparse
import importlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import populations as pop
from scipy.special import logit
from scipy.stats import norm
from timing import capped, print_table

import calipers as cp
from calipers.inference import ranked

POPULATION_ROWS = capped(1_000_000)
#: The range that coverage should lie in.
ORDINARY, HARD, CLUSTERED = (0.93, 0.975), (0.90, 1), (0.92, 1)
#: The most that an interval's median width should be, over the sampling spread, on ordinary samples.
WIDEST = 1.3
#: Each case's population, its rows, and its range.
CASES = {
    "binary": (pop.binary, 400, ORDINARY),
    "binary, calibrated": (pop.calibrated, 400, ORDINARY),
    "binary, much too bold": (partial(pop.binary, boldness=2), 400, ORDINARY),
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
RANKING, LOSSES = ("roc_auc", "average_precision"), ("log_loss", "brier")
CERTAINTY = ("log_loss", "calibration_slope")
#: Each hard case's population, its rows, and the metrics that it is hard for. The methods were chosen on the first
#: group, and only measured on the second.
DEVELOPED_ON = {
    "20 positives, 5% of them like negatives": (pop.stray_positives, 500, RANKING),
    "20 positives, 12% of them like negatives": (partial(pop.stray_positives, strays=0.12), 500, RANKING),
    "log-normal weights, sd 1.5": (pop.surveyed(pop.binary), 500, (*LOSSES, "roc_auc", "calibration_slope")),
    "log-normal weights, sd 2": (pop.surveyed(pop.binary, 2), 400, LOSSES),
    "log-normal weights, sd 2, regression": (pop.surveyed(pop.regression, 2), 400, ("mae", "rmse")),
    "log-normal weights, heavier on errors": (pop.informative_weights, 500, (*CERTAINTY, *RANKING)),
    "votes of 10 trees": (partial(pop.forest, trees=10), 300, CERTAINTY),
    "votes of 10 trees, many rows": (partial(pop.forest, trees=10), 4000, CERTAINTY),
    "probabilities with 2 decimals": (pop.rounded, 1000, CERTAINTY),
    "1 in 200 probabilities filled with 0": (pop.zero_filled, 400, CERTAINTY),
}
HELD_OUT = {
    "40 positives, 4% of them like negatives": (partial(pop.stray_positives, strays=0.04, separation=5), 1000, RANKING),
    "10 positives, 10% of them like negatives": (partial(pop.stray_positives, strays=0.1, separation=3), 250, RANKING),
    "20 positives, exponential scores": (pop.exponential_scores, 400, (*RANKING, "ks")),
    "log-normal weights, sd 1.75, calibrated": (pop.surveyed(pop.calibrated, 1.75), 1000, (*CERTAINTY, *RANKING)),
    "log-normal weights, sd 1.5, 5 classes": (pop.surveyed(pop.multiclass), 300, (*LOSSES, "calibration_slope")),
    "log-normal weights, sd 1.5, prices": (pop.surveyed(pop.skewed), 600, ("mae", "rmse", "r2", "wape")),
    "votes of 50 trees, 10% positive": (partial(pop.forest, trees=50, prevalence=0.1), 800, CERTAINTY),
    "probabilities with 1 decimal": (partial(pop.rounded, decimals=1, prevalence=0.4), 400, CERTAINTY),
    "probabilities with 3 decimals": (partial(pop.rounded, decimals=3), 5000, CERTAINTY),
}
#: Each constant's module, the value that switches it off, and the population and metric that show what it does.
CONSTANTS = [
    ("intervals", "HEAVY_STRETCH", 0, "t errors, 3 degrees of freedom", "mse"),
    ("intervals", "MOST_STRETCH", np.inf, "t errors, 3 degrees of freedom", "mse"),
    ("intervals", "HEAVY_KURTOSIS", 0, "regression", "mse"),
    ("intervals", "ECE_LOWER_TAIL", 0.5, "binary, calibrated", "ece"),
    ("intervals", "ECE_GAP_FLOOR", 1e-9, "binary, much too bold", "ece"),
    ("ranking_intervals", "KS_BIAS", 0, "20 positives, AUC 0.80", "ks"),
    ("ranking_intervals", "KS_VARIANCE_FLOOR", 0, "20 positives, AUC 0.96", "ks"),
    ("averaged", "QUANTILE_CONTINUITY", 0, "regression", "median_absolute_error"),
]


class Outcome(NamedTuple):
    """How one metric's intervals did."""

    coverage: float  #: among the samples that got an interval
    width: float  #: their median width, over the range that holds the middle 95% of the samples' values
    given: float  #: the share of samples that got one
    low: float  #: their median lower limit


def estimates(report):
    """The report's own estimates, and those of its last class if it has over two."""
    found = dict(report.metrics)
    if len(report.classes) > 2:
        last = report.classes[report.classes.labels[-1]]
        found |= {
            f"{name} of the rarest class": last[name]
            for name in ("precision", "recall", "f1", "roc_auc")
            if name in last
        }
    return found


@cache
def true_values(population, rows):
    whole = population(np.random.default_rng(0), rows)
    whole.pop("cluster", None)
    return {name: estimate.value for name, estimate in estimates(cp.evaluate(**whole)).items()}


def outcomes(population, rows, runs, population_rows=POPULATION_ROWS):
    """Each metric's outcome over `runs` samples."""
    rng, true, seen, found = np.random.default_rng(1), true_values(population, population_rows), defaultdict(list), {}
    for _ in range(runs):
        for name, estimate in estimates(cp.evaluate(**population(rng, rows))).items():
            seen[name].append((estimate.value, estimate.low, estimate.high))
    for name, triples in seen.items():
        values, lows, highs = np.transpose(triples)
        given = ~np.isnan(lows)
        found[name] = Outcome(np.nan, np.nan, 0.0, np.nan)
        if given.any():
            lows, highs, spread = lows[given], highs[given], np.ptp(np.nanquantile(values, [0.025, 0.975]))
            covered = (lows <= true[name]) & (true[name] <= highs)
            found[name] = Outcome(covered.mean(), np.median(highs - lows) / spread, given.mean(), np.median(lows))
    return found


def outcomes_of(case, runs):
    population, rows, _ = (CASES | DEVELOPED_ON | HELD_OUT)[case]
    return outcomes(population, rows, runs)


def coverage(pool, runs, each, only):
    rows, cases = [], [case for case in CASES if only in case]
    for case, found in zip(cases, pool.map(partial(outcomes_of, runs=runs), cases), strict=True):
        _, size, (least, most) = CASES[case]
        found = {name: outcome for name, outcome in found.items() if outcome.given}
        misses = [f"{name} {o.coverage:.1%}" for name, o in found.items() if not least <= round(o.coverage, 3) <= most]
        if (least, most) == ORDINARY:
            misses += [f"{name} {o.width:.2f}" for name, o in found.items() if round(o.width, 2) > WIDEST]
        shares, widths, *_ = zip(*found.values(), strict=True)
        covered = [f"{summary(shares):.1%}" for summary in (min, np.median, max)]
        wide = [f"{summary(widths):.2f}" for summary in (np.median, max)]
        rows.append([case, size, len(found), *covered, *wide, ", ".join(misses) or "none"])
        if each:
            print(case, {name: f"{o.coverage:.1%} {o.width:.2f}" for name, o in found.items()}, "\n")
    header = [
        "Population",
        "Rows",
        "Metrics",
        "Least",
        "Median",
        "Most",
        "Median width",
        "Widest",
        "Outside the target",
    ]
    print_table(header, rows)


def hard(pool, runs, only):
    for title, group in (("Developed on", DEVELOPED_ON), ("Held out", HELD_OUT)):
        rows, cases = [], [case for case in group if only in case]
        for case, found in zip(cases, pool.map(partial(outcomes_of, runs=runs), cases), strict=True):
            _, size, names = group[case]
            rows.append([case, size, "; ".join(f"{name} {described(found[name])}" for name in names)])
        print_table([title, "Rows", "Coverage (width)"], rows)


def described(outcome):
    if not outcome.given:
        return "withheld"
    withheld = f", withheld in {1 - outcome.given:.1%}" * bool(outcome.given < 0.99)
    return f"{outcome.coverage:.1%} ({outcome.width:.2f}){withheld}"


def with_and_without(constant, runs):
    module, name, off, case, metric = constant
    module = importlib.import_module(f"calipers.inference.{module}")
    with patch.object(module, name, off):
        without = outcomes_of(case, runs)[metric]
    with_it = outcomes_of(case, runs)[metric]
    return [f"`{name}`", getattr(module, name), f"{metric}; {case}", described(with_it), f"{off}: {described(without)}"]


def constants(pool, runs):
    header = ["Constant", "Value", "Measured on", "Coverage (width)", "At another value"]
    rows = list(pool.map(partial(with_and_without, runs=runs), CONSTANTS))
    with patch.object(ranked, "KS_PAIRED_VARIANCE", 0):
        without = ranking_verdicts({"rows": 1000}, runs)[-1]
    alarms = [f"{ranking_verdicts({'rows': 1000}, runs)[-1]:.1%} false alarms", f"0: {without:.1%}"]
    rows.append(["`KS_PAIRED_VARIANCE`", ranked.KS_PAIRED_VARIANCE, "paired ks; 10 positives", *alarms])
    print_table(header, rows)


def ranking_verdicts(setting, runs):
    rng, names = np.random.default_rng(6), (*RANKING, "ks")
    gaps = [cp.compare(**pop.rare_models(rng, **setting)).differences["new"] for _ in range(runs)]
    return [np.mean([gap[name].verdict != "unclear" for gap in gaps]) for name in names]


def few_positives(pool, runs):
    settings = {
        "10 of 1,000, equal": {"rows": 1000},
        "10 of 500, equal, strong and less alike": {"rows": 500, "separation": 2.5, "correlation": 0.5},
        "30 of 500, equal": {"rows": 500, "positives": 30},
        "30 of 1,000, equal, nearly perfect": {"rows": 1000, "positives": 30, "separation": 3.3, "correlation": 0.4},
        "30 of 500, one better": {"rows": 500, "positives": 30, "gain": 0.5},
        "held out: 10 of 200, equal, independent": {"rows": 200, "separation": 1.0, "correlation": 0.0},
        "held out: 15 of 2,000, equal": {"rows": 2000, "positives": 15, "separation": 2.0, "correlation": 0.7},
    }
    found = pool.map(partial(ranking_verdicts, runs=runs), settings.values())
    rows = [[name, *(f"{s:.1%}" for s in shares)] for name, shares in zip(settings, found, strict=True)]
    print_table(["Positives, and the models", *RANKING, "ks"], rows)


def cancer_splits(test_share, runs):
    """A logistic regression on random splits of the Wisconsin diagnostic breast cancer data (Wolberg et al. 1995)."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    features, benign = load_breast_cancer(return_X_y=True)
    reports = []
    for seed in range(runs):
        x, held_x, y, held_y = train_test_split(
            features, benign == 0, test_size=test_share, random_state=seed, stratify=benign
        )
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y)
        reports.append(cp.evaluate(held_y, proba=model.predict_proba(held_x)[:, 1]))
    return held_y.sum(), {name: np.array([report[name].low for report in reports]) for name in RANKING}


def real_splits(pool, runs):
    found = pool.map(partial(cancer_splits, runs=runs // 10), (0.1, 0.25))
    rows = [[size, *(f"{low.min():.2f}, {np.median(low):.2f}" for low in lows.values())] for size, lows in found]
    print_table(["Positives held out", *(f"{name}: least and median lower limit" for name in RANKING)], rows)


def false_alarms(setting, runs):
    task, rows, cluster_size, options = setting
    rng, called = np.random.default_rng(2), defaultdict(int)
    for _ in range(runs):
        given = pop.models(rng, rows, task, cluster_size)
        result = cp.compare(**given | (options if task == "binary" or "cluster" in options else {}))
        gaps = {**result.differences["new"], **result.cross_fitted.get("new", {})}
        for name in TESTED[task]:
            called[name] += gaps[name].verdict != "unclear"
    return {name: count / runs for name, count in called.items()}


def tests(pool, runs):
    designs = {
        "400 independent rows": (400, None, {}),
        "400 rows, threshold tuned for F1": (400, None, {"threshold": "f1"}),
        "50 clusters": (1000, 20, {}),
        "50 clusters, undeclared": (1000, 20, {"cluster": None}),
    }
    settings = [(task, *design) for design in designs.values() for task in TESTED]
    results = list(pool.map(partial(false_alarms, runs=runs), settings))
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


def detections(seed, runs, rows=400, resamples=1000):
    rng, found = np.random.default_rng(seed), defaultdict(lambda: np.zeros(2))
    for _ in range(runs):
        given = pop.models(rng, rows, gain=0.17)
        gaps = cp.compare(**given).differences["new"]
        drawn = rng.integers(0, rows, (resamples, rows)) + rows * np.arange(resamples)[:, None]
        copies = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        old, new = (resampled(given["truth"], proba, copies) for proba in given["proba"].values())
        for name in old:
            low, high = np.quantile(new[name] - old[name], [0.025, 0.975])
            found[name] += gaps[name].verdict != "unclear", low > 1e-12 or high < -1e-12
    return {name: counts / runs for name, counts in found.items()}


def power(pool, runs):
    halves = list(pool.map(partial(detections, runs=runs // 2), (3, 4)))
    rows = [[name, *(f"{share:.1%}" for share in (halves[0][name] + halves[1][name]) / 2)] for name in halves[0]]
    print_table(["A better model is found", "Calipers", "Paired bootstrap"], rows)


def costs_of(rows, runs, separation=2.0, prevalence=0.04, miss=20):
    rng, found = np.random.default_rng(5), []
    for _ in range(runs):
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


def thresholds(pool, runs):
    header = ["Positives", "True cost at the tuned threshold", "On the same rows", "Cross-fitted", "Its coverage"]
    print_table(header, pool.map(partial(costs_of, runs=runs), (500, 2500)))


if __name__ == "__main__":
    tables = {
        table.__name__: table
        for table in (coverage, hard, constants, tests, few_positives, real_splits, power, thresholds)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--runs", type=int, default=1000, help="the samples for each figure")
    parser.add_argument("--only", default="", help="the populations whose names hold this text, in coverage and hard")
    parser.add_argument("--each", action="store_true", help="print every metric's coverage and width")
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no table is named {', '.join(unknown)}; choose from {', '.join(tables)}")
    options = {"coverage": {"each": arguments.each, "only": arguments.only}, "hard": {"only": arguments.only}}
    with ProcessPoolExecutor(arguments.processes) as pool:
        for name in arguments.tables or tables:
            tables[name](pool, arguments.runs, **options.get(name, {}))
