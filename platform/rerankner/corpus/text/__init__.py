"""Raw text: its sentences and words."""
