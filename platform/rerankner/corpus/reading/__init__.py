"""From a location to documents: finding files, decoding them, and telling their format."""
