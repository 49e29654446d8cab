"""Coverage, width, false winners and power of plain functions and correlations.

python benchmarks/functions.py [samples] [part of a name]
"""

import sys

import numpy as np
from scipy.special import expit
from timing import capped

import calipers as cp
from calipers.inference import bootstrap


def within_one(truth, pred, sample_weight=None):
    return np.average(np.abs(truth - pred) < 1, weights=sample_weight)


def smape(truth, pred):
    return -np.mean(2 * np.abs(truth - pred) / (np.abs(truth) + np.abs(pred)))


def error_ratio(truth, pred):
    return -np.abs(truth - pred).sum() / np.abs(truth).sum()


def squared(truth, pred):
    return -np.mean((truth - pred) ** 2)


def error_p80(truth, pred):
    return -np.sort(np.abs(truth - pred))[int(0.8 * len(truth))]


def lift(truth, score):
    return truth[np.argsort(-score)[: len(truth) // 5]].mean() / truth.mean()


def macro_f1(truth, pred):
    hits, both = np.bincount(truth[truth == pred], minlength=6), np.bincount(np.append(truth, pred), minlength=6)
    return np.mean(2 * hits[both > 0] / both[both > 0])


# A population gives the truth, a model for each size of noise, and any other arguments.
def sales(rng, rows, noises):
    truth = rng.gamma(1.5, 20, rows)
    return truth, "pred", [truth * rng.lognormal(0, 0.4 * noise, rows) for noise in noises], {}


def laplace(rng, rows, noises):
    truth = rng.uniform(-3, 3, rows)
    return truth, "pred", [truth + rng.laplace(0, noise, rows) for noise in noises], {}


def student(rng, rows, noises):
    truth = rng.normal(size=rows)
    return truth, "pred", [truth + noise * rng.standard_t(4, rows) for noise in noises], {}


def ratings(rng, rows, noises):
    truth = rng.choice(5, rows, p=[0.05, 0.1, 0.15, 0.3, 0.4]) + 0.5
    return truth, "pred", [truth + rng.normal(0, noise, rows).round() for noise in noises], {}


def outliers(rng, rows, noises):
    truth = rng.normal(size=rows)
    wild = np.where(rng.random((len(noises), rows)) < 0.05, 4, 1)
    return truth, "pred", list(truth + wild * rng.normal(size=wild.shape) * np.array(noises)[:, None] / 2), {}


def weak(rng, rows, noises):
    truth = rng.weibull(0.8, rows)
    return truth, "pred", [0.3 * truth + noise * rng.exponential(size=rows) for noise in noises], {}


def churn(rng, rows, noises):
    truth = rng.random(rows) < 0.15
    return truth, "proba", [expit(1.5 * truth - 2 + noise * rng.logistic(0, 0.6, rows)) for noise in noises], {}


def topics(rng, rows, noises):
    truth = rng.choice(6, rows, p=[0.4, 0.25, 0.15, 0.1, 0.06, 0.04])
    return truth, "pred", [np.where(rng.random(rows) < 0.3 * n, rng.integers(6, size=rows), truth) for n in noises], {}


def shops(spread):
    def draw(rng, rows, noises):
        clusters = rows // 20
        shop = np.repeat(np.arange(clusters), 1 + rng.poisson(19 * rng.lognormal(-(spread**2) / 2, spread, clusters)))

        def shared():
            return 0.6 * rng.normal(size=clusters)[shop] + 0.8 * rng.normal(size=len(shop))

        truth = 1.5 * shared()
        return truth, "pred", [truth + noise * shared() for noise in noises], {"cluster": shop}

    return draw


def survey(rng, rows, noises):
    weight = rng.lognormal(0, 0.8, rows)
    truth = rng.normal(size=rows) + 0.5 * np.log(weight)
    return truth, "pred", [truth + n * weight**0.2 * rng.normal(size=rows) for n in noises], {"weight": weight}


#: As large inputs and many slices have.
FEW = "50 resamples"
CASES = [
    (smape, "skewed sales", sales, 25),
    (error_ratio, "skewed sales", sales, 100),
    (squared, "Laplace errors", laplace, 80),
    (error_p80, "Laplace errors", laplace, 150),
    (squared, "5% outliers", outliers, 100),
    (squared, "t errors, 4 degrees of freedom", student, 200),
    (lift, "15% positive", churn, 300),
    (macro_f1, "six unequal classes", topics, 200),
    (macro_f1, "six unequal classes, some absent", topics, 40),
    (within_one, "weights", survey, 200),
    (within_one, "10 clusters", shops(0), 200),
    (squared, "30 unequal clusters", shops(0.7), 600),
    (error_ratio, f"skewed sales, {FEW}", sales, 100),
    (macro_f1, f"six unequal classes, {FEW}", topics, 200),
    (within_one, f"Laplace errors, {FEW}", laplace, 40),
    *(
        (name, *population)
        for name in ("pearson", "spearman")
        for population in [
            ("skewed sales", sales, 30),
            ("skewed sales", sales, 300),
            ("weak and skewed", weak, 100),
            ("5% outliers", outliers, 200),
            ("five ratings", ratings, 60),
            ("weights", survey, 200),
            ("30 unequal clusters", shops(0.7), 600),
        ]
    ),
]


def simulate(metric, draw, rows, samples, seed=0):
    """Of the intervals that are given: their share, coverage, and median width over the true spread. Then the share of
    verdicts between equal models, and of right ones against a model with 1.3 times the noise."""
    rng, name = np.random.default_rng(seed), getattr(metric, "__name__", metric)
    truth, _, (large,), more = draw(rng, capped(1_000_000), [1])
    if callable(metric):
        true = metric(truth, large, *([more["weight"]] if "weight" in more else []))
    else:
        true = cp.evaluate(truth, large, weight=more.get("weight"), metrics=[metric])[name].value
    estimates, verdicts = [], []
    for _ in range(samples):
        truth, role, models, more = draw(rng, rows, [1, 1, 1.3])
        result = cp.compare(truth, **{role: dict(zip("abc", models, strict=True))}, metrics=[metric], **more)
        estimates += [(e.value, e.low, e.high) for e in (result.models[model][name] for model in "ab")]
        equal, noisier = (result.differences[model][name] for model in "bc")
        verdicts.append((equal.p < 0.05, noisier.p < 0.05 and noisier.value < 0))
    value, low, high = np.array(estimates).T
    given = ~np.isnan(low)
    covered, width = ((low <= true) & (true <= high))[given].mean(), np.median((high - low)[given])
    return given.mean(), covered, width / (3.92 * value.std()), *np.mean(verdicts, axis=0)


if __name__ == "__main__":
    print("| Metric | Population | Rows | Given | Coverage | Width | False winners | Power |\n" + "|---" * 8 + "|")
    for metric, title, draw, rows in CASES:
        name = getattr(metric, "__name__", metric)
        if "".join(sys.argv[2:]) in f"{name} {title}":
            bootstrap.MOST_RESAMPLES = 50 if FEW in title else 1000
            given, covered, width, false, power = simulate(
                metric, draw, rows, int(sys.argv[1]) if sys.argv[1:] else 400
            )
            figures = f"{given:.0%} | {covered:.1%} | {width:.2f} | {false:.1%} | {power:.0%}"
            print(f"| `{name}` | {title} | {rows:,} | {figures} |", flush=True)
