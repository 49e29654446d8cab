"""Random inputs against scikit-learn, SciPy and brute force."""

from itertools import product

import numpy as np
import pytest
from cases import assert_values, case
from pytest import approx
from scipy import optimize, special, stats
from sklearn import metrics as sk

import calipers as cp

SIZES = pytest.mark.parametrize("rows, weighted", [(60, False), (300, True), (70_000, False), (70_000, True)])


def weights(rows, weighted):
    return np.random.default_rng(9).gamma(2, size=rows) if weighted else None


def averages(truth, pred, weight):
    found = {}
    for average in ("macro", "weighted", "micro"):
        scores = sk.precision_recall_fscore_support(truth, pred, average=average, sample_weight=weight, zero_division=0)
        found |= {
            f"{name}_{average}": score for name, score in zip(("precision", "recall", "f1"), scores, strict=False)
        }
    return found


def agreement(truth, pred, weight):
    functions = {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
    }
    return averages(truth, pred, weight) | {name: f(truth, pred, sample_weight=weight) for name, f in functions.items()}


@SIZES
@pytest.mark.parametrize("decimals", [2, 15])
def test_binary(rows, weighted, decimals):
    given, weight = case("binary probabilities", rows), weights(rows, weighted)
    truth, proba = given["truth"], given["proba"].round(decimals).clip(0.01, 0.99)
    report = cp.evaluate(truth, proba=proba, weight=weight, beta=2)
    scored = {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
    }
    assert_values(
        report,
        **agreement(truth, proba >= 0.5, weight),
        **{name: f(truth, proba, sample_weight=weight) for name, f in scored.items()},
    )
    assert_values(report, fbeta=sk.fbeta_score(truth, proba >= 0.5, beta=2, sample_weight=weight))
    constant = np.full(rows, np.average(truth, weights=weight))
    assert {name: report[name].baseline for name in scored} == approx(
        {name: f(truth, constant, sample_weight=weight) for name, f in scored.items()}
    )
    if not weighted:
        assert_values(report, ks=stats.ks_2samp(proba[truth], proba[~truth], method="asymp").statistic)


@SIZES
def test_calibration(rows, weighted):
    given, weight = case("binary probabilities", rows), weights(rows, weighted)
    truth, proba, w = given["truth"], given["proba"], 1 if weight is None else weight
    logits = special.logit(proba)

    def score(line):
        miss = w * (truth - special.expit(line[0] + line[1] * logits))
        return miss.mean(), (miss * logits).mean()

    bins = np.ceil(proba * 10).astype(int)
    assert_values(
        cp.evaluate(truth, proba=proba, weight=weight),
        rel=1e-6,
        calibration_slope=optimize.root(score, [0, 1]).x[1],
        calibration_intercept=optimize.brentq(lambda a: score([a, 1])[0], -5, 5),
        ece=np.abs(np.bincount(bins, w * (truth - proba))).sum() / np.sum(w * np.ones(rows)),
    )


@SIZES
def test_multiclass(rows, weighted):
    given, weight = case("multiclass probabilities", rows), weights(rows, weighted)
    truth, proba = given["truth"], given["proba"]
    for report in (
        cp.evaluate(truth, proba=proba, weight=weight),
        cp.evaluate(truth, logits=np.log(proba) + truth[:, None], weight=weight),
    ):
        assert_values(
            report,
            **agreement(truth, proba.argmax(1), weight),
            roc_auc=sk.roc_auc_score(truth, proba, multi_class="ovr", sample_weight=weight),
            roc_auc_weighted=sk.roc_auc_score(
                truth, proba, multi_class="ovr", average="weighted", sample_weight=weight
            ),
            average_precision=sk.average_precision_score(truth, proba, sample_weight=weight),
            log_loss=sk.log_loss(truth, proba, sample_weight=weight),
            brier=sk.brier_score_loss(truth, proba, sample_weight=weight),
            **{f"top_{k}_accuracy": sk.top_k_accuracy_score(truth, proba, k=k, sample_weight=weight) for k in (2, 5)},
        )
    each = sk.precision_recall_fscore_support(truth, proba.argmax(1), sample_weight=weight)
    found = [(c["precision"].value, c["recall"].value, c["f1"].value, c.support) for c in report.classes.values()]
    assert np.transpose(found) == approx(np.array(each))
    assert report.confusion.to_numpy() == approx(sk.confusion_matrix(truth, proba.argmax(1), sample_weight=weight))


