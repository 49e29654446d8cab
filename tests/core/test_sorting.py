"""The quick ways to sort, search and code many values give what the plain ways give."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.isotonic import IsotonicRegression

import calipers as cp
from calipers.inference import bootstrap
from calipers.inputs.arrow import _hashed_apart, encoded
from calipers.sorting import places_in, put_back, sort_numbers
from calipers.summaries import error_costs
from calipers.summaries.isotonic import pooled_starts


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int64])
@pytest.mark.parametrize("size", [0, 1, 100, 70_000])
def test_numbers_sort_stably(dtype, size):
    random = np.random.default_rng(0)
    odd = [0.0, -0.0, 5e-324, -5e-324, 1.0, 1 + 2e-16, -1.0] + [np.inf, -np.inf] * (dtype != np.int64)
    numbers = np.where(random.random(size) < 0.2, random.choice(odd, size), 9 * random.normal(size=size)).astype(dtype)
    ordered, order = sort_numbers(numbers)
    assert order.tolist() == numbers.argsort(kind="stable").tolist()
    assert ordered.tolist() == numbers[order].tolist()
    assert put_back(ordered, order).tolist() == numbers.tolist()


@pytest.mark.parametrize("size", [2**18 - 1, 2**18, 300_001])
def test_every_value_is_found(size):
    ordered = np.arange(size) / 7
    assert (places_in(ordered, ordered[::-1]) == np.arange(size)[::-1]).all()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_one_repeated_id_among_many_is_seen(kind):
    ids = ["", *(f"{'é' * (number % 9)}{number}" for number in range(140_000)), "x" * 90]
    sliced = pa.array([ids[5], *ids], kind)[1:]
    assert _hashed_apart(sliced)
    assert encoded(sliced).equals(sliced.dictionary_encode())
    for repeated in (0, 1, 17, 70_000, -1):
        texts = pa.array([*ids, *(f"n{number}" for number in range(40_000)), ids[repeated]], kind)
        assert encoded(texts).equals(texts.dictionary_encode())


def squared(truth, pred):
    return -np.mean((truth - pred) ** 2)


def top_tenth(truth, pred):
    return truth[np.argsort(-pred, kind="stable")[: len(pred) // 10]].mean()


@pytest.mark.parametrize("function", [squared, top_tenth])
def test_reading_resamples_in_order_changes_no_interval(function, monkeypatch):
    # The top tenth is one whole tie, so only in a resample does the order of the rows matter.
    random = np.random.default_rng(0)
    pred = np.arange(1000) % 10 / 1
    truth = pred + 3 * random.normal(size=1000)
    order = truth.argsort()

    def interval():
        found = cp.evaluate(truth[order], pred[order], metrics=[function]).metrics[function.__name__]
        return found.low, found.high

    expected = interval()
    monkeypatch.setattr(bootstrap, "UNCACHED_ROWS", 1)
    assert interval() == pytest.approx(expected, rel=1e-10)


def test_costs_by_row_are_the_same_from_rows_sorted_first(monkeypatch):
    random = np.random.default_rng(0)
    score, amount, weight = random.normal(size=500).round(1), *random.random((2, 500))
    truth = score + random.normal(size=500) > 0

    def numbers():
        return cp.evaluate(truth, score=score, costs={"fn": 9 * amount, "fp": 2}, weight=weight).flat(intervals=True)

    expected = numbers()
    monkeypatch.setattr(error_costs, "UNCACHED_ROWS", 1)
    assert numbers() == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_pooling_in_blocks_gives_the_isotonic_fit():
    random = np.random.default_rng(0)
    weights = random.random(300_000) + 0.1
    outcomes = random.random(300_000) < np.linspace(0.1, 0.9, 300_000)
    starts = pooled_starts(outcomes * weights, weights)
    fit = np.add.reduceat(outcomes * weights, starts) / np.add.reduceat(weights, starts)
    expected = IsotonicRegression().fit_transform(np.arange(300_000.0), outcomes * 1.0, sample_weight=weights)
    np.testing.assert_allclose(fit.repeat(np.diff(starts, append=300_000)), expected, atol=1e-9)
