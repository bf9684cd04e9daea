"""The public corpora that a job can name."""
