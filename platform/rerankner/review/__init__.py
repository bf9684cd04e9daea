"""Evaluating models, auditing a corpus, and suggesting what to annotate."""
