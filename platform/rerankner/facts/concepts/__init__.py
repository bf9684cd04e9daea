"""Links mentions to a vocabulary: names are retrieved by spelling and by meaning, and reranked in the document."""
