"""The default output leads with the decision, says only what bears on it, and has digits that tell values apart."""

import math
import re

import numpy as np
import pytest
from cases import command
from scipy.special import expit, logit

import calipers as cp
from calipers.advice.numbers import both_values
from calipers.results.digits import beside, brief, value_text, with_interval
from calipers.results.estimates import Estimate

RNG = np.random.default_rng(0)
PROBA = RNG.beta(2, 3, 2000)
TRUTH, ROWS = RNG.random(2000) < PROBA, np.arange(2000)
DAYS = np.datetime64("2026-01-01") + ROWS // 100


def noisy(size, seed=0):
    return expit(logit(PROBA) + size * np.random.default_rng(seed).normal(size=2000))


def said(result, **settings):
    return " ".join(result.to_text(**settings).split())


@pytest.mark.parametrize(
    "sizes, headline",
    [
        ((2, 0, 1), '"b" is the best of 3 models, ahead of "c", and beats the reference "a":'),
        ((1, 0, 2), '"b" is the best of 3 models, ahead of the reference "a":'),
        ((0, 1, 2), '"a" is the best of 3 models, ahead of "b", so no challenger beats the reference:'),
        ((2, 0, 0), '"b" and "c" tie for best, and each beats the reference "a":'),
        ((0, 0, 2), '"a" and "b" tie for best, and none clearly beats the reference "a":'),
        ((0, 0, 0), 'All 3 models tie for best, and none clearly beats the reference "a":'),
        ((2, 0, 0, 0, 0, 0), '"b", "c", "d" and 2 more tie for best, and each beats the reference "a":'),
    ],
)
def test_a_verdict_says_who_ties_and_whether_they_beat_the_reference(sizes, headline):
    assert cp.compare(TRUTH, proba=dict(zip("abcdef", map(noisy, sizes), strict=False))).headline == headline


def test_a_reference_without_a_value_is_called_undefined():
    result = cp.compare(TRUTH, {"a": PROBA > 2, "b": PROBA > 0.5, "c": PROBA > 0.5}, primary="precision")
    assert result.headline == '"b" and "c" tie for best, and the precision of the reference "a" is undefined:'
    assert "n/a undefined" in said(result) and "worse than best" not in said(result)


def test_eight_challengers_fit_two_screens_and_show_the_cited_gap(tmp_path):
    models = {"old": noisy(1.5), "v2: tuned": PROBA} | {f"m{k}": noisy(0.3 * k, k) for k in range(1, 8)}
    result = cp.compare(TRUTH, proba=models, by=ROWS % 4, time=DAYS, every="day")
    text = said(result)
    best, second = (entry.model for entry in result.leaderboard[:2])
    gap = cp.compare(TRUTH, proba={name: models[name] for name in (second, best)}).differences[best]["log_loss"]
    assert f"{best} minus {second}, is {with_interval(gap, signed=True)}" in text and '"v2: tuned"' in result.headline
    assert text.index("Leaderboard") < text.index(f"{best} minus {second}") < text.index("warning")
    assert all(len(re.findall(rf"^. {name} ", str(result), re.M)) >= 2 for name in list(models)[1:])
    assert "specificity +" not in text and len(str(result).splitlines()) < 100
    result.save(tmp_path / "saved.json")
    assert said(cp.load(tmp_path / "saved.json")) == text and "m7 minus old" in said(result, all=True)


