"""A job's data: gathered into splits, checked, and stored as tables."""
