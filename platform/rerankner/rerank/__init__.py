"""From what the network says of a sentence to an answer: candidates, their features, the combiner and a threshold."""
