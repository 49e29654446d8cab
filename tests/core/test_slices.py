"""Which slices are at fault, their gaps, gates on them, and how many of them are shown."""

from dataclasses import astuple

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq
from scipy.special import expit, softmax
from sklearn import metrics as reference

import calipers as cp


def flagged(report, severity="warning"):
    return [f for f in report.findings if f.code == "weak-slice" and f.severity == severity]


def risks(rows=10_000, seed=0):
    """A tenth of the rows has a narrower mix of cases."""
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < 0.1
    z = rng.normal(-1.2, np.where(group, 1, 1.8))
    return rng.random(rows) < expit(z), z, group


@pytest.mark.parametrize("role", ["proba", "logits", "score"])
def test_risks_that_are_too_low_warn_and_harder_rows_do_not(role):
    truth, z, group = risks()
    given = expit if role == "proba" else np.asarray
    (found,) = flagged(cp.evaluate(truth, **{role: given(z - 1.5 * group)}, by=group))
    assert found.evidence["slice"] == 1 and "too low" in found.message
    assert found.evidence["observed"] == approx(truth[group].mean())
    if role != "score":
        assert found.evidence["expected"] == approx(expit(z - 1.5)[group].mean()) and "Recall is" in found.message
    sound = cp.evaluate(truth, **{role: given(z)}, by=group)
    assert not flagged(sound) and [f.evidence["slice"] for f in flagged(sound, "note")] == [1]


def test_a_flaw_of_the_whole_model_is_not_blamed_on_a_slice():
    truth, z, group = risks()
    assert not flagged(cp.evaluate(truth, logits=2 * z - 1, by=group))


def test_a_stream_and_a_saved_summary_find_the_same(tmp_path):
    truth, z, group = risks()
    proba, running = expit(z + 1.2 * group), cp.Evaluator()
    for rows in np.split(np.arange(10_000), 5):
        running.update(truth[rows], proba=proba[rows], by=group[rows]).save(tmp_path / "s.calipers")
        running = cp.Evaluator.load(tmp_path / "s.calipers")
    (streamed,), (whole,) = flagged(running.report()), flagged(cp.evaluate(truth, proba=proba, by=group))
    assert streamed.message == whole.message and "too high" in whole.message


def test_larger_shops_are_flagged_only_if_their_forecasts_lean():
    rng = np.random.default_rng(0)
    large = rng.random(6000) < 0.2
    pred = rng.lognormal(3 + 2 * large, 0.4)
    truth = pred * rng.lognormal(-0.02, 0.2, 6000)
    for factor in (1, 0.8):
        report = cp.evaluate(truth, pred * factor, by=large)
        assert not flagged(report) and not flagged(report, "note")
    (found,) = flagged(cp.evaluate(truth, pred * np.where(large, 0.85, 1), by=large))
    assert "too low" in found.message and found.evidence["observed"] == approx(truth[large].mean())


