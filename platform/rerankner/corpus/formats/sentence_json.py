"""JSON with a record for each sentence: W2NER, Locate-and-Label, CNN-Nested-NER, and Hugging Face's tags."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from sys import intern

from rerankner._errors import quote
from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import layer_mentions
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import (
    field,
    first_keys,
    is_parquet,
    record_id,
    records,
    stored_class_names,
    words_of,
)
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where, name_problem

_Words = Callable[[Source, Where, object, int], Sequence[int]]


def _read(
    source: Source, options: ReadOptions, *, words_key: str, mentions_key: str, label_key: str, indices: _Words
) -> Iterator[Document]:
    for where, record in records(source):
        words = words_of(source, where, field(source, where, record, words_key, list))
        mentions = None
        if options.annotated:
            mentions = []
            for mention in field(source, where, record, mentions_key, list):
                label = field(source, where, mention, label_key, str)
                if problem := name_problem(label):
                    raise source.error(where, f"a mention's label {problem}.")
                mentions.append((indices(source, where, mention, len(words)), label))
        if isinstance(relations := record.get("relations"), list):
            source.note(where, NOT_MODELLED, len(relations))
        if words:
            yield document_of_words(
                [TokenisedSentence(words, mentions)], record_id(record, "id", "sent_id"), source.spend
            )
        else:
            source.note(where, "Sentences with no words, skipped")


def _listed(source: Source, where: Where, mention: object, words: int) -> Sequence[int]:
    indices = field(source, where, mention, "index", list)
    if not indices or not all(type(index) is int and 0 <= index < words for index in indices):
        raise source.error(where, f"the indices {quote(indices)} must be integers from 0 to {words - 1}.")
    return indices


def _spanned(source: Source, where: Where, mention: object, words: int) -> Sequence[int]:
    start, end = (field(source, where, mention, key, int) for key in ("start", "end"))
    if not 0 <= start < end <= words:
        raise source.error(where, f"{quote(mention)} needs 0 <= start < end <= {words}; ends are exclusive.")
    return range(start, end)


def _read_tags(source: Source, options: ReadOptions) -> Iterator[Document]:
    key = "ner_tags" if "ner_tags" in (first_keys(source) or ()) else "tags"
    names = options.tag_names or (stored_class_names(source, key) if is_parquet(source) else None)
    every_word: list[str] = []
    layer: list[str] = []
    places: list[Where] = []
    ids, starts = [], [0]
    for where, record in records(source):
        words = words_of(source, where, field(source, where, record, "tokens", list))
        tags = field(source, where, record, key, list) if options.annotated else ["O"] * len(words)
        if len(tags) != len(words):
            raise source.error(where, f"there are {len(words)} tokens but {len(tags)} tags.")
        if words:
            every_word += map(intern, words)
            layer += [intern(_tag(source, where, tag, names)) for tag in tags]
            places += [where] * len(words)
            ids.append(record_id(record, "id"))
            starts.append(len(layer))
        else:
            source.note(where, "Sentences with no words, skipped")
    found = layer_mentions(source, layer, places, pairwise(starts))
    for (start, stop), id, mentions in zip(pairwise(starts), ids, found, strict=True):
        yield document_of_words([TokenisedSentence(every_word[start:stop], mentions)], id, source.spend)


def _tag(source: Source, where: Where, tag: object, names: Sequence[str] | None) -> str:
    if isinstance(tag, str) and not name_problem(tag):
        return tag
    if names is None and type(tag) is int:
        raise source.error(
            where, "the tags are numbers. List their names in order in `tag_names`, as in [O, B-PER, I-PER]."
        )
    if names is None or type(tag) is not int or not 0 <= tag < len(names):
        raise source.error(where, f"expected a tag, or a number below {len(names or ())}, but found {quote(tag)}.")
    return names[tag]


def _format(name: str, words_key: str, mentions_key: str, label_key: str, indices: _Words) -> Format:
    read = partial(_read, words_key=words_key, mentions_key=mentions_key, label_key=label_key, indices=indices)
    return Format(name, lambda source: {words_key, mentions_key} <= (first_keys(source) or set()), read)


def _has_tags(source: Source) -> bool:
    keys = first_keys(source) or set()
    return "tokens" in keys and "mentions" not in keys and bool(keys & {"ner_tags", "tags"})


W2NER = _format("w2ner", "sentence", "ner", "type", _listed)
LOCATE_AND_LABEL = _format("locate-and-label", "tokens", "entities", "type", _spanned)
CNN_NESTED = _format("cnn-nested", "tokens", "entity_mentions", "entity_type", _spanned)
HUGGING_FACE = Format("huggingface", _has_tags, _read_tags)
