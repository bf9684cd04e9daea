"""Which documents a model was trained on, as digests, so that it is never judged on one of them.

Whoever has them can try guesses, such as "Patient: " and each name of a list. So they are guarded as the text is.
"""

import hashlib
from collections.abc import Iterable, Set

from rerankner.corpus.document import Document
from rerankner.corpus.text.segmentation import segment


def digests(documents: Iterable[Document]) -> set[str]:
    """Of each document, and of each of its sentences."""
    return {_digest(text) for document in documents for text in (document.text, *_sentences(document))}


def was_seen(document: Document, seen: Set[str]) -> bool:
    """An edited note is still the same note, but two notes that share a stock phrase are not."""
    sentences = _sentences(document)
    shared = sum(len(sentence) for sentence in sentences if _digest(sentence) in seen)
    return _digest(document.text) in seen or 2 * shared >= sum(map(len, sentences))


def unseen_part(text: str, seen: Set[str]) -> str:
    """Less the sentences that were seen, or nothing if the whole was."""
    if was_seen(document := Document(text=text), seen):
        return ""
    for start, end in reversed([(words[0][0], words[-1][1]) for words in segment(document)]):
        text = text[:start] + text[end:] if _digest(text[start:end]) in seen else text
    return text


def _sentences(document: Document) -> list[str]:
    return [document.text[words[0][0] : words[-1][1]] for words in segment(document)]


def _digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:16]
