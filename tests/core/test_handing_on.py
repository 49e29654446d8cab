"""Results for trackers, data frames and spreadsheets; other libraries' keywords; options that would do nothing."""

import csv
import io
import math
import posixpath
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from cases import case
from sklearn.metrics import roc_auc_score

import calipers as cp
from calipers.cli.main import run

RNG = np.random.default_rng(0)
P = RNG.random(200)
Y = (RNG.random(200) < P).astype(int)
SITE = np.arange(200) % 2
MODELS = {"old model": P.round(1), "new/v2": P}


def test_flat_has_finite_floats_and_their_intervals():
    report = cp.evaluate(Y, proba=P, threshold=1.0)
    defined = {f"val/{name}": found.value for name, found in report.metrics.items() if math.isfinite(found.value)}
    assert report.flat("val/") == defined and "val/precision" not in defined
    ranged = report.flat(intervals=True)
    assert (ranged["roc_auc_low"], ranged["roc_auc_high"]) == (report["roc_auc"].low, report["roc_auc"].high)
    assert all(type(value) is float and math.isfinite(value) for value in ranged.values())
    tuned = cp.evaluate(Y, proba=P, threshold="f1")
    assert tuned.flat()["cross_fitted/f1"] == tuned.cross_fitted["f1"].value != tuned.flat()["f1"]


def test_flat_names_suit_trackers_and_lose_nothing():
    groups = np.resize(["a b", "a/b", "a_b", "..", "<30", ">30", "é" * 300, "é" * 301], 240)
    report = cp.evaluate(**case("regression"), metrics="pinball(0.9)", by={"age (y)": groups})
    flat = report.flat(all=True)
    assert flat["pinball_0.9"] == report["pinball(0.9)"].value
    assert flat["slice/age_y/lt_30/mae"] == report.slices["age (y)"]["<30"]["mae"].value
    assert len(flat) == np.isfinite(report.to_pandas()["value"]).sum()
    for name in report.flat(intervals=True, all=True):
        assert re.fullmatch(r"[\w./-]{1,250}", name) and posixpath.normpath(name) == name


def test_a_comparison_gives_each_models_own_values():
    result = cp.compare(Y, proba=MODELS, by=np.arange(200) % 2)
    old, new = result.models.values()
    flat = result.flat()
    assert (flat["old_model/brier"], flat["new_v2/brier"]) == (old["brier"].value, new["brier"].value)
    assert flat["new_v2/difference/brier"] == result.differences["new/v2"]["brier"].value
    frame = result.to_pandas()
    assert list(frame) == result.to_table().column_names and set(frame.reference) == {"old model"}
    assert frame.value.tolist() == pytest.approx((frame.model_value - frame.reference_value).tolist(), nan_ok=True)
    row = frame.query("label == '1' and metric == 'brier'").iloc[0]
    assert (row.model_low, row.reference_high) == (
        new.slices["group"][1]["brier"].low,
        old.slices["group"][1]["brier"].high,
    )


def test_estimates_and_differences_as_numbers_and_text():
    estimate, gap = cp.Estimate(0.75, 0.6, 0.86), cp.Difference(0.25, -0.05, 0.5)
    assert (float(estimate), f"{estimate:.1%}", f"{estimate}") == (0.75, "75.0%", "0.75 (0.60 to 0.86)")
    assert (float(gap), f"{gap:+.1f}", str(gap)) == (0.25, "+0.2", "+0.25 (-0.05 to +0.50)")
    assert str(cp.Estimate(math.nan)) == "n/a" and repr(gap).startswith("Difference(value=0.25")


def test_reset_forgets_the_rows_and_keeps_the_options():
    running = cp.Evaluator(threshold=0.3, by="site")
    first = running.update(1 - Y, proba=P, by=SITE).report()
    kept = first.to_dict()
    second = running.reset().update(Y, proba=P, by=SITE).report()
    assert second == cp.Evaluator(threshold=0.3, by="site").update(Y, proba=P, by=SITE).report()
    assert first.to_dict() == kept and list(second.slices) == ["site"]


def recipe(words):
    page = (Path(__file__).parents[2] / "docs" / "handing-results-on.md").read_text(encoding="utf-8")
    return next(block for block in re.findall(r"(?ms)^```py\n(.*?)^```", page) if words in block)


@pytest.mark.parametrize("proba", [P, 1 - P])
def test_the_recipe_for_a_trainer(proba):
    names = dict.fromkeys(["model", "args", "train", "held_out"]) | {"cp": cp, "Trainer": lambda *_, **given: given}
    exec(recipe("Trainer("), names)
    logits = np.log(np.c_[1 - proba, proba]).astype(np.float32)
    logged = names["trainer"]["compute_metrics"](SimpleNamespace(label_ids=Y, predictions=logits))
    assert type(logged) is dict and logged["roc_auc"] == pytest.approx(roc_auc_score(Y, proba))


