"""Findings, verdicts and the choice of the metric to judge by."""
