"""Plain functions as metrics."""

import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk
from pytest import approx
from scipy import stats
from scipy.special import softmax

import calipers as cp
from calipers.inference import bootstrap

rng = np.random.default_rng(0)
TRUTH = rng.normal(size=200)
PRED, WORSE = TRUTH + 0.7 * rng.normal(size=200), TRUTH + 2 * rng.normal(size=200)
SICK = rng.random(200) < 0.3
RISK = stats.norm.cdf(rng.normal(size=200) + 1.5 * SICK - 1)


def near(truth, pred, sample_weight=None):
    """The share of errors below 1."""
    return np.average(np.abs(truth - pred) < 1, weights=sample_weight)


def closeness(truth, pred):
    return -np.mean(np.abs(truth - pred))


def of(function, truth=TRUTH, pred=PRED, **options):
    metric = cp.function_metric(function, name="mine")
    return cp.evaluate(truth, pred, metrics=[metric], **options)["mine"]


@pytest.fixture
def quick(monkeypatch):
    """scikit-learn's functions take a millisecond a call."""
    monkeypatch.setattr(bootstrap, "MOST_RESAMPLES", 20)


def test_the_interval_and_the_test_are_close_to_scipys():
    errors = np.abs(TRUTH - PRED)
    result = cp.compare(TRUTH, {"a": PRED, "b": WORSE}, metrics=[closeness])
    found, gap = result.models["a"]["closeness"], result.differences["b"]["closeness"]
    bca = stats.bootstrap([-errors], np.mean, random_state=0).confidence_interval
    assert found.value == -errors.mean() and (found.low, found.high) == approx(tuple(bca), abs=0.01)
    assert found.baseline == approx(-np.abs(TRUTH - np.median(TRUTH)).mean())
    paired = stats.ttest_rel(errors, np.abs(TRUTH - WORSE)).confidence_interval()
    assert (gap.low, gap.high) == approx(tuple(paired), abs=0.015) and gap.verdict == "worse"
    assert cp.evaluate(TRUTH, PRED, metrics=[closeness])["closeness"] == found


def test_models_share_their_resamples():
    result = cp.compare(TRUTH, {"a": PRED, "b": TRUTH + 1.001 * (PRED - TRUTH), "same": PRED}, metrics=[closeness])
    assert [result.differences[model]["closeness"].verdict for model in ("b", "same")] == ["worse", "unclear"]


