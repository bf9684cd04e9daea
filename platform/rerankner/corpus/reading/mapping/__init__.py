"""Reads any JSON, XML or table by paths to its texts and mentions, and finds those paths."""
