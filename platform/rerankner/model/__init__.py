"""A trained model: its folder, its runtimes, and text in to documents out."""
