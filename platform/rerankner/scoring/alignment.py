"""Lines predicted documents up with the gold, and refuses if they do not hold the same text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest

from rerankner._errors import InputError
from rerankner.corpus.document import Document, Mention, Span, mention_in


def align(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Document]:
    """The predictions, on the gold's own documents.

    Formats differ in white space and in what they call a document, so only the visible characters must agree.
    """
    if [document.text for document in gold] == [document.text for document in predicted]:
        return list(predicted)
    by_id = {str(document.id): document for document in predicted}
    if len(by_id) == len(predicted) == len(gold) and by_id.keys() == {str(document.id) for document in gold}:
        in_order = [by_id[str(document.id)] for document in gold]
        predicted = in_order if _visible(in_order) == _visible(gold) else predicted
    _check_same_text(gold, predicted)

    offsets = [_visible_offsets(document) for document in gold]
    starts = list(accumulate(map(len, offsets), initial=0))
    moved: list[set[Mention]] = [set() for _ in gold]
    before = 0
    for document in predicted:
        own = _visible_offsets(document)
        for mention in document.mentions or ():
            spans = [(before + bisect_left(own, start), before + bisect_left(own, end)) for start, end in mention.spans]
            home = bisect_right(starts, spans[0][0]) - 1
            moved[home].add(
                _moved(
                    mention, gold[home].text, offsets[home], [(s - starts[home], e - starts[home]) for s, e in spans]
                )
            )
        before += len(own)
    return [replace(document, mentions=tuple(sorted(found))) for document, found in zip(gold, moved, strict=True)]


def _moved(mention: Mention, text: str, offsets: Sequence[int], visible_spans: Sequence[Span]) -> Mention:
    if (overrun := visible_spans[-1][1] - len(offsets)) > 0:  # into the next gold document, so it can match nothing
        return replace(mention, spans=((offsets[visible_spans[0][0]], len(text) + overrun),))
    spans = [(offsets[start], offsets[end - 1] + 1) for start, end in visible_spans]
    return replace(mention_in(text, spans, mention.label), confidence=mention.confidence, cluster=mention.cluster)


def _visible(documents: Sequence[Document]) -> str:
    return "".join("".join(document.text.split()) for document in documents)


def _visible_offsets(document: Document) -> list[int]:
    return [offset for offset, character in enumerate(document.text) if not character.isspace()]


def _check_same_text(gold: Sequence[Document], predicted: Sequence[Document]) -> None:
    wanted, given = _visible(gold), _visible(predicted)
    if wanted == given:
        return
    same = next(index for index, pair in enumerate(zip_longest(wanted, given)) if pair[0] != pair[1])
    raise InputError(
        f"The two files do not hold the same text. Where they first differ, the gold {_describe(gold, same)}, "
        f"and the prediction {_describe(predicted, same)}."
    )


def _describe(documents: Sequence[Document], position: int) -> str:
    for number, document in enumerate(documents, start=1):
        offsets = _visible_offsets(document)
        if position < len(offsets):
            name = f"document {number}" + (f" ({document.id})" if document.id is not None else "")
            return f"has {document.text[max(0, offsets[position] - 15) : offsets[position] + 25]!r} in {name}"
        position -= len(offsets)
    return f"has ended, after {len(documents)} documents"
