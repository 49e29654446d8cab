"""Long tables give what the same predictions give side by side."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import assert_same, case
from pytest import approx
from scipy import stats

import calipers as cp

RNG = np.random.default_rng(0)


def stacked(models, **shared):
    """The first model's first row stays first, and the others are shuffled."""
    long = pd.concat([pd.DataFrame({"m": name, "v": list(own), **shared}) for name, own in models.items()])
    return long.iloc[np.append(0, 1 + RNG.permutation(len(long) - 1))].reset_index(drop=True)


def assert_same_comparison(found, expected):
    assert (found.reference, found.rows) == (expected.reference, expected.rows)
    for model, report in expected.models.items():
        assert_same(found.models[model].metrics, report.metrics)
    for model, gaps in expected.differences.items():
        assert_same(found.differences[model], gaps, ("value", "low", "high", "p"))


@pytest.mark.parametrize(
    "name, role",
    [
        ("binary logits", "logits"),
        ("multiclass probabilities", "proba"),
        ("multiclass labels", "pred"),
        ("multilabel", "proba"),
        ("regression", "pred"),
    ],
)
def test_any_role_of_prediction(name, role):
    given = case(name)
    truth, models = given["truth"], {"old": given[role], "new": np.roll(given[role], 1, axis=0)}
    weight = RNG.uniform(1, 2, 240)
    long = stacked(models, y=list(truth), w=weight, q=[f"q{n}" for n in range(240)])
    found = cp.compare("y", data=long, model="m", id="q", weight="w", **{role: "v"})
    assert_same_comparison(found, cp.compare(truth, weight=weight, **{role: models}))


def test_lists_of_labels():
    truth = [["a"], ["a", "b"], [], ["c"]] * 10
    models = {"old": [["a", "c"], ["b"], ["b"], []] * 10, "new": [["a"], ["b"], [], ["c"]] * 10}
    found = cp.compare("y", "v", data=stacked(models, y=truth, q=range(40)), model="m", id="q")
    assert_same_comparison(found, cp.compare(truth, models))


@pytest.mark.parametrize("source", ["arrays", "polars", "dicts", "stream", "csv", "jsonl", "shards"])
def test_repeated_ids_are_clustered_from_any_source(source, tmp_path):
    question = np.repeat(np.arange(30), 4)
    models = {name: RNG.random(120) < RNG.beta(1, 1, 30)[question] for name in ("1.10", "1.1")}
    long = stacked(models, q=question, g=question % 2)
    given = {"values": "v", "model": "m", "id": "q", "by": "g"}
    long.to_csv(tmp_path / "a.csv", index=False)
    long.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    long[:100].to_parquet(tmp_path / "0.parquet")
    long[100:].astype({"v": float}).to_parquet(tmp_path / "1.parquet")
    data = {
        "polars": pl.from_pandas(long),
        "dicts": long.to_dict("records"),
        "stream": pa.Table.from_pandas(long).to_reader(50),
        "csv": tmp_path / "a.csv",
        "jsonl": tmp_path / "a.jsonl",
        "shards": [tmp_path / "0.parquet", tmp_path / "1.parquet"],
    }.get(source)
    found = cp.compare(data=data, **given) if data is not None else cp.compare(**{k: long[c] for k, c in given.items()})
    expected = cp.compare(values=models, cluster=question, by={"g": question % 2})
    assert found.models["1.1"].clusters == 30 and found.rows == 120
    assert_same(found.models["1.1"].slices["g"][1], expected.models["1.1"].slices["g"][1])
    assert_same(found.differences["1.1"], expected.differences["1.1"], ("value", "low", "high", "p"), rel=0.02)
    assert any("4 rows of each id as samples" in note for note in found.models["1.1"].notes)


def test_ids_cluster_one_model_and_models_side_by_side():
    question, values = np.repeat(np.arange(30), 3), RNG.random((2, 90))
    assert cp.evaluate(values=values[0], id=question).metrics == cp.evaluate(values=values[0], cluster=question).metrics
    assert cp.evaluate(values=values[0], id=np.arange(90)).clusters is None
    assert cp.compare(values=dict(zip("ab", values, strict=True)), id=question).models["b"].clusters == 30


