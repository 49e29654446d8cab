import pickle

import numpy as np
import pytest
import sklearn
from pytest import approx
from sklearn import datasets, dummy, exceptions, linear_model, model_selection, neighbors

import calipers as cp
from calipers.formulas import METRICS

FEATURES, CLASSES = datasets.make_classification(240, n_informative=6, n_classes=6, random_state=0)
PROBLEMS = {
    "binary": (linear_model.LogisticRegression(), np.where(CLASSES > 2, "sick", "fine")),
    "multiclass": (linear_model.LogisticRegression(), CLASSES),
    "multilabel": (neighbors.KNeighborsClassifier(), (FEATURES[:, :3] > 0).astype(int)),
    "regression": (linear_model.Ridge(), CLASSES + 1),
}

OF_MODELS = [name for name in METRICS if name != "mean"]


@pytest.mark.parametrize(
    "task, ours, theirs",
    [
        ("binary", "roc_auc", "roc_auc"),
        ("binary", "log_loss", "neg_log_loss"),
        ("multiclass", "f1_macro", "f1_macro"),
        ("multiclass", "roc_auc", "roc_auc_ovr"),
        ("multilabel", "roc_auc", "roc_auc"),
        ("multilabel", "subset_accuracy", "accuracy"),
        ("regression", "rmse", "neg_root_mean_squared_error"),
    ],
)
def test_scores_equal_scikit_learns(task, ours, theirs):
    model, truth = PROBLEMS[task]
    found, expected = (
        model_selection.cross_val_score(model, FEATURES, truth, scoring=s) for s in (cp.scorer(ours), theirs)
    )
    assert found == approx(expected)


@pytest.mark.parametrize("name", OF_MODELS)
def test_every_metric_is_a_scorer(name):
    metric = METRICS[name]
    name = name if metric.option else metric.example().name
    options = {"beta": {"beta": 2}, "costs": {"costs": {"fn": 3, "fp": 1}}, None: {}}[metric.option]
    for task in metric.tasks:
        model, truth = PROBLEMS[task]
        scorer = pickle.loads(pickle.dumps(cp.scorer(name, **options)))
        assert np.isfinite(scorer(model.fit(FEATURES, truth), FEATURES, truth)), task


def test_a_search_in_two_processes_with_a_decision_function():
    search = model_selection.GridSearchCV(
        linear_model.RidgeClassifier(),
        {"alpha": [1, 100]},
        n_jobs=2,
        refit=False,
        scoring={"ours": cp.scorer("auc", positive="fine"), "theirs": "roc_auc"},
    )
    results = search.fit(FEATURES, PROBLEMS["binary"][1]).cv_results_
    assert results["mean_test_ours"] == approx(results["mean_test_theirs"])


def test_lists_thresholds_and_refusals():
    model, truth = PROBLEMS["multilabel"]
    scorer = cp.scorer("roc_auc")
    assert scorer(model.fit(FEATURES, truth), FEATURES, truth.tolist()) == scorer(model, FEATURES, truth)
    ridge = linear_model.RidgeClassifier().fit(FEATURES, CLASSES > 2)
    assert cp.scorer("f1", threshold=0)(ridge, FEATURES, CLASSES > 2) == cp.scorer("f1")(ridge, FEATURES, CLASSES > 2)
    for words, attempt in {
        "predict_proba": lambda: cp.scorer("log_loss")(ridge, FEATURES, CLASSES > 2),
        "subset_accuracy": lambda: cp.scorer("accuracy")(model, FEATURES, truth),
        "positive=": lambda: cp.scorer("f1", pos_label=1),
        "already scored": lambda: cp.scorer("mean"),
        "costs=": lambda: cp.scorer("cost"),
    }.items():
        with pytest.raises(cp.InputError, match=words):
            attempt()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OF_MODELS)
def test_no_score_is_nan_or_infinite(name):
    metric = METRICS[name]
    name = name if metric.option else metric.example().name
    options = {"beta": {"beta": 2}, "costs": {"costs": {"fn": 3, "fp": 1}}, None: {}}[metric.option]
    for task in metric.tasks:
        truth = PROBLEMS[task][1]
        constant = dummy.DummyRegressor() if task == "regression" else dummy.DummyClassifier()
        alike = np.zeros(5) if task == "regression" else truth[[0] * 5]
        for held_out in (truth, alike, truth[:1]):
            score = cp.scorer(name, **options)(constant.fit(FEATURES, truth), FEATURES[: len(held_out)], held_out)
            assert np.isfinite(score), task


@pytest.mark.parametrize("name, worst", [("mcc", -1), ("precision", 0), ("calibration_slope", -1e9)])
def test_an_undefined_score_is_the_worst_and_warns(name, worst):
    truth = CLASSES > 3
    with pytest.warns(exceptions.UndefinedMetricWarning, match=f"{name} is undefined"):
        assert cp.scorer(name)(dummy.DummyClassifier().fit(FEATURES, truth), FEATURES, truth) == worst


