"""JSON with a record for each sentence and its mentions' words: W2NER, Locate-and-Label and CNN-Nested-NER."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.listed_words import sentence_of
from rerankner.corpus.formats.review import gold_records, is_thrown_out
from rerankner.corpus.formats.spans import quotation_in
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import field, first_record, holds_spans, record_id, words_of
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where, name_problem
from rerankner.corpus.text.offsets import is_quoted_as

# From an entry of a record's list, and the sentence's length, to a mention's words and its label.
_Mention = Callable[[Source, Where, object, int], tuple[Sequence[int], str]]


def read_sentences(
    source: Source, options: ReadOptions, *, words_key: str, mentions_key: str, mention: _Mention
) -> Iterator[Document]:
    for where, record in gold_records(source, options):
        words = words_of(source, where, field(source, where, record, words_key, list))
        mentions = None
        if options.annotated:
            entries = [
                e for e in field(source, where, record, mentions_key, list) if not is_thrown_out(source, where, e)
            ]
            mentions = [mention(source, where, entry, len(words)) for entry in entries]
            for entry, (indices, label) in zip(entries, mentions, strict=True):
                if problem := name_problem(label):
                    raise source.error(where, f"a mention's label {problem}.")
                if quoted := quotation_in(entry):
                    _check_quotation(source, where, " ".join(words[index] for index in indices), quoted, options)
        if isinstance(relations := record.get("relations"), list):
            source.note(where, NOT_MODELLED, len(relations))
        if (sentence := sentence_of(source, where, words, mentions)).words:
            yield document_of_words([sentence], record_id(record, "id", "sent_id"), source.count_characters)
        else:
            source.note(where, "Sentences with no words, skipped")


def _check_quotation(source: Source, where: Where, found: str, quoted: str, options: ReadOptions) -> None:
    if is_quoted_as(found, quoted):
        return
    if options.offsets in (None, "quoted"):
        advice = "Mend it, or set `offsets` to code-points to trust the numbers."
        raise source.error(where, f"a mention quotes {quote(quoted)}, but its words are {quote(found)}. {advice}")
    source.note(where, "Mentions whose quoted text differs from their offsets, which are used")


def _listed(source: Source, where: Where, entry: object, words: int) -> tuple[Sequence[int], str]:
    indices = field(source, where, entry, "index", list)
    if not indices or not all(type(index) is int and 0 <= index < words for index in indices):
        raise source.error(where, f"the indices {quote(indices)} must be integers from 0 to {words - 1}.")
    return indices, field(source, where, entry, "type", str)


def _spanned(label_key: str, source: Source, where: Where, entry: object, words: int) -> tuple[Sequence[int], str]:
    start, end = (field(source, where, entry, key, int) for key in ("start", "end"))
    if not 0 <= start < end <= words:
        raise source.error(where, f"{quote(entry)} needs 0 <= start < end <= {words}; ends are exclusive.")
    return range(start, end), field(source, where, entry, label_key, str)


def _format(name: str, words_key: str, mentions_key: str, mention: _Mention) -> Format:
    read = partial(read_sentences, words_key=words_key, mentions_key=mentions_key, mention=mention)

    def recognises(source: Source) -> bool:
        return words_key in (first := first_record(source) or {}) and holds_spans(first.get(mentions_key))

    return Format(name, recognises, read)


W2NER = _format("w2ner", "sentence", "ner", _listed)
LOCATE_AND_LABEL = _format("locate-and-label", "tokens", "entities", partial(_spanned, "type"))
CNN_NESTED = _format("cnn-nested", "tokens", "entity_mentions", partial(_spanned, "entity_type"))
