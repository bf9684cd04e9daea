"""The release. A cluster that is sent the code has no metadata to ask."""

__version__ = "0.1.0"
