"""Closing the loop: a model's mistakes, the corpus's own, and what to annotate next."""
