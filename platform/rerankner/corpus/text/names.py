"""The words by which a name is compared with a text."""

import re
import unicodedata

import regex

from rerankner.corpus.text.words import plain

Words = tuple[str, ...]

_MOST_WORDS, _LONGEST_WORD = 32, 64  # that count, of a name or a mention

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_WORD = regex.compile(rf"{_UNSPACED}|\p{{N}}+|[[\p{{L}}\p{{M}}]--{_UNSPACED}]+", regex.V1)
_ASCII_WORD = re.compile(r"[0-9]+|[a-z]+")
_DROPPED = regex.compile(r"(?<=\p{Latin})\p{M}+|['\u2019]s\b")  # accents, and the ending of "Crohn's"


def words_of(text: str) -> Words:
    """In lower case and with no punctuation, so that "IL-2" is "il2"."""
    if text.isascii() and "'" not in text:
        found = _ASCII_WORD.findall(text.lower())
    else:
        found = _WORD.findall(_DROPPED.sub("", unicodedata.normalize("NFKD", plain(text)).casefold()))
    return tuple([word[:_LONGEST_WORD] for word in found[:_MOST_WORDS]])


def has_letters_of(short: str, long: str) -> bool:
    """Enough of them to be its abbreviation."""
    letters = {letter for letter in short.lower() if letter.isalpha()}
    return sum(map(str.isupper, short)) > 1 and 2 * len(letters & {*long.lower()}) > len(letters)
