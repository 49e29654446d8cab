"""Coverage and width with a judge's labels, beside the labels alone and ppi_py.

python benchmarks/proxy.py [runs] [part of a name]; --quick makes 40 runs.
"""

import sys
from functools import partial

import numpy as np
from scipy.special import expit
from timing import capped, print_table

import calipers as cp

ROWS = 5000


def right_or_wrong(accuracy, agreement, rng, rows):
    correct = rng.random(rows) < accuracy
    return {"values": correct, "proxy": correct ^ (rng.random(rows) > agreement)}


def lenient(accuracy, passed, rng, rows):
    """The judge passes some wrong answers, and fails no right one."""
    correct = rng.random(rows) < accuracy
    return {"values": correct, "proxy": correct | (rng.random(rows) < passed)}


def judges_probability(rng, rows):
    correct = rng.random(rows) < 0.9
    return {"values": correct, "proxy": expit(4 * correct - 1 + rng.normal(0, 1.2, rows))}


def ratings(rng, rows):
    stars = 1 + rng.binomial(4, 0.8, rows)
    return {"values": stars, "proxy": (stars + rng.choice([-1, 0, 1], rows, p=[0.05, 0.75, 0.2])).clip(1, 5)}


def skewed_losses(rng, rows):
    loss = rng.lognormal(0, 0.8, rows)
    return {"values": loss, "proxy": loss * rng.lognormal(0.1, 0.3, rows)}


