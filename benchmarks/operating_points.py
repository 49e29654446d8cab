"""Coverage and false winners of the metrics of binary scores on request. Prints tables of docs/methods.md.

python benchmarks/operating_points.py [coverage] [winners] [constant] [--runs 400] [--only TEXT] [--metrics NAME ...]
"""

import argparse
from functools import partial
from unittest.mock import patch

import numpy as np
import populations as pop
from scipy.special import expit, logit
from timing import capped, print_table

import calipers as cp
from calipers.inference import ranked

METRICS = [
    "partial_auc(0.1)",
    "recall_at_specificity(0.95)",
    "specificity_at_recall(0.9)",
    "precision_at_top(0.05)",
    "recall_at_top(0.1)",
    "net_benefit(0.2)",
    "oe_ratio",
    "ici",
]


def uneven(rng, rows, prevalence=0.2):
    """The positives' scores are spread twice as widely as the negatives', and the probabilities are too high."""
    truth = rng.random(rows) < prevalence
    return {"truth": truth, "proba": expit(rng.normal(-1.5 + 2 * truth, 0.8 + 0.8 * truth))}


def bent(rng, rows):
    """Skewed risks, which the model understates at the low end and overstates at the high end."""
    proba = rng.beta(1.2, 6, rows)
    return {"truth": rng.random(rows) < 0.6 * proba**0.7, "proba": proba}


def heavy_tailed(rng, rows, prevalence=0.1):
    truth = rng.random(rows) < prevalence
    return {"truth": truth, "proba": expit(rng.standard_t(3, rows) + 2.5 * truth + logit(prevalence) - 1)}


def oversampled(rng, rows):
    sample = uneven(rng, rows, 0.4)
    return sample | {"weight": np.where(sample["truth"], 1.0, 15.0)}


#: The methods were chosen on the first group, and only measured on the second.
DEVELOPED_ON = {
    "35% positive": (pop.binary, 400),
    "calibrated": (pop.calibrated, 1000),
    "20 positives": (pop.rare, 500),
    "unequal weights": (pop.weighted(pop.binary), 600),
    "votes of 25 trees": (pop.forest, 600),
    "50 clusters": (pop.clustered("binary"), 1000),
}
HELD_OUT = {
    "unequal spreads": (uneven, 800),
    "a bent calibration curve": (bent, 2000),
    "heavy-tailed scores": (heavy_tailed, 1500),
    "case-control weights": (pop.case_control, 600),
    "log-normal weights": (pop.surveyed(uneven, 1), 1500),
    "probabilities with 2 decimals": (pop.rounded, 1000),
    "30 positives": (partial(uneven, prevalence=0.03), 1000),
    "much too bold, weighted": (pop.weighted(partial(pop.binary, prevalence=0.15, boldness=2.5)), 800),
    "case-control weights, too high": (oversampled, 800),
    "12 positives": (partial(heavy_tailed, prevalence=0.08), 150),
}


def rare_models(rng, rows, **options):
    given = pop.rare_models(rng, rows, **options)
    shift = logit(options["positives"] / rows) - 1
    return {"truth": given["truth"], "proba": {name: expit(1.5 * s + shift) for name, s in given["score"].items()}}


PAIRS = {
    "35% positive": (pop.models, 400),
    "20 positives": (partial(rare_models, positives=20), 500),
    "50 clusters": (partial(pop.models, cluster_size=20), 1000),
    "held out: 200 positives, very alike": (partial(rare_models, positives=200, correlation=0.97), 2000),
    "held out: 60 positives, independent": (partial(rare_models, positives=60, correlation=0), 600),
    "held out: 10 positives": (partial(rare_models, positives=10, correlation=0.6, separation=2), 300),
    "held out: unequal weights": (pop.weighted(pop.models), 800),
    "one is better, 200 positives": (partial(rare_models, positives=200, gain=0.3), 1000),
}


def coverage(population, rows, runs):
    """For each metric, the share of intervals that hold the truth, and their median width over the values' spread."""
    rng = np.random.default_rng(1)
    whole = population(rng, capped(1_000_000))
    whole.pop("cluster", None)
    report = cp.evaluate(**whole, metrics=METRICS)
    true = np.array([report[name].value for name in METRICS])
    if population in (pop.calibrated, pop.rare) and "ici" in METRICS:
        true[METRICS.index("ici")] = 0
    reports = (cp.evaluate(**population(rng, rows), metrics=METRICS) for _ in range(runs))
    values, lows, highs = np.array([[(r[n].value, r[n].low, r[n].high) for n in METRICS] for r in reports]).T
    covered = ((lows <= true[:, None]) & (true[:, None] <= highs)).sum(axis=1) / np.isfinite(lows).sum(axis=1)
    widths = np.nanmedian(highs - lows, axis=1) / np.ptp(np.nanquantile(values, [0.025, 0.975], axis=1), axis=0)
    return [f"{share:.1%} ({width:.2f})" for share, width in zip(covered, widths, strict=True)]


def winners(population, rows, runs):
    rng = np.random.default_rng(2)
    found = (cp.compare(**population(rng, rows), metrics=METRICS).differences["new"] for _ in range(runs))
    return [f"{share:.1%}" for share in np.mean([[gaps[name].p < 0.05 for name in METRICS] for gaps in found], axis=0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["coverage", "winners", "constant"])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="")
    parser.add_argument("--metrics", nargs="+", default=METRICS)
    options = parser.parse_args()
    METRICS[:] = options.metrics
    tables = [("Developed on", DEVELOPED_ON, coverage), ("Held out", HELD_OUT, coverage), ("Models", PAIRS, winners)]
    for title, group, measure in tables:
        if measure.__name__ in options.tables:
            chosen = {name: entry for name, entry in group.items() if options.only in f"{title} {name}"}
            rows = [[name, entry[1], *measure(*entry, options.runs)] for name, entry in chosen.items()]
            if rows:
                print_table([title, "Rows", *(f"`{name}`" for name in METRICS)], rows)
    if "constant" in options.tables:
        with patch.object(ranked, "ROC_PAIRED_ROWS", 0):
            print("With ROC_PAIRED_ROWS at 0, and 20 positives:", *winners(*PAIRS["20 positives"], options.runs)[1:3])


if __name__ == "__main__":
    main()
