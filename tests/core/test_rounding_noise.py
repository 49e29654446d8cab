"""Where no row moves a metric, its variance is 0 but for rounding errors, which must decide nothing."""

import numpy as np
import pytest

import calipers as cp


def _limits(result):
    table = result.to_table().to_pylist()
    return np.array([[row["low"], row["high"]] for row in table], float), table


def _scores(kind, truth, rng):
    noise = rng.random(len(truth))
    return {"perfect": (noise + 2 * truth) / 3, "nothing flagged": noise / 3, "constant": np.full(len(truth), 0.3)}[
        kind
    ]


@pytest.mark.parametrize("design", ["plain", "cluster", "fold", "prevalence"])
@pytest.mark.parametrize("kind", ["perfect", "nothing flagged", "constant"])
def test_the_scale_of_the_weights_moves_no_limit(kind, design):
    rng = np.random.default_rng(0)
    truth, weight = rng.integers(0, 2, 120), rng.random(120) + 0.1
    arguments = {"proba": {name: _scores(kind, truth, rng) for name in "ab"}, "by": rng.integers(0, 2, 120)}
    designs = {"cluster": rng.integers(0, 25, 120), "fold": np.arange(120) % 3, "prevalence": 0.1}
    arguments |= {design: designs[design]} if design in designs else {}
    expected, rows = _limits(cp.compare(truth, weight=weight, **arguments))
    for scale in (0.37, 7.1):
        found, _ = _limits(cp.compare(truth, weight=weight * scale, **arguments))
        moved = ~np.isclose(found, expected, rtol=1e-6, atol=1e-9, equal_nan=True).all(axis=1)
        assert not [(rows[at], found[at]) for at in moved.nonzero()[0]]


@pytest.mark.parametrize("clustered", [False, True])
def test_two_perfect_models_may_differ_on_other_rows(clustered):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 60)
    scores = {name: _scores("perfect", truth, rng) for name in "ab"}
    result = cp.compare(
        truth, proba=scores, weight=rng.random(60) + 0.1, cluster=np.arange(60) // 2 if clustered else None
    )
    for name in ("roc_auc", "average_precision", "ks", "mcc", "f1"):
        assert result.differences["b"][name].low < -0.05


@pytest.mark.parametrize("design", ["cluster", "fold"])
def test_tiny_units_are_not_taken_for_rounding_errors(design):
    rng = np.random.default_rng(0)
    truth, pred, groups = rng.normal(size=200), rng.normal(size=200), {design: np.arange(200) % 20}
    usual, tiny = (cp.evaluate(truth * unit, pred * unit, **groups) for unit in (1, 1e-15))
    for name, unit in {"mse": 1e-30, "mae": 1e-15, "median_absolute_error": 1e-15}.items():
        assert (tiny[name].low / unit, tiny[name].high / unit) == pytest.approx((usual[name].low, usual[name].high))
    assert tiny.gain.low / 1e-15 == pytest.approx(usual.gain.low)


def test_no_bar_of_the_histogram_is_negative():
    rng = np.random.default_rng(1)
    for _ in range(6):
        report = cp.evaluate(rng.integers(0, 2, 5000), proba=rng.random(5000) / 2, weight=rng.random(5000))
        bars = report.to_dict()["curves"]["scores"]
        assert bars["negatives"][-1] == bars["positives"][-1] == 0


@pytest.mark.parametrize("rows", [2, 30])
def test_a_quotient_whose_variance_cancels_allows_for_unseen_rows(rows):
    for truth in np.random.default_rng(0).normal(size=(8, rows)):
        report = cp.evaluate(truth, truth * 0.7)
        for name in ("explained_variance", "wape"):
            assert report[name].high - report[name].low > 0.05


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("role", ["pred", "values"])
def test_errors_that_are_all_alike_have_no_skew_or_tail(role, clustered):
    rng = np.random.default_rng(60)
    truth, weight = rng.normal(size=60), rng.random(60) + 0.1
    arguments = {role: {"a": truth + 0.3, "b": truth + 0.6}, "cluster": np.arange(60) % 12 if clustered else None}
    first, second = (
        _limits(cp.compare(truth if role == "pred" else None, weight=weight * scale, **arguments))[0]
        for scale in (1, 0.37)
    )
    assert first == pytest.approx(second, nan_ok=True)


def test_bands_with_clusters_do_not_follow_the_scale_of_the_weights():
    rng = np.random.default_rng(27)
    proba, weight, cluster = rng.random(30).round(1), rng.random(30) + 0.1, np.arange(30) % 12
    truth = rng.random(30) < proba**2
    first, *others = (
        cp.evaluate(truth, proba=proba, weight=weight * scale, cluster=cluster).to_dict()["bands"]
        for scale in (1, 0.37, 7.1)
    )
    for other in others:
        for column in ("observed_low", "observed_high"):
            assert other["calibration"][column] == pytest.approx(first["calibration"][column])
