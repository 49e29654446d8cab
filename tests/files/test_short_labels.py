"""Labels of one or two bytes are coded without Arrow's hash table, and must come out as it would have them."""

import numpy as np
import pyarrow as pa
import pytest

import calipers as cp
from calipers.inputs.files.coding import coded_short


@pytest.mark.parametrize("spellings", ["7 0 1", "7 07 70 77 7\0 é", "ab ba", "a abc"])
@pytest.mark.parametrize("late", [[], ["z"], [""], [None], ["", "zz"], ["long"]])
def test_coding_is_arrows(spellings, late):
    known = spellings.split()
    texts = pa.array([known[at] for at in np.random.default_rng(0).integers(len(known), size=10_000)] + late)[3:]
    found, expected = coded_short(texts), texts.dictionary_encode()
    assert found.dictionary.equals(expected.dictionary) and found.indices.equals(expected.indices)


def test_a_leading_zero_stays_apart_in_a_long_file(tmp_path):
    (path := tmp_path / "codes.csv").write_text("label,pred\n" + "7,7\n07,7\n1,1\n07,07\n" * 5000)
    report = cp.evaluate(data=path)
    assert len(report.classes) == 3 and report["accuracy"].value == 0.75
