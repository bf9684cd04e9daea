"""What the small decoder adds to its logits, so that it starts with sensible habits. Trained weights rely on it."""

POINTER = -2.0  # at first a word is taken about one time in eight, so that later words can be reached
LIKENESS = 3.0  # at first, what the same word again adds to an antecedent's logit, from each end of a mention
FRESH = 3 * LIKENESS  # and what starting a new chain has against that
