"""A score for each example: its intervals, tests, verdicts and findings; and the ranks of a leaderboard."""

import json
import re
from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pytest
from cases import assert_same, codes
from pytest import approx
from scipy import stats

import calipers as cp
from calipers.cli.main import run

RNG = np.random.default_rng(0)


def test_right_or_wrong_has_wilsons_interval_and_mcnemars_test():
    found = cp.evaluate(values=[True] * 15 + [False] * 133)["mean"]
    assert (found.low, found.high) == approx(stats.binomtest(15, 148).proportion_ci(method="wilson"))
    old, new, count = [1, 0, 1, 0], [1, 1, 0, 0], [30, 9, 3, 8]
    gap = cp.compare(values={"old": old, "new": new}, count=count).differences["new"]["mean"]
    assert gap.p == approx(stats.binomtest(3, 12).pvalue - stats.binom.pmf(3, 12, 0.5))


def test_partial_credit_is_not_taken_for_right_or_wrong():
    old, new = RNG.choice([0, 0.5, 1], (2, 60))
    result, test = cp.compare(values={"old": old, "new": new}), stats.ttest_rel(new, old)
    gap = result.differences["new"]["mean"]
    assert (gap.p, gap.low, gap.high) == approx((test.pvalue, *test.confidence_interval()))
    assert "Hall" in cp.evaluate(values=[0, 1] * 5000 + [0.999])["mean"].method


def test_a_few_ratings_that_all_differ_by_one_step_prove_nothing():
    def verdict(old):
        return cp.compare(values={"a": old, "b": np.add(old, 1)}).differences["b"]["mean"].verdict

    assert (verdict([1, 3, 4, 2]), verdict([1, 3, 4, 2] * 3)) == ("unclear", "better")


def test_there_is_no_constant_to_beat():
    report = cp.evaluate(values=RNG.random(100))
    assert report.gain is None and not report.findings and report.verdict.startswith("The mean is 0.")
    assert "baseline" not in report.to_text(all=True).lower() and "constant" not in report.to_html().split("<main")[1]
    assert "no interval" in cp.evaluate(values=[0.3]).verdict


def test_lower_is_better_turns_verdicts_gates_and_slices(tmp_path):
    group = np.arange(600) % 3
    losses = {"a": RNG.normal(size=600) + (group == 0), "b": RNG.normal(size=600) + 1}
    cp.compare(values=losses, by=group, lower_is_better=True).save(tmp_path / "c.json")
    result = cp.load(tmp_path / "c.json")
    assert result.leaderboard[0].model == "a" and result.differences["b"]["mean"].verdict == "worse"
    assert result.check("mean", 0.1).outcome == "fail" and "Lower values are better" in str(result)
    assert [found.evidence["slice"] for found in result.models["a"].findings] == [0]
    assert {found.evidence["slice"] for found in cp.evaluate(values=losses["a"], by=group).findings} == {1, 2}


@pytest.mark.parametrize("name", ["loss", "val_loss", "absError", "latency_ms", "scores.WER"])
def test_values_named_as_losses_need_a_direction_to_be_judged(name):
    rows = np.arange(200)
    table = {name: rows % 7 + 5.0 * (rows < 100), "run": np.where(rows < 100, "bad", "good"), "task": rows % 100}
    assert cp.evaluate(values=name, data=table)["mean"].value == table[name].mean()
    for judging in ({"by": "run"}, {"worst": 3}, {"features": ["task"]}):
        with pytest.raises(cp.InputError, match="suggests that lower is better"):
            cp.evaluate(values=name, data=table, **judging)
    stacked = {"values": name, "data": table, "model": "run", "id": "task"}
    with pytest.raises(cp.InputError, match="lower_is_better=True"):
        cp.compare(**stacked)
    assert cp.compare(**stacked, lower_is_better=True).leaderboard[0].model == "good"
    assert cp.compare(**stacked, lower_is_better=False).leaderboard[0].model == "bad"


