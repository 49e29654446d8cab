"""Coverage of the intervals along curves, and how often recalibrating is advised. Prints tables of docs/methods.md.

python benchmarks/bands.py [coverage] [advice] [--runs 400] [--only TEXT]
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import expit
from timing import capped, print_table

import calipers as cp

PARTS = ["log_loss_miscalibration", "log_loss_discrimination", "brier_miscalibration", "brier_discrimination"]
GROUPS = {
    "Shares": ["precision", "recall", "specificity", "npv", "accuracy", "flagged"],
    "F1, cost, lift": ["f1", "cost", "lift"],
    "Net benefit": ["net_benefit", "net_benefit_all"],
}
#: Each band's column across, its rate, and where it is judged.
BANDS = {"roc": ("fpr", "recall", [0.1, 0.3, 0.5]), "pr": ("recall", "precision", [0.3, 0.6, 0.8])}
COSTS = {"fn": 5, "fp": 1}


def risks(rng, rows, mean=-1.2, slope=1.0, size=1, spread=0.0, skewed=False):
    """The true log odds are `slope` times the model's. A cluster shares part of the score, and of what it misses."""
    cluster = np.arange(rows) // size
    seen, unseen = rng.normal(0, 0.7 * (size > 1), (2, cluster[-1] + 1))[:, cluster]
    logits = mean + seen + (rng.gamma(3, 0.8, rows) - 2.4 if skewed else rng.normal(0, 1.3, rows))
    found = {"truth": rng.random(rows) < expit(slope * logits + unseen), "proba": expit(logits)}
    return (
        found
        | ({"cluster": cluster} if size > 1 else {})
        | ({"weight": rng.lognormal(0, spread, rows)} if spread else {})
    )


def case_control(rng, rows):
    """Every positive and a fifth of the negatives, which are weighted back."""
    whole = risks(rng, 3 * rows, mean=-2.5, slope=0.8)
    kept = whole["truth"] | (rng.random(3 * rows) < 0.2)
    return {name: column[kept] for name, column in whole.items()} | {"weight": np.where(whole["truth"], 1, 5.0)[kept]}


def set_prevalence(rng, rows):
    whole = risks(rng, 4 * rows, mean=-2.5, slope=0.8)
    kept = np.concatenate([np.flatnonzero(whole["truth"] == label)[: int(rows * 0.45)] for label in (0, 1)])
    return {name: column[kept] for name, column in whole.items()} | {"prevalence": 0.1}


POPULATIONS = {
    "Calibrated, 500 rows": (risks, 500),
    "Too extreme, 2,000 rows": (partial(risks, slope=0.6), 2000),
    "Log-normal weights, 1,000 rows": (partial(risks, slope=0.7, spread=0.7), 1000),
    "60 clusters of 15": (partial(risks, slope=0.7, size=15), 900),
    "30 clusters of 200": (partial(risks, slope=1.1, size=200), 6000),
    "Held out: skewed scores, 5% positive, 2,000 rows": (partial(risks, mean=-3.2, slope=1.2, skewed=True), 2000),
    "Held out: case-control, about 1,000 rows": (case_control, 1000),
    "Held out: prevalence=0.1, 450 of each class": (set_prevalence, 1000),
    "Held out: 200 weighted clusters of 4": (
        partial(risks, mean=-0.5, slope=1.4, size=4, spread=0.4, skewed=True),
        800,
    ),
}


def coverage(population, rows, runs):
    rng = np.random.default_rng(rows)
    whole = population(rng, capped(1_500_000))
    whole.pop("cluster", None)
    true = cp.evaluate(**whole, costs=COSTS, threshold=0.999, metrics=PARTS)
    at = np.quantile(whole["proba"], [0.5, 0.75, 0.9])
    table, curve, hits = true.thresholds(at).to_pydict(), true.curves["thresholds"], defaultdict(list)
    # The frequency near each risk, not its smoothed value: the curve's bias counts against its band.
    weights = whole.get("weight", np.where(whole["truth"], 1, 1 / whole.get("prevalence", 0.5) - 1))
    frequencies = [
        np.average(whole["truth"], weights=weights * (np.abs(whole["proba"] / risk - 1) < 0.06)) for risk in at
    ]

    def judge(group, value, low, high):
        hits[group] += [bool(hit) for hit in np.atleast_1d(np.less_equal(low, value) & np.less_equal(value, high))]

    for _ in range(runs):
        report = cp.evaluate(**population(rng, rows), costs=COSTS, threshold=0.999, metrics=PARTS)
        own = report.thresholds(at).to_pydict()
        for group, names in GROUPS.items():
            for name in names[: 1 if report.prevalence and group == "Net benefit" else None]:  # acting on all is known
                judge(group, table[name], own[f"{name}_low"], own[f"{name}_high"])
        for name, (across, rate, points) in BANDS.items():
            band = report.bands[name]
            limits = (np.interp(points, band[across], band[f"{rate}_{end}"]) for end in ("low", "high"))
            judge(name.upper(), np.interp(points, curve[across][1:], curve[rate][1:]), *limits)
        band = report.bands["calibration"]
        limits = (np.interp(at, band["predicted"], band[f"observed_{end}"]) for end in ("low", "high"))
        judge("Calibration", frequencies, *limits)
        for name in PARTS:
            value = max(true[name].value * (true[name].low > 0), 0)  # a population's own noise is no miscalibration
            judge(name.rpartition("_")[2].title(), value, report[name].low, report[name].high)
    return {group: f"{100 * np.mean(found):.1f}" for group, found in hits.items()}


def advice(slope, rows, method, runs):
    rng = np.random.default_rng(rows)
    fixes = (cp.calibrate(**risks(rng, rows, slope=slope), method=method) for _ in range(runs))
    return f"{np.mean([fix.worthwhile for fix in fixes]):.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", default=["coverage", "advice"])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="")
    flags = parser.parse_args()
    if "coverage" in flags.tables:
        found = {name: coverage(*case, flags.runs) for name, case in POPULATIONS.items() if flags.only in name}
        print_table(["Population", *next(iter(found.values()))], [[name, *row.values()] for name, row in found.items()])
    if "advice" in flags.tables:
        cases = [(rows, method) for method in ("logistic", "isotonic") for rows in (200, 2000)]
        print_table(
            ["True slope", *(f"{method}, {rows:,} rows" for rows, method in cases)],
            [[slope, *(advice(slope, *case, flags.runs // 2) for case in cases)] for slope in (1, 0.8, 0.5)],
        )
