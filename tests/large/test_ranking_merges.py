"""Merging rankings against ranking all the rows at once."""

import pickle
from itertools import count as count_up

import numpy as np
import pytest

import calipers as cp
from calipers.execution import accumulator
from calipers.metrics import roc_auc_score
from calipers.summaries.ranking import merging
from calipers.summaries.ranking.interleaving import interleaved
from calipers.summaries.ranking.keys import round_down
from calipers.summaries.ranking.merging import Merge, merge_rankings
from calipers.summaries.ranking.scores import Ranking

SCORES = {
    "probabilities": lambda rng, rows: rng.random(rows),
    "signed": lambda rng, rows: rng.normal(size=rows) * 10.0 ** rng.integers(-3, 3),
    "two types": lambda rng, rows: rng.normal(size=rows).astype(rng.choice(["f4", "f8"])),
    "ties": lambda rng, rows: rng.integers(-3, 4, rows).astype(float),
    "extremes": lambda rng, rows: rng.choice([-np.inf, -1e300, -5e-324, 0, 1e-300, 1, np.inf], rows),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("bits", [0, 40])
@pytest.mark.parametrize("sizes", [(1,), (3, 1, 40), (150_000, 7, 70_000)], ids=str)
@pytest.mark.parametrize("masses", ["none", "some"])
def test_a_merge_holds_every_row(kind, bits, sizes, masses):
    rng, parts, rows = np.random.default_rng(len(sizes)), [], []
    for number, size in enumerate(sizes):
        scores, positive = SCORES[kind](rng, size), rng.random(size) < 0.3
        count = rng.integers(1, 4, size) if masses == "some" and number != 1 else None
        weight = rng.random(size) if masses == "some" and number == 0 else None
        parts.append(Ranking.build(scores, positive, None if weight is None else weight * count, count))
        rows.append((scores, positive, *(np.ones(size) if mass is None else mass for mass in (count, weight))))
    scores, positive, count, weight = map(np.concatenate, zip(*rows, strict=True))
    distinct, score_numbers = np.unique(round_down(scores, bits), return_inverse=True)
    entries, entry = np.unique(2 * score_numbers + positive, return_inverse=True)

    merged = merge_rankings([merge_rankings(parts[:1], bits // 2), *parts[1:]], bits).collapsed()
    assert merged.dropped_bits == bits
    assert np.array_equal(merged.scores(), distinct[entries // 2])
    assert np.array_equal(merged.labels(), entries % 2)
    for power, found in enumerate((merged.counts(), merged.weights(), merged.squares())):
        np.testing.assert_allclose(found, np.bincount(entry, count * weight**power))


@pytest.mark.parametrize(("distinct", "entries"), [(900, 2000), (50, 50)])
def test_ties_are_counted_only_where_that_saves_memory(distinct, entries):
    part = Ranking.build((np.arange(1000) % distinct).astype(np.float32))
    assert len(merge_rankings([part, part]).keys) == entries


def weighted(seed, size, values=150_000):
    rng = np.random.default_rng(seed)
    return Ranking.build(rng.integers(values, size=size) / values, rng.random(size) < 0.5, rng.random(size))


def columns(ranking):
    return [ranking.scores(), ranking.labels(), ranking.counts(), ranking.weights().copy(), ranking.squares().copy()]


def assert_same(found, expected):
    for own, other in zip(columns(found), expected, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-13)


def test_counts_and_squares_appear_and_widen_partway(monkeypatch):
    """The merge goes down from untied scores, through pairs, to ties that outgrow one byte and then two."""
    monkeypatch.setattr(merging, "_AT_ONCE", 1)
    low = np.repeat([0.0, 0.5], [70_000, 300])
    scores = np.concatenate([low, 1 + np.arange(150_000) // 2, 1e6 + np.arange(150_000), [0.25] * 2])
    scores = np.concatenate([scores, np.linspace(0.26, 0.4, 100_000)])
    weight = np.random.default_rng(0).random(len(scores))
    merged = merge_rankings([Ranking.build(scores[at::2].copy(), weight=weight[at::2]) for at in (0, 1)])
    assert_same(merged, columns(Ranking.build(scores, weight=weight).collapsed()))


def test_parts_that_others_hold_stay_whole():
    held, viewed = merge_rankings([weighted(0, 400_000)]), weighted(1, 200_000)
    before, view, expected = columns(held), viewed.weight[-5:], viewed.weight[-5:].copy()
    merge = Merge([held, viewed, held])
    del viewed
    assert merge.result().counts().sum() == 1_000_000
    assert_same(held, before)
    assert np.array_equal(view, expected)


def test_parts_that_nothing_holds_are_freed_on_the_way(monkeypatch):
    monkeypatch.setattr(merging, "_AT_ONCE", 1)
    merge, sizes = Merge([merge_rankings([weighted(0, 1_500_000, 10**6)]), weighted(1, 50_000, 10**6)]), []

    def watched(runs, collapse):
        sizes.append(runs[0].weight.base.size)
        return interleaved(runs, collapse)

    monkeypatch.setattr(merging, "interleaved", watched)
    assert merge.result().counts().sum() == 1_550_000
    assert sizes[-1] < sizes[0] / 2


@pytest.mark.parametrize("stop", [1, 3, 5])
def test_an_interrupted_update_loses_no_rows(stop, monkeypatch):
    monkeypatch.setattr(merging, "_AT_ONCE", 1)
    monkeypatch.setattr(accumulator, "FIRST_WAIT", 1)
    monkeypatch.setattr(accumulator, "LATER_WAIT", 1)
    rng, calls = np.random.default_rng(0), count_up(1)
    proba, weight = rng.random((2, 400_000))
    truth = rng.random(400_000) < proba

    def interrupted(runs, collapse):
        if next(calls) == stop:
            raise KeyboardInterrupt
        return interleaved(runs, collapse)

    monkeypatch.setattr(merging, "interleaved", interrupted)
    running = cp.Evaluator().update(truth[::2], proba=proba[::2], weight=weight[::2])
    earlier, copy = running.report(), running.merge()
    with pytest.raises(KeyboardInterrupt):
        running.update(truth[1::2], proba=proba[1::2], weight=weight[1::2])
    whole = roc_auc_score(truth, proba, sample_weight=weight)
    for each in (pickle.loads(pickle.dumps(running)), running):
        assert each.report()["roc_auc"].value == pytest.approx(whole, rel=1e-12)
    assert copy.report()["roc_auc"] == earlier["roc_auc"]