def test_a_direction_is_asked_only_if_every_name_suggests_a_loss():
    low, high = np.arange(50.0), np.arange(50.0) * 2
    with pytest.raises(cp.InputError, match="suggests that lower is better"):
        cp.compare(values={"old_loss": low, "new_loss": high})
    for names in (["baseline", "focal_loss"], ["glossary", "terror"]):
        assert cp.compare(values=dict(zip(names, (low, high), strict=True))).leaderboard[0].model == names[1]


def test_the_command_states_either_direction(tmp_path, capsys):
    (path := tmp_path / "runs.csv").write_text("a_loss,b_loss\n" + "".join(f"{n},{2 * n}\n" for n in range(50)))
    command = ["compare", str(path), "--values", "a_loss", "--values", "b_loss"]
    assert run(command) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert "--lower-is-better if it is, or --higher-is-better if" in said
    for flag, best in (("--lower-is-better", "a_loss"), ("--higher-is-better", "b_loss")):
        assert run([*command, flag, "--format", "json"]) == 0
        assert json.loads(capsys.readouterr().out)["leaderboard"][0]["model"] == best


@pytest.mark.parametrize("draw", [lambda: RNG.random(400) < 0.95, lambda: RNG.lognormal(size=400)])
def test_equal_slices_are_rarely_called_weak(draw):
    assert sum("weak-slice" in codes(cp.evaluate(values=draw(), by=np.arange(400) % 8)) for _ in range(150)) <= 13


@pytest.mark.parametrize("shift, lower_is_better", [(0, False), (-100, False), (100, True)])
@pytest.mark.parametrize("gap", [0, 1])
def test_weak_slices_do_not_depend_on_the_sign_of_values(shift, lower_is_better, gap):
    group = np.arange(600) % 3
    merit = np.random.default_rng(0).normal(size=600) - gap * (group == 1)
    report = cp.evaluate(
        values=shift + (-merit if lower_is_better else merit), lower_is_better=lower_is_better, by=group
    )
    assert [found.evidence["slice"] for found in report.findings if found.code == "weak-slice"] == [1] * gap


def test_worst_rows_show_the_value():
    report = cp.evaluate(values=[0.5, 7.25, 1.0], lower_is_better=True, worst=1)
    assert report.worst_rows[0]["value"] == 7.25 and "prediction" not in str(report)


