"""Documents and mentions, the file formats they come in, and their segmentation."""
