"""The errors whose message is all that a user needs to read."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Control characters but the tab and the line feed, and those that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WRONG_PATH = {
    *(errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY, errno.ENAMETOOLONG, errno.ELOOP),
    *(errno.EACCES, errno.EPERM, errno.EROFS),
}


class RerankNERError(Exception):
    """A failure with a known cause. The command prints the message alone and exits with status 1."""

    def __str__(self) -> str:
        return visible(super().__str__())


class InputError(RerankNERError):
    """A setting, file or argument is wrong. The command exits with status 2."""


def file_error(action: str, error: OSError) -> RerankNERError:
    """A path that cannot be used is wrong input. A disk that is full or failing is not."""
    kind = InputError if error.errno in _WRONG_PATH else RerankNERError
    return kind(f"Cannot {action}: {os.strerror(error.errno) if error.errno else error}.")


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, as `head` does
        raise
    except OSError as error:
        raise file_error(action, error) from None


def visible(text: str) -> str:
    """With escapes for the characters that would drive a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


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
