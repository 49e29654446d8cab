"""Files that could be misread without a word, through the whole of `evaluate`."""

import json

import pytest
from cases import assert_values
from reading import CLEAN, save

import calipers as cp

VALUES = "actual,predicted,region\n" + "".join(f"{n}.5,{n + 1},N\n" for n in range(10))


@pytest.mark.parametrize(
    "text, arguments, words",
    [
        ("actual,predicted,region\n1.5,2,N\n2.5,2,S\n4,4,Total\n", {}, "line 4"),
        (VALUES + "50,55,\n", {}, "line 12"),
        ('text\tlabel\tproba\n"Hello\t1\t0.9\nx\t0\t0.2\nbye"\t1\t0.7\nx\t0\t0.4\n', {}, "swallows the 2 rows"),
        ('text,label,proba\nx,0,0.1\n"Hello,1,0.9\nbye",1,0.7\n', {}, "line 3"),
        ("label,pred\ncat,cat\ndog,dog\ncat,dog\ndog,do", {}, "cut off"),
        ("label,pred\ncat,dog\npred,label\ndog,dog\n", {}, "repeated on line 3"),
        ("label,proba\n1,0.8\n0,0.25\n1,0.", {}, "cut off"),
        ("label,proba\na,1,0.8\nb,0,0.2\n", {}, "row names"),
        ("Churn,Label,Score\n1,1,0.9\n0,0,0.8\n1,0,0.6\n", {}, "confidence="),
        ("target,prediction,score\n1,1,0.9\n0,0,0.8\n1,0,0.6\n", {}, "confidence="),
        ("y,prediction_label,prediction_score\n1,1,0.9\n0,0,0.8\n", {"proba": "prediction_score"}, "confidence="),
        ("label,p0\n1,0.2\n0,0.7\n", {"proba": "p0", "positive": 1}, "named after"),
    ],
)
def test_refused(text, arguments, words):
    with pytest.raises(cp.InputError, match=words):
        cp.evaluate(data=save(text), **arguments)


@pytest.mark.parametrize(
    "text, arguments, expected",
    [
        ("film,label,proba\nAlien,0,0.1\nTotal Recall,1,0.7\n", {}, {"roc_auc": 1}),
        ('text,label,proba\n"a, b, c\nd",1,0.9\nx,0,0.2', {}, {"roc_auc": 1}),
        ("label,pred\ncat,cat\ncats,cats\ncats,cat", {}, {"accuracy": 2 / 3}),
        ('Actual,Predicted\n"$10,000.50",$9.50\n-$2.00,$3\n', {}, {"mae": 4998}),
        ("Actual;Predicted\n10,5 €;11 €\n2 €;3,5 €\n", {}, {"mae": 1}),
        ("label,pred\n1.1,1.10\n1.10,1.10\n1.1,1.1\n", {}, {"accuracy": 2 / 3}),
        ("label,pred\n1.1,1.10\n2.5,2.40\n", {}, {"mae": 0.05}),
        ("label,pred\ntrue,1\n1,TRUE\n0,false\nFalse,1\n", {}, {"accuracy": 0.75}),
        ("label,pred\na;b,a\nb,\na,a\n", {"task": "multilabel"}, {"hamming_loss": 2 / 6}),
        ("label,pred\n{'a'},set()\n{'b'},{'b'}\n", {}, {"hamming_loss": 1 / 4}),
        ("label,yes,no\n1,0.8,0.2\n0,0.3,0.7\n", {"proba": "yes,no"}, {"roc_auc": 1}),
        ("target,prediction_0_for_no_1_for_yes\n1,0.8\n0,0.3\n", {}, {"roc_auc": 1}),
    ],
)
def test_read(text, arguments, expected):
    assert_values(cp.evaluate(data=save(text), **arguments), **expected)


@pytest.mark.parametrize(
    "labels, column, positive",
    [
        (["spam", "not spam"], "prob_not_spam", "not spam"),
        (["spam", "not spam"], "prob_spam", "spam"),
        (["toxic", "non-toxic"], "prob_non_toxic", "non-toxic"),
        (["toxic", "clean"], "prob_not_toxic", "clean"),
        (["fraud", "ok"], "fraud_probability", "fraud"),
        (["yes", "no"], "prob_no", "no"),
        ([1, 0], "prob_0.0", 0),
        ([1, 0], "prediction_score_0", 0),
        ([1, 0], "score_0", 1),
        ([1, -1], "p_1", 1),
        ([1, -1], "p_-1", -1),
    ],
)
def test_the_class_that_a_column_is_named_after(labels, column, positive):
    assert cp.evaluate("label", proba=column, data={"label": labels, column: [0.2, 0.7]}).positive == positive


def test_sparks_json_vectors():
    rows = [{"label": n, "probability": {"type": 1, "values": [0.8 - n / 2, 0.2 + n / 2]}} for n in (0.0, 1.0)]
    assert_values(cp.evaluate(data=save("\n".join(map(json.dumps, rows)), "preds.json")), brier=0.065)


def test_files_without_ids_are_matched_by_position():
    plain = "".join(line.partition(",")[2] for line in CLEAN.splitlines(keepends=True))
    result = cp.compare(data=[save(plain, "old.csv"), save(plain.replace("0.4", "0.7"), "new.csv")])
    assert result.differences["new"]["roc_auc"].value == pytest.approx(1 / 9)