def questions(rng, rows):
    """Five samples of each question, on some of which the judge is lenient throughout."""
    question = np.arange(rows) // 5
    correct = rng.random(rows) < rng.beta(1.4, 0.6, rows // 5)[question]
    return {"values": correct, "proxy": correct | (rng.random(rows // 5) < 0.25)[question], "cluster": question}


def weighted(rng, rows):
    weight = rng.lognormal(0, 0.7, rows)
    correct = rng.random(rows) < expit(1.5 - np.log(weight))
    return {"values": correct, "proxy": correct ^ (rng.random(rows) < 0.08), "weight": weight}


def classifier(prevalence, rng, rows, size=1):
    """The judge sides with the model on 20% of the rows, and guesses on 4%."""
    shared = np.repeat(rng.normal(size=(2, rows // size)), size, axis=1)
    truth = shared[0] < np.quantile(rng.normal(size=200_000), prevalence) if size > 1 else rng.random(rows) < prevalence
    proba = expit(
        np.log(prevalence / (1 - prevalence)) + 2.4 * (2 * truth - 1) + 1.7 * shared[1] + rng.normal(0, 1.4, rows)
    )
    chance = np.repeat(rng.random(rows // size), size)
    proxy = np.where(chance < 0.2, proba > 0.5, np.where(chance > 0.96, rng.random(rows) < prevalence, truth))
    return {"truth": truth, "proba": proba, "proxy": proxy} | ({"cluster": np.arange(rows) // size} if size > 1 else {})


def classes(rng, rows):
    truth = rng.choice(6, rows, p=[0.35, 0.25, 0.15, 0.1, 0.1, 0.05])
    pred = np.where(rng.random(rows) < 0.25, rng.integers(0, 6, rows), truth)
    return {"truth": truth, "pred": pred, "proxy": np.where(rng.random(rows) < 0.15, pred, truth)}


def regression(rng, rows):
    truth = rng.normal(size=rows)
    return {"truth": truth, "pred": truth + rng.normal(0, 0.6, rows), "proxy": truth + rng.normal(0.1, 0.25, rows)}


#: Name -> the population, the labelled rows and the metrics.
TARGETS = {
    f"accuracy {accuracy}, judge {agreement:.0%} right, {labels}": (
        partial(right_or_wrong, accuracy, agreement),
        labels,
        ["mean"],
    )
    for accuracy, agreement, labels in [
        *((a, j, n) for n in (50, 200) for a in (0.7, 0.95) for j in (0.5, 0.9, 0.98)),
        (0.5, 0.9, 200),
        (0.95, 0.95, 50),
    ]
}
OTHERS = {
    "accuracy 0.95, lenient judge, 50": (partial(lenient, 0.95, 0.4), 50, ["mean"]),
    "accuracy 0.8, lenient judge, 50": (partial(lenient, 0.8, 0.4), 50, ["mean"]),
    "accuracy 0.9, judge's probability, 50": (judges_probability, 50, ["mean"]),
    "ratings, 50": (ratings, 50, ["mean"]),
    "skewed losses, 100": (skewed_losses, 100, ["mean"]),
    "samples of questions, 200": (questions, 200, ["mean"]),
    "weights, 100": (weighted, 100, ["mean"]),
    "classifier, 50": (partial(classifier, 0.4), 50, ["accuracy", "f1", "log_loss"]),
    "classifier, rare class, 300": (partial(classifier, 0.1), 300, ["precision", "recall", "brier"]),
    "classifier, clusters of 5, 300": (partial(classifier, 0.4, size=5), 300, ["accuracy", "recall", "log_loss"]),
    "six classes, 200": (classes, 200, ["accuracy", "f1_macro"]),
    "regression, 100": (regression, 100, ["rmse", "mae"]),
}


def sampled(columns, labels):
    """With the truth missing after the first rows."""
    role = "truth" if "truth" in columns else "values"
    return {**columns, role: np.where(np.arange(len(columns[role])) < labels, columns[role], np.nan)}


def ppi_py_interval(columns, labels):
    try:
        from ppi_py import ppi_mean_ci
    except ImportError:
        return np.nan, np.nan
    values, proxy = (columns[role].astype(float) for role in ("values", "proxy"))
    weight = columns.get("weight", np.ones(ROWS))
    with np.errstate(all="ignore"):
        ends = ppi_mean_ci(
            values[:labels], proxy[:labels], proxy[labels:], alpha=0.05, w=weight[:labels], w_unlabeled=weight[labels:]
        )
    return float(ends[0][0]), float(ends[1][0])


def simulate(population, labels, metrics, runs, seed=0):
    """For each metric: coverage, mean width over the labels' alone, bias, the same two for ppi_py, and false alarms."""
    rng = np.random.default_rng(seed)
    everyone = population(rng, capped(1_000_000))
    true = cp.evaluate(**{role: column for role, column in everyone.items() if role not in ("proxy", "cluster")})
    found, alarms = {name: [] for name in metrics}, 0
    for _ in range(runs):
        columns = population(rng, ROWS)
        report = cp.evaluate(**sampled(columns, labels))
        alarms += any(finding.code == "labels-not-random" for finding in report.findings)
        peer = ppi_py_interval(columns, labels) if "values" in columns else (np.nan, np.nan)
        for name in metrics:
            own, alone = report[name], report.proxy.alone.get(name, report[name])
            found[name].append((own.value, own.low, own.high, alone.high - alone.low, *peer))
    for name, rows in found.items():
        (value, low, high, alone, peer_low, peer_high), goal = np.array(rows).T, true[name].value
        ours = np.mean((low <= goal) & (goal <= high)), np.nanmean(high - low) / np.nanmean(alone)
        theirs = (
            np.mean((peer_low <= goal) & (goal <= peer_high)),
            np.mean(np.nan_to_num(peer_high - peer_low)) / np.nanmean(alone),
        )
        yield name, *ours, np.nanmean(value) - goal, *(theirs if theirs[1] else (np.nan, np.nan)), alarms / runs


def false_winners(kind, labels, runs):
    """Two equally good models, and a judge who favours the second."""
    rng, wins = np.random.default_rng(1), 0
    for _ in range(runs):
        known, truth, ease = np.arange(ROWS) < labels, rng.random(ROWS) < 0.4, rng.beta(4, 1, ROWS)
        right = {model: rng.random(ROWS) < ease for model in "ab"}
        if kind == "values":
            judged = {m: right[m] | (rng.random(ROWS) < passed) for m, passed in (("a", 0.1), ("b", 0.5))}
            result = cp.compare(values={m: np.where(known, right[m], np.nan) for m in right}, proxy=judged)
        else:
            pred = {model: truth == right[model] for model in right}
            proxy = np.where(rng.random(ROWS) < 0.3, pred["b"], truth)
            result = cp.compare(np.where(known, truth, np.nan), pred, proxy=proxy, primary="accuracy")
        wins += result.differences["b"][result.primary].verdict != "unclear"
    return wins / runs


if __name__ == "__main__":
    runs, part = 40 if "--quick" in sys.argv else int((sys.argv[1:] or [1000])[0]), "".join(sys.argv[2:3])
    formats = ("", ".1%", ".2f", "+.4f", ".1%", ".2f", ".1%")
    table = [
        [title, *(format(cell, spec) if cell == cell else "" for cell, spec in zip(row, formats, strict=True))]
        for title, case in (TARGETS | OTHERS).items()
        if part in title
        for row in simulate(*case, runs)
    ]
    print_table(
        ["Population, labels", "Metric", "Coverage", "Width", "Bias", "ppi_py's coverage", "Its width", "Alarms"], table
    )
    if part in "false winners":
        rates = [
            [kind, str(n), f"{false_winners(kind, n, runs):.1%}"] for kind in ("values", "accuracy") for n in (50, 200)
        ]
        print_table(["Comparison", "Labels", "False winners"], rates)