@pytest.mark.filterwarnings("ignore")
def test_a_search_by_argmax_passes_over_a_constant_model():
    truth = FEATURES[:, 0] > 1
    model = linear_model.LogisticRegressionCV(Cs=[1e-6, 1], cv=3, scoring=cp.scorer("mcc")).fit(FEATURES, truth)
    assert np.ravel(model.C_) == [1]


WEIGHTS = np.random.default_rng(0).exponential(size=len(CLASSES))


@pytest.mark.parametrize("wanted", [True, False, "test_weight"])
def test_routed_weights_count_as_in_scikit_learns_scorers(wanted):
    with sklearn.config_context(enable_metadata_routing=True):
        ours = pickle.loads(pickle.dumps(cp.scorer("accuracy").set_score_request(sample_weight=wanted)))
        theirs = sklearn.metrics.get_scorer("accuracy").set_score_request(sample_weight=wanted)
        model = linear_model.RidgeClassifier().set_fit_request(sample_weight=True)
        routed = {"sample_weight": WEIGHTS} | ({wanted: WEIGHTS[::-1]} if isinstance(wanted, str) else {})
        both = model_selection.cross_validate(model, FEATURES, CLASSES, scoring={"a": ours, "b": theirs}, params=routed)
        search = model_selection.GridSearchCV(model, {"alpha": [1]}, scoring=ours)
        alone = sklearn.clone(search).fit(FEATURES, CLASSES, **routed).best_score_
    assert both["test_a"] == approx(both["test_b"])
    assert alone == approx(both["test_b"].mean())


def test_weights_are_never_dropped_unasked():
    scoring = {"ours": cp.scorer("accuracy"), "theirs": "accuracy"}
    search = model_selection.GridSearchCV(linear_model.RidgeClassifier(), {"alpha": [1]}, scoring=scoring, refit=False)
    results = search.fit(FEATURES, CLASSES, sample_weight=WEIGHTS).cv_results_
    assert results["mean_test_ours"] == approx(results["mean_test_theirs"])
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        cp.scorer("accuracy").set_score_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        model = linear_model.RidgeClassifier().set_fit_request(sample_weight=True)
        with pytest.raises(exceptions.UnsetMetadataPassedError, match="set_score_request"):
            model_selection.cross_val_score(
                model, FEATURES, CLASSES, scoring=cp.scorer("accuracy"), params={"sample_weight": WEIGHTS}
            )


@pytest.mark.parametrize("name", [name for name in OF_MODELS if not METRICS[name].option])
def test_a_score_alone_equals_that_of_a_whole_report(name, monkeypatch):
    scorer, weights = cp.scorer(METRICS[name].example().name), 1 + np.arange(len(FEATURES)) % 3
    fitted = [(PROBLEMS[task][0].fit(FEATURES, PROBLEMS[task][1]), PROBLEMS[task][1]) for task in METRICS[name].tasks]
    alone = [scorer(model, FEATURES, truth, weights) for model, truth in fitted]
    monkeypatch.setattr("calipers.api.scorer._value_alone", lambda *_: np.nan)
    assert alone == pytest.approx([scorer(model, FEATURES, truth, weights) for model, truth in fitted], rel=1e-12)


@pytest.mark.parametrize("name", ["rmse", "r2", "mape", "wape", "median_absolute_error", "max_error"])
@pytest.mark.parametrize("weight", [None, 1 + np.arange(len(FEATURES)) % 3])
def test_a_score_of_several_targets_needs_no_ranking(name, weight, monkeypatch):
    truth = np.column_stack([CLASSES + 1, np.exp(FEATURES[:, 0])])
    model = linear_model.Ridge().fit(FEATURES, truth)
    expected = cp.evaluate(truth, model.predict(FEATURES), weight=weight)[name].value
    monkeypatch.setattr("calipers.summaries.building._ranking", None)
    assert abs(cp.scorer(name)(model, FEATURES, truth, weight)) == approx(abs(expected), rel=1e-12)


@pytest.mark.parametrize("weight", [None, 0.1 + np.arange(300) % 7])
def test_a_scorers_variance_survives_an_offset_and_is_zero_for_a_constant(weight):
    class Echo:
        def predict(self, features):
            return features

    noise, error = np.random.default_rng(0).normal(size=(2, 300)).round(3)
    expected = 1 - np.average(error**2, weights=weight) / np.cov(noise, aweights=weight, ddof=0)
    assert cp.scorer("r2")(Echo(), 1e9 + noise + error, 1e9 + noise, weight) == pytest.approx(expected, abs=1e-6)
    with pytest.warns(UserWarning, match="r2 is undefined"):
        cp.scorer("r2")(Echo(), error, np.full(300, 0.1), weight)
