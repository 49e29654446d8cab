"""Ids and timestamps with a value for nearly every row give what the same column gives when it is read in full."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import calipers as cp
from calipers.inputs import arrays
from calipers.inputs.labels import canonical, labelled_apart

ROWS = 6000
RNG = np.random.default_rng(0)
WHEN = np.datetime64("1969-11-01T00:00:00") + RNG.integers(0, 100 * 86_400, ROWS).astype("m8[s]")
RISK = RNG.normal(-1, 1, ROWS)
TRUTH = RNG.random(ROWS) < expit(RISK + 2.5 * (WHEN >= np.datetime64("1970-01-25")))  # noqa: SIM300
PROBA = np.where(np.arange(ROWS) % 50, expit(RISK), np.nan)
GAPS = np.where(np.arange(ROWS) % 9, WHEN, np.datetime64("NaT"))
ZONED = pd.Series(GAPS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
IDS = [f"é{at % 5000}" if at % 7 else None for at in range(ROWS)]


def both_ways(monkeypatch, **given):
    deferred = cp.evaluate(TRUTH, proba=PROBA, missing="drop", worst=40, **given)
    with monkeypatch.context() as patch:
        patch.setattr(arrays, "DEFERRED_FROM", 10**9)
        assert deferred.to_json() == cp.evaluate(TRUTH, proba=PROBA, missing="drop", worst=40, **given).to_json()
    return deferred


@pytest.mark.parametrize(
    "ids", [pa.array(IDS), pa.chunked_array([IDS[:9], IDS[9:]]), pd.Series(IDS, dtype="string"), pl.Series(IDS)]
)
def test_text_ids(ids, monkeypatch):
    worst = both_ways(monkeypatch, id=ids, cluster=np.arange(ROWS) % 300).worst.to_pydict()
    assert worst["id"] == [IDS[row] for row in worst["row"]]
    assert None in worst["id"]


@pytest.mark.parametrize(
    "when",
    [WHEN, GAPS, pd.Series(GAPS), ZONED, pa.array(GAPS), pa.array(ZONED), pl.Series(GAPS.astype("M8[ms]"))],
    ids=["NumPy", "gaps", "pandas", "zoned", "Arrow", "zoned Arrow", "Polars"],
)
def test_timestamps_are_searched_by_their_day(when, monkeypatch):
    segment = both_ways(monkeypatch, features={"when": when}).segments[0]
    (condition,) = segment.conditions
    assert "1970-01-20" <= condition.low <= "1970-01-30"
    local = pd.Series(when.to_pandas() if hasattr(when, "to_pandas") else when).dt.tz_localize(None)
    inside = (local >= condition.low) & (local < (condition.high or "2000"))
    assert (segment.mask({"when": when}) == inside).all()


def test_a_shuffled_index_of_ids_is_still_refused():
    ids = pd.Series(IDS, dtype="string").sample(frac=1, random_state=0)
    with pytest.raises(cp.InputError, match="index"):
        cp.evaluate(pd.Series(TRUTH), proba=expit(RISK), id=ids, worst=3)


@pytest.mark.parametrize("values", [["1", "1.0"], ["-2.00", "-2"], ["é", "e\u0301"], [1, "1"], [1.0, "1"]])
def test_values_that_are_one_label_are_never_called_apart(values):
    assert len(set(map(canonical, values))) == 1
    assert not labelled_apart(values)


@pytest.mark.parametrize("container", [list, pa.array, pl.Series, lambda ids: pd.Series(ids, dtype="string")])
@pytest.mark.parametrize(("one", "same"), [("7", "7.0"), ("é", "e\u0301"), ("x", "x")])
def test_stacked_ids_pair_by_their_label(container, one, same):
    ids = container([one, "b", None, "c", "c", "b", same])
    given = {"values": [1.0, 2, 9, 4, 5, 3, 2], "model": list("aaaabbb"), "id": ids}
    result = cp.compare(**given, missing="drop")
    assert (result.rows, result.differences["b"]["mean"].value) == (3, pytest.approx(1))
    with pytest.raises(cp.InputError, match="no id on 1 row"):
        cp.compare(**given)
