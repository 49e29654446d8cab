"""Truth and predictions in two files, and a file for each model."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import CLEAN, CLEAN_VALUES, places, read, refusal, save, source

from calipers.inputs.files.arrangement import model_names

SOLUTION = "Id,Survived,Usage\n1,0,Public\n2,1,Private\n3,1,Public\n"


@pytest.mark.parametrize(
    ("submission", "expected"),
    [
        ("Id,Survived\n3,0.7\n1,0.1\n2,0.4\n", {"pred": [0.1, 0.4, 0.7]}),
        ("id,mine\n3.0,1\n1.0,0\n2.0,0\n", {"pred": [0, 0, 1]}),
        ("id,Survived,proba\n3,1,0.7\n1,0,0.1\n2,1,0.4\n", {"proba": [0.1, 0.4, 0.7]}),
        ("id,0,1\n3,0.3,0.7\n1,0.9,0.1\n2,0.6,0.4\n", {"proba 0": [0.9, 0.6, 0.3], "proba 1": [0.1, 0.4, 0.7]}),
    ],
)
def test_a_solution_and_a_submission(submission, expected):
    paths = save(SOLUTION, "solution.csv"), save(submission, "submission.csv")
    expected = {"truth": [0, 1, 1], "by Usage": ["Public", "Private", "Public"], **expected}
    assert read(*paths, id="id", by=["usage"]) == expected
    assert read(paths[1], truth_file=paths[0], id="id", truth="survived", by=["usage"]) == expected


def test_the_truth_file_may_come_second_where_the_names_tell():
    paths = save("id,proba\n2,0.4\n1,0.1\n", "p.csv"), save("id,label\n1,0\n2,1\n", "t.csv")
    assert read(*paths, id="id") == {"truth": [0, 1], "proba": [0.1, 0.4]}
    assert places(*paths, id="id")[0] == "line 2 of t.csv and line 3 of p.csv"


def test_the_same_column_named_in_both_files():
    paths = save("id,y\n1,0\n2,1\n", "t.csv"), save("id,y\n2,0.4\n1,0.1\n", "p.csv")
    assert read(*paths, id="id", truth="y", proba="y") == {"truth": [0, 1], "proba": [0.1, 0.4]}


def test_a_column_for_each_label_in_both_files():
    paths = save("id,a,b\n1,0,1\n", "t.csv"), save("id,b,a\n1,0.4,0.2\n", "p.csv")
    assert read(*paths, id="id") == {"truth a": [0], "truth b": [1], "proba a": [0.2], "proba b": [0.4]}


def test_two_complete_files_are_shards():
    first = save(CLEAN, "a.csv")
    assert read(first, save("id,label,proba\n7,1,0.5\n", "b.csv"), id="id")["proba"][-2:] == [0.3, 0.5]
    assert "line 2 of a.csv and on line 2 of b.csv" in refusal(first, save(CLEAN, "b.csv"), id="id")


def test_long_ids_keep_their_digits_across_formats():
    pq.write_table(pa.table({"id": [2**60, 2**60 + 1], "label": ["a", "b"]}), "t.parquet")
    assert read("t.parquet", save(f"id,pred\n{2**60 + 1},b\n{2**60},c\n"), id="id")["pred"] == ["c", "b"]


def test_a_model_in_each_file(any_blocks):
    rows = [(row, row % 3, row % 2) for row in range(300)]
    old = save("id,label,pred\n" + "".join(f"{i},{y},{p}\n" for i, y, p in rows), "old.csv")
    lines = [f"{y}.0;{i};{1 - p};a longer row\n" for i, y, p in rows]
    expected = {"truth": [0, 1, 2] * 100, "old pred": [0, 1] * 150, "new pred": [1, 0] * 150}
    for order, arguments in ((lines, {}), (lines[::-1], {"id": "id"})):
        new = save("target;id;prediction;note\n" + "".join(order), "new.csv")
        assert read(old, new, each_a_model=True, **arguments) == expected


def test_models_beside_a_truth_file():
    paths = [save(f"Id,Survived\n1,0\n2,{p}\n3,1\n", f"{name}.csv") for name, p in (("old", 0), ("new", 1))]
    found = read(*paths, each_a_model=True, truth_file=save(SOLUTION, "solution.csv"))
    assert found == {"truth": [0, 1, 1], "old pred": [0, 0, 1], "new pred": [0, 1, 1]}


def test_messages_name_each_models_file():
    batch = next(source(save(CLEAN, "a.csv"), save(CLEAN, "b.csv"), each_a_model=True).batches())
    assert batch.models["b"]["proba"].title == 'column "proba" of b.csv'
    assert batch.truth.values.tolist() == CLEAN_VALUES["truth"]


@pytest.mark.parametrize(
    ("other", "arguments", "named"),
    [
        (CLEAN.replace("3,0", "3,1"), {}, "is 0 in a.csv but 1 in b.csv (line 4 of a.csv and line 4 of b.csv)"),
        (CLEAN.replace("3,0", "3,1"), {"id": "id"}, "disagree on the truth"),
        (CLEAN.replace("3,0", "9,0"), {}, "disagree on the ids"),
        (CLEAN + "7,1,0.5\n", {}, "a.csv has 6 rows, b.csv has 7 rows"),
        (CLEAN + "7,1,0.5\n", {"id": "id"}, 'b.csv has 1 id that a.csv lacks, such as "7" (the first on line 8'),
        (CLEAN.replace("3,0,0.6\n", ""), {"id": "id"}, 'a.csv has 1 id that b.csv lacks, such as "3"'),
        (CLEAN + "2,1,0.5\n", {"id": "id"}, '"2" is on line 3 of b.csv and on line 8 of b.csv'),
        (CLEAN + ",1,0.5\n", {"id": "id"}, "no id on 1 row, the first on line 8"),
        (CLEAN, {"id": "idd"}, 'Did you mean "id"'),
    ],
    ids=lambda given: str(given)[-20:],
)
def test_files_that_disagree(other, arguments, named):
    assert named in refusal(save(CLEAN, "a.csv"), save(other, "b.csv"), each_a_model=True, **arguments)


def test_model_names():
    assert model_names(["runs/old.csv.gz", "lr0.1.parquet"]) == ["old", "lr0.1"]
    assert model_names(["runs/a/preds.csv", "runs/b/preds.csv", "new.csv"]) == ["a/preds", "b/preds", "new"]
    assert model_names(["preds.csv", "preds.parquet"]) == ["preds.csv", "preds.parquet"]


def test_shards_of_different_types_join_as_one_table():
    pq.write_table(pa.table({"id": [1, 2], "pred": [1, 2]}), "a.parquet")
    shards = "a.parquet", save("id,pred\nx3,other\n", "b.csv")
    truth = save("id,label\nx3,1\n2,2\n1,1\n", "t.csv")
    assert read(*shards, truth_file=truth, id="id") == {"truth": ["1", "2", "1"], "pred": ["other", "2", "1"]}
