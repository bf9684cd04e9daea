"""Mentions in the network's own terms, and the evidence that its scorer gives about each."""