def test_primary_gates_slices_and_a_new_process(tmp_path):
    loss = cp.function_metric(
        lambda y, p: np.mean(np.abs(y - p) > 1), name="Misses", lower_is_better=True, range=(0, 1)
    )
    report = cp.evaluate(TRUTH, PRED, metrics=[near, loss], primary="Misses", by=np.arange(200) % 2)
    assert report.gain.verdict == "better" and report.gain.high < 0 and "beats guessing" in report.verdict
    assert report.gain.value == approx(report["Misses"].value - report["Misses"].baseline)
    assert report.check("Misses<=0.4") and report.check("near>=0.99").outcome == "fail"
    odd = report.slices["group"][1]["near"]
    assert odd.low < odd.value == near(TRUTH[1::2], PRED[1::2]) < odd.high
    report.save(tmp_path / "r.json")
    code = (
        "import calipers as cp; r = cp.load('r.json'); assert r.check('Misses<=0.4'); r.to_html(); print(r.to_text())"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == report.to_text().strip() and "Misses" in done.stdout


def test_clusters_weights_and_counts():
    once, copies = of(near), (TRUTH.repeat(5), PRED.repeat(5))
    clustered, apart = of(near, *copies, cluster=np.arange(200).repeat(5)), of(near, *copies)
    assert clustered.high - clustered.low == approx(once.high - once.low, rel=0.15)
    assert apart.high - apart.low == approx((once.high - once.low) / 5**0.5, rel=0.15)
    assert of(near, count=np.full(200, 5)) == apart
    weight = np.exp(TRUTH)
    weighted = of(near, weight=weight)
    assert weighted.value == approx(near(TRUTH, PRED, weight)) and weighted.high - weighted.low > once.high - once.low
    with pytest.raises(cp.InputError, match="sample_weight"):
        of(closeness, weight=weight)
    with pytest.raises(cp.InputError, match="limit"):
        of(near, count=np.full(200, 10**9))


@pytest.mark.parametrize(
    "labels, options",
    [
        (["no", "yes"], {}),
        (["0", "1"], {}),
        ([False, True], {}),
        ([-1, 1], {}),
        (list("abc"), {"positive": "b", "task": "binary"}),
    ],
)
def test_it_gets_the_users_own_labels(labels, options, quick):
    truth, pred = np.array(labels)[np.random.default_rng(0).integers(len(labels), size=(2, 200))]
    calls = []
    of(lambda *given: calls.append(given) or 0, truth, pred, proba=RISK if len(labels) == 2 else None, **options)
    assert calls[0][0].tolist() == truth.tolist() and calls[0][1].tolist() == pred.tolist()
    of(lambda *given: calls.insert(0, given) or 0, SICK, None, score=RISK)
    assert calls[0][1].dtype == float


def test_scikit_learns_functions(quick):
    mail, said = np.where(SICK, "ham", "spam"), RISK >= 0.5  # the positive class sorts first
    functions = [sk.roc_auc_score, sk.f1_score, partial(sk.fbeta_score, beta=2), sk.brier_score_loss, sk.log_loss]
    result = cp.compare(mail, proba={"a": RISK, "b": RISK[::-1]}, positive="ham", metrics=functions)
    report = result.models["a"]
    for name, ours in [("roc_auc_score", "roc_auc"), ("f1_score", "f1"), ("brier_score_loss", "brier")]:
        assert (report[name].value, report[name].baseline) == approx((report[ours].value, report[ours].baseline))
        assert result.differences["b"][name].verdict == "worse"
    assert report["fbeta_score"].value == approx(sk.fbeta_score(SICK, said, beta=2))

    report = cp.evaluate(SICK, proba=RISK, metrics=[sk.hamming_loss, sk.d2_brier_score])
    assert report["sklearn_hamming_loss"].value == approx(1 - report["accuracy"].value)
    assert report["d2_brier_score"].baseline == approx(0, abs=1e-9)

    codes, classes = rng.integers(3, size=200), ["dog", "cat", "bird"]
    proba = softmax(rng.normal(size=(200, 3)) + np.eye(3)[codes], axis=1)
    functions = [partial(sk.roc_auc_score, multi_class="ovr"), sk.matthews_corrcoef]
    report = cp.evaluate(np.array(classes)[codes], proba=proba, classes=classes, metrics=functions)
    assert report["roc_auc_score"].value == approx(report["roc_auc"].value)
    assert report["matthews_corrcoef"].value == approx(report["mcc"].value)

    tags = rng.random((2, 200, 4)) < 0.4
    report = cp.evaluate(*tags, metrics=[partial(sk.f1_score, average="micro")])
    assert report["f1_score"].value == approx(report["f1_micro"].value)
    assert report["f1_score"].baseline == approx(report["f1_micro"].baseline)

    pinball = partial(sk.mean_pinball_loss, alpha=0.87)
    report = cp.evaluate(np.c_[TRUTH], np.c_[PRED], weight=np.exp(PRED), metrics=[pinball])
    best = np.quantile(TRUTH, 0.87, weights=np.exp(PRED), method="inverted_cdf")
    least = pinball(TRUTH, np.full(200, best), sample_weight=np.exp(PRED))
    assert report["mean_pinball_loss"].baseline == approx(least, rel=1e-4)


def recall(truth, pred):
    return 0.0


@pytest.mark.parametrize(
    "metrics, words",
    [
        ([lambda y, p: 0], "name="),
        ([recall], "my_recall"),
        ([partial(sk.fbeta_score, beta=1), partial(sk.fbeta_score, beta=2)], "Two of"),
        ([sk.fbeta_score], "partial"),
        ([partial(near, sample_weight=RISK)], "weight="),
        ([sk.confusion_matrix], "not one number"),
        ([3], "functions"),
    ],
)
def test_what_cannot_be_a_metric(metrics, words):
    with pytest.raises(cp.InputError, match=words):
        cp.evaluate(SICK, RISK > 0.5, metrics=metrics)
    assert cp.evaluate(SICK, SICK)["recall"].value == 1


def test_a_function_that_fails_on_all_the_rows():
    with pytest.raises(cp.InputError, match=r"ZeroDivisionError.*predicted values") as caught:
        of(lambda y, p: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    for result in (None, "0.5", np.ones(2), 1j):
        with pytest.raises(cp.InputError, match="not one number"):
            of(lambda y, p, result=result: result)
    assert "NaN" in of(lambda y, p: math.nan).reason
    with pytest.raises(cp.InputError, match="range="):
        cp.evaluate(TRUTH, PRED, metrics=[cp.function_metric(closeness, range=(0, 1))])


@pytest.mark.parametrize("failure", [lambda: math.nan, lambda: math.inf, lambda: None, lambda: 1 / 0])
def test_a_function_that_fails_on_some_resamples(failure):
    def needing(rows):
        return lambda y, p: closeness(y, p) if y.max() >= np.sort(TRUTH)[-rows] else failure()

    often, seldom = of(needing(1)), of(needing(5))
    assert often.value == closeness(TRUTH, PRED) and math.isnan(often.low) and "of 1,000 resamples" in often.reason
    assert seldom.low < seldom.value and "without a value" in seldom.method


def test_a_function_that_fails_on_a_slice():
    def positive(truth, pred):
        return float(pred[truth > 0].min())

    assert (
        "ValueError" in cp.evaluate(TRUTH, PRED, metrics=[positive], by=TRUTH > 0).slices["group"][0]["positive"].reason
    )


def test_a_function_may_change_its_arguments():
    def careless(truth, pred):
        pred -= truth
        truth[:] = 0
        return -np.mean(np.abs(pred))

    truth, pred = TRUTH.copy(), PRED.copy()
    assert of(careless, truth, pred) == of(closeness) and (truth == TRUTH).all() and (pred == PRED).all()


@pytest.mark.parametrize(
    "function, options, words",
    [
        (lambda y, p: -np.abs(y - p).max(), {}, "maximum"),
        (lambda y, p: -np.quantile(np.abs(y - p), 0.999), {}, "maximum"),
        (lambda y, p: np.mean(np.abs(y - p) < 99), {}, "same on every resample"),
        (lambda y, p: len(np.unique(p)), {}, "resamples"),
        (lambda y, p: -np.mean(np.exp(TRUTH) * np.abs(y - p)), {}, "shuffled"),
        (near, {"cluster": np.arange(200) % 5}, "5 clusters"),
        (near, {"cluster": np.arange(200).clip(0, 30)}, "unequal"),
    ],
)
def test_what_a_bootstrap_cannot_bound(function, options, words):
    metric = cp.function_metric(function, name="mine")
    result = cp.compare(TRUTH, {"a": PRED, "b": WORSE}, metrics=[metric], primary="mine", **options)
    found = result.models["a"]["mine"]
    assert found.value == function(TRUTH, PRED) and math.isnan(found.low) and words in found.reason
    assert result.differences["b"]["mine"].verdict == "unclear"


def test_a_constant_breaks_its_ties_at_random():
    order = np.argsort(~SICK)
    found = of(lambda y, s: y[np.argsort(-s, kind="stable")[:40]].mean(), SICK[order], None, proba=RISK[order])
    assert found.baseline == approx(SICK.mean(), abs=0.01) and found.low > found.baseline


def test_a_loss_that_is_not_wrapped_is_pointed_out():
    report = cp.evaluate(TRUTH, PRED, metrics=[cp.function_metric(lambda y, p: -closeness(y, p), name="loss")])
    assert math.isnan(report["loss"].baseline) and any("lower_is_better=True" in note for note in report.notes)
    assert not any("lower_is_better" in note for note in cp.evaluate(TRUTH, PRED, metrics=[closeness]).notes)


def test_a_loss_that_is_not_wrapped_names_no_winner():
    def loss(truth, pred):
        return -closeness(truth, pred)

    models = {"good": PRED, "bad": PRED + 3}
    result = cp.compare(TRUTH, models, primary=loss)
    assert "better than" not in result.verdict and "lower_is_better=True" in result.verdict
    assert result.check("loss").outcome == "inconclusive"
    for lower, verdict in (True, "worse"), (False, "better"):
        stated = cp.compare(TRUTH, models, primary=cp.function_metric(loss, lower_is_better=lower))
        assert stated.differences["bad"]["loss"].verdict == verdict


def test_large_inputs_take_few_calls():
    calls, truth = [], rng.normal(size=400_000)
    pred = truth + rng.normal(size=len(truth))
    report = cp.evaluate(
        truth, pred, metrics=[cp.function_metric(lambda *a: calls.append(1) or closeness(*a), name="f")]
    )
    assert len(calls) < 120
    assert report["f"].high - report["f"].low == approx(report["mae"].high - report["mae"].low, rel=0.35)


def test_it_needs_the_rows_in_memory(tmp_path, monkeypatch):
    with pytest.raises(cp.InputError, match=r"near.*memory"):
        cp.Evaluator(metrics=[near])
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.c_[TRUTH, PRED], delimiter=",", header="y,p", comments="")
    assert cp.evaluate("y", "p", data=path, metrics=[near])["near"] == of(near)
    monkeypatch.setattr("calipers.execution.accumulator.FIRST_WAIT", 10)
    with pytest.raises(cp.InputError, match=r"near.*memory"):
        cp.evaluate("y", "p", data=path, metrics=[near])


def test_the_scorer_calls_it_once():
    from sklearn.linear_model import LinearRegression, LogisticRegression

    calls, features = [], PRED[:, None]
    loss = cp.function_metric(lambda *a: calls.append(1) or -closeness(*a), name="loss", lower_is_better=True)
    line = LinearRegression().fit(features, TRUTH.round())
    assert cp.scorer(loss)(line, features, TRUTH.round()) == approx(closeness(TRUTH.round(), line.predict(features)))
    assert len(calls) == 1
    model = LogisticRegression().fit(RISK[:, None], SICK)
    for function, name in [
        (sk.roc_auc_score, "roc_auc"),
        (sk.f1_score, "f1"),
        (sk.brier_score_loss, "neg_brier_score"),
    ]:
        assert cp.scorer(function)(model, RISK[:, None], SICK) == approx(
            sk.get_scorer(name)(model, RISK[:, None], SICK)
        )