@pytest.mark.parametrize("samples", [(8, 1), (3, 2), (4, 6)])
def test_models_with_different_numbers_of_samples(samples):
    own = [RNG.normal(size=(50, k)) + np.arange(50)[:, None] / 20 for k in samples]
    ids = np.concatenate([np.repeat(np.arange(50), k) for k in samples])
    found = cp.compare(values=np.append(*own), id=ids, model=np.repeat(["a", "b"], [each.size for each in own]))
    assert [found.models[name]["mean"].value for name in "ab"] == approx([each.mean() for each in own])
    test, gap = stats.ttest_rel(own[1].mean(1), own[0].mean(1)), found.differences["b"]["mean"]
    assert (gap.p, gap.low, gap.high) == approx((test.pvalue, *test.confidence_interval()), rel=1e-3)


LONG = pd.DataFrame({"m": [*"aaabbb"], "q": [1, 2, 3, 3, 2, 1], "y": [0, 1, 1, 1, 1, 0], "v": [0, 1, 0, 1, 1, 0]})


def test_an_example_that_one_model_lacks_is_dropped_for_all_on_request():
    found = cp.compare(values="v", data=LONG.drop(4), model="m", id="q", missing="drop")
    assert [report["mean"].value for report in found.models.values()] == [0, 0.5]
    assert found.models["a"].left_out == {"missing": 1}


@pytest.mark.parametrize(
    "data, more, message",
    [
        (LONG.drop(4), {}, r'"b" lacks 1 id that another model has, such as 2 \(on row 1 .*\n.*missing="drop"'),
        (LONG.assign(y=[0, 1, 1, 0, 1, 0]), {}, r'"y" differs between "a" and "b" on 1 row .* row 2 .* row 3'),
        (LONG.assign(q=[1, None, 3, 3, 2, 1]), {}, "no id on 1 row, the first on row 1"),
        (LONG.assign(m=[*"aaabb", None]), {}, "missing value, on row 5"),
        (LONG.assign(v=[0, 1, 0, None, 1, 0]), {}, r'"v" for "b" has 1 missing value, on row 2 .* and row 3'),
        (LONG.assign(q=[1, 1, 1, 1, 1, 1]), {"cluster": "y"}, "samples of one example, but"),
        (LONG.assign(q=range(6)), {"missing": "drop"}, r"no rows to evaluate \(left out: 6 missing"),
        (LONG[:3], {}, "two or more models"),
        (LONG[:0], {}, "no rows"),
        (LONG, {"id": None}, "`model=` needs `id=`"),
    ],
)
def test_rows_that_cannot_be_paired(data, more, message):
    with pytest.raises(cp.InputError, match=message):
        cp.compare("y", "v", data=data, **{"model": "m", "id": "q"} | more)


def test_features_of_the_example_are_searched_and_a_models_own_are_not():
    length = RNG.random(2000)
    long = stacked({"a": RNG.random(2000) < 0.8, "b": length < 0.7}, q=range(2000), length=length)
    found = cp.compare(values="v", data=long.assign(latency=RNG.random(4000)), model="m", id="q", features="auto")
    assert "length" in found.models["b"].segments[0].rule and 'Left "latency" out' in " ".join(found.models["b"].notes)


def test_a_report_and_a_stream_hold_one_model():
    with pytest.raises(cp.InputError, match="names 2 models"):
        cp.evaluate(values="v", data=LONG, model="m", id="q")
    with pytest.raises(cp.InputError, match="holds one model"):
        cp.Evaluator(model="m")


def test_a_repeated_id_does_not_stand_in_for_a_lacking_one():
    rows = {"run": list("xxxyyy"), "task": list("abcabb"), "value": [1.0, 2, 3, 4, 5, 6]}
    with pytest.raises(cp.InputError, match='"y" lacks 1 id'):
        cp.compare(data=rows, values="value", model="run", id="task")
