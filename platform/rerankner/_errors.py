"""The errors whose message is all that a user needs to read."""

import difflib
from collections.abc import Iterable


class RerankNERError(Exception):
    """A failure with a known cause. The command prints the message alone and exits with status 1."""


class InputError(RerankNERError):
    """A setting, file or argument is wrong. The command exits with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else all of them."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {', '.join(known)}." if known else "There are none yet."


def check_format_version(found: object, supported: int, what: object) -> None:
    if not isinstance(found, int) or found > supported:
        raise InputError(
            f"{what} has format version {found}, and this release reads versions up to {supported}. Upgrade rerankner."
        )


def quote(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