def test_each_class_and_label_is_tested():
    rng = np.random.default_rng(0)
    z, group = rng.normal(0, 1.5, (6000, 4)), rng.integers(0, 4, 6000)
    shifted = z - 1.5 * np.outer(group == 3, np.arange(4) == 2)
    for truth, link in (
        ((z + rng.gumbel(size=z.shape)).argmax(axis=1), lambda x: softmax(x, axis=1)),
        (rng.random(z.shape) < expit(z), expit),
    ):
        for given in ({"proba": link(shifted)}, {"logits": shifted}):
            (found,) = flagged(cp.evaluate(truth, **given, by=group, cluster=np.arange(6000) // 2))
            assert (found.evidence["slice"], found.evidence["output"]) == (3, 2)
            assert found.evidence["expected"] == approx(link(shifted)[group == 3, 2].mean())
        assert not flagged(cp.evaluate(truth, proba=link(z), by=group))


def test_clusters_that_lean_by_chance_are_no_fault():
    rng, alarms = np.random.default_rng(0), np.zeros(2)
    cluster = np.arange(4000) // 50
    for _ in range(15):
        z = rng.normal(0, 1.5, 4000)
        truth = rng.random(4000) < expit(z + rng.normal(0, 1.2, 80)[cluster])
        alarms += [bool(flagged(cp.evaluate(truth, logits=z, by=cluster % 8, cluster=c))) for c in (cluster, None)]
    assert alarms[0] <= 2 and alarms[1] >= 10


def test_gaps_are_the_slice_minus_the_other_rows(tmp_path):
    truth, z, _ = risks(3000)
    rng = np.random.default_rng(1)
    group, weight, proba = rng.integers(0, 3, 3000), rng.lognormal(0, 0.5, 3000), expit(z)
    report = cp.evaluate(truth, proba=proba, by=group, weight=weight)

    def rates(at):
        y, called, w = truth[at], proba[at] >= 0.5, weight[at]
        return np.array(
            [
                reference.recall_score(y, called, sample_weight=w),
                1 - reference.recall_score(~y, ~called, sample_weight=w),
                reference.precision_score(y, called, sample_weight=w),
                np.average(called, weights=w),
                np.average(y - proba[at], weights=w),
            ]
        )

    gaps = report.slice_gaps["group"][1]
    assert list(gaps) == ["recall", "fpr", "precision", "selection_rate", "calibration"]
    assert [gap.value for gap in gaps.values()] == approx(rates(group == 1) - rates(group != 1))
    report.save(tmp_path / "r.json")
    assert cp.load(tmp_path / "r.json") == report and "slice_gap" in report.to_table()["scope"].to_pylist()
    assert "Gaps by" in report.to_text(all=True) and "Gaps by" in report.to_html() and "Gaps by" not in str(report)


def test_a_gap_has_newcombes_interval():
    """His first example: 56 of 70 against 48 of 80."""
    pred, group = np.repeat([1, 0, 1, 0, 0], [56, 14, 48, 32, 5]), np.repeat(["a", "b", "c"], [70, 80, 5])
    gaps = cp.evaluate(group != "c", pred, by=group).slice_gaps["group"]
    assert (gaps["a"]["recall"].low, gaps["a"]["recall"].high) == approx((0.0524, 0.3339), abs=1e-4)
    assert gaps["c"]["recall"].reason == "the slice has no positives"


def test_copies_of_rows_in_one_cluster_do_not_narrow_a_gap():
    truth, z, group = risks(2000)
    once = cp.evaluate(truth, logits=z, by=group).slice_gaps["group"][1]
    at = np.arange(2000).repeat(6)
    copied = cp.evaluate(truth[at], logits=z[at], by=group[at], cluster=at).slice_gaps["group"][1]
    for name, gap in once.items():
        assert copied[name].high - copied[name].low == approx(gap.high - gap.low, rel=0.2)


def countries():
    rng = np.random.default_rng(0)
    truth, country = rng.random(9000) < 0.4, rng.choice(["DE", "FR", "<=PL"], 9000)
    noise = rng.normal(size=9000)
    return truth, noise + 2 * truth, noise + truth * np.where(country == "<=PL", 0.7, 2), {"country": country}


def test_gates_on_slices():
    truth, _, score, by = countries()
    report = cp.evaluate(truth, score=score, by=by)
    assert report.check("roc_auc[country=DE]>=0.8").low == report.slices["country"]["DE"]["roc_auc"].low
    every = report.check("roc_auc[Country = *]>=0.8")
    assert every.outcome == "fail" and "2 pass, 1 fail" in every.message and "<=PL" in every.message
    assert report.check("roc_auc[country=*]>=0.6") and not report.check("roc_auc[country=<=PL]>=0.8")
    assert report.check("log_loss[country=*]<=1").outcome == "inconclusive"
    for rule, words in (("roc_auc[country=IT]>=0.8", "no slice"), ("roc_auc[city=*]>=0.8", "Pass `by=")):
        with pytest.raises(cp.InputError, match=words):
            report.check(rule)
    assert cp.evaluate(["<=50K", ">50K"] * 50, ["<=50K", ">50K"] * 50).check("recall[<=50K]>=0.9")


def test_gates_on_the_slices_of_a_comparison():
    truth, old, new, by = countries()
    result = cp.compare(truth, score={"old": old, "new": new}, by=by)
    names = ("roc_auc[country=DE]", "roc_auc[country=<=PL]", "roc_auc[country=*]")
    assert [result.check(name, margin=0.02).outcome for name in names] == ["pass", "fail", "fail"]
    assert [result.check(f"{name}>=0.8").outcome for name in names] == ["pass", "fail", "fail"]


def test_many_columns_show_only_the_flagged_slices():
    truth, z, group = risks(5000)
    rng = np.random.default_rng(1)
    by = {f"c{k}": rng.integers(0, 6, 5000) for k in range(6)}
    report = cp.evaluate(truth, logits=z - 2 * group, by=by | {"group": group})
    assert "group: True" in str(report) and "c3" not in str(report) and "By c3" in report.to_text(all=True)
    assert "Checked 36 slices of 6 columns, and flagged none" in str(cp.evaluate(truth, logits=z, by=by))
    result = cp.compare(truth, logits={"old": z, "new": z - 3 * group}, by=by | {"group": group})
    assert "group: True" in str(result) and len(str(result).splitlines()) < 75


def test_probabilities_that_are_too_sure_in_one_slice():
    truth, z, group = risks()
    (found,) = flagged(cp.evaluate(truth, logits=np.where(group, z[::-1], z), by=group))
    assert (found.evidence["slice"], found.evidence["kind"]) == (1, "loss") and "ROC AUC is" in found.message


def test_a_tuned_threshold_widens_a_slices_gate():
    truth, z, group = risks(600)
    report = cp.evaluate(truth, logits=z, by=group, threshold="f1")
    own, check = report.slices["group"][0]["f1"], report.check("f1[group=false]>=0.1")
    assert own.low - check.low == approx(report["f1"].low - report.cross_fitted["f1"].low) and check.low < own.low


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_slices_counted_side_by_side_are_as_if_evaluated_alone(classes, weighted, monkeypatch):
    monkeypatch.setattr("calipers.inference.model_statistics._COUNTED_AT_ONCE", 4)
    rng = np.random.default_rng(classes)
    group = np.repeat(np.arange(9), [1, 2, 3, 5, 8, 20, 40, 90, 200])  # the small ones lack classes
    truth, proba = rng.integers(0, classes, len(group)), rng.dirichlet(np.ones(classes), len(group))
    weight = rng.lognormal(size=len(group))

    def evaluated(at, **more):
        more |= {"weight": weight[at]} if weighted else {}
        return cp.evaluate(truth[at], proba=proba[at], classes=list(range(classes)), **more)

    for label, part in evaluated(slice(None), by={"group_id": group}).slices["group_id"].items():
        alone = evaluated(group == int(label))
        for name, estimate in part.metrics.items():
            found, expected = astuple(estimate), astuple(alone[name])
            assert found[:4] == approx(expected[:4], abs=1e-10, nan_ok=True), (label, name)
            assert found[4:] == expected[4:]


def test_the_calibration_lines_of_many_rows_solve_their_score_equations():
    truth, z, _ = risks(70_000)  # they start on pooled bins, and end on two blocks of rows
    z = 2.5 * z + 1
    report = cp.evaluate(truth, logits=z)
    assert np.mean(truth - expit(report["calibration_intercept"].value + z)) == approx(0, abs=1e-9)
    slope = report["calibration_slope"].value
    intercept = brentq(lambda a: np.mean(truth - expit(a + slope * z)), -5, 5)
    assert np.mean((truth - expit(intercept + slope * z)) * z) == approx(0, abs=1e-8)


@pytest.mark.parametrize("form", ["text", "categorical", "decimal"])
def test_numbers_in_another_form_get_the_same_ranges(form):
    import decimal

    import pandas as pd
    import pyarrow as pa

    rng = np.random.default_rng(0)
    truth, pred = rng.integers(0, 2, (2, 600))
    ages = [None, *rng.integers(18, 90, 599).tolist()]
    other = {
        "text": [age and str(age) for age in ages],
        "categorical": pd.Categorical(ages),
        "decimal": pa.array([age and decimal.Decimal(age) for age in ages]),
    }[form]
    found, right = (cp.evaluate(truth, pred, by={"age": each}).slices["age"] for each in (other, ages))
    assert len(right) < 10
    assert [(name, own.rows, own["accuracy"].value) for name, own in found.items()] == [
        (name, own.rows, own["accuracy"].value) for name, own in right.items()
    ]


def test_slices_that_cannot_be_judged_do_not_pass_for_sound():
    rng = np.random.default_rng(0)
    proba, site = rng.random(1000), np.arange(1000) // 100
    truth = rng.random(1000) < proba
    for cluster in (None, site):
        report = cp.evaluate(truth, proba=proba, by=site, cluster=cluster)
        result = cp.compare(truth, proba={"old": proba**2, "new": proba}, by=site, cluster=cluster)
        for text in (str(report), str(result)):
            assert ("log loss has no interval in any slice" in " ".join(text.split())) == (cluster is not None)


def test_periods_that_cannot_be_judged_do_not_pass_for_sound():
    rng = np.random.default_rng(0)
    proba, day = rng.random(1000), np.datetime64("2026-01-01") + np.arange(1000) // 100
    result = cp.compare(rng.random(1000) < proba, proba={"old": proba**2, "new": proba}, time=day, cluster=day)
    assert "than old. But log loss has no interval in any day" in " ".join(str(result).split())
