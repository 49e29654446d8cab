"""Numbers or labels: what the text of a column becomes."""

import pytest
from reading import read, refusal, save


def table(truth, pred, separator="\t"):
    rows = zip(["label", *truth], ["pred", *pred], strict=True)
    return save("".join(f"{one}{separator}{other}\n" for one, other in rows))


def typed(cells):
    return [(type(cell), cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "arguments", "expected"),
    [
        (["0", "1.0", " 1 "], {}, [0, 1, 1]),
        (["1.10", "2", "-3e2"], {}, [1.1, 2.0, -300.0]),
        (["1,10", "1.234,5", "1 234,5", "1,234"], {}, [1.1, 1234.5, 1234.5, 1.234]),
        (["1,234.5", "1,234", "−2"], {}, [1234.5, 1234.0, -2.0]),
        (["1.234", "12,5"], {}, [1234.0, 12.5]),
        (["1,234", "2,500"], {"decimal": "."}, [1234, 2500]),
        (["1,234", "2,500"], {"decimal": ","}, [1.234, 2.5]),
        (["0", "NA", "1", "null", "NaN", "None", "#N/A"], {}, [0, None, 1, None, None, None, None]),
        (["1.5", "N/A", "2.5"], {}, [1.5, None, 2.5]),
        (["0", "NA", "1"], {"classes": [0, 1, "NA"]}, ["0", "NA", "1"]),
        (["EU", "NA", "None"], {}, ["EU", "NA", "None"]),
        (["NA", "None", "1.1", "1.10"], {}, ["NA", "None", "1.1", "1.10"]),
        (["07", "7", "1.1", "1.10"], {}, ["07", "7", "1.1", "1.10"]),
        (["12345678901234567890", "1"], {}, ["12345678901234567890", "1"]),
        (["1.1", "1.10"], {"task": "multiclass"}, ["1.1", "1.10"]),
        (["07", "8"], {"task": "regression"}, [7.0, 8.0]),
        (["1", "2", "other"], {}, ["1", "2", "other"]),
        (["TRUE", "false", "True", "NA"], {}, [True, False, True, None]),
        (["true", "false", "unsure"], {}, ["true", "false", "unsure"]),
        (["[CLS]", "[SEP]"], {}, ["[CLS]", "[SEP]"]),
        (["['a', 'b, c']", "[]", '["d"]'], {}, [["a", "b, c"], [], ["d"]]),
        (["['a' 'b']", "['c']"], {}, [["a", "b"], ["c"]]),
        (["[0, 2]", "[]", "[1]"], {}, [[0, 2], [], [1]]),
        (["a|b", "c", "1,2"], {"task": "multilabel"}, [["a", "b"], ["c"], ["1", "2"]]),
    ],
    ids=str,
)
def test_what_cells_become(cells, arguments, expected):
    found = read(table(cells, cells), **arguments)
    assert typed(found["truth"]) == typed(found["pred"]) == typed(expected)


def test_truth_and_predictions_are_decided_together():
    assert read(table(["1.10", "b", "c"], ["1.10", "1.1", "NA"]))["pred"] == ["1.10", "1.1", "NA"]
    assert read(table(["EU", "NA"], ["NA", "NA"]))["pred"] == ["NA", "NA"]
    assert read(table(["True", "False"], ["True", "maybe"]))["truth"] == ["True", "False"]


@pytest.mark.parametrize("task", [None, "binary"])
def test_probabilities_stay_numbers_beside_labels(task):
    assert read(table(["yes", "no"], ["0.9", "0.2"]), task=task)["pred"] == [0.9, 0.2]
    assert read(table(["1", "0"], ["0.9", "0.2"]), task=task)["pred"] == [0.9, 0.2]


@pytest.mark.parametrize("measurements", [[1.5, 2.5, 3], range(100, 130), [row + 0.5 for row in range(1500)]])
def test_stray_text_among_measurements_is_never_a_class(measurements, any_blocks):
    message = refusal(table([*measurements, "oops"], [*measurements, 1]))
    assert f'"oops" on line {len(measurements) + 2} of preds.csv' in message


def test_a_mark_that_could_be_either():
    assert '"1,234" on line 2' in refusal(table(["1,234", "2,500"], ["3", "4"]))
    assert "`decimal=" in refusal(table(["1.234", "2.500"], ["3", "4"], ";"))


def test_late_cells_count_as_much_as_early_ones(any_blocks):
    early = ["0", "NA", "1"] * 100
    assert read(table([*early, "other"], [*early, "1"]))["pred"] == [*early, "1"]
    assert typed(read(table([*early, "1"], [*early, "0.5"]))["pred"][:3]) == typed([0.0, None, 1.0])
    assert read(save("label,proba\n" + "0,0\n1,1\n" * 200 + "1,0.5\n"))["proba"][-3:] == [0, 1, 0.5]


def test_lists_of_scores():
    path = save('label,out\n0,"[2.0, -1e-3]"\n1,[ 0.5  1. ]\n1,\n')
    assert read(path, logits="out")["logits"] == [[2, -0.001], [0.5, 1], None]
    assert '"..." on line 3' in refusal(save("label,out\n0,[1 2 3]\n1,[1 ... 3]\n"), logits="out")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31", "NA", "45.5"], [31.0, None, 45.5]),
        (["DE", "NA", ""], ["DE", "NA", None]),
        (["3.1", "3.10", "3.9"], ["3.1", "3.10", "3.9"]),
        (["01067", "1067", "99"], ["01067", "1067", "99"]),
        (["9007199254740993", "9007199254740992", "1"], ["9007199254740993", "9007199254740992", "1"]),
    ],
    ids=str,
)
def test_slices_and_clusters(cells, expected):
    path = save("label,pred,group\n" + "".join(f"1,1,{cell}\n" for cell in cells))
    assert typed(read(path, by=["group"])["by group"]) == typed(expected)
    assert typed(read(path, cluster="group")["cluster"]) == typed(expected)
