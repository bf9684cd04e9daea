"""The release. Both packages take theirs from here."""

__version__ = "0.1.0"
