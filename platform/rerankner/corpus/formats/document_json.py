"""JSON with a record for each document of tokenised sentences, and inclusive ends: BARTNER, DyGIE and e2e-coref."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import OURS, Document, Mention, TokenisedSentence, document_of_words, mention_of_words
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, field, first_keys, record_id, records, words_of
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where, name_problem


def _unannotated(source: Source, where: Where, record: Record) -> tuple[Document, list[int]]:
    """The document, and the index of each sentence's first word and of the end."""
    sentences = [words_of(source, where, words) for words in field(source, where, record, "sentences", list)]
    if not all(map(all, sentences)):
        raise source.error(where, "a word is blank. Take it out, or put a mark such as _ in its place.")
    document = document_of_words([TokenisedSentence(w, None) for w in sentences if w], record_id(record, "doc_key"))
    return replace(document, _origin=source.place(where)), list(accumulate(map(len, sentences), initial=0))


def _mention(source: Source, where: Where, document: Document, entry: Any, shift: int, within: range) -> Mention:
    if not (isinstance(entry, list) and len(entry) >= 3 and type(entry[0]) is type(entry[1]) is int) or name_problem(
        entry[2]
    ):
        raise source.error(where, f"expected a mention as [start, end, label], but found {quote(entry)}.")
    start, end = entry[0] + shift, entry[1] + shift
    if not (start <= end and start in within and end in within):
        first, last = within.start - shift, within.stop - 1 - shift
        raise source.error(where, f"{quote(entry)} needs {first} <= start <= end <= {last}; ends are inclusive.")
    mention = mention_of_words(document.text, document.tokens or (), range(start, end + 1), entry[2])
    source.count_characters(len(mention.text))
    return mention


def _read(source: Source, options: ReadOptions, *, key: str, counts_in_sentence: bool) -> Iterator[Document]:
    for where, record in records(source):
        document, starts = _unannotated(source, where, record)
        if not options.annotated:
            yield document
            continue
        if options.layer is None and record.get("clusters") and any(record.get(key) or ()):
            source.note(where, UNREAD_COREFERENCE)
        by_sentence = field(source, where, record, key, list)
        if len(by_sentence) != len(starts) - 1 or not all(isinstance(entries, list) for entries in by_sentence):
            raise source.error(where, f"expected {key!r} to hold a list for each of the {len(starts) - 1} sentences.")
        mentions = [
            _mention(source, where, document, entry, start if counts_in_sentence else 0, range(start, stop))
            for entries, start, stop in zip(by_sentence, starts, starts[1:], strict=False)
            for entry in entries
        ]
        for other in (record.get("relations"), record.get("events")):
            if isinstance(other, list):
                source.note(where, NOT_MODELLED, sum(len(entries) for entries in other if isinstance(entries, list)))
        yield replace(document, mentions=tuple(mentions))


def _read_clusters(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        document, starts = _unannotated(source, where, record)
        if not options.annotated:
            yield document
            continue
        mentions = []
        for number, cluster in enumerate(field(source, where, record, "clusters", list)):
            for span in cluster if isinstance(cluster, list) else [cluster]:
                if not (isinstance(span, list) and [*map(type, span)] == [int, int]):
                    raise source.error(where, f"expected a cluster's mention as [start, end], but found {quote(span)}.")
                entry = [*span, LABEL]
                mentions.append(replace(_mention(source, where, document, entry, 0, range(starts[-1])), cluster=number))
        yield replace(document, mentions=tuple(mentions), extra=_speakers(source, where, record, starts[-1]))


def _speakers(source: Source, where: Where, record: Record, words: int) -> Record:
    given = record.get("speakers") or []
    if not isinstance(given, list) or not all(isinstance(sentence, list) for sentence in given):
        raise source.error(where, f"expected 'speakers' to hold a list for each sentence, but found {quote(given)}.")
    speakers = [str(speaker) for sentence in given for speaker in sentence]
    if len(speakers) not in (0, words):
        raise source.error(where, f"there are {words} words but {len(speakers)} speakers.")
    return {OURS: {"speakers": speakers}} if speakers else {}


def _read_dygie(source: Source, options: ReadOptions) -> Iterator[Document]:
    if options.layer == "coreference" and "clusters" in first_keys(source):
        return _read_clusters(source, options)
    return _read(source, options, key="ner", counts_in_sentence=False)


def _has(key: str, source: Source) -> bool:
    return {"sentences", key} <= (keys := first_keys(source)) and "mentions" not in keys


BARTNER = Format("bartner", partial(_has, "ners"), partial(_read, key="ners", counts_in_sentence=True))
DYGIE = Format("dygie", partial(_has, "ner"), _read_dygie, has_two_layers=True)
E2E_COREF = Format("e2e-coref", partial(_has, "clusters"), _read_clusters)
