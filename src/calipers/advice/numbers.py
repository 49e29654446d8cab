"""Two numbers in one sentence, with enough digits to show that they differ."""

from calipers.errors import counted
from calipers.results.digits import (
    Ranged,
    beside,
    decimals,
    decimals_among,
    fixed,
    interval_text,
    showing_gap,
    value_text,
)
from calipers.results.report import ReportData


def sample_size(report: ReportData) -> str:
    clusters = f" in {counted(report.clusters, 'cluster')}" if report.clusters else ""
    if report.proxy and report.primary in report.proxy.judge:
        return f"{counted(report.rows, 'labelled row')}{clusters} and a judge's labels on {report.proxy.rows:,}"
    return counted(report.rows, "labelled row" if report.proxy else "row") + clusters


def both_values(first: Ranged, second: Ranged, clear: bool = False) -> tuple[str, str]:
    """As a table shows them side by side."""
    one, other = (fixed(each.value, decimals_among(each, (first, second), clear)) for each in (first, second))
    return one, other


def from_and_to(first: Ranged, second: Ranged) -> tuple[str, str]:
    """Both to the places of the less certain one, or as many as show the gap."""
    places = showing_gap(first.value, second.value, min(decimals(first), decimals(second)))
    return fixed(first.value, places), fixed(second.value, places)


def with_baseline(found: Ranged, baseline: float) -> tuple[str, str]:
    """An estimate with its interval, and its baseline."""
    places = showing_gap(found.value, baseline, decimals(found))
    value, other = value_text(found), beside(baseline, found)
    if places > decimals(found) or (value == other and found.value != baseline):
        value, other = fixed(found.value, places), fixed(baseline, places)
    interval = interval_text(found)
    return f"{value} ({interval})" if interval else value, other
