"""Do comparisons at tuned thresholds keep their level, and find a better model? Prints tables for docs/methods.md.

python benchmarks/tuned_comparisons.py [rules|designs|reference ...] [--repeats 500]

The method has no constant that a simulation set. Its form was chosen on the first population, with other seeds.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import populations as pop
from timing import capped, print_table

import calipers as cp

POPULATION_ROWS = capped(1_000_000)
COSTS = {"fn": 5, "fp": 1}
#: Each rule, and the metric that it maximises.
RULES = {
    "f1": "f1",
    "youden": "balanced_accuracy",
    "cost": "cost",
    "recall>=0.9": "precision",
    "precision>=0.6": "recall",
    "specificity>=0.9": "recall",
}


def binormal(rng, gain, rows=600, prevalence=0.1, shared=0.8, noise=np.random.Generator.normal):
    """Two models whose noise is partly `shared`. The second separates the classes by `gain` more."""
    truth, common = rng.random(rows) < prevalence, noise(rng, size=rows)
    gaps = {"old": 1.5, "new": 1.5 + gain}
    own = {name: (1 - shared) ** 0.5 * noise(rng, size=rows) + gap * truth for name, gap in gaps.items()}
    return {"truth": truth, "score": {name: shared**0.5 * common + part for name, part in own.items()}}


def weighted(rng, gain, rows=1000):
    return binormal(rng, gain, rows) | {"weight": rng.lognormal(0, 0.7, rows)}


def tied(rng, gain, rows=600):
    given = binormal(rng, gain, rows)
    return given | {"score": {name: score.round() for name, score in given["score"].items()}}


def untuned_reference(rng, gain, rows=600):
    """Only the second model is flattered by tuning. Without a gain, the two still differ by where they cut."""
    given = binormal(rng, gain, rows)
    return given | {"pred": {"old": given["score"].pop("old") > 1.5}}


def heavy_tails(rng, gain, rows=1000):
    return binormal(rng, gain, rows, 0.3, 0.5, lambda rng, size: 0.8 * rng.standard_t(3, size))


def clustered(size, rng, gain, rows=1000):
    return pop.models(rng, rows, cluster_size=size, gain=gain)


#: Each population, the gain of its better model, and the rule that it is tried with.
DESIGNS = {
    "60 positives in 600 rows": (binormal, 0.4, "f1"),
    "20 positives in 400 rows": (partial(binormal, rows=400, prevalence=0.05), 0.7, "youden"),
    "5,000 rows, half positive": (partial(binormal, rows=5000, prevalence=0.5), 0.1, "cost"),
    "unrelated errors": (partial(binormal, shared=0.0), 0.7, "specificity>=0.9"),
    "t noise, 3 degrees of freedom": (heavy_tails, 0.3, "precision>=0.6"),
    "scores in whole numbers": (tied, 0.5, "f1"),
    "against fixed labels": (untuned_reference, 0.4, "cost"),
    "log-normal weights": (weighted, 0.4, "youden"),
    "50 clusters": (partial(clustered, 20), 0.25, "recall>=0.9"),
    "15 clusters": (partial(clustered, 66), 0.35, "f1"),
}


def true_values(whole, model):
    """A function from a threshold to the model's metrics on the whole population."""
    truth = whole["truth"]
    scores = next(whole[role][model] for role in ("score", "proba", "pred") if model in whole.get(role, ()))
    classes = np.sort(scores[truth].astype(float)), np.sort(scores[~truth].astype(float))

    def at(threshold):
        fn, tn = (each.searchsorted(0.5 if threshold is None else threshold) for each in classes)
        tp, fp = len(classes[0]) - fn, len(classes[1]) - tn
        return {
            "f1": 2 * tp / (2 * tp + fp + fn),
            "balanced_accuracy": (tp / (tp + fn) + tn / (tn + fp)) / 2,
            "cost": (COSTS["fn"] * fn + COSTS["fp"] * fp) / len(truth),
            "precision": tp / max(tp + fp, 1),
            "recall": tp / (tp + fn),
        }

    return at


