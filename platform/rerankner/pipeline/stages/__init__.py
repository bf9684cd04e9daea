"""A file for each stage of a job."""
