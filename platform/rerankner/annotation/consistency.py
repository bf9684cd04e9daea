"""Strings that are annotated in some places and not in others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rerankner.corpus.document import Document, Span
from rerankner.corpus.text.words import pieces


@dataclass(frozen=True)
class Inconsistency:
    text: str
    label: str  # its commonest
    annotated: int
    places: list[tuple[int, Span]]  # where it is not, each with its document's index

    @property
    def share(self) -> float:
        """Of its uses that are annotated, with one more that is not, so that few count for little."""
        return self.annotated / (self.annotated + len(self.places) + 1)


def inconsistencies(documents: Sequence[Document]) -> list[Inconsistency]:
    """The most nearly consistent first. A use inside another mention does not count, as `cancer` in `breast cancer`."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for mention in (m for document in documents for m in document.mentions or () if len(m.spans) == 1):
        labels[mention.text][mention.label] += 1
    lengths: dict[str, set[int]] = defaultdict(set)
    for string in labels:
        lengths[string[slice(*next(pieces(string), (0, 0)))]].add(len(string))

    places: dict[str, list[tuple[int, Span]]] = defaultdict(list)
    for index, document in enumerate(documents):
        text, is_covered = document.text, bytearray(len(document.text))
        for start, end in (span for mention in document.mentions or () for span in mention.spans):
            is_covered[start:end] = b"\1" * (end - start)
        ends = {end for _, end in pieces(text)}
        for start, first_end in pieces(text):
            for end in (start + length for length in lengths.get(text[start:first_end], ())):
                if end in ends and text[start:end] in labels and not any(is_covered[start:end]):
                    places[text[start:end]].append((index, (start, end)))
    found = (Inconsistency(s, labels[s].most_common(1)[0][0], labels[s].total(), where) for s, where in places.items())
    return sorted(found, key=lambda each: (-each.share, each.text))