@SIZES
def test_multilabel(rows, weighted):
    given, weight = case("multilabel", rows), weights(rows, weighted)
    truth, proba, pred = given["truth"], given["proba"], given["proba"] >= 0.5
    assert_values(
        cp.evaluate(truth, proba=proba, weight=weight),
        **averages(truth, pred, weight),
        subset_accuracy=sk.accuracy_score(truth, pred, sample_weight=weight),
        hamming_loss=sk.hamming_loss(truth, pred, sample_weight=weight),
        f1_samples=sk.f1_score(truth, pred, average="samples", sample_weight=weight, zero_division=0),
        roc_auc=sk.roc_auc_score(truth, proba, sample_weight=weight),
        average_precision=sk.average_precision_score(truth, proba, sample_weight=weight),
        log_loss=np.mean([sk.log_loss(truth[:, k], proba[:, k], sample_weight=weight) for k in range(5)]),
    )


def test_multilabel_baselines_are_the_best_of_every_constant():
    given = case("multilabel")
    constants = [cp.evaluate(given["truth"], np.tile(flags, (240, 1))) for flags in product([0, 1], repeat=5)]
    report = cp.evaluate(**given)
    for name in ("subset_accuracy", "f1_samples", "f1_micro", "f1_macro", "precision_micro"):
        assert report[name].baseline == approx(np.nanmax([constant[name].value for constant in constants])), name
    assert report["hamming_loss"].baseline == approx(min(constant["hamming_loss"].value for constant in constants))


@SIZES
@pytest.mark.parametrize("name", ["regression", "two targets"])
def test_regression(rows, weighted, name):
    given, weight = case(name, rows), weights(rows, weighted)
    functions = {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "r2": sk.r2_score,
        "explained_variance": sk.explained_variance_score,
        "median_absolute_error": sk.median_absolute_error,
        "mape": sk.mean_absolute_percentage_error,
    }
    report = cp.evaluate(**given, weight=weight)
    assert_values(report, **{key: f(*given.values(), sample_weight=weight) for key, f in functions.items()})
    for target, part in report.targets.items():
        assert part["r2"].value == approx(
            sk.r2_score(*(side[:, target] for side in given.values()), sample_weight=weight)
        )


def test_regression_baselines_and_the_rest():
    truth, pred = case("regression", 101).values()
    report, distance = cp.evaluate(truth, pred), np.abs(truth - np.median(truth))
    assert_values(
        report,
        bias=(pred - truth).mean(),
        max_error=np.abs(pred - truth).max(),
        wape=np.abs(pred - truth).sum() / truth.sum(),
    )
    expected = {
        "rmse": truth.std(),
        "mae": distance.mean(),
        "median_absolute_error": np.median(distance),
        "mape": min(np.mean(np.abs(truth - constant) / truth) for constant in truth),
        "r2": 0,
    }
    assert {name: report[name].baseline for name in expected} == approx(expected)


def test_curves():
    given = case("binary probabilities")
    curve = cp.evaluate(**given).curves["thresholds"]
    fpr, recall, thresholds = sk.roc_curve(given["truth"], given["proba"], drop_intermediate=False)
    scored = np.isin(curve["threshold"], thresholds)
    assert curve["fpr"][scored] == approx(fpr[1:]) and curve["recall"][scored] == approx(recall[1:])
    assert curve["precision"][scored] == approx(sk.precision_recall_curve(given["truth"], given["proba"])[0][-2::-1])
