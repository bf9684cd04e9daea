"""The mention scorer, and the evidence that it gives about each mention."""
