"""The workspace: fingerprinted folders and locks, on a disk or on S3."""
