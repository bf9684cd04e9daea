"""The readers: a module for each format, or for a family of formats that lay out their annotations alike."""
