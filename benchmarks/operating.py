"""Do the intervals cover with row costs, budgets, another prevalence and a threshold for each label?

python benchmarks/operating.py [costs|budgets|prevalence|comparisons ...] [--repeats 200]

Prints tables for docs/methods.md. The methods were developed on the populations marked *, and the others are held out.
"""

import argparse
import sys
from functools import partial

import numpy as np
from scipy.special import expit
from timing import capped, print_table

import calipers as cp

POPULATION_ROWS = capped(400_000)
#: Populations that shaped the methods too.
ALSO_SEEN = ("The top 5%", "60 cases, used at 0.2%", "40 cases, used at 30%")


def payments(rng, rows, base=-2.5, spread=1.6, sigma=1.0, tilt=0.0, clustered=False, weighted=False):
    """Log-normal amounts, which `tilt` makes larger where the risk is lower."""
    cluster = np.arange(rows) // 10
    shared = rng.normal(size=(2, rows // 10 + 1))[:, cluster] * 0.6 * clustered
    z = rng.normal(size=rows)
    risk = base + spread * z
    given = {"truth": rng.random(rows) < expit(risk + shared[0]), "proba": expit(risk)}
    given["costs"] = {"fn": rng.lognormal(3 - tilt * z + shared[1], sigma), "fp": 5}
    if weighted:
        given["weight"] = rng.choice([1.0, 4.0], rows)
    return given | ({"cluster": cluster} if clustered else {})


def case_control(rng, rows, share=0.375, gap=2.0, noise=1.0, clustered=False, weighted=False):
    """Fixed numbers of cases and controls, ten to a cluster."""
    truth, cluster = np.arange(rows) < round(rows * share), np.arange(rows) // 10
    shared = rng.normal(size=rows // 10 + 1)[cluster] * 0.6 * clustered
    given = {
        "truth": truth,
        "proba": expit(-4 + shared + np.where(truth, noise, 1) * rng.normal(size=rows) + gap * truth),
    }
    if weighted:
        given["weight"] = rng.choice([1.0, 4.0], rows)
    return given | ({"cluster": cluster} if clustered else {})


def coverage(populations, names, repeats):
    """Each population is a function of a generator and a number of rows, that number, and options."""
    lines = []
    for label, (draw, rows, options) in populations.items():
        rng = np.random.default_rng(len(label))
        large = {name: values for name, values in draw(rng, POPULATION_ROWS).items() if name != "cluster"}
        true = cp.evaluate(**large, **options)
        hits = np.zeros(len(names))
        for _ in range(repeats):
            report = cp.evaluate(**draw(rng, rows), **options)
            found = {**report.metrics, **report.cross_fitted, "gain": report.gain}
            wanted = {**true.metrics, "gain": true.gain}
            hits += [found[name].low <= wanted[name].value <= found[name].high for name in names]
        lines.append(
            [label + " *" * (label in ALSO_SEEN), f"{rows:,}", *(f"{100 * hit / repeats:.1f}%" for hit in hits)]
        )
        print(*lines[-1], file=sys.stderr)
    print_table(["Population", "Rows", *names], lines)


def costs(repeats):
    at = {"threshold": 0.2}
    populations = {
        "Log-normal amounts, sigma 1 *": (payments, 2000, at),
        "Sigma 1.5, 25 misses *": (partial(payments, sigma=1.5), 500, at),
        "Sigma 2": (partial(payments, sigma=2.0), 2000, at),
        "Large amounts score low": (partial(payments, tilt=0.7, base=-4), 3000, at),
        "The cheapest threshold": (payments, 2000, {}),
        "The top 5%": (payments, 2000, {"threshold": "top 5%"}),
        "Weights": (partial(payments, weighted=True), 2000, at),
        "Clusters of 10": (partial(payments, clustered=True), 1000, at),
    }
    coverage(populations, ["cost", "gain"], repeats)


def budgets(repeats):
    def plain(rng, rows, **shape):
        return payments(rng, rows, **shape) | {"costs": {"fn": 10, "fp": 1}}

    populations = {
        "Top 5% *": (plain, 2000, {"threshold": "top 5%"}),
        "Top 1%, a strong model": (partial(plain, base=-7, spread=3), 5000, {"threshold": "top 1%"}),
        "Top 20%, weights": (partial(plain, weighted=True), 1000, {"threshold": "top 20%"}),
        "Top 10%, clusters of 10": (partial(plain, clustered=True), 1000, {"threshold": "top 10%"}),
    }
    coverage(populations, ["precision", "recall", "specificity", "f1", "cost", "gain"], repeats)


def prevalence(repeats):
    def at(share, threshold):
        return {"prevalence": share, "threshold": threshold, "costs": {"fn": 50, "fp": 1}}

    populations = {
        "300 cases, used at 1% *": (case_control, 800, at(0.01, 0.06)),
        "The same with 6 false alarms *": (case_control, 800, at(0.01, 0.15)),
        "60 cases, used at 0.2%": (partial(case_control, share=0.2, noise=1.5), 300, at(0.002, 0.05)),
        "40 cases, used at 30%": (partial(case_control, share=0.04, gap=1.5), 1000, at(0.3, 0.04)),
        "Top 10%, used at 5%": (case_control, 800, at(0.05, "top 10%")),
        "Weights, used at 2%": (partial(case_control, weighted=True), 800, at(0.02, 0.06)),
        "Clusters, used at 2%": (partial(case_control, clustered=True), 800, at(0.02, 0.06)),
    }
    names = ["precision", "npv", "accuracy", "f1", "mcc", "cost", "average_precision", "log_loss", "brier"]
    coverage(populations, [*names, "calibration_intercept"], repeats)


def _two_models(rng, truth, gain):
    shared = rng.normal(size=truth.shape)
    gaps = {"old": 1.5, "new": 1.5 + gain}
    score = {name: 0.8 * shared + 0.6 * rng.normal(size=truth.shape) + gap * truth for name, gap in gaps.items()}
    return {"truth": truth, "score": score}


def comparisons(repeats):
    def priced(rng, gain):
        return _two_models(rng, rng.random(1000) < 0.1, gain) | {"costs": {"fn": rng.lognormal(3, 1, 1000), "fp": 5}}

    def budgeted(rng, gain):
        return _two_models(rng, rng.random(1000) < 0.1, gain) | {"threshold": "top 10%", "primary": "precision"}

    def reweighted(rng, gain):
        return _two_models(rng, np.arange(800) < 300, gain) | {"threshold": "f1", "primary": "f1", "prevalence": 0.05}

    def labelled(rng, gain):
        return _two_models(rng, rng.random((400, 3)) < [0.1, 0.2, 0.4], gain) | {
            "threshold": "f1",
            "primary": "f1_macro",
        }

    lines = []
    for label, draw in {
        "The cheapest threshold, log-normal amounts": priced,
        "Precision of the top 10%": budgeted,
        "The best F1 at a prevalence of 5%": reweighted,
        "The best F1 of each of 3 labels": labelled,
    }.items():
        rng, shares = np.random.default_rng(len(label)), []
        for gain, runs in ((0.0, repeats), (0.5, repeats // 4)):
            shares.append(
                np.mean([not cp.compare(**draw(rng, gain)).leaderboard[1].tied_with_best for _ in range(runs)])
            )
        lines.append([label, *(f"{100 * share:.1f}%" for share in shares)])
        print(*lines[-1], file=sys.stderr)
    print_table(["Comparison", "Equal models: a winner", "A better model: a winner"], lines)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (costs, budgets, prevalence, comparisons)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--quick", action="store_const", const=20, dest="repeats")
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments.repeats)
