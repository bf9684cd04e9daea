"""spaCy's `.spacy` files, with their entities and span groups. Only this format needs spaCy."""

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from rerankner._errors import InputError
from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import Document, Span, mention_in
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import UNKNOWN_WORDS, keeps_unfinished, skip_unannotated
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_NEGATIVES = re.compile("incorrect|negative|rejected")  # groups such as `incorrect_spans`, of what is no entity
# spaCy has no error of its own for a file that is not as it expects.
_DAMAGED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, struct.error)
_BLOCK = 1 << 14


def recognises(source: Source) -> bool:
    try:
        return source.data[:1] == b"x" and b"\xa5attrs" in zlib.decompressobj().decompress(source.data, 40)
    except zlib.error:
        return False


def count_items(source: Source) -> int:
    """A word takes about a hundred bytes, and counts as it would in two columns."""
    inflater, size = zlib.decompressobj(), 0
    try:
        for start in range(0, len(source.data), _BLOCK):
            size += len(inflater.decompress(source.data[start : start + _BLOCK]))
            limits.check_bytes(f"{source.name}, unpacked,", size)
    except zlib.error as error:
        raise InputError(f"{source.name} is not a valid DocBin: {error}.") from None
    return 3 * size // 100


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    limits.check_items(source.name, [count_items(source)])  # spaCy unpacks all that it is given
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError:
        advice = "Install it with `pip install 'spacy>=3.8,<4'`, which is what RerankNER's `spacy` extra holds."
        raise InputError(f"{source.name} is a DocBin, and reading it needs spaCy. {advice}") from None
    try:
        for number, doc in enumerate(DocBin().from_bytes(source.data).get_docs(Vocab()), start=1):
            source.count_characters(sum(map(len, doc)))  # a long word that recurs is stored once
            groups = [group for name, group in doc.spans.items() if not _NEGATIVES.search(name)]
            where, has_entities = f"document {number}", any(token.ent_iob for token in doc)  # 0 is unknown
            is_partial = has_entities and any(not token.ent_iob and token.text.strip() for token in doc)
            if options.annotated and len(doc) and not groups and not has_entities:
                skip_unannotated(source, where, options)
            elif not (options.annotated and is_partial) or keeps_unfinished(source, where, options, UNKNOWN_WORDS):
                yield _document(source, doc, groups)
    except _DAMAGED:
        raise InputError(f"{source.name} is not a valid DocBin. Save it again with spaCy 3.") from None


def _document(source: Source, doc: Any, groups: Sequence[Any]) -> Document:
    if groups:
        source.notes.detect("span groups as well as entities")
    text = doc.text
    starts = [*(token.idx for token in doc), len(text)]  # spaCy does not check a stored span's own offsets
    found: dict[tuple[Span, str], list[str]] = defaultdict(list)
    for each in (each for spans in (doc.ents, *groups) for each in spans):
        id, strings = each.kb_id or each.id, doc.vocab.strings  # a linker's, or else a ruler's
        is_concept = id in strings and not _is_place(strings[id], doc)
        found[(starts[each.start], starts[each.end]), each.label_] += [strings[id]] if is_concept else []
    source.count_characters(sum(max(0, end - start) for (start, end), _ in found))
    mentions = [mention_in(text, [span], label, concepts=listed_ids(ids)) for (span, label), ids in found.items()]
    kept = tuple(mention for mention in mentions if mention.spans and mention.label)
    source.notes.add("Spans with no label or no visible text, skipped", source.name, len(mentions) - len(kept))

    tokens = tuple((token.idx, token.idx + len(token)) for token in doc if token.text.strip())
    has_sentences = any(token.is_sent_start is not None for token in doc[1:])
    breaks = [token.idx for token in doc[1:] if token.is_sent_start]
    sentences = tuple(pairwise([0, *breaks, len(text)])) if has_sentences else None
    return Document(text=text, mentions=kept, tokens=tokens or None, sentences=sentences)


def _is_place(id: str, doc: Any) -> bool:
    """Our own pipe numbers the spans of its group, as in `sc:0`."""
    group, _, number = id.rpartition(":")
    return number.isdecimal() and group in doc.spans and "fragments" in doc.spans[group].attrs


DOCBIN = Format("docbin", recognises, read)
