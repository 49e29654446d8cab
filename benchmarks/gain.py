"""Coverage, width, level and power of `report.gain`: python benchmarks/gain.py [samples] [part of a name]"""

import sys

import numpy as np
import populations
from scipy.special import expit, logit
from timing import capped

import calipers as cp


def scaled(rng, rows, prevalence, separation, boldness):
    """At boldness 1 the probabilities are true. At 2, with a small separation, they are as good as a constant."""
    truth = rng.random(rows) < prevalence
    evidence = separation * (rng.normal(size=rows) + separation * (truth - 0.5))
    return {"truth": truth, "proba": expit(boldness * evidence + logit(prevalence))}


def labels(rng, rows, prevalence, recall, specificity):
    truth = rng.random(rows) < prevalence
    return {"truth": truth, "pred": rng.random(rows) < np.where(truth, recall, 1 - specificity)}


def values(rng, rows, signal, slope=1.0, noise=lambda rng, rows: rng.normal(size=rows)):
    """With a slope of 2 the squared error is exactly the constant's."""
    known = signal * rng.normal(size=rows)
    return {"truth": known + noise(rng, rows), "pred": slope * known}


def claims(rng, rows):
    """Nineteen rows in twenty have no claim, and the model knows the true mean of each."""
    risk = rng.normal(size=rows)
    chance, size = expit(-3 + 0.5 * risk), 7 + 0.2 * risk
    return {"truth": (rng.random(rows) < chance) * rng.lognormal(size, 1.2), "pred": chance * np.exp(size + 0.72)}


def in_clusters(rng, rows, slope):
    cluster = np.arange(rows) // 20
    known, noise = (rng.normal(size=rows) + rng.normal(size=rows)[cluster] for _ in range(2))
    return {"truth": 0.5 * known + noise, "pred": 0.5 * slope * known, "cluster": cluster}


def _with(population, *settings, **options):
    return lambda rng, rows: population(rng, rows, *settings) | options


def _heavy(rng, rows):
    return rng.standard_t(3, rows)


#: Each population and its rows. In the first group the true gain is 0, or next to it.
POPULATIONS = {
    "level: log loss": (_with(scaled, 0.3, 0.5, 2.03), 500),
    "level: log loss, 20 positives": (_with(scaled, 0.02, 0.5, 1.99), 1000),
    "level: accuracy": (_with(labels, 0.2, 0.4, 0.9, primary="accuracy"), 300),
    "level: accuracy, even classes": (_with(labels, 0.5, 0.5, 0.5), 200),
    "level: balanced accuracy, 20 positives": (_with(labels, 0.02, 0.1, 0.9), 1000),
    "level: cost": (_with(labels, 0.1, 0.45, 0.75, costs={"fn": 5, "fp": 1}), 500),
    "level: average precision": (_with(scaled, 0.05, 1e-6, 1, primary="ap"), 1000),
    "level: tuned Youden": (
        _with(scaled, 0.3, 1e-6, 1, threshold="youden", primary="balanced_accuracy"),
        300,
    ),
    "level: tuned F1": (_with(scaled, 0.1, 1e-6, 1, threshold="f1", primary="f1"), 500),
    "level: RMSE": (_with(values, 0.5, 2), 100),
    "level: RMSE, heavy tails": (_with(values, 0.5, 2, _heavy), 300),
    "level: MAE": (_with(values, 0.5, 2, primary="mae"), 300),
    "level: RMSE, weights": (populations.surveyed(_with(values, 0.5, 2), 1.0), 500),
    "level: RMSE, 30 clusters": (_with(in_clusters, 2), 600),
    "power: log loss": (_with(scaled, 0.3, 0.6, 1), 500),
    "power: log loss, 2% positive": (_with(scaled, 0.02, 1, 1), 3000),
    "power: accuracy": (_with(labels, 0.3, 0.5, 0.9, primary="accuracy"), 300),
    "power: F1": (_with(labels, 0.1, 0.4, 0.88, primary="f1"), 500),
    "power: five classes": (populations.multiclass, 200),
    "power: five classes, macro F1": (_with(populations.multiclass, primary="f1_macro"), 100),
    "power: multilabel": (populations.multilabel, 100),
    "power: RMSE": (_with(values, 0.4), 200),
    "power: MAE": (_with(values, 0.4, primary="mae"), 300),
    "power: RMSE, claims": (claims, 30_000),
    "power: RMSE, 30 clusters": (_with(in_clusters, 1), 600),
}


def simulate(name, samples, seed=0):
    """The true gain, from a million rows; coverage; median width over the true spread; shares better and worse."""
    (draw, rows), rng = POPULATIONS[name], np.random.default_rng(seed)
    large = {key: value for key, value in draw(rng, capped(1_000_000)).items() if key not in ("cluster", "weight")}
    true = 0.0 if name.startswith("level") else cp.evaluate(**large).gain.value
    gains = [cp.evaluate(**draw(rng, rows)).gain for _ in range(samples)]
    value, low, high = np.array([(gain.value, gain.low, gain.high) for gain in gains]).T
    better, worse = (np.mean([gain.verdict == verdict for gain in gains]) for verdict in ("better", "worse"))
    return true, np.mean((low <= true) & (true <= high)), np.median(high - low) / (3.92 * value.std()), better, worse


if __name__ == "__main__":
    print("| Population | Rows | Coverage | Width | Better | Worse |\n|---|---|---|---|---|---|")
    for name, (_, rows) in POPULATIONS.items():
        if "".join(sys.argv[2:]) in name:
            _, coverage, width, better, worse = simulate(name, int(sys.argv[1]) if sys.argv[1:] else 400)
            print(f"| {name} | {rows:,} | {coverage:.1%} | {width:.2f} | {better:.1%} | {worse:.1%} |", flush=True)
