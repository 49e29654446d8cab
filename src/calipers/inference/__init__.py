"""Intervals, paired tests, multiplicity and threshold choice."""
