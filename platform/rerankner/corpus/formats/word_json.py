"""Records of tokenised text, as research code and Hugging Face's datasets keep it, with mentions that count words."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from sys import intern
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL, chained
from rerankner.corpus.document import OURS, Document, Mention, TokenisedSentence, document_of_words, mention_of_words
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format
from rerankner.corpus.formats.listed_words import sentence_of, without_affixes
from rerankner.corpus.formats.review import gold_records
from rerankner.corpus.formats.tags import UNKNOWN, are_marked, are_tags, layer_mentions
from rerankner.corpus.reading.columnar import stored_class_names
from rerankner.corpus.reading.facts import UNREAD_EVENTS, UNREADABLE, Link, is_name, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import (
    Record,
    first_record,
    holds_spans,
    is_span,
    list_under,
    record_id,
    records,
)
from rerankner.corpus.reading.source import Source, Where, text_problem

_Placed = tuple[Hashable, Mention]  # with what its relations know it by

_WORD_KEYS = ("tokens", "words", "token", "word", "tokenized_text", "sentence", "sentences", "text")
_TAG_KEY = re.compile(r"((ner?|bio|iob2?|entity|word)_?)?(tags?|labels?)|ner|bio|iob2?|entities")
_SPAN_KEYS = ("entities", "label", "labels", "ner", "ners", "clusters")


def _read_documents(key: str, source: Source, options: ReadOptions) -> Iterator[Document]:
    """A record for each document of tokenised sentences, with its mentions under `key`. Ends are inclusive."""
    for where, record in records(source):
        sentences = [source.words(where, words) for words in source.value(where, record, "sentences", list)]
        if not all(map(all, sentences)):
            raise source.error(where, "a word is blank. Take it out, or put a mark such as _ in its place.")
        document = document_of_words([TokenisedSentence(w, None) for w in sentences if w], record_id(record, "doc_key"))
        starts = list(accumulate(map(len, sentences), initial=0))
        if options.annotated and key == "clusters":
            mentions = tuple(_clustered(source, where, record, document))
            document = replace(document, mentions=mentions, extra=_speakers(source, where, record, starts[-1]))
        elif options.annotated:
            if options.layer is None and record.get("clusters") and any(record.get(key) or ()):
                source.note(where, UNREAD_COREFERENCE)
            found = [*_by_sentence(source, where, record, key, document, starts)]
            document = _with_relations(source, where, record, document, found, options)
        yield replace(document, _origin=source.place(where))


def _with_relations(
    source: Source, where: Where, record: Record, document: Document, found: list[_Placed], options: ReadOptions
) -> Document:
    """DyGIE's relations and events, which name a mention by its first and last words."""
    links, tokens = [], document.tokens or ()
    for relation in _of_all_sentences(record, "relations"):
        match relation:
            case [int(first), int(last), int(other_first), int(other_last), label, *_]:
                links.append(Link(where, label, (first, last), (other_first, other_last)))
            case _:
                source.note(where, UNREADABLE)
    for number, event in enumerate(_of_all_sentences(record, "events")):
        match event:
            case _ if not options.events:
                source.note(where, UNREAD_EVENTS)
            case [[int(word), label], *arguments] if 0 <= word < len(tokens) and is_name(label):
                found.append((number, mention_of_words(document.text, tokens, [word], label)))
                known = [each for each in arguments if isinstance(each, list) and each[2:] and is_span(each[:2])]
                links += [Link(where, role, number, (first, last)) for first, last, role, *_ in known]
                source.note(where, UNREADABLE, len(arguments) - len(known))
            case _:
                source.note(where, UNREADABLE)
    document = replace(document, mentions=tuple(mention for _, mention in found))
    return linked(source, document, (id for id, _ in found), links)


def _of_all_sentences(record: Record, key: str) -> list[Any]:
    return [entry for entries in list_under(record, key) if isinstance(entries, list) for entry in entries]