def test_only_the_flagged_slices_and_periods_are_printed():
    group = np.char.add("g", (ROWS % 14).astype(str))
    sound = cp.evaluate(TRUTH, proba=PROBA, by={"shop": group}, time=DAYS, every="day")
    assert 'Checked 14 slices by "shop", and flagged none' in said(sound) and "2026-01-20" not in said(sound)
    assert "g13" in said(sound, all=True) and "2026-01-20" in said(sound, all=True)
    broken = np.where((group == "g3") | (ROWS // 100 == 4), 1 - PROBA, PROBA)
    text = said(cp.compare(TRUTH, proba={"old": PROBA, "new": broken}, by={"shop": group}, time=DAYS, every="day"))
    assert "shop: g3" in text and "g13" not in text and "2026-01-05 new" in text and "2026-01-20" not in text


def test_even_a_few_slices_and_periods_wait_to_be_asked_for():
    given = {"by": {"shop": np.where(ROWS % 2, "odd", "even")}, "time": DAYS, "every": "week"}
    for result in (
        cp.evaluate(TRUTH, proba=PROBA, **given),
        cp.compare(TRUTH, proba={"a": noisy(1), "b": PROBA}, **given),
    ):
        assert '2 slices by "shop"' in said(result) and "`to_text(all=True)` lists the 4 weeks" in said(result)
        assert "`to_markdown(all=True)`" in result.to_markdown()
        assert all(label not in said(result) and label in said(result, all=True) for label in ("odd", "2026-01-05"))
    changed = said(cp.evaluate(TRUTH, proba=np.where(ROWS < 800, PROBA, 1 - PROBA), time=DAYS, every="day"))
    assert re.findall(r"2026-01-(\d\d)", changed) == ["06", "07", "08", "09", "10", "11", "20"]


def test_where_a_challenger_that_is_worse_overall_loses_is_left_out():
    models = {"old": PROBA, "same": PROBA, "poor": 1 - PROBA}
    result = cp.compare(TRUTH, proba=models, by={"shop": ROWS % 2}, time=DAYS)
    assert "Look at those rows" not in said(result) and "Look at those rows" in said(result, all=True)
    assert said(result).count("clearly worse than old, apart from those that are worse overall.") == 2


def test_long_names_that_differ_in_the_middle_read_differently():
    a, b = (f"runs/2026/exp_gradient_boosting_with_all_features_depth{k}_lr0.1_seed42_final_checkpoint" for k in (6, 8))
    models = {a: PROBA, b: np.where(ROWS % 2, PROBA, 1 - PROBA)}
    paired = cp.compare(TRUTH, proba=models, by=ROWS % 2)
    for text in (paired.verdict, paired.findings[0].message, cp.compare_reports(paired.models).verdict):
        assert "depth6" in text and "depth8" in text
    assert "depth6" in paired.methods()
    labels = cp.evaluate(np.where(ROWS % 9, a, b), np.full(2000, a))
    assert "depth6" in labels.verdict and any("depth8" in found.message for found in labels.findings)


def test_a_segments_rule_is_wrapped_and_never_cut():
    first, second = np.random.default_rng(1).normal(size=(2, 2000))
    features = {"distance_from_the_nearest_warehouse": first, "days_since_the_customers_last_order": second}
    report = cp.evaluate(TRUTH, proba=np.where((first > 0) & (second > 0), 1 - PROBA, PROBA), features=features)
    table = str(report).partition("Weak segments")[2]
    assert " and " in report.segments[0].rule and set(report.segments[0].rule.split()) <= set(table.split())
    assert max(map(len, table.splitlines())) <= 80


def test_no_end_of_an_interval_is_rounded_to_the_bar():
    report = cp.evaluate(TRUTH, proba=PROBA)
    for name in ("roc_auc", "recall", "brier"):
        for end, side in ((report[name].low, 1), (report[name].high, 2)):
            for bar in (round(end, places) for places in range(2, 7)):
                shown = float(re.search(r"\((\S+) to (\S+)\)", report.check(f"{name}>={bar}").message)[side])
                assert np.sign(shown - bar) == np.sign(end - bar) != 0
    assert with_interval(Estimate(-1.6, -3.2, -0.04), signed=True) == "-1.6 (-3.2 to -0.04)"


def test_a_clear_gap_shows_however_small_and_equal_values_read_alike():
    result = cp.compare(ROWS * 1.5, {"old": ROWS * 1.5 + 1.0000003 * PROBA, "new": ROWS * 1.5 + PROBA})
    ahead, behind = re.search(r"RMSE (\S+) against (\S+),", result.verdict).groups()
    assert float(ahead) < float(behind) and said(result).count(behind) == 2
    assert both_values(Estimate(0.7057, 0.58, 0.84), Estimate(0.7057, 0.69, 0.72)) == ("0.706", "0.706")


def test_a_verdict_on_values_speaks_of_no_fit():
    for other in (PROBA + 0.1, PROBA[::-1]):
        verdict = cp.compare(values={"a": PROBA, "B": other}).verdict
        assert "fitted" not in verdict and verdict.startswith('"') and '"B"' in verdict


def test_probabilities_of_0_and_1_are_not_called_too_low():
    wrong = np.random.default_rng(0).random(2000) < np.where(TRUTH, 0.25, 0.12)
    (found,) = (f for f in cp.evaluate(TRUTH, proba=(TRUTH ^ wrong) * 1.0).findings if f.code == "miscalibrated")
    assert "on the whole" not in found.message and "off by" in found.message


def test_results_at_a_threshold_that_flags_nearly_nothing_wait_to_be_asked_for():
    rng = np.random.default_rng(0)
    proba = np.r_[[0.6] * 6, rng.beta(0.3, 30, 9994)]
    given = {"truth": rng.random(10_000) < proba, "proba": proba}
    report = cp.evaluate(**given)
    assert "flags only 6 of 10,000 rows" in said(report) and "Confusion" not in str(report)
    shown = [report.to_text(all=True), str(cp.evaluate(**given, threshold=0.5))]
    shown.append(str(cp.evaluate(**given, metrics=["precision"])))
    assert all("\n  precision  " in text for text in shown) and "\n  precision  " not in str(report)
    assert "\n  recall  " not in str(cp.compare(given["truth"], proba={"a": proba, "b": proba**1.1}))
    assert "\n  precision  " not in str(cp.evaluate(given["truth"], proba=proba * 0.7))


def test_no_table_of_zeros():
    same = cp.compare(TRUTH, proba={"a": PROBA, "b": expit(2 * logit(PROBA))})
    assert "The two have the same roc_auc, average_precision, accuracy" in said(same) and "0 to 0" not in said(same)
    assert "F1 is 0 for 28 of the 30 classes" in said(cp.evaluate(ROWS % 30, ROWS % 2, task="multiclass"))
    nearly = cp.evaluate(ROWS % 8, np.where(ROWS == 0, 1, ROWS % 8))
    assert "Confusion matrix" not in said(nearly) and "Commonest confusions" in said(nearly)


def test_the_folder_of_the_models_files_is_named_once(tmp_path):
    paths = [tmp_path / f"model{k}.csv" for k in range(6)]
    for seed, path in enumerate(paths):
        np.savetxt(path, np.c_[TRUTH, noisy(0.5, seed)][:200], delimiter=",", header="label,proba", comments="")
    text = " ".join(command("compare", *paths, "-o", tmp_path / "saved.json").stdout.split())
    assert "".join(text.split()).count(str(tmp_path)) == 1
    assert 'From model0.csv and 5 other files, took column "proba"' in text and "truth is from model0.csv" in text
    assert all(str(path) in said(cp.load(tmp_path / "saved.json"), all=True, width=400) for path in paths)


def test_many_passed_gates_are_counted():
    report = cp.evaluate(TRUTH, proba=PROBA)
    report.checks = [report.check(f"roc_auc>={bar}") for bar in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.99)]
    assert str(report).startswith("FAIL") and "The other 6 gates passed" in said(report)
    assert str(report).count("PASS") == 1 and said(report, all=True).count("PASS") == 6


def test_a_leaderboard_tells_close_models_apart():
    rng = np.random.default_rng(0)
    truth, error = rng.normal(2e5, 8e4, 1500), rng.standard_t(2.2, 1500) * 2e4
    text = str(cp.compare(truth, {"old": truth + 1.0003 * error, "new": truth + error}))
    assert len(set(re.findall(r"^. (?:old|new) +([\d,]+) ", text, re.M))) == 2 and "…" not in text


@pytest.mark.parametrize(
    "baseline, estimate, text",
    [
        (0.4, (math.nan,), "0.400"),
        (0.4, (900, 100, 5000), "0.40"),
        (79_400, (3e6, 1e6, 9e6), "79,400"),
        (0.0093, (0.83, 0.44, 0.97), "0.0093"),
        (35_300, (35_320, 31_000, 54_000), "35,000"),  # as the value is rounded
        (1e-17, (0.8, 0.78, 0.82), "0.000"),
    ],
)
def test_a_baseline_keeps_its_own_digits(baseline, estimate, text):
    assert beside(baseline, Estimate(*estimate)) == text


def test_plain_numbers_have_no_idle_digits():
    assert [brief(n, 12) for n in (0.001, 1e-5, 2.5e-12, 2e10, 0.1234567, 100)] == [
        *("0.001", "0.00001", "2.5e-12", "2.0e+10", "0.1234567", "100")
    ]
    assert value_text(Estimate(79_400, 70_000, 3e7)) == "79,000"
