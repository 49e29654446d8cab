"""A regression's summaries on enough rows for their shortcuts, against plain sums and sorts."""

import numpy as np
import pytest

from calipers import evaluate, metrics
from calipers.blocks import dots
from calipers.errors import InputError
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.residual_histogram import MOST_POINTS, ResidualHistogram
from calipers.summaries.residuals import PAIRS, regression_terms
from calipers.summaries.spread import spread_of
from calipers.summaries.unsorted import Unsorted, upper_end

ROWS = 70_001
KINDS = ["positive", "signed", "skewed", "tied", "periodic", "offset"]


def draw(kind, weighted, rows=ROWS):
    rng = np.random.default_rng(KINDS.index(kind))
    truth, error = rng.normal(size=(2, rows))
    if kind == "skewed":
        truth, error = np.exp(2 * truth), rng.standard_cauchy(rows)
    elif kind == "tied":
        truth, error = truth.round() + 0.5, error.round()
    elif kind == "periodic":  # every row that a strided sample sees has a large error
        error[::17] *= 100
    truth = truth + {"positive": 20, "offset": 1e9}.get(kind, 0)
    return truth, truth + error, rng.exponential(size=rows) if weighted else None


every_input = pytest.mark.parametrize(("kind", "weighted"), [(k, w) for k in KINDS for w in (False, True)])


@every_input
def test_the_density_and_the_largest_errors(kind, weighted):
    truth, pred, weight = draw(kind, weighted)
    found, error = ResidualHistogram.build(truth, pred, weight), pred - truth
    across, up = (np.floor(axis / 2.0**power) for axis, power in zip((pred, error), found.exponents, strict=True))
    cells, at = np.unique(across + 1j * up, return_inverse=True)
    assert np.array_equal(found.cells, [cells.real, cells.imag])
    assert found.weights == pytest.approx(np.bincount(at, weight), rel=1e-12)
    for axis, power in zip((pred, error), found.exponents, strict=True):
        occupied, finer = (len(np.unique(np.floor(axis / 2.0**each))) for each in (power, power - 1))
        assert occupied <= 96
        assert finer > 96 or kind == "tied"
    worst = np.lexsort((pred, truth, -np.abs(error)))[:MOST_POINTS]
    assert np.array_equal(found.points, [truth[worst], pred[worst]])


@every_input
def test_moments(kind, weighted):
    truth, pred, weight = draw(kind, weighted, 9001)
    terms = regression_terms(truth, pred)
    found, weight = Moments.build(terms, weight, None, PAIRS), np.ones(len(truth)) if weight is None else weight
    assert np.array_equal(terms["relative"], np.abs((pred - truth) / truth))
    assert np.array_equal(terms["size"], np.abs(truth))
    powers = {name: np.vander(values - found.mean(name), 5, increasing=True) for name, values in terms.items()}
    masses = np.vander(weight, 5, increasing=True).T[1:]
    for sums, (name, values) in zip(found.sums, terms.items(), strict=True):
        assert found.mean(name) == pytest.approx(np.average(values, weights=weight), rel=1e-11)
        assert (abs(sums - masses @ powers[name]) <= 1e-12 * (masses @ abs(powers[name]))).all()
    for joint, pair in zip(found.joint, PAIRS, strict=True):
        left, right = powers[pair[0]].T[:3] * masses[1], powers[pair[1]][:, :3]
        assert (abs(joint - left @ right) <= 1e-12 * (abs(left) @ abs(right))).all()


@every_input
def test_the_best_constant_for_relative_errors(kind, weighted):
    truth, _, weight = draw(kind, weighted, 3 * ROWS)
    found, order = spread_of(Ranking.build(truth, weight=weight)), truth.argsort()
    reached = ((1 if weight is None else weight) / np.abs(truth))[order].cumsum()
    best = truth[order[reached.searchsorted(reached[-1] / 2)]]
    assert found.relative_median == best
    assert found.relative_distance == pytest.approx(
        np.average(np.abs((truth - best) / truth), weights=weight), rel=1e-11, abs=0
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [20_000, ROWS])
def test_selection_finds_what_a_sort_does(kind, rows):
    truth, pred, _ = draw(kind, False, rows)
    sizes = np.abs(pred - truth)
    if kind == "periodic":  # the sample sees nothing else
        sizes[:: round(rows ** (1 / 3)) | 1] += 1e3
    unsorted, ranking, ordered = Unsorted(sizes.copy()), Ranking.build(sizes), np.sort(sizes)
    for shares in [0.5, 0.49, 0.51], [0.5], [0.9], [0], [1], [0.001, 0.999]:
        assert np.array_equal(unsorted.quantiles(shares), ranking.quantiles(shares))
    for wanted in 1, 200, rows // 10, rows + 1:
        upper = upper_end(Unsorted(sizes), wanted)
        found = upper.scores().repeat(upper.counts())
        assert len(found) >= min(wanted, rows)
        assert np.array_equal(found, ordered[ordered >= found[0]])


@pytest.mark.parametrize("kind", ["positive", "skewed", "tied"])
@pytest.mark.parametrize("wild", [0, 150])
def test_a_report_is_the_same_without_sorted_errors(kind, wild, monkeypatch):
    truth, pred, _ = draw(kind, False, 20_001)
    pred[:wild] += 13  # just over half of a normal error's squares
    selected = evaluate(truth, pred)
    assert ("outliers-dominate" in [found.code for found in selected.findings]) == (wild > 0 or kind == "skewed")
    monkeypatch.setattr("calipers.summaries.building.SELECTED_FROM", np.inf)
    assert selected.to_json() == evaluate(truth, pred).to_json()


@pytest.mark.parametrize("size", [8193, 8320, 65_536, 70_001, 600_000])
def test_inner_products_in_pieces(size):
    left, right = np.random.default_rng(0).integers(-9, 10, (2, 2, size))
    assert np.array_equal(dots(left[:, None].astype(float), right.astype(float)), left @ right.T)


@pytest.mark.parametrize(
    "name",
    [
        "r2_score",
        "explained_variance_score",
        "mean_absolute_error",
        "mean_squared_log_error",
        "mean_gamma_deviance",
        "d2_tweedie_score",
    ],
)
@pytest.mark.parametrize(
    "weight", [[1, np.nan, 1], [1, np.inf, 1], [-np.inf, 1, 1], [0, 0, 0], [1, -2, 1], [np.nan], [0]], ids=str
)
@pytest.mark.parametrize("off", [0, 1])
def test_weights_that_are_checked_by_their_result(name, weight, off):
    truth = np.arange(len(weight)) + 1.0
    with pytest.raises(InputError, match="sample_weight"):
        getattr(metrics, name)(truth, truth + off, sample_weight=weight)


def test_a_row_that_weighs_nothing_may_be_too_large_to_square():
    found = metrics.r2_score([1, 2, 4, 1e200], [1, 3, 4, -1e200], sample_weight=[1, 1, 1, 0])
    assert found == pytest.approx(11 / 14)
