"""A leaderboard tests its pairs in bulk, and must find what it would find one pair at a time."""

from itertools import combinations

import numpy as np
import pytest

import calipers as cp
from calipers.analyses.evaluation import Evaluation
from calipers.inference.variance import RoundRobin

ROWS = 9000


def inputs(kind):
    random = np.random.default_rng(3)
    risk = random.normal(size=ROWS)
    scores = [risk + random.normal(size=ROWS) * (1 + model / 30) for model in range(7)]
    scores += [scores[2].copy(), scores[3] + 1e-7 * random.normal(size=ROWS), scores[4] * (1 + 2e-16), np.zeros(ROWS)]

    def named(of):
        return {f"m{model}": of(score) for model, score in enumerate(scores)}

    return {
        "passed": {"values": named(lambda score: score > 0)},
        "rated": {"values": named(lambda score: score + 3)},
        "labels": {"truth": risk > 0, "pred": named(lambda score: score > 0)},
        "proba": {"truth": risk > 0, "proba": named(lambda score: 1 / (1 + np.exp(-score)))},
        "regression": {"truth": risk, "pred": named(lambda score: score / 2)},
    }[kind]


@pytest.mark.parametrize(
    ("kind", "primary"),
    [
        ("passed", None),
        ("rated", None),
        ("labels", "accuracy"),
        ("labels", "f1"),
        ("proba", None),
        ("regression", "mae"),
    ],
)
@pytest.mark.parametrize("design", ["plain", "weight", "cluster", "few", "some"])
def test_p_values_in_bulk_are_those_of_each_pair(kind, primary, design, monkeypatch):
    seen, in_bulk = [], Evaluation.p_values
    monkeypatch.setattr(Evaluation, "p_values", lambda self: seen.append(self) or in_bulk(self))
    more = {
        "plain": {},
        "weight": {"weight": 1 + np.arange(ROWS) % 3 / 2},
        "cluster": {"cluster": np.arange(ROWS) // 2},
        "few": {"cluster": np.arange(ROWS) ** 3 // 40_000_000_000},
        "some": {"cluster": np.arange(ROWS) // 30},
    }
    cp.compare(**inputs(kind), **more[design], primary=primary)
    (evaluation,) = seen
    with np.errstate(all="ignore"):
        found, pairs = in_bulk(evaluation), combinations(evaluation.whole.models, 2)
        expected = np.array([evaluation.difference(*pair, evaluation.first.primary).p for pair in pairs])
    known = ~np.isnan(found)
    assert known.sum() >= 30
    np.testing.assert_allclose(found[known], expected[known], rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("kind", ["passed", "proba", "regression"])
def test_few_clusters_give_the_same_leaderboard_without_matrix_products(kind, monkeypatch):
    def numbers():
        found = cp.compare(
            **inputs(kind), cluster=np.arange(ROWS) ** 2 // 3_000_000, weight=1 + np.arange(ROWS) % 3 / 2
        )
        gaps = [own[found.primary] for own in found.differences.values()]
        return [[s.rank_low, s.rank_high] for s in found.leaderboard] + [[gap.low, gap.p] for gap in gaps]

    with_products = numbers()
    monkeypatch.setattr(RoundRobin, "among", lambda pairs: [])
    np.testing.assert_allclose(with_products, numbers(), rtol=1e-8)


def test_ranks_have_the_intervals_that_single_tests_give(monkeypatch):
    random = np.random.default_rng(0)
    chances = random.permutation([0.2, 0.21, 0.3, 0.31, 0.32, 0.5, 0.6, 0.61, 0.8])
    values = {f"m{model}": random.random(1000) < chance for model, chance in enumerate(chances)}

    def ranks():
        return [(entry.model, entry.rank_low, entry.rank_high) for entry in cp.compare(values=values).leaderboard]

    in_bulk = ranks()
    monkeypatch.setattr(Evaluation, "p_values", lambda self: None)
    assert in_bulk == ranks()
