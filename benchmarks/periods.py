"""How often a change over time is reported, and how well it is dated: python benchmarks/periods.py [--runs 200]"""

import argparse

import numpy as np
from scipy.special import expit

import calipers as cp

DAYS, ROWS, AT = 30, 250, 20
DAY = np.repeat(np.arange(DAYS), ROWS)
DRIFT, START = DAY / DAYS, np.datetime64("2026-09-01")


def _binary(rng, z, broken, luck=0.0, stated=None, centre=-1.0):
    """Where it is broken, the signal is 60% of what the model believes."""
    true = np.where(broken, centre + 0.6 * (z - centre), z) + luck
    return {"truth": rng.random(len(z)) < expit(true), "proba": expit(z if stated is None else stated)}


def plain(rng, broken):
    """Calibrated probabilities"""
    return _binary(rng, rng.normal(-1, 1.6, len(DAY)), broken)


def weighted(rng, broken):
    """Log-normal weights"""
    return plain(rng, broken) | {"weight": rng.lognormal(0, 0.7, len(DAY))}


def clustered(rng, broken):
    """Clusters that come for a few days"""
    cluster = np.arange(len(DAY)) // 750 * 40 + rng.integers(0, 40, len(DAY))
    return _binary(rng, rng.normal(-1, 1.6, len(DAY)), broken, rng.normal(size=400)[cluster]) | {"cluster": cluster}


def drifting(rng, broken):
    """A drifting mix, and a model that is always too sure"""
    z = rng.normal(-1.5 + DRIFT, 2.2 - DRIFT)
    return _binary(rng, z, broken, stated=1.5 * z + 0.3)


def lucky_days(rng, broken):
    """Each day has luck of its own"""
    return _binary(rng, rng.normal(-1, 1.6, len(DAY)), broken, rng.normal(0, 0.3, DAYS)[DAY])


def growing(rng, broken):
    """Regression: values and their errors grow; then errors are 30% larger"""
    pred = rng.lognormal(3 + DRIFT, 0.6)
    return {"truth": pred * (1 + rng.normal(0, 0.15, len(DAY)) * np.where(broken, 1.3, 1)), "pred": pred}


def rare(rng, broken):
    """3% positives, raw scores, a drifting mix"""
    z = rng.normal(-5.3 + 0.6 * DRIFT, 2)
    given = _binary(rng, z, broken, centre=-4.2)
    return {"truth": given["truth"], "score": np.exp(z / 3)}


def classes(rng, broken):
    """Five classes whose shares drift, with weights"""
    logits = rng.normal(0, 2, (len(DAY), 5)) + np.outer(DRIFT, [2, 1, 0, 0, -1])
    truth = (logits * np.where(broken, 0.6, 1)[:, None] + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return {"truth": truth, "logits": logits, "weight": rng.uniform(0.2, 2, len(DAY))}


def labels(rng, broken):
    """Labels alone, positives rising from 10% to 40%"""
    truth = rng.random(len(DAY)) < 0.1 + 0.3 * DRIFT
    wrong = rng.random(len(DAY)) < np.where(truth, 0.3, 0.08) * np.where(broken, 1.6, 1)
    return {"truth": truth, "pred": truth ^ wrong}


def shops(rng, broken):
    """Regression: 25 shops, heavy tails; then a bias"""
    shop, pred = rng.integers(0, 25, len(DAY)), rng.normal(100 + 20 * DRIFT, 15)
    error = rng.normal(0, 3, 25)[shop] + 4 * rng.standard_t(3, len(DAY)) + 2.5 * broken
    return {"truth": pred + error, "pred": pred, "cluster": shop}


def found(population, seed, broken):
    report = cp.evaluate(**population(np.random.default_rng(seed), broken), time=START + DAY, every="day")
    return {finding.code: finding.evidence for finding in report.findings}


def main(runs):
    print(
        "| Population | Steady: `performance-changed` | Steady: `case-mix-changed` | Changed: found | Within 2 days |"
    )
    print("|---|---|---|---|---|")
    for population in (plain, weighted, clustered, drifting, lucky_days, growing, rare, classes, labels, shops):
        steady = [found(population, seed, DAY < 0) for seed in range(runs)]
        changed = [found(population, runs + seed, DAY >= AT).get("performance-changed") for seed in range(runs // 4)]
        shares = (
            *([code in run for run in steady] for code in ("performance-changed", "case-mix-changed")),
            [run is not None for run in changed],
            [run is not None and abs((np.datetime64(run["at"]) - START).astype(int) - AT) <= 2 for run in changed],
        )
        print(f"| {population.__doc__} | {' | '.join(f'{np.mean(share):.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="steady runs; a quarter as many have a change")
    main(parser.parse_args().runs)
