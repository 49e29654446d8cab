"""Probabilities with a column for each class, of which one is too high, as class weights in training make it."""

import numpy as np
import pytest
import sklearn.metrics as sk
from pytest import approx
from scipy.special import softmax

import calipers as cp

NAMES = np.array(["fraud", "ok", "refund"])


def drawn(priors, rows=4000, seed=0):
    """The truth, the right logits, and those of a model that takes the classes for equally common."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(priors), rows, p=priors)
    balanced = np.eye(len(priors))[truth] + rng.normal(size=(rows, len(priors)))
    return NAMES[truth], balanced + np.log(priors), balanced


def warning(report):
    return next((found for found in report.findings if found.code == "miscalibrated"), None)


@pytest.mark.parametrize("priors", [[0.04, 0.96], [0.04, 0.56, 0.4]])
@pytest.mark.parametrize("kind", ["proba", "logits"])
@pytest.mark.parametrize("more", [{}, {"cluster": np.arange(4000) // 4}, {"weight": np.arange(4000) % 3 + 1}])
def test_the_class_that_is_too_high_is_named(priors, kind, more):
    truth, _, balanced = drawn(priors)
    proba = softmax(balanced, axis=1)
    found = warning(cp.evaluate(truth, **{kind: proba if kind == "proba" else balanced}, **more))
    assert found.message.startswith('The probabilities of the class "fraud" are too high')
    assert found.evidence["stated"] == approx(np.average(proba[:, 0], weights=more.get("weight")))
    assert found.evidence["observed"] == approx(np.average(truth == "fraud", weights=more.get("weight")))
    assert ("isotonic" in found.message) == (len(priors) > 2)
    assert len(priors) > 2 or "predicted labels" not in found.message


@pytest.mark.parametrize("priors", [[0.04, 0.96], [0.04, 0.56, 0.4]])
def test_sound_probabilities_rarely_have_a_class_named(priors):
    samples = (drawn(priors, 300, seed) for seed in range(40))
    found = [warning(cp.evaluate(truth, logits=right, classes=NAMES[: len(priors)])) for truth, right, _ in samples]
    assert sum("class" in each.evidence for each in found if each) <= 1


@pytest.mark.parametrize("kind", ["proba", "logits"])
def test_recalibrating_two_columns_moves_the_classes(kind):
    truth, _, balanced = drawn([0.04, 0.96])
    scores = softmax(balanced, axis=1) if kind == "proba" else balanced
    mended = cp.calibrate(truth, **{kind: scores}).apply(scores)
    assert mended[:, 0].mean() == approx(np.mean(truth == "fraud"))
    assert mended == approx(cp.calibrate(truth, **{kind: scores}, positive="fraud").apply(scores), abs=1e-6)


def test_the_rarer_classes_average_precision_stands_beside_the_mean():
    truth, _, balanced = drawn([0.04, 0.96])
    proba = softmax(balanced, axis=1)
    own = sk.average_precision_score(truth == "fraud", proba[:, 0])
    assert f"is their mean; that of fraud alone is {own:.3f}" in " ".join(str(cp.evaluate(truth, proba=proba)).split())


def test_gates_and_comparisons_say_that_average_precision_is_a_mean():
    truth, right, balanced = drawn([0.04, 0.96])
    for positive in (None, "fraud"):
        report = cp.evaluate(truth, logits=right, positive=positive)
        result = cp.compare(truth, logits={"a": right, "b": balanced}, positive=positive, primary="average_precision")
        for text in (report.check("average_precision>=0.5").message, " ".join(str(result).split())):
            assert ("mean of both classes" in text) == (positive is None)
