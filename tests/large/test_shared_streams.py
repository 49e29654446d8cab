"""A stream frees and merges its rankings in place. Nothing that shares them, on any thread, may notice."""

import copy
import pickle
import sys
import threading

import numpy as np
import pytest

import calipers as cp
from calipers.summaries.ranking import merging

METRICS = ("roc_auc", "average_precision", "ks", "ece", "calibration_slope", "f1")


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch, short_waits):
    monkeypatch.setattr(merging, "BLOCK", 128)
    monkeypatch.setattr(merging, "_AT_ONCE", 3)
    monkeypatch.setattr(merging, "_COPIED_UP_TO", 0)


def _rows(digits, weighted, size=12_000):
    rng = np.random.default_rng(digits)
    proba = rng.random(size).round(digits)
    rows = {"truth": rng.random(size) < proba, "proba": proba, "by": rng.integers(0, 2, size)}
    return rows | ({"weight": rng.random(size)} if weighted else {})


def _part(rows, start, stop):
    return {role: values[start:stop] for role, values in rows.items()}


def _require_same(report, rows):
    expected = cp.evaluate(**rows)
    assert report.rows == expected.rows
    for name in METRICS:
        assert (report[name].value, report[name].low) == pytest.approx((expected[name].value, expected[name].low))
    found, wanted = (each.to_dict()["curves"]["thresholds"] for each in (report, expected))
    assert found["tp"] == pytest.approx(wanted["tp"])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [3, 12])
@pytest.mark.parametrize(
    "keep",
    [cp.Evaluator.report, cp.Evaluator.merge, copy.copy, copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))],
)
def test_what_was_kept_does_not_change_as_the_stream_goes_on(keep, digits, weighted):
    rows, running = _rows(digits, weighted), cp.Evaluator()
    for start in range(0, 12_000, 1500):
        if start == 6000:
            kept = keep(running)
        running.update(**_part(rows, start, start + 1500))
    _require_same(running.report(), rows)
    _require_same(kept if isinstance(kept, cp.Report) else kept.report(), _part(rows, 0, 6000))


@pytest.mark.parametrize("count", [200, 40_000, 3_000_000_000])
def test_narrow_counts_do_not_overflow(count, tmp_path):
    rows = _rows(3, False, 3000) | {"count": np.full(3000, count)}
    cp.Evaluator().update(**rows).save(tmp_path / "part.calipers")
    part = cp.Evaluator.load(tmp_path / "part.calipers")
    _require_same(part.merge(part, part).report(), rows | {"count": rows["count"] * 3})


def test_another_thread_sees_whole_batches_only():
    rows, running, seen = _rows(12, True), cp.Evaluator(), []
    running.update(**_part(rows, 0, 300))
    feeder = threading.Thread(
        target=lambda: [running.update(**_part(rows, start, start + 300)) for start in range(300, 12_000, 300)]
    )
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        feeder.start()
        while len(seen) < 12:
            seen += [running.report(), copy.deepcopy(running)]
    finally:
        feeder.join()
        sys.setswitchinterval(interval)
    for each in [*seen, running]:
        report = each if isinstance(each, cp.Report) else each.report()
        _require_same(report, _part(rows, 0, report.rows))


@pytest.mark.parametrize("late", [False, True])
def test_stating_the_default_direction_does_not_prevent_a_merge(late):
    sides = [cp.Evaluator(lower_is_better=False).update(values=[1.0, 2.0]), cp.Evaluator().update(values=[6.0])]
    assert sides[late].merge(sides[not late]).report()["mean"].value == 3
    with pytest.raises(cp.InputError, match="lower_is_better"):
        sides[late].merge(cp.Evaluator(lower_is_better=True).update(values=[1.0]))
