"""Shortcuts in the sums by cluster and in the loess, against the long ways round."""

import numpy as np
import pytest

import calipers as cp
from calipers.inference import cluster_sums, row_pass
from calipers.summaries.smooth_calibration import SPAN, _radii


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("largest", [0.0, 0.5], ids=["small clusters", "one spans blocks"])
def test_confusion_cells_and_blocks_give_the_rows_own_sums(classes, largest, monkeypatch):
    rng = np.random.default_rng(0)
    cluster = np.where(rng.random(2000) < largest, -1, rng.integers(150, size=2000))
    truth, proba = (cluster + (rng.random(2000) < 0.3)) % classes, rng.dirichlet(np.ones(classes), 2000)
    given = {"proba": proba, "weight": rng.random(2000) + 0.1, "cluster": cluster}
    with monkeypatch.context() as patch:
        patch.setattr(cluster_sums, "_FEW_CLASSES", 0)
        expected = cp.evaluate(truth, **given)
    monkeypatch.setattr(row_pass, "BLOCK", 256)
    found = cp.evaluate(truth, **given)
    for own, other in [(found.metrics, expected.metrics), (found.classes[1], expected.classes[1])]:
        for name in other:
            limits = pytest.approx((other[name].low, other[name].high), rel=1e-9, nan_ok=True)
            assert (own[name].low, own[name].high) == limits, name


@pytest.mark.parametrize("seed", range(20))
def test_a_radius_just_reaches_the_span(seed):
    rng = np.random.default_rng(seed)
    places = np.sort(rng.random(rng.integers(1, 60)).round(1 + seed % 3) ** 3)
    weights = rng.pareto(1, len(places)) if seed % 2 else np.ones(len(places))
    for vertex, radius in zip(places, _radii(places, weights, places), strict=True):
        distances = np.abs(places - vertex)
        assert weights[distances < radius].sum() < SPAN * weights.sum() <= weights[distances <= radius].sum()
