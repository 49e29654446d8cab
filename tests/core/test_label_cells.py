"""Multilabel truths that are sparse, or have cells that were not measured."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from scipy.sparse import coo_array, csr_array
from scipy.special import expit

import calipers as cp

rng = np.random.default_rng(5)
TRUTH = rng.random((300, 4)) < [0.2, 0.5, 0.4, 0.1]
PROBA = expit(2.0 * TRUTH - 1 + rng.normal(size=TRUTH.shape))
MEASURED = rng.random(TRUTH.shape) < [0.3, 0.9, 0.6, 1]
GAPS, WEIGHT = np.where(MEASURED, TRUTH, -1), rng.uniform(0.5, 2, 300)


def numbers(report):
    parts = [report, *(report.classes[label] for label in report.classes)]
    found = [(e.value, e.low, e.high, e.baseline) for part in parts for e in part.metrics.values()]
    return np.array([*found, (report.gain.value, report.gain.low, report.gain.high, 0)])


def assert_same(found, expected):
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_each_metric_covers_the_measured_cells(weight):
    report = cp.evaluate(GAPS, proba=PROBA, ignore=-1, weight=weight)
    mass, pred = np.broadcast_to(1 if weight is None else weight[:, None], TRUTH.shape), PROBA >= 0.5

    def pooled(metric, values):
        return metric(TRUTH[MEASURED], values[MEASURED], sample_weight=mass[MEASURED])

    def by_label(metric, values):
        return np.mean([metric(TRUTH[m, k], values[m, k], sample_weight=mass[m, k]) for k, m in enumerate(MEASURED.T)])

    shares = (TRUTH * MEASURED * mass).sum(axis=0) / (MEASURED * mass).sum(axis=0)
    expected = {
        "roc_auc": by_label(sk.roc_auc_score, PROBA),
        "average_precision": by_label(sk.average_precision_score, PROBA),
        "f1_macro": by_label(sk.f1_score, pred),
        "f1_micro": pooled(sk.f1_score, pred),
        "hamming_loss": pooled(sk.hamming_loss, pred),
        "log_loss": pooled(sk.log_loss, PROBA),
        "brier": pooled(sk.brier_score_loss, PROBA),
        "subset_accuracy": np.average(((pred == TRUTH) | ~MEASURED).all(axis=1), weights=weight),
    }
    assert {name: report[name].value for name in expected} == pytest.approx(expected)
    assert report["log_loss"].baseline == pytest.approx(pooled(sk.log_loss, np.broadcast_to(shares, TRUTH.shape)))
    assert f"Left out {(~MEASURED).sum()} cells" in " ".join(report.notes) and report.rows == 300


@pytest.mark.parametrize(
    "more", [{}, {"cluster": np.arange(300) // 5}, {"primary": "log_loss"}, {"primary": "f1_macro"}]
)
def test_what_is_predicted_for_an_unmeasured_cell_changes_nothing(more):
    expected = cp.evaluate(GAPS, proba=PROBA, ignore=-1, **more)
    assert_same(cp.evaluate(GAPS, proba=np.where(MEASURED, PROBA, 1 - PROBA), ignore=-1, **more), expected)
    truth, proba = (np.where(MEASURED, array, np.nan) for array in (TRUTH, PROBA))
    assert_same(cp.evaluate(truth, proba=proba, missing="drop", **more), expected)


def test_a_label_has_the_intervals_of_its_measured_rows():
    own = cp.evaluate(GAPS, proba=PROBA, ignore=-1).classes[0]
    alone = cp.evaluate(TRUTH[MEASURED[:, 0], 0], proba=PROBA[MEASURED[:, 0], 0])
    for name in ("recall", "specificity", "roc_auc"):
        assert (own[name].low, own[name].high) == pytest.approx((alone[name].low, alone[name].high))


def test_nulls_in_frames_and_lists_are_cells_too():
    expected, frame = cp.evaluate(GAPS, proba=PROBA, ignore=-1), pd.DataFrame(TRUTH).astype("Int8").where(MEASURED)
    assert_same(cp.evaluate(frame, proba=PROBA, missing="drop"), expected)
    assert_same(cp.evaluate(np.where(MEASURED, TRUTH, None).tolist(), proba=PROBA, missing="drop"), expected)
    with pytest.raises(cp.InputError, match="missing"):
        cp.evaluate(frame, proba=PROBA)


def test_saved_parts_merge_though_a_label_is_unmeasured_in_one(tmp_path):
    parts = [~MEASURED[:, 0], MEASURED.all(axis=1), MEASURED[:, 0] & ~MEASURED.all(axis=1)]
    loaded = []
    for rows in parts:
        cp.Evaluator(ignore=-1).update(GAPS[rows], proba=PROBA[rows]).save(tmp_path / "part.calipers")
        loaded.append(cp.Evaluator.load(tmp_path / "part.calipers"))
    assert math.isnan(loaded[0].report().classes[0]["roc_auc"].value)
    assert_same(loaded[0].merge(*loaded[1:]).report(), cp.evaluate(GAPS, proba=PROBA, ignore=-1))


def test_a_label_that_was_never_measured_is_in_no_average():
    report, others = cp.evaluate(np.where([0, 1, 1, 1], GAPS, -1), proba=PROBA, ignore=-1), slice(1, None)
    expected = cp.evaluate(GAPS[:, others], proba=PROBA[:, others], ignore=-1)
    for name in ("f1_macro", "roc_auc", "log_loss"):
        assert (report[name].value, report[name].baseline) == pytest.approx(
            (expected[name].value, expected[name].baseline)
        )


def test_padding_in_lists_of_labels():
    truth, pred = [[3, 5, -1], [5, -1, -1], [2, 3, 5]] * 5, [[3, -1, -1], [5, 2, -1], [2, 3, 5]] * 5
    report = cp.evaluate(truth, pred, task="multilabel", ignore=-1)
    assert list(report.classes) == [2, 3, 5] and report["f1_micro"].value == pytest.approx(10 / 12)


WIDE = rng.random((200, 90)) < 0.03
WIDE_PRED = WIDE ^ (rng.random(WIDE.shape) < 0.01)


@pytest.mark.parametrize(
    "more",
    [{}, {"weight": WEIGHT[:200], "primary": "f1_samples"}, {"cluster": np.arange(200) // 4, "by": np.arange(200) % 2}],
)
def test_sparse_matrices_give_the_dense_report(more):
    expected = cp.evaluate(WIDE, WIDE_PRED, **more)
    assert_same(cp.evaluate(csr_array(WIDE), coo_array(WIDE_PRED.astype(float)), **more), expected)
    assert_same(cp.evaluate(WIDE, csr_array(WIDE_PRED), **more), expected)


def test_sparse_and_dense_summaries_merge(tmp_path):
    cp.Evaluator().update(csr_array(WIDE[:80]), csr_array(WIDE_PRED[:80])).save(tmp_path / "sparse.calipers")
    running = cp.Evaluator.load(tmp_path / "sparse.calipers").update(WIDE[80:], WIDE_PRED[80:])
    assert_same(running.report(), cp.evaluate(WIDE, WIDE_PRED))
    assert_same(cp.evaluate(csr_array(WIDE), proba=WIDE_PRED * 0.8), cp.evaluate(WIDE, proba=WIDE_PRED * 0.8))
    sparse, dense = (cp.compare(f(WIDE), {"a": f(WIDE_PRED), "b": f(WIDE)}) for f in (csr_array, np.array))
    assert sparse.differences["b"]["f1_micro"].low == pytest.approx(dense.differences["b"]["f1_micro"].low)


def test_memory_follows_the_labels_that_rows_have():
    rows = np.arange(50_000).repeat(3)
    truth, pred = (csr_array((np.ones(len(rows), bool), (rows, rng.integers(0, 10_000, len(rows))))) for _ in "tp")
    tracemalloc.start()
    report = cp.evaluate(truth, pred)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report["recall_micro"].value == pytest.approx(truth.multiply(pred).nnz / truth.nnz) and peak < 150e6


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_labels_are_counted_across_blocks(weighted):
    rng = np.random.default_rng(3)
    truth, pred = rng.integers(0, 20, (2, 140_000, 65), np.uint8) == 0
    weight = rng.uniform(0.5, 2, len(truth)) if weighted else np.ones(len(truth))
    report = cp.evaluate(csr_array(truth), csr_array(pred), weight=weight if weighted else None)
    hits, labels = weight @ (truth & pred).sum(axis=1), weight @ (truth.sum(axis=1) + pred.sum(axis=1))
    assert report["f1_micro"].value == pytest.approx(2 * hits / labels, rel=1e-12)
    assert report["hamming_loss"].value == pytest.approx(np.average((truth ^ pred).mean(axis=1), weights=weight))
