"""What is assumed of an input is checked against its rows: right, or refused with the argument that settles it."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from cases import assert_same, assert_values, codes
from scipy.special import expit, logit, softmax

import calipers as cp
from calipers.execution import accumulator
from calipers.inputs import classes as class_rules
from calipers.render.wording import as_flags

RNG = np.random.default_rng(0)


def model(classes, rows=600, skill=2.0, rng=RNG, shares=None):
    truth = rng.choice(classes, rows, p=shares)
    prior = 0 if shares is None else np.log(shares)
    return truth, softmax(prior + skill * np.eye(classes)[truth] + rng.normal(size=(rows, classes)), axis=1)


K, P = model(3)
DOZEN, P12 = model(12, skill=3)
RARE, P_RARE = model(3, 3000, 1, shares=[0.94, 0.03, 0.03])
Y = RNG.integers(0, 2, 600)
S = expit(2 * Y - 1 + RNG.normal(size=600))
AUC = sk.roc_auc_score(Y, S)
GRADES = np.array(["low", "mid", "high"])
AS_TEXT = np.argsort(np.arange(12).astype(str))
HOT = np.eye(3, dtype=int)[K]
RIGHT = {"accuracy": (P.argmax(1) == K).mean(), "log_loss": sk.log_loss(K, P)}


def refusal(**given):
    with pytest.raises(cp.InputError) as caught:
        cp.evaluate(**given)
    return str(caught.value)


def orders_in(message):
    return [ast.literal_eval(order) for order in re.findall(r"`classes=(\[.*?\])`", message)]


MISORDERED = {
    "text order": (DOZEN.astype(str), P12[:, AS_TEXT], AS_TEXT.tolist()),
    "saved column numbers": (DOZEN, pd.DataFrame(P12[:, AS_TEXT]).rename(columns=str), AS_TEXT.tolist()),
    "numbers within text": (np.char.add("c", DOZEN.astype(str)), P12, [f"c{k}" for k in range(12)]),
    "ordered categorical": (pd.Categorical.from_codes(K, GRADES, ordered=True), P, GRADES.tolist()),
    "two of twelve swapped": (DOZEN, P12[:, [1, 0, *range(2, 12)]], [1, 0, *range(2, 12)]),
    "rare classes swapped": (RARE, P_RARE[:, [0, 2, 1]], [0, 2, 1]),
    "two columns": (Y, np.c_[S, 1 - S], [1, 0]),
    "two words": (np.array(["spam", "ham"])[Y], np.c_[1 - S, S], ["spam", "ham"]),
    "names that say nothing": (GRADES[K], pd.DataFrame(P, columns=["x", "y", "z"]), GRADES.tolist()),
}


@pytest.mark.parametrize("name", MISORDERED)
@pytest.mark.parametrize("role", ["proba", "logits"])
def test_a_contradicted_order_is_refused_with_the_one_that_fits(name, role):
    truth, proba, order = MISORDERED[name]
    given = {"truth": truth, role: proba if role == "proba" else np.log(proba)}
    fitting, assumed = orders_in(refusal(**given))
    assert fitting == order
    assert cp.evaluate(**given, classes=fitting)["roc_auc"].value > 0.7
    assert cp.evaluate(**given, classes=assumed).rows == len(truth)  # what is stated is never overruled


def test_an_order_is_checked_beside_labels_clusters_and_other_models():
    assert "classes=" in refusal(truth=GRADES[K], pred=GRADES[P.argmax(1)], proba=P)
    assert "classes=" in refusal(truth=Y, pred=S > 0.5, proba=np.c_[S, 1 - S])
    assert "classes=" in refusal(truth=GRADES[K], proba=P, cluster=np.arange(600) % 20)
    assert "classes=" in refusal(truth=DOZEN, proba=P12[:, AS_TEXT], task="binary", positive=2)
    assert "classes=" in refusal(truth=[[GRADES[k]] + ["low"] * (k == 1) for k in K.tolist()], proba=P * 0.9)
    assert cp.evaluate(DOZEN, proba=P12, task="binary", positive=2)["roc_auc"].value > 0.9
    with pytest.raises(cp.InputError, match='of "new"'):
        cp.compare(K, proba={"old": P, "new": P[:, ::-1]})


@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
def test_the_order_that_is_named_for_multilabel_scores_is_used(names):
    truth = pd.DataFrame(HOT | (RNG.random((600, 3)) < 0.1), columns=GRADES)
    given = {"truth": truth, "proba": pd.DataFrame(P[:, ::-1], columns=names)}
    right = sk.roc_auc_score(truth, P)
    assert_values(cp.evaluate(**given, classes=orders_in(refusal(**given))[0]), roc_auc=right)
    assert_values(cp.evaluate(truth, proba=pd.DataFrame(P[:, ::-1], columns=["p_hi", "p_mi", "p_lo"])), roc_auc=right)


def test_a_dozen_rows_are_enough_for_the_order_of_text():
    assert "classes=" in refusal(truth=np.arange(12), proba=np.eye(12)[:, AS_TEXT])


def test_the_command_names_the_order_as_its_flag():
    assert "--classes=low,mid,high" in as_flags(refusal(truth=GRADES[K], proba=P))


def test_columns_named_in_full_and_reversed_scores_are_not_refused():
    assert cp.evaluate(GRADES[K], proba=pd.DataFrame(P, columns=GRADES[::-1]))["accuracy"].value < 0.4
    assert "inverted-scores" in codes(cp.evaluate(K, score=-P))
    assert "inverted-scores" in codes(cp.evaluate(Y, proba=1 - S))


@pytest.mark.parametrize(
    "labels, names",
    [
        (["negative", "positive", "neutral"], ["prob_neg", "prob_pos", "prob_neu"]),
        (["negative", "positive", "neutral"], ["p_neg", "p_pos", "p_neutral"]),
        (["NEG", "POS", "NEU"], ["negativeProb", "positiveProb", "neutralProb"]),
        ([0, 1, 2], ["2", "3", "4"]),
    ],
)
def test_short_names(labels, names):
    assert_values(cp.evaluate(np.array(labels)[K], proba=pd.DataFrame(P, columns=names)), **RIGHT)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"], ["negative", "positive"], [-1, 1]])
def test_columns_called_pos_and_neg(labels):
    frame = pd.DataFrame({"label": np.array(labels)[Y], "prob_pos": S, "prob_neg": 1 - S})
    assert_values(cp.evaluate(data=frame), roc_auc=AUC)
    assert_values(cp.evaluate(data=frame[:6]), brier=np.mean((S - Y)[:6] ** 2))
    assert_values(cp.evaluate(data=frame, proba="prob_neg"), roc_auc=AUC)


def test_a_lone_column_called_0():
    assert "`positive=1`" in refusal(truth=Y, proba=pd.Series(S, name="0"))
    assert "`positive=1`" in refusal(truth=Y[:8], proba=pd.Series(S[:8], name="0"))
    assert_values(cp.evaluate(Y, proba=pd.Series(S, name="0"), positive=1), roc_auc=AUC)
    assert_values(cp.evaluate(Y, proba=pd.Series(1 - S, name="0")), roc_auc=AUC)
    for name in ("p0", "prob_neg"):
        assert "`positive=1`" in refusal(truth=Y, proba=pd.Series(S, name=name))
        assert_values(cp.evaluate(Y, proba=pd.Series(S, name=name), positive=0), roc_auc=1 - AUC)


@pytest.mark.parametrize(
    "given",
    [
        {"proba": P},
        {"pred": P},
        {"logits": np.log(P) + 3},
        {"pred": P.argmax(1)},
        {"pred": P.argmax(1), "proba": P},
        {"pred": np.eye(3)[P.argmax(1)], "proba": P},
    ],
    ids=lambda given: "+".join(given),
)
@pytest.mark.parametrize("named", [False, True])
def test_a_one_hot_truth_is_multiclass(given, named):
    report = cp.evaluate(pd.DataFrame(HOT, columns=GRADES) if named else HOT, **given)
    assert report.task == "multiclass"
    assert_values(report, **{name: value for name, value in RIGHT.items() if name in report})


def test_one_hot_columns_follow_their_names():
    truth = pd.get_dummies(GRADES[K], prefix="is")
    assert_values(cp.evaluate(truth, proba=pd.DataFrame(P, columns=GRADES).add_prefix("p_")), **RIGHT)
    assert_values(cp.evaluate(truth, GRADES[P.argmax(1)]), accuracy=RIGHT["accuracy"])
    assert_values(cp.evaluate(truth, proba=P, classes=orders_in(refusal(truth=truth, proba=P))[0]), **RIGHT)
    numbered = cp.evaluate(pd.DataFrame(HOT, columns=GRADES), P.argmax(1), task="multiclass")
    assert_values(numbered, accuracy=RIGHT["accuracy"])
    assert_values(cp.evaluate(np.eye(2)[Y], proba=S), roc_auc=AUC)
    assert "not one of the classes" in refusal(truth=HOT, pred=P.argmax(1) + 1)


def test_a_matrix_stays_multilabel_where_anything_says_so():
    two_on_a_row = np.r_[HOT[:-1], [[1, 1, 0]]]
    for truth, given in (
        (HOT, {"proba": P * 0.8}),
        (HOT, {"proba": P, "task": "multilabel"}),
        (HOT, {"logits": P, "threshold": 0.4}),
        (two_on_a_row, {"proba": P}),
    ):
        assert cp.evaluate(truth, **given).task == "multilabel"


PADDED = np.where(np.arange(600) % 3, K, -100)
REFUSED = {
    "padding": ({"truth": PADDED, "pred": K}, "`ignore=-100`", {"ignore": -100}),
    "padding on both sides": ({"truth": PADDED, "pred": PADDED}, "`ignore=-100`", {"classes": [-100, 0, 1, 2]}),
    "padding with scores": ({"truth": PADDED, "proba": P}, "`ignore=-100`", {"ignore": -100}),
    "padding with a lone score": ({"truth": np.where(K, Y, -100), "proba": S}, "`ignore=-100`", {"ignore": -100}),
    "padding with soft pred": ({"truth": np.where(K, Y, -100), "pred": S}, "`ignore=-100`", {"ignore": -100}),
    "void pixels": ({"truth": np.where(Y, K, 255), "pred": K}, "`ignore=255`", {"ignore": 255}),
    "unlabelled": ({"truth": np.where(Y, K, -1), "pred": K}, "`ignore=-1`", {"ignore": -1}),
    "unlabelled with scores": ({"truth": np.where(Y, K, -1), "proba": P}, "`ignore=-1`", {"ignore": -1}),
    "detector": ({"truth": Y, "pred": 1 - 2 * Y}, "pred == -1", {"task": "multiclass"}),
    "signs": ({"truth": 2 * Y - 1, "pred": Y}, "two ways", {"task": "multiclass"}),
    "mask": ({"truth": 255 * Y, "pred": Y}, "two ways", {"classes": [0, 1, 255]}),
    "from one": ({"truth": K + 1, "pred": P.argmax(1)}, "another start", {"task": "multiclass"}),
    "ratings": ({"truth": Y, "pred": (10 * S).round()}, "`score=`", {"task": "multiclass"}),
    "logits": ({"truth": Y, "pred": logit(S)}, "`logits=`", {"task": "regression"}),
    "a matrix of logits": ({"truth": HOT, "pred": np.log(P)}, "`logits=`", {"task": "regression"}),
    "signs and probabilities": ({"truth": 2 * Y - 1, "pred": S}, "`proba=`", {"task": "binary"}),
    "signs and margins": ({"truth": 2 * Y - 1, "pred": logit(S)}, "`score=`", {"task": "regression"}),
    "one and two": ({"truth": Y + 1, "pred": S}, "`proba=`", {"task": "regression"}),
    "swapped": ({"truth": S, "pred": Y}, "swapped", {"task": "regression"}),
    "swapped logits": ({"truth": logit(S), "pred": Y}, "swapped", {"task": "regression"}),
    "swapped matrices": ({"truth": P, "pred": HOT}, "swapped", {"task": "regression"}),
    "swapped classes": ({"truth": P, "pred": K}, "swapped", None),
    "swapped words": ({"truth": S, "pred": GRADES[Y]}, "swapped", None),
    "soft labels": ({"truth": S, "proba": S}, "Soft labels are not supported", None),
    "soft rows": ({"truth": P, "proba": P}, "Soft labels are not supported", None),
    "acceptable answers": (
        {"truth": [["a", "b"], ["c"]] * 300, "pred": ["a", "c"] * 300},
        "acceptable answers",
        {"task": "multilabel"},
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_contradicted_task_is_refused_and_an_argument_settles_it(name):
    given, words, settled = REFUSED[name]
    assert words in refusal(**given)
    assert settled is None or cp.evaluate(**given, **settled).rows >= 250


@pytest.mark.parametrize(
    "given",
    [
        {"truth": GRADES[K], "proba": P},
        {"truth": RARE[:2000], "proba": P_RARE[:2000, [0, 2, 1]]},
        {"truth": Y, "proba": np.c_[S, 1 - S]},
        *(REFUSED[name][0] for name in ("padding", "detector", "from one", "signs and margins", "swapped")),
    ],
)
def test_a_stream_a_saved_summary_and_files_are_refused_alike(given, monkeypatch, tmp_path):
    monkeypatch.setattr(accumulator, "FIRST_WAIT", 2000)
    monkeypatch.setattr(accumulator, "LATER_WAIT", 1000)
    expected, running = refusal(**given), cp.Evaluator()
    for number, rows in enumerate(np.array_split(np.arange(len(given["truth"])), 4)):
        part = {role: values[rows] for role, values in given.items()}
        running.update(**part)
        pd.DataFrame({role: values.tolist() for role, values in part.items()}).to_parquet(
            tmp_path / f"{number}.parquet"
        )
    from_files = refusal(data=tmp_path, **{role: role for role in given})
    assert re.sub(r'column "(\w+)"( of \S+)?', r"\1", from_files) == expected
    running.save(tmp_path / "saved")
    for stream in (running, cp.Evaluator.load(tmp_path / "saved")):
        with pytest.raises(cp.InputError, match=re.escape(expected)):
            stream.report()


def test_dask_partitions_are_judged_together():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame(P, columns=["x", "y", "z"]).assign(label=GRADES[K])
    with dask.config.set(scheduler="synchronous"):  # no partition has enough rows to show it
        found = refusal(data=frames.from_pandas(rows[:120], 6), proba="x,y,z")
    assert found == refusal(data=rows[:120], proba="x,y,z")


def test_a_summary_saved_before_the_checks_still_reports(tmp_path):
    from dataclasses import replace

    running = cp.Evaluator().update(Y, logit(S))
    running._accumulator.profile = replace(running._accumulator.profile, guarded=False)
    running.save(tmp_path / "old")
    assert cp.Evaluator.load(tmp_path / "old").report().task == "regression"


def test_one_hot_rows_in_streams_and_files(monkeypatch, tmp_path):
    monkeypatch.setattr(accumulator, "FIRST_WAIT", 2000)
    cp.Evaluator().update(HOT[:300], proba=P[:300]).save(tmp_path / "saved")
    running = cp.Evaluator.load(tmp_path / "saved").update(HOT[300:], proba=P[300:])
    assert_same(running.report().metrics, cp.evaluate(K, proba=P).metrics)
    with pytest.raises(cp.InputError, match="`task=`"):
        running.update([[1, 1, 0]], proba=[[0.5, 0.4, 0.1]])
    pd.DataFrame({"label": HOT.tolist(), "proba": P.tolist()}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"label": [[1, 1, 0]], "proba": [[0.5, 0.4, 0.1]]}).to_parquet(tmp_path / "1.parquet")
    assert cp.evaluate(data=[tmp_path / "0.parquet", tmp_path / "1.parquet"]).task == "multilabel"


def test_a_score_that_is_named_is_a_score(tmp_path):
    frame = pd.DataFrame({"label": Y, "score": 0.5 + S / 2})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in (frame, tmp_path / "rows.csv"):
        assert "confidence=" in refusal(data=data)
        assert_values(cp.evaluate(data=data, score="score"), roc_auc=AUC)
        assert_values(cp.evaluate("label", data=data), roc_auc=AUC)
    frame["pred"] = S > 0.5
    assert "confidence=" in refusal(data=frame)
    assert_values(cp.evaluate(data=frame, pred="pred", score="score"), roc_auc=AUC)


def test_too_many_classes_are_refused_on_both_sides_together(monkeypatch):
    monkeypatch.setattr(class_rules, "MOST_CLASSES", 50)
    assert "limit on classes" in refusal(truth=np.arange(40), pred=np.arange(40) + 20, task="multiclass")
    assert "limit on classes" in refusal(truth=np.ones((2, 51)), pred=np.ones((2, 51)))
    assert "limit on classes" in refusal(truth=[0, 1], logits=np.ones((2, 51)))


def well_formed(rng):
    """A weak or useless model on sound input, of any shape and size."""
    classes, rows = int(rng.choice([2, 2, 3, 4, 6, 12, 30])), int(rng.choice([8, 20, 60, 200, 1000, 5000]))
    shares = rng.dirichlet(np.full(classes, rng.choice([0.5, 50]))) * 0.98 + 0.02 / classes
    truth, proba = model(classes, rows, rng.choice([0, 0, 0.1, 0.5]), rng, shares)
    truth = (
        rng.permutation(np.r_[np.arange(classes), truth[classes:]])
        if rng.random() < 0.5 < rows / classes / 2
        else truth
    )
    if rng.random() < 0.2:
        proba = np.eye(classes)[proba.argmax(1)] if rng.random() < 0.5 else np.tile(proba[0], (rows, 1))
    seen = len(set(truth)) == classes
    names = np.array([f"class {k:02}" for k in range(classes)]) if seen else np.arange(classes)
    task = {"task": "multiclass"} if classes > 20 else {}
    yield {"truth": truth.astype(str) if classes <= 10 else truth, "proba": proba}  # "10" would fit two orders
    yield {"truth": names[truth], "logits": np.log(proba + 1e-9), "pred": names[proba.argmax(1)]}
    yield {"truth": np.eye(classes)[truth], "proba": proba}
    yield {"truth": truth + 1, "pred": proba.argmax(1) + 1, **task}
    yield {"truth": truth == 0, "proba": pd.Series(1 - proba[:, 0], name="prob_neg")}
    yield {"truth": rng.normal(size=rows), "pred": rng.choice([0, 1]) * rng.random(rows)}
    if seen:
        yield {"truth": truth, "proba": proba, "task": "binary", "positive": 1}


def test_weak_and_useless_models_are_not_refused():
    rng = np.random.default_rng(1)
    for _ in range(120):
        for given in well_formed(rng):
            options = {name: given.pop(name) for name in ("task", "positive") if name in given}
            assert cp.Evaluator(**options).update(**given)._accumulator.finish().profile.rows == len(given["truth"])


@pytest.mark.parametrize(
    "pair",
    [("yes", "Yes."), ("yes", '"yes"'), ("yes", "**yes**"), ("yes", "ｙｅｓ"), ("是", "是。"), ("not spam", "not_spam"),
     ("US", "U.S."), ("yes", "(yes)"), (1, "１"), ("ｶﾅ", "カナ")],
)  # fmt: skip
def test_labels_that_differ_by_punctuation_or_width_lead_the_report(pair):
    report = cp.evaluate([pair[0], "other"] * 30, [pair[1], "other"] * 30)
    assert (report.findings[0].code, report.findings[0].evidence["share"]) == ("label-spelling", 0.5)
    assert report.verdict.startswith("Check the labels first")


@pytest.mark.parametrize(
    "labels",
    [["A", "A-", "A+", "A*"], ["C", "C#", "C++"], [".", ",", "''", ":"], ["1.5", "15", "-15", "1-5", ".5", "5"]],
)
def test_labels_that_differ_on_purpose(labels):
    assert "label-spelling" not in codes(cp.evaluate(labels * 5, labels * 5))


def test_free_text_answers_lead_the_report():
    answers = [f"I think it is {GRADES[k]}, for reason {row}" if row % 2 else GRADES[k] for row, k in enumerate(K)]
    report = cp.evaluate(GRADES[K], answers)
    first = report.findings[0]
    assert (first.code, first.evidence["count"], first.evidence["share"]) == ("stray-labels", 300, 0.5)
    assert report.verdict.startswith("Check the labels first")
    assert "stray-labels" not in codes(cp.evaluate(GRADES[K], np.where(Y, GRADES[K], "unsure")))


def test_minus_one_beside_two_predicted_classes_is_refused():
    rng = np.random.default_rng(0)
    pred, padded = rng.integers(0, 2, 300), rng.random(300) < 0.3
    truth = np.where(padded, -1, pred)
    with pytest.raises(cp.InputError, match="ignore=-1"):
        cp.evaluate(truth, pred)
    assert cp.evaluate(truth, pred, ignore=-1)["accuracy"].value == 1
    assert cp.evaluate(truth, pred, classes=[-1, 0, 1])["accuracy"].value == pytest.approx(1 - padded.mean())


@pytest.mark.parametrize(("mark", "centre", "spread"), [(-100, 0, 1), (-999, 5e4, 5e3), (-9999, -20, 10)])
def test_a_code_for_no_value_in_a_regression_is_refused(mark, centre, spread):
    values, padded = np.random.default_rng(0).normal(centre, spread, 300), np.arange(300) % 50 == 0
    truth, pred = np.where(padded, mark, values), values + 0.5
    running = cp.Evaluator().update(truth[:120], pred[:120]).update(truth[120:], pred[120:])
    for job in (lambda: cp.evaluate(truth, pred), running.report):
        with pytest.raises(cp.InputError, match=f"ignore={mark}"):
            job()
    assert cp.evaluate(truth, pred, ignore=mark)["mae"].value == pytest.approx(0.5)
    assert cp.evaluate(truth, pred, task="regression").rows == 300


def test_a_total_loss_among_other_losses_is_a_value():
    returns = np.random.default_rng(0).normal(0, 50, 500).clip(-100)
    assert (returns == -100).sum() > 1 and cp.evaluate(returns, returns / 2).rows == 500


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("mark", "rows"), [(-9999, 1), (-999.9, 5), (-99.9, 5), (-32768, 5), (-999.25, 5)])
def test_the_codes_of_instruments_are_refused_even_on_one_row(mark, rows, dtype):
    values = np.random.default_rng(0).normal(10, 5, 200)
    truth = np.r_[[mark] * rows, values[rows:]].astype(dtype)
    with pytest.raises(cp.InputError, match=f"on {rows} row(.|\\n)*`ignore={mark}`"):
        cp.evaluate(truth, values)
    assert cp.evaluate(truth, values, ignore=mark).rows == 200 - rows


def test_a_total_loss_that_the_model_foresees_is_a_value():
    returns = np.array([-100, -100, 20, 35.5, -10])
    assert cp.evaluate(returns, returns * 0.8)["mae"].value == pytest.approx(np.abs(returns).mean() * 0.2)
    for filled in (-100, 0):  # as padded predictions are
        with pytest.raises(cp.InputError, match="ignore=-100"):
            cp.evaluate(returns, np.where(returns == -100, filled, returns + 1))


def test_a_code_among_near_values_is_a_value():
    signal = np.array([-99, -99, -90, -92.5, -91])
    assert cp.evaluate(signal, signal + 1)["mae"].value == 1


def test_minus_one_is_a_class_if_it_has_scores_or_the_task_needs_it():
    truth = np.resize([-1, 0, 0, 1, 1], 200)
    pred = truth.clip(0)
    proba = np.array([[0.2, 0.7, 0.1], [0.1, 0.1, 0.8]])[pred]
    for more in ({"proba": proba}, {"task": "multiclass"}):
        assert cp.evaluate(truth, pred, **more)["accuracy"].value == 0.8


@pytest.mark.parametrize(("mark", "rows"), [(9999, 8), (999, 2), (999.9, 5), (65535, 5), (999999, 3)])
def test_a_high_code_in_a_regression_is_refused(mark, rows):
    truth, error = np.random.default_rng(0).normal([[20], [0]], [[3], [1]], (2, 500))
    pred, marked = truth + error, np.where(np.arange(500) < rows, mark, truth)
    with pytest.raises(cp.InputError, match=rf"holds {mark:g} on {rows} row[\s\S]*ignore={mark:g}"):
        cp.evaluate(marked, pred)
    assert cp.evaluate(marked, pred, ignore=mark)["mae"].value == pytest.approx(np.abs(error[rows:]).mean())
    assert cp.evaluate(marked, pred, task="regression").rows == 500


def test_a_price_of_999_is_a_value():
    prices = np.append(np.linspace(5.5, 80, 199), [999, 999])
    assert "outliers-dominate" in str(cp.evaluate(prices[:-1], prices[:-1].clip(0, 80) + 1))  # one may be chance
    assert cp.evaluate(prices, prices * 0.9).rows == 201  # the model predicts it
    assert cp.evaluate(np.append(prices, 700), np.full(202, 40.5)).rows == 202  # another lies near