def test_a_tie_says_how_many_more_examples_would_settle_it():
    old, new = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [100, 30, 20, 50], axis=1)
    # 80% power takes (1.96 + 0.84)**2 * 0.2475 / 0.05**2 = 777 in all.
    assert "about 580 more examples would" in cp.compare(values={"a": old, "b": new}).verdict
    # Copies of each answer add nothing, so the number of questions stays about the same.
    copies = cp.compare(values={"a": old.repeat(8), "b": new.repeat(8)}, cluster=np.arange(1600) // 8)
    assert re.search(r"about (5[89]|6[01])0 more examples, each with as many samples,", copies.verdict)


def test_streams_and_saved_summaries_give_the_same_report(tmp_path):
    values, group = RNG.gamma(2, size=300), np.arange(300) % 2
    cp.Evaluator(lower_is_better=True).update(values=values[:100], by=group[:100]).save(tmp_path / "a.calipers")
    rest = cp.Evaluator(lower_is_better=True).update(values=values[100:], by=group[100:])
    report = cp.Evaluator(lower_is_better=True).merge(cp.Evaluator.load(tmp_path / "a.calipers"), rest).report()
    whole = cp.evaluate(values=values, by=group, lower_is_better=True)
    assert_same(report.metrics, whole.metrics)
    assert str(report) == str(whole) and report.describe("mean").direction == -1


@pytest.mark.parametrize("values", [RNG.integers(1, 6, 5000), RNG.normal(size=5000), [2.5] * 3])
def test_the_figure_holds_every_row(values):
    weight = RNG.uniform(1, 2, len(values))
    for mass in (None, weight):
        report = cp.evaluate(values=values, weight=mass)
        table = report.curves["values"]
        counted = np.histogram(values, [*table["low"], np.inf], weights=mass)[0]
        assert table["weight"] == approx(counted) and "Share of the" in report.to_html()


def test_grades_as_text():
    assert cp.evaluate(values=["C", "I", "C", None], positive="C", missing="drop")["mean"].value == approx(2 / 3)


@pytest.mark.parametrize(
    "given, message",
    [
        ({"values": ["C", "I"]}, "name the one that is right as `positive=`"),
        ({"values": [0, 1], "positive": "C"}, "holds numbers"),
        ({"values": [0, 1], "truth": [0, 1]}, "has no truth"),
        ({"values": [0, 1], "proba": [0, 1]}, "Leave out `proba=`"),
        ({"values": [0, 1], "threshold": 0.5}, "is for classification"),
        ({"values": [0, 1], "task": "binary"}, "a task of its own"),
        ({"values": [0, 1], "ignore": -1}, "needs a truth"),
        ({"values": [0, 1], "metrics": "rmsle"}, "not a values metric"),
        ({"values": [[0, 1], [1, 1]]}, "2 numbers on each row"),
        ({"values": [0, np.inf]}, "infinite"),
        ({"values": [0, None]}, "1 missing value"),
        ({"truth": [0, 1], "pred": [0, 1], "lower_is_better": True}, "is for `values=`"),
    ],
)
def test_what_does_not_fit_is_refused(given, message):
    with pytest.raises(cp.InputError, match=message):
        cp.evaluate(**given)


def test_the_intervals_of_ranks_follow_holms_tests_of_every_pair():
    values = dict(zip("abcdefghij", RNG.normal(size=(10, 80)) + np.arange(10)[:, None] / 4, strict=True))
    values["twin"] = values["e"] + 1e-9 * (1 + RNG.normal(size=80))  # clearly ahead, by almost nothing
    p = {pair: stats.ttest_rel(*map(values.get, pair)).pvalue for pair in combinations(values, 2)}
    ordered = sorted(p, key=p.get)
    clear = ordered[: next(at for at, pair in enumerate(ordered) if p[pair] * (len(p) - at) >= 0.05)]
    beats = [sorted(pair, key=lambda name: -values[name].mean()) for pair in clear]
    assert ["twin", "e"] in beats
    board = cp.compare(values=values).leaderboard
    for entry in board:
        assert (entry.rank_low == 1) == entry.tied_with_best and entry.rank_low <= entry.rank <= entry.rank_high
        assert entry.rank_low == 1 + sum(loser == entry.model for _, loser in beats)
        assert entry.rank_high == 11 - sum(winner == entry.model for winner, _ in beats)


def test_any_task_has_ranks_and_fifty_models_stay_readable():
    truth, weight = RNG.random(200) < 0.5, RNG.uniform(1, 2, 200)
    scores = {f"m{number}": truth * number / 20 + RNG.normal(size=200) for number in range(50)}
    result = cp.compare(truth, score=scores, weight=weight)
    assert result.leaderboard[0].rank_high < 25 < result.leaderboard[-1].rank_low
    assert len(str(result).splitlines()) < 100 and " 1 to " in str(result)
    pair = cp.compare(truth, score={name: scores[name] for name in ("m0", "m7")}, weight=weight)
    assert result.differences["m7"]["roc_auc"].p == approx(pair.differences["m7"]["roc_auc"].p)


@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_the_bins_of_many_values_are_numpys(draw):
    values = getattr(np.random.default_rng(0), draw)(size=70_001)
    bins = cp.evaluate(values=values).curves["values"]
    assert list(bins["weight"]) == np.histogram(values, [*bins["low"], values.max()])[0].tolist()


@pytest.mark.parametrize(
    ("names", "asked"),
    [
        ("runtime inference_time bits_per_byte neg_log_likelihood nrmse toxicity LPIPS loss2", True),
        ("test_neg_log_loss error_free no_error ms_marco_ndcg MS-SSIM FAIL_TO_PASS cost_savings on_time", False),
    ],
)
def test_a_name_is_read_as_a_whole(names, asked):
    for name in names.split():
        with pytest.raises(cp.InputError, match="lower is better") if asked else nullcontext():
            assert cp.evaluate(values=name, data={name: np.arange(30.0)}, worst=3).rows == 30
