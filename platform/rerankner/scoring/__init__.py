"""Metrics, as counts first and ratios second."""
