"""A record for each sentence, with its words and a tag for each: `{"tokens", "ner_tags"}` and the like."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from sys import intern
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.listed_words import sentence_of, without_affixes
from rerankner.corpus.formats.review import gold_records
from rerankner.corpus.formats.tags import UNKNOWN, are_marked, are_tags, layer_mentions
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, field, first_record, holds_spans, record_id, words_of
from rerankner.corpus.reading.source import Source, Where, text_problem
from rerankner.corpus.reading.tables.columnar import stored_class_names

_WORD_KEYS = ("tokens", "words", "token", "word", "tokenized_text", "sentence", "sentences", "text")
_TAG_KEY = re.compile(r"((ner?|bio|iob2?|entity|word)_?)?(tags?|labels?)|ner|bio|iob2?|entities")
_SPAN_KEYS = ("entities", "label", "labels", "ner", "ners", "clusters")


def _keys(record: Record) -> tuple[str, str] | None:
    """Of the words and of the tags. Under other names than the usual ones, they have to pair up."""
    if "mentions" in record:
        return None
    if "tokens" in record and "ner_tags" in record:
        return "tokens", "ner_tags"
    usual = ("tokens", "tags") if {"tokens", "tags"} <= record.keys() else None
    if any(holds_spans(record.get(key)) for key in _SPAN_KEYS):
        return usual
    paired = [
        (words_key, key)
        for words_key in _WORD_KEYS
        for key in filter(_TAG_KEY.fullmatch, record)
        if _pair_up(record.get(words_key), record[key])
    ]
    # `tags` may hold parts of speech, and `labels` the entities.
    paired.sort(key=lambda keys: (not are_tags(Counter(map(str, _tags(record[keys[1]])))), keys[1] != "tags"))
    return paired[0] if paired else usual


def _pair_up(words: object, given: object) -> bool:
    if not (tags := _tags(given)) or not all(tag is None or type(tag) in (str, int) for tag in tags):
        return False
    if isinstance(words, list):
        return len(words) == len(tags) and all(type(word) is str for word in words)
    values = Counter(map(str, tags))  # beside a plain text, a list may well be its topics
    return isinstance(words, str) and (are_marked(values) or "O" in values) and are_tags(values)


def _tags(given: object) -> list[Any]:
    return given.replace(",", " ").split() if isinstance(given, str) else given if isinstance(given, list) else []


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    words_key, key = _keys(first_record(source) or {}) or ("tokens", "tags")
    source.notes.detect(f"words under {quote(words_key)} and tags under {quote(key)}")
    every_word: list[str] = []
    layer: list[str] = []
    places: list[Where] = []
    ids, starts = [], [0]
    for where, record in gold_records(source, options):
        given = record.get(words_key)
        words = given.split() if isinstance(given, str) else field(source, where, record, words_key, list)
        if not options.annotated:
            tags: list[object] = ["O"] * len(words)
        else:
            tags = _tags(record[key] if isinstance(record.get(key), str) else field(source, where, record, key, list))
        if len(tags) != len(words):
            raise source.error(where, f"there are {len(words)} tokens but {len(tags)} tags.")
        if any(words := words_of(source, where, words)):
            every_word += map(intern, words)
            layer += [intern(_tag(source, where, tag)) for tag in tags]
            places += [where] * len(words)
            ids.append(record_id(record, "id"))
            starts.append(len(layer))
        else:
            source.note(where, "Sentences with no words, skipped")
    if not options.tag_names and layer and layer[0].isdecimal():
        options = options.model_copy(update={"tag_names": stored_class_names(source, key)})
    every_word = without_affixes(source, every_word)
    found = layer_mentions(source, layer, places, pairwise(starts), options)
    for (start, stop), id, mentions in zip(pairwise(starts), ids, found, strict=True):
        if mentions is not None:
            sentence = sentence_of(source, places[start], every_word[start:stop], mentions)
            yield document_of_words([sentence], id, source.count_characters)


def _tag(source: Source, where: Where, tag: object) -> str:
    if tag is None:
        return UNKNOWN
    if type(tag) is not int and text_problem(tag):
        raise source.error(where, f"expected a tag or its number, but found {quote(tag)}.")
    return str(tag)


HUGGING_FACE = Format("huggingface", lambda source: _keys(first_record(source) or {}) is not None, read)
