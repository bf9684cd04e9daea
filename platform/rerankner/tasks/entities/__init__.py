"""Flat, nested and discontinuous entities."""
