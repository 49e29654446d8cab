"""The formats besides CSV, folders and pipes."""

import gzip
import io
import json
import os
import pickle
import subprocess
import sys
import threading
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from reading import CLEAN, CLEAN_VALUES, left_out, places, read, refusal, save, source

import calipers as cp

TABLE = pa.table({"id": range(6), "label": CLEAN_VALUES["truth"], "proba": CLEAN_VALUES["proba"]})


def workbook(name="preds.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def arrow_stream(table, name):
    with pa.ipc.new_stream(name, table.schema) as writer:
        writer.write_table(table, max_chunksize=4)


WRITERS = {
    "preds.parquet": lambda table, name: pq.write_table(table, name, row_group_size=4),
    "preds.feather": pyarrow.feather.write_feather,
    "preds.arrow": arrow_stream,
    "preds.jsonl": lambda table, name: save(json_lines(table.to_pylist()), name),
    "preds.jsonl.gz": lambda table, name: save(gzip.compress(json_lines(table.to_pylist()).encode()), name),
    "records.json": lambda table, name: save(json.dumps(table.to_pylist(), indent=2), name),
    "columns.json": lambda table, name: save(json.dumps(table.to_pydict()), name),
    "pandas.json": lambda table, name: table.to_pandas().to_json(name, double_precision=15),
    "split.json": lambda table, name: table.to_pandas().to_json(name, orient="split", double_precision=15),
    "table.json": lambda table, name: table.to_pandas().to_json(name, orient="table", double_precision=15),
    "preds.xlsx": lambda table, name: workbook(
        name, data=[table.column_names, *(list(row.values()) for row in table.to_pylist())]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_values(name):
    labels = ["cat", "NA", " dog ", "07", "é", None]
    WRITERS[name](TABLE.append_column("Kind", pa.array(labels)), name)
    assert read(name, by=["kind"]) == CLEAN_VALUES | {"by Kind": ["cat", "NA", "dog", "07", "é", None]}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_off(name):
    WRITERS[name](TABLE, name)
    assert "cut off" in refusal(save(Path(name).read_bytes()[:-15], name))


@pytest.mark.parametrize("name", ["preds.parquet", "preds.feather", "preds.jsonl", "records.json", "preds.xlsx"])
def test_a_file_without_rows(name):
    WRITERS[name](TABLE.slice(0, 0), name)
    assert "no rows" in refusal(name)


@pytest.mark.parametrize("name", ["preds.parquet", "preds.jsonl", "records.json"])
def test_lists_in_a_column(name):
    columns = {"label": [["a", "b"], []], "out": [[2.0, 0.0], [0.5, -1.0]]}
    WRITERS[name](pa.table(columns), name)
    assert read(name, logits="out") == {"truth": columns["label"], "logits": columns["out"]}


def test_reading_never_imports_pandas():
    for name, write in WRITERS.items():
        write(TABLE, name)
    save("x;y\n\nid;label;proba;g\n0;a;[0.5 0.5];\n;;;\n1; b;[1 0];1,5\n")
    script = f"""
import sys
from calipers.inputs.files import FileOptions, open_files, open_model_files
from calipers.inputs.raw import Request
list(open_model_files({list(WRITERS)}, Request(), FileOptions(id="id")).batches())
list(open_files(["preds.csv"], Request(columns={{"by": ["g"]}}), FileOptions()).batches())
sys.exit("pandas" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_types_of_parquet():
    vectors = [{"type": 1, "size": None, "indices": None, "values": [0.25, 0.75]}] * 2
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    columns = {
        "label": pa.array(["a", "b"], pa.large_string()),
        "probability": pa.array(vectors, kind),
        "w": [Decimal("1.50"), Decimal("2.00")],
        "day": pa.array([0, 1], pa.date32()),
        "single": pa.array([0.1, 0.2], pa.float32()),
    }
    pq.write_table(pa.table(columns), "preds.parquet")
    assert read("preds.parquet", weight="w", by=["day"]) == {
        "truth": ["a", "b"],
        "proba": [[0.25, 0.75]] * 2,
        "weight": [1.5, 2],
        "by day": ["1970-01-01", "1970-01-02"],
    }
    batch = next(source("preds.parquet", proba="single").batches())
    assert batch.models[""]["proba"].values.type == pa.float32()
    assert batch.place(1) == "row 2 of preds.parquet"


def test_json_lines_whose_types_change(any_blocks):
    records = [{"label": 1, "pred": 1}] * 50 + [{"pred": "other", "label": 2.0}, {"label": "1"}]
    path = save(json_lines(records).replace("\n", "\n\n", 1), "preds.jsonl")
    found = read(path)
    assert [str(label) for label in found["pred"]] == ["1"] * 50 + ["other", "None"]
    assert places(path)[-1] == "line 53 of preds.jsonl"
    assert left_out(path) == {"empty": 1}
    assert "line 51 " in refusal(save(json_lines(records[:50]) + "[1, 2]\n", "preds.jsonl"))


def test_a_workbook_with_a_title_and_a_late_label():
    path = workbook(
        data=[[], [None, "June run"], [], [None, "label", "pred"], *[[None, 1, 1]] * 1500, [], [0, "other", 2]]
    )
    assert read(path)["truth"] == ["1"] * 1500 + ["other"]
    assert places(path)[-1] == "row 1506 of preds.xlsx"
    assert left_out(path) == {"above the header": 3, "empty": 1}


def test_a_workbook_keeps_digits_and_text():
    scores = [0.1234567890123456, 1.5e-14, 123456.789012345]
    path = workbook(data=[["label", "score"], *zip(["07", 7, "1.10"], scores, strict=True)])
    assert read(path) == {"truth": ["07", "7", "1.10"], "score": scores}


def test_choosing_a_sheet():
    rows = [["label", "pred"], [1, 0]]
    assert read(workbook(notes=[["About", "this"]], blank=[], data=rows))["pred"] == [0]
    path = workbook(june=rows, july=[*rows, [0, 1]])
    assert '"june", "july"' in refusal(path)
    assert read(path, sheet="July")["pred"] == read(path, sheet="2")["pred"] == [0, 1]
    assert 'no sheet "may"' in refusal(path, sheet="may")


def test_totals_in_a_workbook():
    assert "row 4 " in refusal(workbook(data=[["id", "label", "pred"], [1, 1, 1], [2, 0, 1], ["Total", 1, 2]]))


@pytest.mark.parametrize("units", [["-", "-"], ["(class)", "[0-2]"]])
def test_a_row_of_units_is_no_class(units):
    rows = [["label", "pred"], units, *[[1, 1], [2, 2], [0, 2]] * 30]
    text = "".join(f"{truth},{pred}\n" for truth, pred in rows)
    Path("preds.csv").write_text(text)
    for path in ("preds.csv", workbook(data=rows)):
        with pytest.raises(cp.InputError, match=r"(line|row) 2 .*row of units"):
            cp.evaluate(data=path)
        assert cp.evaluate(data=path, task="multiclass").rows == 91
        assert cp.evaluate(data=path, ignore=units[0]).rows == 90
    Path("preds.csv").write_text(f"{text}{units[0]},1\n")
    assert cp.evaluate(data="preds.csv").rows == 92


@pytest.mark.parametrize("units", ["-,-", "---,---", "(class),[predicted]"])
def test_dashes_above_words_are_no_class(units):
    Path("preds.csv").write_text(f"label,pred\n{units}\n" + "cat,cat\ndog,cat\ndog,dog\n" * 30)
    with pytest.raises(cp.InputError, match=r"line 2 .*row of units"):
        cp.evaluate(data="preds.csv")
    assert cp.evaluate(data="preds.csv", ignore=units.split(",")[0])["balanced_accuracy"].value == 0.75


@pytest.mark.parametrize(("first", "other"), [("-", "+"), ("(0-10]", "(10-20]"), ("bird", "cat")])
def test_a_rare_first_class_is_no_row_of_units(first, other):
    Path("preds.csv").write_text(f"label,pred\n{first},{first}\n" + f"{other},{other}\n" * 30)
    assert cp.evaluate(data="preds.csv").rows == 31


def test_npy_files():
    np.save("labels.npy", np.array([0, 1, 0, 1, 1, 0]))
    np.save("probs.npy", np.eye(6)[:, :2])
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    assert read(truth="labels.npy", proba="probs.npy")["proba"] == np.eye(6)[:, :2].tolist()
    assert cp.evaluate(Path("labels.npy"), "labels.npy", data=[])["accuracy"].value == 1
    assert read(save(CLEAN.replace("label", "other")), truth="labels.npy") == CLEAN_VALUES
    assert "preds.csv has 7 rows, labels.npy has 6 rows" in refusal(save(CLEAN + "7,1,1\n"), truth="labels.npy")
    assert "pickle" in refusal(truth="objects.npy", proba="probs.npy")
    assert "pickle" in refusal(save(pickle.dumps([1]), "preds.pkl"))
    assert '`truth="labels.npy"`' in refusal("labels.npy")


def test_a_folder_of_shards_with_partitions():
    save("label,proba\n0,0.1\n", "out/country=C%C3%B4te/part-0.csv")
    save("proba,LABEL\n0.8,1\n", "out/country=DE/part-0.csv")
    save("label,proba\n", "out/country=DE/part-1.csv")
    save("", "out/_SUCCESS")
    save("About", "out/README.md")
    os.mkdir("out/country=__HIVE_DEFAULT_PARTITION__")
    pq.write_table(TABLE.slice(2, 1), "out/country=__HIVE_DEFAULT_PARTITION__/part-0.parquet")
    expected = {"truth": [0, 1, 0], "proba": [0.1, 0.8, 0.6], "by country": ["Côte", "DE", None]}
    assert read("out", by=["country"]) == expected
    assert 'Passed over "out/README.md".' in source("out").notes
    assert read("out/*DE/*.csv")["truth"] == [1]


def test_files_that_do_not_belong_together():
    first = save(CLEAN, "a.csv")
    assert 'a.csv has "proba", but b.csv does not' in refusal(first, save("label,p\n1,1\n", "b.csv"))
    assert 'b.csv has "pred", but a.csv does not' in refusal(first, save("label,proba,pred\n1,1,1\n", "b.csv"))
    assert "twice" in refusal(first, "./a.csv")
    assert "no file c.csv" in refusal("c.csv")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert places("-")[-1] == "line 7 of standard input"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=save, args=(CLEAN, "pipe"), daemon=True).start()
    assert read("pipe") == CLEAN_VALUES


def change_sheet(path, title, change):
    book = openpyxl.load_workbook(path)
    change(book[title])
    book.save(path)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_when_asked_for(state):
    path = workbook(now=[["Churn", "pred"], [1, 1]], old=[["label", "pred"], [1, 0]])
    change_sheet(path, "old", lambda sheet: setattr(sheet, "sheet_state", state))
    assert '"Churn"' in refusal(path)
    assert read(path, truth="churn")["pred"] == [1]
    assert 'The rows are from sheet "now" of preds.xlsx.' in source(path, truth="churn").notes
    assert read(path, sheet="old")["pred"] == [0]


def test_a_sheet_that_cannot_be_read_matters_only_if_it_is_needed():
    path = workbook(pivot=[["#SPILL!"]], data=[["label", "pred"], [1, 0]])
    change_sheet(path, "pivot", lambda sheet: setattr(sheet["A1"], "data_type", "e"))
    assert read(path)["pred"] == [0]
    assert "#SPILL!" in refusal(path, sheet="pivot")


def test_the_split_layout_of_mlflow_and_its_faults():
    split = {"columns": ["label", "proba"], "data": [[1, 0.5], [0, 0.25]]}
    assert read(save(json.dumps({"dataframe_split": split}), "p.json")) == {"truth": [1, 0], "proba": [0.5, 0.25]}
    assert "Record 2 " in refusal(save(json.dumps(split | {"data": [[1, 0.5], [0]]}), "p.json"))
    assert "two columns" in refusal(save(json.dumps(split | {"columns": ["label", "label"]}), "p.json"))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("other", [None, "parquet", "text"])
def test_stored_timestamps_give_the_segments_of_their_text(tmp_path, zone, other):
    random = np.random.default_rng(0)
    risk, hours = random.normal(size=6000), random.integers(0, 40 * 24, 6000)
    when = pa.array(np.datetime64("2025-01-01", "s") + 3600 * hours, mask=np.arange(6000) % 97 == 0)
    when = when.cast(pa.timestamp("ms", zone))
    truth = random.random(6000) < 1 / (1 + np.exp(np.where(hours > 33 * 24, 2, -2) * risk))
    stored = pa.table({"truth": truth, "proba": 1 / (1 + np.exp(-2 * risk)), "when": when})
    text = stored.set_column(2, "when", when.cast(pa.string()))
    (tmp_path / "parts").mkdir()
    pq.write_table(text, tmp_path / "text.parquet")
    pq.write_table(stored[: 5900 if other else 6000], tmp_path / "parts" / "0.parquet")
    if other:
        pq.write_table((text if other == "text" else stored)[5900:], tmp_path / "parts" / "1.parquet")
    found, expected = (
        cp.evaluate(data=tmp_path / name, truth="truth", proba="proba", features=["when"]).to_dict()["segments"]
        for name in ("parts", "text.parquet")
    )
    assert "2025-02-0" in str(expected)
    assert [(each["rule"], each["rows"]) for each in found] == [(each["rule"], each["rows"]) for each in expected]


@pytest.mark.parametrize(("unit", "odd"), [("ns", 7), ("ms", 10**15), ("ms", -(10**14))])
def test_a_feature_may_hold_timestamps_that_python_cannot(tmp_path, unit, odd):
    when = pa.array([odd, *range(0, 99_000, 1000)], pa.timestamp(unit))
    rows = pa.table({"truth": np.arange(100) / 3, "pred": np.r_[50, np.arange(1, 100) / 3.1], "when": when})
    pq.write_table(rows, tmp_path / "rows.parquet")
    report = cp.evaluate(data=tmp_path / "rows.parquet", truth="truth", pred="pred", features=["when"], worst=1)
    assert when.cast(pa.string())[0].as_py() in report.to_json()