def _by_sentence(
    source: Source, where: Where, record: Record, key: str, document: Document, starts: Sequence[int]
) -> Iterator[_Placed]:
    """BARTNER's `ners` count the words of their sentence, and DyGIE's `ner` those of the document."""
    lists = source.value(where, record, key, list)
    if len(lists) != len(starts) - 1 or not all(isinstance(entries, list) for entries in lists):
        raise source.error(where, f"expected {key!r} to hold a list for each of the {len(starts) - 1} sentences.")
    for entries, (start, stop) in zip(lists, pairwise(starts), strict=True):
        for entry in entries:
            is_triple = isinstance(entry, list) and len(entry) >= 3 and is_span(entry[:2])
            if not is_triple or text_problem(entry[2]) or not entry[2].strip():
                raise source.unexpected(where, "a mention as [start, end, label]", entry)
            words = _words_within(source, where, entry, start if key == "ners" else 0, range(start, stop))
            mention = source.counted(mention_of_words(document.text, document.tokens or (), words, entry[2]))
            yield (words[0], words[-1]), mention


def _clustered(source: Source, where: Where, record: Record, document: Document) -> Iterator[Mention]:
    for number, cluster in enumerate(source.value(where, record, "clusters", list)):
        for span in cluster if isinstance(cluster, list) else [cluster]:
            if not is_span(span):
                raise source.unexpected(where, "a cluster's mention as [start, end]", span)
            words = _words_within(source, where, [*span, LABEL], 0, range(len(document.tokens or ())))
            yield source.counted(chained(document, words[0], words[-1], number))


def _words_within(source: Source, where: Where, entry: list[Any], shift: int, within: range) -> range:
    first, last = within.start - shift, within.stop - 1 - shift
    if not first <= entry[0] <= entry[1] <= last:
        raise source.error(where, f"{quote(entry)} needs {first} <= start <= end <= {last}; ends are inclusive.")
    return range(entry[0] + shift, entry[1] + shift + 1)


def _speakers(source: Source, where: Where, record: Record, words: int) -> Record:
    given = record.get("speakers") or []
    if not isinstance(given, list) or not all(isinstance(sentence, list) for sentence in given):
        raise source.unexpected(where, "'speakers' to hold a list for each sentence", given)
    speakers = [str(speaker) for sentence in given for speaker in sentence]
    if len(speakers) not in (0, words):
        raise source.error(where, f"there are {words} words but {len(speakers)} speakers.")
    return {OURS: {"speakers": speakers}} if speakers else {}


def _read_dygie(source: Source, options: ReadOptions) -> Iterator[Document]:
    has_chains = options.layer == "coreference" and "clusters" in first_record(source)
    return _read_documents("clusters" if has_chains else "ner", source, options)


def _has(key: str, source: Source) -> bool:
    return {"sentences", key} <= (keys := first_record(source).keys()) and "mentions" not in keys


def _tagged_keys(record: Record) -> tuple[str, str] | None:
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


def _read_tagged(source: Source, options: ReadOptions) -> Iterator[Document]:
    """A record for each sentence, with its words and a tag for each: `{"tokens", "ner_tags"}` and the like."""
    words_key, key = _tagged_keys(first_record(source)) or ("tokens", "tags")
    source.notes.detect(f"words under {quote(words_key)} and tags under {quote(key)}")
    return tagged_documents(source, gold_records(source, options), words_key, key, options)


def tagged_documents(
    source: Source, rows: Iterable[tuple[Where, Record]], words_key: str, key: str, options: ReadOptions
) -> Iterator[Document]:
    every_word: list[str] = []
    layer: list[str] = []
    places: list[Where] = []
    ids, starts = [], [0]
    for where, record in rows:
        given = record.get(words_key)
        words = given.split() if isinstance(given, str) else source.value(where, record, words_key, list)
        if not options.annotated:
            tags: list[object] = ["O"] * len(words)
        else:
            tags = _tags(record[key] if isinstance(record.get(key), str) else source.value(where, record, key, list))
        if len(tags) != len(words):
            raise source.error(where, f"there are {len(words)} tokens but {len(tags)} tags.")
        if any(words := source.words(where, words)):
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
            yield document_of_words([sentence], id, source.counted)


def _tag(source: Source, where: Where, tag: object) -> str:
    if tag is None:
        return UNKNOWN
    if type(tag) is not int and text_problem(tag):
        raise source.unexpected(where, "a tag or its number", tag)
    return str(tag)


BARTNER = Format("bartner", partial(_has, "ners"), partial(_read_documents, "ners"))
DYGIE = Format("dygie", partial(_has, "ner"), _read_dygie, has_two_layers=True)
E2E_COREF = Format("e2e-coref", partial(_has, "clusters"), partial(_read_documents, "clusters"))
HUGGING_FACE = Format("huggingface", lambda source: _tagged_keys(first_record(source)) is not None, _read_tagged)
