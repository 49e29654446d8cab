"""Coverage, width and false winners when rows come in clusters. Prints the cluster tables of docs/methods.md.

python benchmarks/clustered.py [--repeats 1000] [--only TEXT] [--each]
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import expit
from timing import SMOKE, print_table

import calipers as cp

SHOWN = ("mae", "rmse", "r2", "bias", "accuracy", "balanced_accuracy", "recall", "precision", "f1", "f1_macro", "mcc")
SHOWN += ("roc_auc", "average_precision", "log_loss", "brier")


def _noise(rng, cluster, correlation):
    shared = rng.normal(size=cluster[-1] + 1)[cluster]
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=len(cluster))


def _clusters(sizes):
    return np.repeat(np.arange(len(sizes)), np.ceil(sizes).astype(int))


def log_normal(rng, clusters, spread=1.5):
    return rng.lognormal(2, spread, clusters)


def even(rng, clusters):
    return rng.integers(5, 36, clusters)


def pareto(rng, clusters):
    return np.minimum(5 * (1 + rng.pareto(1.1, clusters)), 500)


def one_third(rng, clusters):
    """One cluster in 20 is ten times the others' size."""
    return np.where(np.arange(clusters) % 20 == 0, 120, 12)


def shops(rng, clusters, sizes=log_normal, correlation=0.5):
    """Two equally good regressions whose errors go together within a cluster."""
    cluster = _clusters(sizes(rng, clusters))
    truth = 2 * _noise(rng, cluster, correlation)
    pred = {name: truth + _noise(rng, cluster, correlation) for name in "ab"}
    return {"truth": truth, "pred": pred, "cluster": cluster}


def chains(rng, clusters):
    """As `shops`, but the larger a cluster is, the further off it is as a whole."""
    given = shops(rng, clusters)
    scale = np.where(np.bincount(given["cluster"]) > 40, 2.0, 1.0)[given["cluster"]]
    return given | {"pred": {name: given["truth"] + scale * (p - given["truth"]) for name, p in given["pred"].items()}}


def users(rng, clusters, sizes=log_normal, correlation=0.3):
    """Two equally good classifiers. A cluster holds both classes."""
    cluster = _clusters(sizes(rng, clusters))
    truth = _noise(rng, cluster, correlation) > 0.4
    proba = {name: expit(1.5 * (1.5 * truth - 1.1 + _noise(rng, cluster, correlation))) for name in "ab"}
    return {"truth": truth, "proba": proba, "cluster": cluster}


def patients(rng, clusters, every=10, images=(20, 20), correlation=0.8, separation=2.5):
    """A patient is ill or not, and has many images that look alike."""
    ill = np.arange(clusters) % every == 0
    cluster = _clusters(np.where(ill, images[1], images[0]))
    truth = ill[cluster]
    proba = {name: expit(2 * (separation * (truth - 0.5) + _noise(rng, cluster, correlation))) for name in "ab"}
    return {"truth": truth, "proba": proba, "cluster": cluster}


def speakers(rng, clusters, classes=6, correlation=0.6):
    """Each cluster belongs to one of several classes."""
    cluster = _clusters(even(rng, clusters))
    truth = cluster % classes

    def predict():
        other = (truth + rng.integers(1, classes, clusters)[cluster]) % classes
        return np.where(_noise(rng, cluster, correlation) < 0.7, truth, other)

    return {"truth": truth, "pred": {name: predict() for name in "ab"}, "cluster": cluster, "task": "multiclass"}


#: The method was chosen on these populations.
DEVELOPED_ON = {
    "Regression, 15 clusters of log-normal size": (shops, 15),
    "Regression, 40 such clusters": (shops, 40),
    "Regression, 40 such clusters, the large ones twice as far off": (chains, 40),
    "Binary, 15 such clusters": (users, 15),
    "Binary, 40 such clusters": (users, 40),
    "Binary, 25 clusters of log-normal size, weak dependence": (partial(users, correlation=0.05), 25),
    "5 ill patients of 50, with 20 images each": (patients, 50),
    "Regression, 50 similar clusters": (partial(shops, sizes=even, correlation=0.3), 50),
    "Binary, 50 similar clusters": (partial(users, sizes=even), 50),
    "4 ill patients with 60 images, 96 well with 2": (partial(patients, every=25, images=(2, 60)), 100),
    "6 classes with 5 clusters each": (speakers, 30),
    "20 classes with 3 clusters each": (partial(speakers, classes=20), 60),
}
HELD_OUT = {
    "Regression, 20 clusters, one with a third of the rows": (partial(shops, sizes=one_third, correlation=0.2), 20),
    "Binary, 100 clusters of wildly unequal size": (partial(users, sizes=partial(log_normal, spread=2)), 100),
    "8 ill patients of 40, with 10 images each": (partial(patients, every=5, images=(10, 10), separation=1.8), 40),
    "3 ill patients of 60, with 30 images each": (partial(patients, every=20, images=(30, 30), correlation=0.5), 60),
    "12 classes with 4 clusters each, errors alike": (partial(speakers, classes=12, correlation=0.85), 48),
    "Binary, 30 clusters of Pareto size": (partial(users, sizes=pareto, correlation=0.5), 30),
}


def true_values(population, rng):
    clusters = 60_000 if population(rng, 600)["truth"].size < 18_000 else 24_000
    given = population(rng, 600 if SMOKE else clusters)
    del given["cluster"]
    return cp.evaluate(**{name: value["a"] if isinstance(value, dict) else value for name, value in given.items()})


def simulate(population, clusters, repeats, seed=7):
    """Each metric's coverage, median width over the sampling spread, and share of false winners."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    true = true_values(population, rng)
    for _ in range(repeats):
        result = cp.compare(**population(rng, clusters))
        for name in (name for name in SHOWN if name in true):
            winner = result.differences["b"][name].verdict != "unclear"
            found[name] += [(r[name].value, r[name].low, r[name].high, winner) for r in result.models.values()]
    figures = {}
    for name, runs in found.items():
        value, low, high, winner = np.array(runs).T
        given = ~np.isnan(low)
        covered = (low <= true[name].value) & (true[name].value <= high)
        spread = np.subtract(*np.nanquantile(value, [0.975, 0.025]))
        figures[name] = covered[given].mean(), np.median((high - low)[given]) / spread, winner.mean()
    return figures


def main(repeats, only="", each=False):
    for title, cases in (("Developed on", DEVELOPED_ON), ("Held out", HELD_OUT)):
        rows = []
        for case in (case for case in cases if only in case or only == title):
            figures = simulate(*cases[case], repeats)
            coverage, width, winners = np.array(list(figures.values())).T
            least = list(figures)[coverage.argmin()]
            shares = f"{coverage.min():.1%} ({least})", f"{np.median(coverage):.1%}"
            rows.append([case, *shares, f"{np.median(width):.2f}", f"{winners.max():.1%}"])
            if each:
                print(case, *(f"{n} {c:.0%}/{w:.2f}/{f:.0%}" for n, (c, w, f) in figures.items()), sep="; ", flush=True)
        if rows:
            print_table([title, "Least coverage", "Median coverage", "Median width", "Most false winners"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--only", default="", help="the populations whose names hold this text")
    parser.add_argument("--each", action="store_true", help="print every metric's figures")
    main(**vars(parser.parse_args()))
