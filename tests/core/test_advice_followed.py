"""Advice can be followed: what it names is accepted, is not already in use, and is a flag for the command."""

import re

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cases import CASES, case, command
from scipy.special import expit, logit
from sklearn.tree import DecisionTreeClassifier
from test_findings import FAULTS, GROUP, PROBA, TRUTH

import calipers as cp
from calipers.cli.main import run
from calipers.render.wording import as_flags

BOLD, RARE = expit(2 * logit(PROBA)), np.random.default_rng(3).random(3000) < PROBA / 8
LABELS, LOW = np.c_[RARE, RARE[::-1]], np.c_[PROBA, PROBA[::-1]] / 8
SURE, JUDGED = np.maximum(BOLD, 1 - BOLD), np.where(GROUP < 3, TRUTH, np.nan)
INPUTS = {
    **FAULTS,
    **{name: case(name) for name in CASES},
    "reversed labels": {"truth": TRUTH, "pred": PROBA < 0.5},
    "reversed, positive named": {"truth": TRUTH, "proba": 1 - PROBA, "positive": 1},
    "reversed multilabel": {"truth": LABELS, "proba": 1 - LOW},
    "unflagged": {"truth": RARE, "proba": PROBA / 8},
    "unflagged labels": {"truth": LABELS, "proba": LOW},
    "unflagged, judged": {"truth": np.where(GROUP < 3, RARE, np.nan), "proba": PROBA / 8, "proxy": RARE},
    "unflagged, in folds": {"truth": RARE, "proba": PROBA / 8, "fold": GROUP},
    "scores alone": {"truth": TRUTH, "score": PROBA * 9},
    "confidence as proba": {"truth": TRUTH, "proba": SURE},
    "confidence": {"truth": TRUTH, "pred": PROBA > 0.5, "confidence": SURE.round(1)},
    "confidence, no skill": {"truth": TRUTH, "pred": PROBA > 0, "confidence": SURE},
    "confidence of classes": {"truth": GROUP, "pred": np.where(TRUTH, GROUP, 0), "confidence": SURE.round(1)},
    "infinite logits": {"truth": TRUTH, "logits": np.where(GROUP == 0, np.inf, logit(PROBA))},
    "hard scores and labels": {"truth": TRUTH, "pred": PROBA > 0.5, "proba": PROBA.round()},
    "worst asked for": {"truth": TRUTH, "proba": PROBA.round(), "worst": 3},
    "judged and bold": {"truth": JUDGED, "proba": BOLD, "proxy": TRUTH},
    "judged and rounded": {"truth": JUDGED, "proba": PROBA.round(), "proxy": TRUTH},
    "rounded, in folds": {"truth": TRUTH, "proba": PROBA.round(), "fold": GROUP},
}
COLUMNS = {"truth", "pred", "proba", "logits", "score", "confidence", "values"}


def advice(report):
    return " ".join([report.verdict, *(found.message for found in report.findings), *report.notes])


def followed(given, name, value, report):
    """The arguments of a user who does as they are told."""
    scores = next((role for role in ("proba", "score", "logits") if role in given), None)
    others = {role: column for role, column in given.items() if role != scores}
    if value:
        return given | {name: value.strip('"')}
    if name == "logits":
        return others | {"logits": logit(np.clip(given[scores], 1e-9, 1 - 1e-9))}
    if name == "proba":
        return others | {"proba": expit(given[scores])}
    if name in ("pred", "confidence"):
        labels = {"pred": given.get("pred", np.asarray(given[scores]) > 0.7)}
        return others | labels | ({"confidence": given[scores]} if name == "confidence" else {})
    labels = list(report.classes.labels)
    if name in ("positive", "classes"):
        return given | {name: labels[0] if name == "positive" else labels[::-1]}
    return given | {name: {"threshold": 0.1, "worst": 5, "weight": np.ones(len(given.get("truth", ())))}[name]}


def streamed(**given):
    evaluator = cp.Evaluator(**{name: value for name, value in given.items() if name not in COLUMNS})
    evaluator.update(**{name: value for name, value in given.items() if name in COLUMNS})
    return evaluator.report()


