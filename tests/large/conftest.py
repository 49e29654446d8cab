import pytest

from calipers.execution import accumulator
from calipers.summaries.ranking import budget
from calipers.summaries.slicing import choosing, limits, rounding


@pytest.fixture
def short_waits(monkeypatch):
    """Summarise every few hundred rows, and put a continuous slicing column on a grid early."""
    monkeypatch.setattr(accumulator, "FIRST_WAIT", 4000)
    monkeypatch.setattr(accumulator, "LATER_WAIT", 2000)
    for module in (choosing, limits, rounding):
        monkeypatch.setattr(module, "MOST_SLICES", 60)
    monkeypatch.setattr(rounding, "GRID_STEPS", 16)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "EXACT_SCORES", 1000)
    monkeypatch.setattr(budget, "ROUNDED_SCORES", 800)
