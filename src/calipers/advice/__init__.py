"""Findings, verdicts and the choice of the metric to judge by. Findings are listed in the order of these imports."""

# isort: off
from calipers.advice import about_skill, about_predictions, about_data, about_comparisons  # noqa: F401
from calipers.advice.case import KINDS, Case, collect
from calipers.advice.verdicts import choose_primary, comparison_verdict, report_verdict
# isort: on

__all__ = ["KINDS", "Case", "choose_primary", "collect", "comparison_verdict", "report_verdict"]