def rates(setting, repeats):
    """How often each count metric's difference is called clear, and the coverage and width of the rule's own."""
    design, rule, better = setting
    (population, gain, _), own = DESIGNS[design], RULES[rule]
    rng, clear, found = np.random.default_rng(11), Counter(), []
    whole = population(rng, gain * better, rows=POPULATION_ROWS)
    true = {model: true_values(whole, model) for model in ("old", "new")}
    for _ in range(repeats):
        given = population(rng, gain * better)
        result = cp.compare(**given, primary=own, **({"costs": COSTS} if rule == "cost" else {"threshold": rule}))
        for name, gap in result.cross_fitted["new"].items():
            clear[name] += (gap.verdict == "better" if better else gap.verdict != "unclear") / repeats
        old, new = (true[model](result.models[model].threshold)[own] for model in true)
        gap = result.differences["new"][own]
        found.append((gap.low <= new - old <= gap.high, gap.value, (gap.high - gap.low) / 2 / 1.96))
    covered, values, errors = np.array(found).T
    return clear, covered.mean(), np.nanmedian(errors) / np.nanstd(values)


def table(pool, repeats, cases):
    settings = [(*case, better) for case in cases for better in (False, True)]
    found, rows = list(pool.map(partial(rates, repeats=repeats), settings)), []
    for (design, rule), equal, unequal in zip(cases, found[::2], found[1::2], strict=True):
        own, (level, _, width) = RULES[rule], equal
        levels = [f"{level[own]:.1%}", f"{max(level.values()):.1%}"]
        if DESIGNS[design][0] is untuned_reference:
            levels = ["n/a", "n/a"]
        coverage = (equal[1] + unequal[1]) / 2
        rows.append([design, f"`{rule}`", *levels, f"{unequal[0][own]:.1%}", f"{coverage:.1%}", f"{width:.2f}"])
    print_table(["Population", "Rule", "Level", "Highest level", "Power", "Coverage", "Width"], rows)


def rules(pool, repeats):
    table(pool, repeats, [(next(iter(DESIGNS)), rule) for rule in RULES])


def designs(pool, repeats):
    table(pool, repeats, [(design, rule) for design, (_, _, rule) in list(DESIGNS.items())[1:]])


def bootstrap_finds(rule, repeats, resamples=400):
    """The power of a plain percentile bootstrap of rows that tunes again, written without Calipers."""
    rng, found = np.random.default_rng(11), 0
    for _ in range(repeats):
        given = binormal(rng, 0.4)
        truth, best = given["truth"], []
        copies = rng.multinomial(len(truth), np.full(len(truth), 1 / len(truth)), resamples)
        for score in given["score"].values():
            order = np.argsort(-score)
            tp, fp = ((copies * mask)[:, order].cumsum(axis=1) for mask in (truth, ~truth))
            recall, alarms, precision = tp / tp[:, -1:], fp / fp[:, -1:], tp / np.maximum(tp + fp, 1)
            merits = {
                "f1": 2 * tp / (tp + fp + tp[:, -1:]),
                "youden": recall - alarms,
                "cost": COSTS["fn"] * tp - COSTS["fp"] * fp,
                "recall>=0.9": precision * (recall >= 0.9),
                "precision>=0.6": recall * (precision >= 0.6),
                "specificity>=0.9": recall * (alarms <= 0.1),
            }
            best.append(merits[rule].max(axis=1))
        found += np.quantile(best[1] - best[0], 0.025) > 0
    return [f"`{rule}`", f"{found / repeats:.1%}"]


def reference(pool, repeats):
    print_table(["Rule", "Power of a percentile bootstrap"], pool.map(partial(bootstrap_finds, repeats=repeats), RULES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rules", "designs", "reference"])
    parser.add_argument("--repeats", type=int, default=500)
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for part in arguments.parts:
            {"rules": rules, "designs": designs, "reference": reference}[part](pool, arguments.repeats)
