"""Trials, stopping and averaging, which the search for a base and calibration share."""