def test_the_recipe_for_a_pytorch_loop():
    torch = pytest.importorskip("torch")
    model, features = torch.nn.Linear(1, 2), torch.tensor(P[:, None] - 0.5, dtype=torch.float32)
    model.weight.data = torch.tensor([[9.0], [-9.0]])  # as a model that has not learnt yet can be: worse than guessing
    names = {"cp": cp, "torch": torch, "model": model, "epochs": 2, "n_classes": 2, "train_one_epoch": lambda _: None}
    names["held_out"] = list(zip(features.split(64), torch.tensor(Y).split(64), strict=True))
    exec(recipe("torch.no_grad"), names)
    right = model(features).argmax(dim=1).numpy() == Y
    assert names["report"].rows == 200 and float(names["report"]["accuracy"]) == pytest.approx(right.mean())


def test_an_option_that_turned_out_to_be_needless_is_said_to_be(tmp_path):
    days = np.datetime64("2026-01-01") + np.arange(200)
    assert "date order had no effect" in " ".join(str(cp.evaluate(Y, proba=P, time=days, date_order="dmy")).split())
    for proba, needless in ((P, True), (P.astype(str), False)):
        pd.DataFrame({"label": Y, "proba": proba}).to_parquet(path := tmp_path / "rows.parquet")
        assert ("decimal mark had no effect" in " ".join(cp.evaluate(data=path, decimal=".").notes)) == needless
    with pytest.raises(cp.InputError, match="`id=`"):
        cp.evaluate(Y, proba=P, id=np.arange(200), worst=0)
    assert "fbeta" in str(cp.evaluate(np.arange(200) % 3, SITE, beta=2))


def test_a_saved_csv_keeps_labels_as_text(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "007", "1e5", "3-4", "SEPT2", "1.10", "1234567890123456789"]
    labels = [*risky, "x;=1+1", "café", "12", "2026-01-05"]
    cp.evaluate(labels * 3, labels * 3).save(tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text(encoding="utf-8")
    found = {row["label"] for row in csv.DictReader(io.StringIO(text))}
    assert found == {"", *(f"'{label}" for label in risky), "x;'=1+1", "café", "12", "2026-01-05"}
    assert text[0] == "\ufeff" and pd.read_csv(tmp_path / "t.csv").columns[0] == "scope"


@pytest.mark.parametrize(
    "call, theirs, ours",
    [
        (cp.evaluate, "y_true", "`truth=`"),
        (cp.evaluate, "preds", "`pred=` or `proba=`"),
        (cp.evaluate, "average", "f1_macro"),
        (cp.evaluate, "treshold", "`threshold=`"),
        (cp.compare, "groups", "`cluster=`"),
        (cp.calibrate, "y_prob", "`proba=`"),
        (cp.evaluate_counts, "labels", "`classes=`"),
        (cp.Evaluator, "ignore_index", "`ignore=`"),
        (cp.Evaluator, "num_classes", "`classes=`"),
        (cp.Evaluator().update, "sample_weight", "`weight=`"),
        (cp.cross_validate, "estimator", "`estimators=`"),
        (cp.cross_validate, "scoring", "`metrics=`"),
        (cp.cross_validate, "random_state", "`seed=`"),
        (cp.compare_search, "refit", "`primary=`"),
        (cp.compare_reports, "metric", "`primary=`"),
        (cp.function_metric, "greater_is_better", "`lower_is_better=`"),
    ],
)
def test_other_libraries_keywords_lead_to_ours(call, theirs, ours):
    with pytest.raises(TypeError, match=f"'{theirs}'.*{ours}"):
        call(**{theirs: 1})


@pytest.mark.parametrize("name, option", [("roc_auc", "threshold"), ("f1", "beta"), ("recall", "costs")])
def test_a_scorer_refuses_what_would_not_change_it(name, option):
    with pytest.raises(cp.InputError, match=f"`{option}=` does not change {name}"):
        cp.scorer(name, **{option: {"fn": 5, "fp": 1} if option == "costs" else 0.3})


def test_a_scorer_names_our_keyword():
    with pytest.raises(cp.InputError, match="calls it `positive=`"):
        cp.scorer("f1", pos_label=1)


@pytest.mark.parametrize("option", [{"classes": {0: "cat", 1: "dog"}}, {"ignore": {"a": -1}}, {"class_axis": 1}])
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(cp.InputError, match=f"`{next(iter(option))}=`"):
        cp.evaluate(Y, proba=P, **option)
    with pytest.raises(cp.InputError, match="`classes=`"):
        cp.evaluate_counts([[1, 2], [3, 4]], classes={0: "cat", 1: "dog"})


@pytest.mark.parametrize(
    "words, named",
    [
        ("report a.csv --id id", "--worst"),
        ("report a.parquet --encoding cp1252", "--encoding does not apply"),
        ("report a.csv --plot-format svg", "--plots"),
        ("report a.csv --format json --methods", "--methods"),
        ("report a.csv --format json --thresholds", "--thresholds"),
        ("report both.json --thresholds", "one model's"),
        ("report a.csv --cluster id --cluster label", "given twice"),
        ("report a.csv --sample-weight id", "calls it --weight"),
        ("report a.csv --pos_label=1", "calls it --positive"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(words, named, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"id": range(200), "label": Y, "proba": P})
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    if "both" in words:
        cp.compare(Y, proba=MODELS).save("both.json")
    with pytest.raises(SystemExit, match="2"):
        sys.exit(run(words.split()))
    assert named in capsys.readouterr().err
