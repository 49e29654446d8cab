"""Evaluate machine-learning models from their predictions."""
