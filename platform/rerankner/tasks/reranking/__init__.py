"""The `rerank` decoder: each mention is judged on its own, by the beam and the scorer together."""