def compared(**given):
    twice = {role: {"a": column, "b": column} for role, column in given.items() if role in COLUMNS - {"truth"}}
    return cp.compare(**given | twice).models["b"]


def in_dask(**given):
    frame = pd.DataFrame({role: column for role, column in given.items() if role in COLUMNS})
    with dask.config.set(scheduler="synchronous"):
        return cp.evaluate(**given | {role: role for role in frame}, data=dd.from_pandas(frame, npartitions=2))


def follow(evaluate, given, report):
    said = advice(report)
    for option, value in set(re.findall(r"`(\w+)=([^`]*)`", said)):
        assert option not in given or (option == "threshold" and value.strip('"') != given[option])
        evaluate(**followed(given, option, value, report))
    return said


@pytest.mark.parametrize("evaluate", [compared, in_dask])
@pytest.mark.parametrize("name", ["unflagged", "scores alone", "confidence as proba", "hard scores and labels"])
def test_advice_holds_in_a_comparison_and_in_dask(name, evaluate):
    assert "=`" in follow(evaluate, INPUTS[name], evaluate(**INPUTS[name]))


@pytest.mark.parametrize("train", [True, False])
def test_advice_holds_in_cross_validate(train):
    def fitted(**given):
        tree = DecisionTreeClassifier(random_state=0)
        return cp.cross_validate(tree, PROBA[:, None], RARE, cv=2, repeats=1, train=train, **given)

    said = follow(fitted, {}, fitted())
    assert "=`" in said and "real scores" not in said and "rounding" not in said


@pytest.mark.parametrize("name", INPUTS)
def test_each_option_that_advice_names_is_accepted_and_new(name):
    given = INPUTS[name]
    for evaluate in (cp.evaluate, streamed)[: 1 + (set(given) <= COLUMNS)]:
        report = evaluate(**given)
        said = follow(evaluate, given, report)
        if "them with `cp.calibrate`" in said and evaluate is cp.evaluate:
            kept = {role: column for role, column in given.items() if role in COLUMNS - {"pred"}}
            fix = cp.calibrate(**kept)
            assert not any("cp.calibrate" in advice(each) for each in fix.comparison.models.values())
        assert not re.search(r"`|cp\.\w", as_flags(said))


def test_the_command_gives_advice_as_flags(tmp_path):
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.c_[TRUTH, BOLD.round(1)], delimiter=",", header="label,proba", comments="")
    printed = " ".join(command("report", path, "-o", tmp_path / "page.html").stdout.split())
    assert all(words in printed for words in ("--logits", "--worst", "with calipers calibrate before"))
    assert "`" not in printed and "cp.calibrate" not in printed + (tmp_path / "page.html").read_text()


def test_a_fold_column_is_pointed_out_only_where_folds_are_taken(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("label,proba,fold,judge\n" + "1,0.4,0,1\n0,0.1,1,0\n,0.2,1,0\n1,0.3,1,1\n0,0.2,0,0\n" * 20)
    given = {"truth": "label", "proba": "proba", "data": path}
    assert "`fold=" in advice(cp.evaluate(**given, missing="drop"))
    assert "`fold=" not in advice(cp.evaluate(**given, proxy="judge"))
    assert "`fold=" not in cp.calibrate(**given, missing="drop").to_text(all=True)
    assert "--fold" not in command("summarize", path, "--missing", "drop", "-o", tmp_path / "a.calipers").stderr
    shown = command("report", tmp_path / "a.calipers")
    assert "--threshold f1 when you summarize the rows." in " ".join(shown.stdout.split()) and not shown.stderr


def test_a_saved_result_names_only_the_flags_that_it_shows(tmp_path, capsys):
    models = {"old": PROBA, "a": PROBA**1.01, "b": PROBA**1.02, "c": PROBA**1.03, "rounded": PROBA.round()}
    cp.compare(TRUTH, proba=models).save(path := tmp_path / "saved.json")
    assert run(["report", str(path)]) == 0 and not capsys.readouterr().err
    assert run(["compare", str(path), "--all", "--margin", "roc_auc=0.01"]) == 1
    assert "--logits" in (error := capsys.readouterr().err) and "evaluate the predictions again" in error
