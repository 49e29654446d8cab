import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn import datasets, linear_model, model_selection, neighbors

import calipers as cp
from calipers.formulas import METRICS

FEATURES, CLASSES = datasets.make_classification(240, n_informative=6, n_classes=6, random_state=0)
PROBLEMS = {
    "binary": (linear_model.LogisticRegression(), np.where(CLASSES > 2, "sick", "fine")),
    "multiclass": (linear_model.LogisticRegression(), CLASSES),
    "multilabel": (neighbors.KNeighborsClassifier(), (FEATURES[:, :3] > 0).astype(int)),
    "regression": (linear_model.Ridge(), CLASSES + 1),
}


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


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_a_scorer(name):
    metric = METRICS[name]
    options = {"beta": {"beta": 2}, "costs": {"costs": {"fn": 3, "fp": 1}}, None: {}}[metric.needs]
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
        "costs=": lambda: cp.scorer("cost"),
    }.items():
        with pytest.raises(cp.InputError, match=words):
            attempt()
