"""Where `calipers.metrics` departs from scikit-learn on purpose."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from calipers import metrics
from calipers.errors import InputError


def with_peak(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_float32_is_summed_in_float64():
    rng = np.random.default_rng(0)
    truth = (1000 + rng.normal(size=(1_000_000, 2))).astype(np.float32)
    pred = (truth + rng.normal(0, 0.5, truth.shape)).astype(np.float32)
    assert metrics.r2_score(truth, pred) == pytest.approx(0.75, abs=0.002)
    assert metrics.explained_variance_score(truth, pred) == pytest.approx(0.75, abs=0.002)


def test_integer_truth_is_not_rounded_to_float32():
    assert metrics.mean_absolute_error(np.full(4, 100_000_002), np.full(4, 1e8, np.float32)) == 2


def test_small_integers_do_not_wrap_around():
    assert metrics.max_error(np.uint8([0, 5]), np.uint8([255, 5])) == 255


@pytest.mark.parametrize("score", [metrics.r2_score, metrics.d2_tweedie_score, metrics.d2_absolute_error_score])
@pytest.mark.parametrize("weight", [None, [0.3, 0.7, 0.1]])
def test_a_constant_truth_is_seen_as_constant(score, weight):
    assert score([0.1] * 3, [0.1, 0.2, 0.1], sample_weight=weight) == 0
    assert score([0.1] * 3, [0.1] * 3, sample_weight=weight) == 1


def test_rows_without_weight_do_not_hide_a_constant_truth():
    assert metrics.r2_score([7, 0.1, 0.1, 0.1], [0, 0, 0, 0], sample_weight=[0, 0.3, 0.7, 0.1]) == 0
    assert metrics.d2_tweedie_score([0.1] * 3, [0.1] * 3, power=1.5) == 1


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("prefix", ["", "prob_"])
def test_columns_are_matched_to_classes_by_name(table, prefix):
    truth = ["cat", "dog", "eel", "cat"]
    proba = table({prefix + name: [0.8 if label == name else 0.1 for label in truth] for name in ("eel", "cat", "dog")})
    assert metrics.roc_auc_score(truth, proba, multi_class="ovr") == 1
    assert metrics.roc_auc_score(truth, proba, multi_class="ovo") == 1
    assert metrics.average_precision_score(truth, proba) == 1
    assert metrics.top_k_accuracy_score(truth, proba, k=1) == 1
    assert metrics.log_loss(truth, proba) == pytest.approx(-np.log(0.8))
    assert metrics.brier_score_loss(truth, proba) == pytest.approx(0.06)
    assert metrics.hinge_loss(truth, proba) == pytest.approx(0.3)


def test_columns_that_do_not_name_every_class_stay_in_order():
    assert metrics.top_k_accuracy_score([1, 2, 3], pd.DataFrame(np.eye(3)), k=1) == 1
    assert metrics.top_k_accuracy_score(["a", "b", "c"], pd.DataFrame(np.eye(3), columns=["b", "x", "y"]), k=1) == 1


def test_label_columns_are_matched_by_name():
    truth = pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 0]})
    assert metrics.roc_auc_score(truth, truth[["b", "a"]] * 0.9) == 1


@pytest.mark.parametrize(
    ("score", "options"),
    [
        (metrics.matthews_corrcoef, {}),
        (metrics.balanced_accuracy_score, {}),
        *((metrics.cohen_kappa_score, {"weights": kind}) for kind in (None, "linear", "quadratic")),
    ],
)
def test_many_classes_need_little_memory(score, options):
    truth = np.arange(100_000) % 50_000
    pred = np.where(np.arange(100_000) < 50_000, truth, truth[::-1])
    value, peak = with_peak(lambda: score(truth, pred, **options))
    assert value == pytest.approx({"linear": 0.25, "quadratic": 0}.get(options.get("weights"), 0.5), abs=1e-4)
    assert peak < 30e6


def test_one_long_label_needs_little_memory():
    truth = ["a", "b"] * 50_000 + ["x" * 20_000]
    value, peak = with_peak(lambda: metrics.f1_score(truth, truth, average="macro"))
    assert value == 1
    assert peak < 30e6


def test_sparse_labels_stay_sparse():
    truth = scipy.sparse.eye_array(100_000, format="csr")
    value, peak = with_peak(lambda: metrics.f1_score(truth, truth, average="macro"))
    assert value == 1
    assert peak < 30e6


def test_stored_zeros_are_absent_labels_and_stay_stored():
    truth = scipy.sparse.csr_array(([1, 0, 1], [1, 0, 0], [0, 2, 3]), shape=(2, 2))
    assert metrics.accuracy_score(truth, [[0, 1], [1, 0]]) == 1
    assert (truth.data.tolist(), truth.indices.tolist()) == ([1, 0, 1], [1, 0, 0])


def test_log_loss_clips_every_dtype_alike():
    assert (
        metrics.log_loss([0, 1], np.float32([1, 0])) == metrics.log_loss([0, 1], [1.0, 0.0]) == pytest.approx(36.04365)
    )


def test_minus_one_in_a_label_matrix_is_an_absent_label():
    assert metrics.precision_score([[1, -1], [-1, 1]], [[1, -1], [1, 1]], average=None).tolist() == [0.5, 1]


def test_hinge_loss_of_positives_alone():
    assert metrics.hinge_loss([1, 1], [0.5, 2]) == metrics.hinge_loss(["b", "b"], [0.5, 2], labels=["a", "b"]) == 0.25


def test_two_classes_may_have_a_column_each():
    assert metrics.top_k_accuracy_score([0, 1], [[0.2, 0.8], [0.3, 0.7]], k=1) == 0.5
    assert metrics.hinge_loss([0, 1], [[0.25, 0.75], [0, 2]]) == 0.75


def test_huge_weights_neither_wrap_nor_overflow():
    assert metrics.confusion_matrix([0, 1, 1], [0, 1, 1], sample_weight=[2**63 - 1] * 3)[1, 1] == 2.0**64
    assert metrics.matthews_corrcoef([0, 1, 1], [0, 1, 0], sample_weight=[1e200] * 3) == pytest.approx(0.5)


def test_labels_beyond_the_precision_of_floats_stay_distinct():
    assert metrics.accuracy_score(np.uint64([2**62, 1]), np.int64([2**62 + 1, 1])) == 0.5
    assert metrics.accuracy_score([2**70, 1], [2**70 + 1, 1]) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.accuracy_score([1, "a"], ["1", "a"]), "only text or only whole numbers"),
        (lambda: metrics.accuracy_score(["a", None], ["a", "b"]), "`y_true` has 1 value missing, the first in row 1"),
        (lambda: metrics.accuracy_score([[1, 2], [2, 1]], [[1, 2], [2, 2]]), "a 0 or a 1"),
        (lambda: metrics.f1_score([0, 1], [0.2, 0.9]), "`y_pred` has 2 values with a fraction"),
        (lambda: metrics.f1_score([0, 1], [0, 1], labels=[], average="macro"), "`labels` is empty"),
        (lambda: metrics.roc_auc_score([0, 1], [0, 1], sample_weight=[2, -1]), "below 0"),
        (lambda: metrics.median_absolute_error([0, 1], [0, 1], sample_weight=[2, -1]), "below 0"),
        (lambda: metrics.mean_squared_error([0, 1], [0, 1], sample_weight=[1, -1]), "sums to 0"),
        (lambda: metrics.mean_squared_error([0.0, np.nan], [0, 1], sample_weight=[1, 0]), "missing or NaN"),
        (lambda: metrics.mean_squared_error([0.0, None], [0, 1]), "1 value missing"),
        (lambda: metrics.hinge_loss([0, 1, 2], np.diag([1, 1, np.inf])), "at infinity, the first in row 2"),
    ],
)
def test_refusals_name_the_argument_and_the_place(call, message):
    with pytest.raises(InputError, match=message):
        call()
