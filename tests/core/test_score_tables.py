"""Tables of scores as benchmark tools and labelling rounds leave them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import command
from pytest import approx

import calipers as cp

RNG = np.random.default_rng(0)
STRICT = {"old": RNG.random(60) < 0.3, "new": RNG.random(60) < 0.6}


def samples(model):
    return [
        {"doc_id": at, "doc": {"even": at % 2 == 0}, "filter": name, "exact_match": float(score)}
        for name, scores in {"strict-match": STRICT[model], "flexible": np.ones(60)}.items()
        for at, score in enumerate(scores)
    ]


@pytest.fixture
def runs(tmp_path):
    for model in STRICT:
        (tmp_path / f"{model}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in samples(model)))
    return [str(tmp_path / f"{model}.jsonl") for model in STRICT]


@pytest.mark.parametrize("named", [{"id": "doc_id"}, {}])
def test_several_filters_are_not_averaged(runs, named):
    for call, data in [(cp.evaluate, runs[0]), (cp.compare, runs)]:
        with pytest.raises(cp.InputError, match=r'where="filter=(strict-match|flexible)"'):
            call(values="exact_match", data=data, **named)
    for data in (samples("old"), pd.DataFrame(samples("old")), pl.DataFrame(samples("old")).lazy()):
        with pytest.raises(cp.InputError, match="mix different measures"):
            cp.evaluate(values="exact_match", data=data, **named)
    found = cp.compare(values="exact_match", data=runs, where={"filter": "strict-match"}, **named)
    expected = cp.compare(values=STRICT).differences["new"]["mean"]
    assert (found.rows, found.differences["new"]["mean"].p) == (60, approx(expected.p))


def test_several_filters_in_partitions_of_their_own():
    import dask.dataframe as dd
    from pyarrow.dataset import dataset

    table = pd.DataFrame(samples("old")).drop(columns="doc")
    for container in (lambda rows: dd.from_pandas(rows, npartitions=2), lambda rows: dataset(pa.table(rows))):
        with pytest.raises(cp.InputError, match="mix different measures"):
            cp.evaluate(values="exact_match", data=container(table), id="doc_id")
        assert cp.evaluate(values="exact_match", data=container(table[:60]), id="doc_id").rows == 60


def test_models_cannot_share_true_values(runs):
    with pytest.raises(cp.InputError, match="true values of its own"):
        cp.compare(values="human", proxy="exact_match", data=runs, id="doc_id", truth_file=runs[0])


def test_a_filter_column_that_mixes_nothing(runs):
    table = pd.DataFrame(samples("old"))
    assert cp.evaluate(values="exact_match", data=table.assign(doc_id=range(120)), id="doc_id").rows == 120
    assert cp.evaluate(values="exact_match", data=runs[0], id="doc_id", by="filter").rows == 120
    assert cp.compare(values="exact_match", data=runs[0], id="doc_id", model="filter").rows == 60


def test_where_from_the_command(runs):
    flags = ["--where", "filter=strict-match", "--where", "doc.even=true", "--format", "json"]
    done = command("report", runs[0], "--values", "exact_match", *flags)
    assert json.loads(done.stdout)["metrics"]["mean"]["value"] == approx(STRICT["old"][::2].mean())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_where_with_a_truth(tmp_path, suffix):
    table = pd.DataFrame({"label": [0, 1, 1, 0, 7], "pred": [0, 1, 0, 0, None], "seed": [1.0, 2, 1, 2, 3]})
    getattr(table, f"to_{suffix}")(path := tmp_path / f"rows.{suffix}", index=False)
    report = cp.evaluate(data=path, where={"Seed": [1, 2]})
    assert (report.rows, report["accuracy"].value) == (4, 0.75)
    for where, message in [("seed=9", "such values as"), ("sed=1", "Did you mean"), ("seed>=1", "column and its")]:
        with pytest.raises(cp.InputError, match=message):
            cp.evaluate(data=path, where=where)


@pytest.mark.parametrize(
    "container", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, lambda rows: pl.DataFrame(rows).lazy()]
)
def test_dotted_names_in_memory(container):
    rows = [{"id": at, "scores": {"match": {"ok": bool(ok)}}} for at, ok in enumerate(STRICT["new"])]
    report = cp.evaluate(values="scores.match.ok", data=container([*rows, {"id": 60, "scores": None}]), missing="drop")
    assert (report.rows, report["mean"].value) == (60, approx(STRICT["new"].mean()))
    with pytest.raises(cp.InputError, match=r'Did you mean "scores\.match\.ok"'):
        cp.evaluate(values="scores.match.ko", data=container(rows))


@pytest.mark.parametrize("roles", [{"values": "human"}, {"truth": "human", "pred": "pred"}, {"truth": "human"}])
@pytest.mark.parametrize("words", [False, True])
def test_a_file_of_a_few_labels(tmp_path, roles, words):
    truth = RNG.random(900) < 0.6
    flips = {"human": 0, "judge": 0.1, "pred": 0.2}
    table = pd.DataFrame({name: (truth ^ (RNG.random(900) < share)).astype(int) for name, share in flips.items()})
    table = table.map(["no", "yes"].__getitem__) if words else table
    table = table.assign(id=range(900), site=np.arange(900) % 2)
    few = table.sample(120, random_state=0)
    table.drop(columns="human").to_csv(judged := tmp_path / "a.csv", index=False)
    few[["id", "human", "site"]].to_csv(labels := tmp_path / "b.csv", index=False)
    given = {**roles, "proxy": "judge", "by": "site", **({"positive": "yes"} if words else {})}
    expected = cp.evaluate(data=table.assign(human=few["human"]), **given)
    for files in ({"data": [judged, labels]}, {"data": [labels, judged]}, {"data": judged, "truth_file": labels}):
        found = cp.evaluate(id="id", **files, **given)
        assert (found.rows, found.proxy.rows) == (120, 900)
        ours, theirs = found[found.primary], expected[found.primary]
        assert (ours.value, ours.low) == approx((theirs.value, theirs.low))
    few.assign(id=few["id"] + 800)[["id", "human"]].to_csv(labels, index=False)
    with pytest.raises(cp.InputError, match="Every labelled row needs"):
        cp.evaluate(data=[judged, labels], id="id", **given)


def one_filter_after_another(examples, shift=0, ids=lambda numbers: numbers):
    numbers = np.r_[:examples, shift : shift + examples]
    return pa.table({"doc_id": ids(numbers), "filter": np.repeat(["strict", "flexible"], examples), "em": numbers % 2})


@pytest.mark.parametrize("ids", [lambda numbers: numbers + 2**60, lambda numbers: numbers.astype(str)])
@pytest.mark.parametrize("named", [{"id": "doc_id"}, {}])
@pytest.mark.parametrize(("remembered", "shift"), [(1000, 299), (50, 0)])
def test_several_filters_in_a_stream(monkeypatch, ids, named, remembered, shift):
    from pyarrow.dataset import dataset

    monkeypatch.setattr("calipers.inputs.streams.BATCH_ROWS", 100)
    monkeypatch.setattr("calipers.inputs.measures.REMEMBERED", remembered)
    mixed, apart = one_filter_after_another(300, shift, ids), one_filter_after_another(300, 300, ids)
    for stream in (lambda rows: rows.to_reader(100), lambda rows: dataset(rows).scanner(batch_size=100)):
        with pytest.raises(cp.InputError, match='"filter": "strict", "flexible"'):
            cp.evaluate(values="em", data=stream(mixed), **named)
        assert cp.evaluate(values="em", data=stream(apart), **named).rows == 600
    assert cp.evaluate(values="em", data=mixed.to_reader(100), by="filter").rows == 600


def test_a_streams_measures_are_told_apart_within_each_model_and_are_words():
    table = one_filter_after_another(50)
    numbered = table.set_column(1, "filter", pa.array(np.repeat(["0.5", "0.7"], 50)))
    assert cp.evaluate(values="em", data=numbered.to_reader()).rows == 100
    stacked = table.append_column("run", table["filter"])
    assert len(cp.compare(values="em", id="doc_id", model="run", data=stacked.to_reader()).models) == 2
