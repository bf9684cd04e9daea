"""Lines predicted documents up with the gold, and refuses if they do not hold the same text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.chains import name_and_part
from rerankner.corpus.document import Document, Mention, Span, mention_in, mention_of_words, word_indices, words_touched
from rerankner.corpus.facts import Triple, assembled, place_of, triples
from rerankner.corpus.reading.source import LISTED, Notes


def align(gold: Sequence[Document], predicted: Sequence[Document], notes: Notes | None = None) -> list[Document]:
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
    moved: list[list[Mention]] = [[] for _ in gold]
    related: list[list[Triple]] = [[] for _ in gold]
    before, notes = 0, notes or Notes()
    for document in predicted:
        own, homes, mentions = _visible_offsets(document), [], []
        for mention in document.mentions or ():
            spans = [(before + bisect_left(own, start), before + bisect_left(own, end)) for start, end in mention.spans]
            homes.append(home := bisect_right(starts, spans[0][0]) - 1)
            spans = [(start - starts[home], end - starts[home]) for start, end in spans]
            mentions.append(_moved(mention, gold[home].text, offsets[home], spans))
            moved[home].append(mentions[-1])
        # A relation between concepts is about all of its document.
        whole = {bisect_right(starts, offset) - 1 for offset in (before, before + len(own) - 1)} if own else set()
        for relation, triple in zip(document.relations or (), triples(document, mentions), strict=True):
            within = {homes[end] for end in (relation.head, relation.tail) if end is not None} or whole
            if len(within) == 1:
                related[min(within)].append(triple)
            else:
                notes.add("Predicted relations that span several gold documents, not scored", place_of(document))
        before += len(own)
    is_stated = all(document.relations is not None for document in predicted)
    return [
        assembled(document, found, links if links or is_stated else None, notes)
        for document, found, links in zip(gold, moved, related, strict=True)
    ]


def _moved(mention: Mention, text: str, offsets: Sequence[int], visible_spans: Sequence[Span]) -> Mention:
    if (overrun := visible_spans[-1][1] - len(offsets)) > 0:  # into the next gold document, so it can match nothing
        return replace(mention, spans=((offsets[visible_spans[0][0]], len(text) + overrun),))
    spans = [(offsets[start], offsets[end - 1] + 1) for start, end in visible_spans]
    placed = mention_in(text, spans, mention.label)
    return replace(mention, spans=placed.spans, text=placed.text)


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
        f"The two files do not hold the same text. Where they first differ, the gold {_text_at(gold, same)}, "
        f"and the prediction {_text_at(predicted, same)}."
    )


def _text_at(documents: Sequence[Document], position: int) -> str:
    for number, document in enumerate(documents, start=1):
        offsets = _visible_offsets(document)
        if position < len(offsets):
            name = f"document {number}" + (f" ({document.id})" if document.id is not None else "")
            return f"has {document.text[max(0, offsets[position] - 15) : offsets[position] + 25]!r} in {name}"
        position -= len(offsets)
    return f"has ended, after {len(documents)} documents"


def pair(key: Sequence[Document], response: Sequence[Document], notes: Notes) -> list[Document]:
    """For coreference, where a document's bounds matter: the response's, in the key's order and on its text."""
    if all(document.id is not None for document in (*key, *response)):
        response = _by_name(key, response, notes)
    elif len(key) != len(response):
        raise InputError(
            f"The key has {len(key)} documents and the response {len(response)}, and some have no id to pair them by."
        )
    return [_on_text_of(gold, given, notes) for gold, given in zip(key, response, strict=True)]


def _by_name(key: Sequence[Document], response: Sequence[Document], notes: Notes) -> list[Document]:
    wanted, given = _keyed_by_name(key), _keyed_by_name(response)
    for side, other, own, others in (("key", "response", wanted, given), ("response", "key", given, wanted)):
        if missing := [document for name, document in own.items() if name not in others]:
            spare = [str(document.id) for name, document in others.items() if name not in own]
            hint = suggest(str(missing[0].id), spare[:20]) if spare else "Both files need the same documents."
            more = f", nor are {len(missing) - 1} more" * (len(missing) > 1)
            raise InputError(f"The {side}'s document {_name(missing[0])} is not in the {other}{more}. {hint}")
    for name, document in given.items():
        if str(document.id) != str(wanted[name].id):
            notes.add("Documents whose part number is spelt differently in the key, paired with it", _name(document))
    return [given[name] for name in wanted]


def _keyed_by_name(documents: Sequence[Document]) -> dict[tuple[str, int], Document]:
    named: dict[tuple[str, int], Document] = {}
    for document in documents:
        name, part = name_and_part(document.id)
        if (first := named.setdefault((name, int(part)), document)) is not document:
            raise InputError(f"Two documents have one name: {_name(first)} and {_name(document)}.")
    return named


def _on_text_of(gold: Document, given: Document, notes: Notes) -> Document:
    if gold.tokens is None or given.tokens is None or gold.text == given.text:
        try:
            return align([gold], [given])[0]
        except InputError as error:
            raise InputError(f"The response's document {_name(given)}: {error}") from None
    wanted, found = ([d.text[start:end] for start, end in d.tokens or ()] for d in (gold, given))
    same = next((index for index, (a, b) in enumerate(zip(wanted, found, strict=False)) if a != b), None)
    if len(wanted) != len(found):
        if "".join(wanted) == "".join(found):
            notes.add("Documents with other tokens than the key's, compared by their characters", _name(given))
            return align([gold], [given])[0]
        same = min(len(wanted), len(found)) if same is None else same
        before = quote(" ".join(wanted[max(0, same - 5) : same]))
        raise InputError(
            f"The response's document {_name(given)} has {len(found)} tokens, but the key's, {_name(gold)}, "
            f"has {len(wanted)}. They part at token {same + 1}, after {before}."
        )
    if same is not None:
        where = f"{quote(found[same])} for {quote(wanted[same])} in {_name(given)}"
        notes.add("Documents whose words differ from the key's, compared by position", where)

    if cut := [quote(m.text) for m in given.mentions or () if word_indices(given.tokens, m) is None]:
        listed = ", ".join(cut[:LISTED]) + f" and {len(cut) - LISTED} more" * (len(cut) > LISTED)
        raise InputError(f"These mentions in {_name(given)} are not made of whole tokens: {listed}.")

    def moved(mention: Mention) -> Mention:
        words = words_touched(given.tokens or (), mention)
        return replace(mention_of_words(gold.text, gold.tokens or (), words, mention.label), cluster=mention.cluster)

    return replace(gold, mentions=tuple(map(moved, given.mentions or ())), relations=given.relations)


def _name(document: Document) -> str:
    return " ".join(filter(None, [str(document.id or ""), document._origin and f"({document._origin})"]))
