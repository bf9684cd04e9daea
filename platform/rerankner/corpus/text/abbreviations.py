"""The full stops that end no sentence, beyond those that `sentencex` knows. A wrong cut there loses a mention."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

import regex

from rerankner.corpus.document import Document

_CLINICAL = frozenset(["abd", "approx", "bilat", "staph", "strep", "susp", "vit"])

_WORD = r"\b\p{L}{1,6}"
_BEFORE_STOP = regex.compile(rf"(?P<word>{_WORD})\.\s*", regex.REVERSE)
_IN_MENTION = regex.compile(rf"(?P<word>{_WORD})\.\s+(?=(?P<next>\w+))")
_USE = regex.compile(rf"({_WORD})\b(\.?)")
_SHORT = regex.compile(r"\p{L}\p{Ll}{0,3}")
_LOWER_CASE = regex.compile(r"\p{Ll}+(?![\w-])")
_CAPITAL = regex.compile(r"\W*\p{Lu}\p{Ll}*\b")
_LEAST_TEXTS, _LEAST_SHARE = 2, 0.75


def learn_abbreviations(documents: Sequence[Document]) -> tuple[str, ...]:
    """Short words that have a full stop inside mentions, and seldom lack it. None that looks like a part of a name."""
    texts: dict[str, set[str]] = defaultdict(set)
    for document in documents:
        for start, end in (span for mention in document.mentions or () for span in mention.spans):
            for found in _IN_MENTION.finditer(document.text, start, end):
                if not (found["word"][0].isupper() and found["next"][0].isupper() and found["next"][1:].isalpha()):
                    texts[found["word"].lower()].add(document.text)
    if not (likely := {word for word, own in texts.items() if len(own) >= _LEAST_TEXTS}):
        return ()
    found_uses = (use for document in documents for use in _USE.findall(document.text.lower()))
    uses = Counter((word, bool(stop)) for word, stop in found_uses if word in likely)
    return tuple(sorted(w for w in likely if uses[w, True] >= _LEAST_SHARE * (uses[w, True] + uses[w, False])))


def is_abbreviation(text: str, start: int, end: int, known: Container[str]) -> bool:
    """Whether that is all that would end the sentence between these offsets.

    A writer who began it with a capital would begin the next with one, so a short word before lower case is one too.
    """
    if not (found := _BEFORE_STOP.match(text, start, end)):
        return False
    if (word := found["word"]).lower() in known or word.lower() in _CLINICAL:
        return True
    return bool(_SHORT.fullmatch(word) and _LOWER_CASE.match(text, end) and _CAPITAL.match(text, start))
