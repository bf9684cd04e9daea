"""spaCy's `.spacy` files, read without spaCy: zlib around msgpack, with each string stored as its hash."""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from rerankner._errors import InputError
from rerankner.corpus.document import Document, Span, mention_in
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import UNKNOWN_WORDS, keeps_unfinished, skip_unannotated
from rerankner.corpus.reading import files
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_ORTH, _ENT_IOB, _ENT_TYPE, _SENT_START = 65, 77, 78, 80
_INSIDE, _BEGIN = 1, 3  # 2 is outside every entity, and 0 is unknown
_NEGATIVES = re.compile("incorrect|negative|rejected")  # groups such as `incorrect_spans`, of what is no entity
# spaCy's own symbols have these numbers in place of a hash, even as words of a text.
_SYMBOLS = {
    1: "IS_ALPHA IS_ASCII IS_DIGIT IS_LOWER IS_PUNCT IS_SPACE IS_TITLE IS_UPPER LIKE_URL LIKE_NUM LIKE_EMAIL IS_STOP "
    "IS_OOV_DEPRECATED IS_BRACKET IS_QUOTE IS_LEFT_PUNCT IS_RIGHT_PUNCT IS_CURRENCY",
    64: "ID ORTH LOWER NORM SHAPE PREFIX SUFFIX LENGTH CLUSTER LEMMA POS TAG DEP ENT_IOB ENT_TYPE HEAD SENT_START "
    "SPACY PROB LANG ADJ ADP ADV AUX CONJ CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X EOL SPACE",
    380: "PERSON NORP FACILITY ORG GPE LOC PRODUCT EVENT WORK_OF_ART LANGUAGE LAW DATE TIME PERCENT MONEY QUANTITY "
    "ORDINAL CARDINAL acomp advcl advmod agent amod appos attr aux auxpass cc ccomp complm conj cop csubj csubjpass "
    "dep det dobj expl hmod hyph infmod intj iobj mark meta neg nmod nn npadvmod nsubj nsubjpass num number oprd obj "
    "obl parataxis partmod pcomp pobj poss possessive preconj prep prt punct quantmod relcl rcmod root xcomp acl "
    "ENT_KB_ID MORPH ENT_ID IDX _",
}


def recognises(source: Source) -> bool:
    try:
        return source.data[:1] == b"x" and b"\xa5attrs" in zlib.decompressobj().decompress(source.data, 40)
    except zlib.error:
        return False


def count_items(source: Source) -> int:
    """A word takes about a hundred bytes, and counts as it would in two columns."""
    return 3 * sum(map(len, _blocks(source))) // 100


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    import msgpack

    try:
        stored = msgpack.unpackb(b"".join(_blocks(source)), strict_map_key=False)
        names = {number: name for first, run in _SYMBOLS.items() for number, name in enumerate(run.split(), first)}
        strings = {0: "", **names, **{_hash(string): string for string in stored["strings"]}}
        table, width = memoryview(stored["tokens"]).cast("Q"), len(stored["attrs"])
        bounds = pairwise(accumulate(memoryview(stored["lengths"]).cast("i"), initial=0))
        for number, (start, stop) in enumerate(bounds):
            columns = {key: table[start * width + c : stop * width : width] for c, key in enumerate(stored["attrs"])}
            packed = stored["span_groups"][number] if "span_groups" in stored else b""
            groups = [msgpack.unpackb(group) for group in (msgpack.unpackb(packed) if packed else ())]
            groups = [group for group in groups if not _NEGATIVES.search(str(group.get("name")))]
            where, roles = f"document {number + 1}", columns.get(_ENT_IOB, ())
            words = (strings[hash] for hash in columns[_ORTH])
            is_partial = any(roles) and any(not role and word.strip() for role, word in zip(roles, words, strict=True))
            if options.annotated and stop > start and not groups and not any(roles):
                skip_unannotated(source, where, options)
            elif not (options.annotated and is_partial) or keeps_unfinished(source, where, options, UNKNOWN_WORDS):
                yield _document(source, columns, stored["spaces"][start:stop], groups, strings)
    except (ValueError, LookupError, TypeError, AttributeError, struct.error):
        raise InputError(f"{source.name} is not a valid DocBin. Save it again with spaCy 3.") from None


def _blocks(source: Source) -> Iterator[bytes]:
    inflater, size = zlib.decompressobj(), 0
    try:
        for start in range(0, len(source.data), 1 << 14):
            block = inflater.decompress(source.data[start : start + (1 << 14)])
            if (size := size + len(block)) > files.MAX_BYTES:
                raise files.too_many_bytes(f"{source.name}, unpacked,")
            yield block
    except zlib.error as error:
        raise InputError(f"{source.name} is not a valid DocBin: {error}.") from None


def _document(
    source: Source, columns: Mapping[int, Sequence[int]], spaces: bytes, groups: list[Any], strings: Mapping[int, str]
) -> Document:
    words = [strings[hash] for hash in columns[_ORTH]]
    source.count_characters(sum(map(len, words)))  # a long word that recurs is stored once
    starts = list(accumulate((len(word) + space for word, space in zip(words, spaces, strict=True)), initial=0))
    text = "".join(word + " " * space for word, space in zip(words, spaces, strict=True))

    found: list[tuple[Span, str]] = []
    for index, (role, label) in enumerate(zip(columns.get(_ENT_IOB, ()), columns.get(_ENT_TYPE, ()), strict=False)):
        if role in (_BEGIN, _INSIDE):
            start = found.pop()[0][0] if role == _INSIDE and found else starts[index]
            found.append(((start, starts[index + 1]), strings[label]))
    for group in groups:
        source.notes.detect("span groups as well as entities")
        for *_, label, first, stop, _, _ in (struct.unpack(">QQQllll", span) for span in group["spans"]):
            found.append(((starts[first], starts[stop]), strings[label]))
    source.count_characters(sum(end - start for (start, end), _ in found))
    mentions = [mention_in(text, [span], label) for span, label in dict.fromkeys(found)]
    kept = tuple(mention for mention in mentions if mention.spans and mention.label)
    source.notes.add("Spans with no label or no visible text, skipped", source.name, len(mentions) - len(kept))

    tokens = [(start, start + len(word)) for start, word in zip(starts, words, strict=False) if word.strip()]
    marks = columns.get(_SENT_START, ())  # 1 for a sentence's first word, and 0 if that is not known
    breaks = [starts[index] for index, mark in enumerate(marks) if mark == 1 and index] if any(marks[1:]) else None
    sentences = None if breaks is None else tuple(pairwise([0, *breaks, len(text)]))
    return Document(text=text, mentions=kept, tokens=tuple(tokens) or None, sentences=sentences)


def _hash(string: str) -> int:
    """MurmurHash64A with the seed 1. The murmurhash package offers Python only its 32-bit hash."""
    data, factor, mask = string.encode(), 0xC6A4A7935BD1E995, (1 << 64) - 1
    whole = len(data) - len(data) % 8
    state = (1 ^ len(data) * factor) & mask
    for (block,) in struct.iter_unpack("<Q", data[:whole]):
        block = block * factor & mask
        state = (state ^ (block ^ block >> 47) * factor) * factor & mask
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47


DOCBIN = Format("docbin", recognises, read)
