"""Random inputs and options get scikit-learn's answers, types and refusals."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn import metrics as theirs

from calipers import blocks, metrics
from calipers.summaries.ranking import scores as ranking

SEEDS = range(24)
PER_CLASS = ["precision_score", "recall_score", "f1_score", "jaccard_score", "precision_recall_fscore_support"]
CURVES = ["roc_curve", "precision_recall_curve", "det_curve"]
NAMINGS = [
    np.arange(300),
    np.arange(300) * 2 - 1,
    np.arange(300.0) + 3,
    np.arange(300) * 10**15 - 7,
    np.array([f"c{index * 7 % 300}" for index in range(300)]),
]


@pytest.fixture(params=SEEDS)
def rng(request, monkeypatch):
    """Every other seed has blocks so small that a few hundred rows are split, threaded and merged."""
    if request.param % 2:
        monkeypatch.setattr(blocks, "BLOCK", 64)
        monkeypatch.setattr(ranking, "BLOCK", 64)
        monkeypatch.setattr(blocks, "THREADED_FROM", 100)
        monkeypatch.setattr(blocks, "WORK_PER_THREAD", 1e-9)
    return np.random.default_rng(request.param)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def weights(rng, rows):
    """Eighths add up exactly, so both libraries see the same ties."""
    return pick(rng, None, rng.integers(1, 5, rows), np.append(1, rng.integers(0, 9, rows - 1) / 8))


def held(rng, array):
    options = [np.asarray, lambda a: np.repeat(a, 2, axis=0)[::2]]
    if array.dtype == np.float32:  # Python's floats would lose the dtype, which thresholds keep
        return pick(rng, *options)(array)
    options.append(np.ndarray.tolist)
    if array.ndim == 2:
        return pick(rng, *options, np.asfortranarray, pd.DataFrame, pl.DataFrame)(array)
    return pick(rng, *options, pd.Series, pl.Series, pa.array, pd.Categorical, lambda a: a[:, None])(array)


def assert_same(ours, expected):
    assert type(ours) is (float if isinstance(expected, np.float64) else type(expected))
    if isinstance(expected, dict):
        assert list(ours) == list(expected)
        assert_same(tuple(ours.values()), tuple(expected.values()))
    elif isinstance(expected, tuple):
        for mine, other in zip(ours, expected, strict=True):
            assert_same(mine, other)
    elif expected is None or isinstance(expected, str):
        assert ours == expected
    else:
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-12, strict=True)


def agree(rng, name, *arrays, **options):
    """Ours gets the arrays in random containers, and must leave them as they were."""
    dense = [array for array in arrays if isinstance(array, np.ndarray)]
    before = [array.copy() for array in dense]
    given = [held(rng, array) if isinstance(array, np.ndarray) else array for array in arrays]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", category=RuntimeWarning, module="calipers")
        try:
            expected = getattr(theirs, name)(*arrays, **options)
        except ValueError:
            with pytest.raises(ValueError, match=r"\w"):
                getattr(metrics, name)(*given, **options)
        else:
            assert_same(getattr(metrics, name)(*given, **options), expected)
    np.testing.assert_equal(dense, before)


def agree_on_labels(rng, truth, pred, averages, labels, weight):
    for name in ("accuracy_score", "zero_one_loss"):
        agree(rng, name, truth, pred, sample_weight=weight, normalize=pick(rng, True, False))
    agree(rng, "hamming_loss", truth, pred, sample_weight=weight)
    shared = {"labels": labels, "sample_weight": weight}
    agree(rng, "multilabel_confusion_matrix", truth, pred, **shared)
    agree(rng, "classification_report", truth, pred, output_dict=True, zero_division=pick(rng, 1, np.nan), **shared)
    agree(rng, "classification_report", truth, pred, digits=pick(rng, 1, 4, 13), **shared)
    for average in averages:
        name = pick(rng, *PER_CLASS)
        zero_division = pick(rng, "warn", 1, 0 if name == "jaccard_score" else np.nan)
        agree(rng, name, truth, pred, average=average, zero_division=zero_division, **shared)
        agree(rng, "fbeta_score", truth, pred, average=average, beta=pick(rng, 0, 0.5, 3, np.inf), **shared)


def test_predicted_classes(rng):
    rows, size, naming = pick(rng, 6, 40, 400), pick(rng, 2, 2, 3, 12, 20, 290), pick(rng, *NAMINGS)
    truth, pred = naming[rng.integers(0, size, (2, rows))]
    truth[:2] = pred[:2] = naming[:2]
    weight, labels = weights(rng, rows), pick(rng, None, rng.permutation(naming[: size + 2])[:-1])
    agree_on_labels(rng, truth, pred, (None, "micro", "macro", "weighted"), labels, weight)
    for name in PER_CLASS:
        agree(
            rng, name, truth, pred, average="binary", pos_label=naming[pick(rng, 0, 1, 2)].item(), sample_weight=weight
        )
    for normalize in (None, pick(rng, "true", "pred", "all")):
        agree(rng, "confusion_matrix", truth, pred, labels=labels, sample_weight=weight, normalize=normalize)
    for kind in (None, "linear", "quadratic"):
        agree(rng, "cohen_kappa_score", truth, pred, labels=labels, sample_weight=weight, weights=kind)
    agree(rng, "matthews_corrcoef", truth, pred, sample_weight=weight)
    agree(rng, "balanced_accuracy_score", truth, pred, sample_weight=weight, adjusted=pick(rng, True, False))
    agree(rng, "class_likelihood_ratios", truth, pred, sample_weight=weight, labels=pick(rng, None, naming[1::-1]))


def test_predicted_label_sets(rng):
    rows, width = pick(rng, 3, 300), pick(rng, 2, 5, 70)
    truth, pred = (rng.random((2, rows, width)) < pick(rng, 0.05, 0.5)).astype(pick(rng, bool, int, float))
    forms = (np.asarray, scipy.sparse.csr_array, scipy.sparse.csr_matrix, scipy.sparse.coo_array)
    truth, pred = pick(rng, *forms)(truth), pick(rng, *forms)(pred)
    weight, labels = weights(rng, rows), pick(rng, None, rng.permutation(width)[: max(2, width - 2)])
    # With integer weights, the dtype of scikit-learn's counts changes with the data.
    floats = None if weight is None else weight.astype(float)
    agree_on_labels(rng, truth, pred, (None, "micro", "macro", "weighted", "samples"), labels, floats)
    agree(rng, "multilabel_confusion_matrix", truth, pred, labels=labels, sample_weight=weight, samplewise=True)


def draw_scores(rng, shape):
    scores = rng.normal(size=shape)
    return pick(rng, scores, np.abs(scores), scores.round(1), (scores * 2).astype(int), scores.astype(np.float32))


def test_binary_scores(rng):
    rows, naming = pick(rng, 5, 60, 600), pick(rng, *NAMINGS)
    truth = naming[np.append([0, 1], rng.random(rows - 2) < pick(rng, 0.05, 0.5))]
    scores, weight = draw_scores(rng, rows), weights(rng, rows)
    if weight is not None:
        weight[1] = 1
    options = {"pos_label": pick(rng, None, *naming[:2].tolist()), "sample_weight": weight}
    for name in CURVES:
        for drop in (False, True):
            agree(rng, name, truth, scores, drop_intermediate=drop, **options)
    agree(rng, "confusion_matrix_at_thresholds", truth, scores, **options)
    agree(rng, "average_precision_score", truth, scores, pos_label=naming[0].item(), sample_weight=weight)
    for max_fpr in (None, 0.03, 0.5):
        agree(rng, "roc_auc_score", truth, scores, max_fpr=max_fpr, sample_weight=weight)
    agree(rng, "hinge_loss", truth, scores.astype(float), sample_weight=weight)
    agree(rng, "top_k_accuracy_score", truth, scores, k=pick(rng, 1, 2), sample_weight=weight)
    agree(rng, "auc", np.sort(scores.astype(float))[:: pick(rng, 1, -1)], rng.random(rows))
    positive, rounded = (truth == naming[1]).astype(int), scores.round()
    agree(rng, "metric_at_thresholds", positive, rounded, metric_func=theirs.f1_score, sample_weight=weight)


def test_probabilities(rng):
    rows, size, naming = pick(rng, 12, 300), pick(rng, 2, 3, 6), np.sort(pick(rng, *NAMINGS))
    truth, weight = naming[rng.permutation(rows) % size], weights(rng, rows)
    labels = pick(rng, None, naming[: size + 1])
    proba = rng.integers(1, pick(rng, 3, 10**9), (rows, size + (labels is not None)))
    proba = proba / proba.sum(axis=1, keepdims=True)
    options = {"labels": labels, "sample_weight": weight}
    for name in ("log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"):
        agree(rng, name, truth, proba, **options)
        agree(rng, name, truth, proba[:, 1], sample_weight=weight)
        agree(rng, name, (rng.random(proba.shape) < 0.5).astype(int), proba, sample_weight=weight)
    agree(rng, "log_loss", truth, proba, normalize=False, **options)
    agree(rng, "brier_score_loss", truth, proba, scale_by_half=pick(rng, True, False), **options)
    decisions = proba if proba.shape[1] > 2 else proba[:, 1]
    agree(rng, "hinge_loss", truth, decisions, **options)
    agree(rng, "top_k_accuracy_score", truth, decisions, k=pick(rng, 1, 2), **options)
    for average in (None, "micro", "macro", "weighted"):
        agree(rng, "roc_auc_score", truth, proba, multi_class="ovr", average=average, **options)
        agree(rng, "average_precision_score", truth, proba, average=average, sample_weight=weight)
    agree(rng, "roc_auc_score", truth, proba, multi_class="ovo", average=pick(rng, "macro", "weighted"), labels=labels)


def test_label_scores(rng):
    shape = rows, _ = pick(rng, 4, 70), pick(rng, 2, 6, 60)
    truth, scores, weight = (rng.random(shape) < 0.4).astype(int), draw_scores(rng, shape), weights(rng, rows)
    for name in ("coverage_error", "label_ranking_loss", "label_ranking_average_precision_score"):
        agree(rng, name, truth, scores, sample_weight=weight)
    agree(rng, "label_ranking_loss", scipy.sparse.csr_array(truth), scores)
    for average in (pick(rng, None, "micro", "macro", "weighted"), "samples"):
        agree(rng, "roc_auc_score", truth, scores, average=average, max_fpr=pick(rng, None, 0.4), sample_weight=weight)
        agree(rng, "average_precision_score", truth, scores, average=average, sample_weight=weight)
    gains, options = truth * rng.integers(1, 5, shape), {"k": pick(rng, None, 1, 3, 99), "sample_weight": weight}
    agree(rng, "dcg_score", gains, scores, log_base=pick(rng, 2, 10), **options)
    agree(rng, "ndcg_score", gains, scores, **options)
    agree(rng, "ndcg_score", gains, rng.normal(size=shape), ignore_ties=True, **options)


def test_regression(rng):
    rows, outputs = pick(rng, 2, 15, 400), pick(rng, (), (), (3,))
    truth, pred = rng.lognormal(size=(2, rows, *outputs)) - pick(rng, 0, 0, 0.5)
    if rows > 2 and pick(rng, True, False):
        truth, pred = (3 * truth).astype(int), (3 * pred).astype(int) + 1
    weight, multioutput = (
        weights(rng, rows),
        pick(rng, "uniform_average", "raw_values", [1, 0, 2] if outputs else "raw_values"),
    )
    if weight is not None:
        weight[1] = 2
    options = {"sample_weight": weight, "multioutput": multioutput}
    for name in set(metrics.__all__) - set(metrics.forwarded.NAMES):
        if name.endswith("_error") and name not in ("max_error", "coverage_error"):
            agree(rng, name, truth, pred, **options)
    agree(rng, "max_error", truth, pred)
    agree(rng, "d2_absolute_error_score", truth, pred, **options)
    for name in ("mean_pinball_loss", "d2_pinball_score"):
        agree(rng, name, truth, pred, alpha=pick(rng, 0, 0.1, 0.5, 0.75, 1), **options)
    for name in ("r2_score", "explained_variance_score"):
        agree(rng, name, truth, pred, **options)
        agree(rng, name, truth, pred, sample_weight=weight, multioutput="variance_weighted")
    for name in ("mean_poisson_deviance", "mean_gamma_deviance"):
        agree(rng, name, truth, pred, sample_weight=weight)
    for power in (-1.5, 0, 0.5, 1, 1.3, 2, 3):
        agree(
            rng, pick(rng, "mean_tweedie_deviance", "d2_tweedie_score"), truth, pred, power=power, sample_weight=weight
        )


@pytest.mark.parametrize("seed", range(6))
def test_paths_that_only_many_rows_take(seed):
    rng, rows = np.random.default_rng(seed), 70_000
    naming = [*NAMINGS, np.arange(300).astype(np.int16) - 100][seed]
    truth, pred = naming[rng.integers(0, 7, (2, rows))]
    truth[-2], pred[-5] = naming[[9, 299 if seed % 2 else 8]]  # classes that no sample of the rows would show
    weight = rng.integers(0, 9, rows) / 8
    agree(rng, "confusion_matrix", truth, pred)
    agree(
        rng,
        "roc_curve",
        truth,
        rng.random(rows).round(seed + 1),
        pos_label=naming[0],
        sample_weight=pick(rng, None, weight),
    )
    values = rng.lognormal(size=rows).round(3 * seed)
    weight[-1] = rows * (seed % 2)  # nor would a sample show that one row outweighs the rest
    agree(rng, "median_absolute_error", values, values * 2, sample_weight=weight)
    agree(rng, "d2_pinball_score", values, values * 2, alpha=seed / 5, sample_weight=weight)
    gains, scores = rng.integers(0, 4, (400, 5)), rng.normal(size=(400, 5))
    scores[-1, :2] = [(0.0, -0.0), (1, 1 + 2**-52), (-1, -1 - 2**-52), (1, 2), (0, 5e-324), (3, 3)][seed]
    gains[-1, :2] = 3, 0
    agree(rng, "ndcg_score", gains, scores)
    agree(rng, "r2_score", np.append(1e9, values), np.append(0, values))


def test_signed_weights_in_sums():
    rng = np.random.default_rng(0)
    (truth, pred), weight = rng.integers(0, 3, (2, 200)), rng.normal(1, 1, 200)
    for name in ("accuracy_score", "confusion_matrix", "matthews_corrcoef", "cohen_kappa_score", "r2_score"):
        agree(rng, name, truth, pred, sample_weight=weight)
    agree(rng, "f1_score", truth, pred, average="macro", sample_weight=weight)
    agree(rng, "roc_curve", truth > 0, rng.random(200), sample_weight=weight)
    agree(rng, "balanced_accuracy_score", [0, 1, 1], [0, 1, 0], sample_weight=[-1, 1, 2])


def test_a_row_average_is_undefined_when_only_weightless_rows_are_defined():
    options = {"average": "samples", "sample_weight": [0, 1], "zero_division": np.nan}
    agree(None, "precision_score", [[1, 0], [0, 0]], [[1, 1], [0, 0]], **options)
