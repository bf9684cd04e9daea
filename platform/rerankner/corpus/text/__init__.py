"""Raw text: its sentences and words, and offsets into it."""
