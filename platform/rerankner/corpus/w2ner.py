"""W2NER's JSON: an array of sentences, each mention listing the index of every one of its words."""

from collections.abc import Iterator

from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.source import Source, quote, text_problem


def recognises(source: Source) -> bool:
    start = source.text.lstrip()[:100]
    return start.startswith("[") and start[1:].lstrip().startswith(("{", "]"))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    records = source.parse_json(source.text)
    if not isinstance(records, list):
        raise source.error(1, "expected an array of sentences.")
    for number, record in enumerate(records, start=1):
        where = f"sentence {number}"
        words = record.get("sentence") if isinstance(record, dict) else None
        if not isinstance(words, list):
            raise source.error(where, f'expected {{"sentence": [words], "ner": [...]}}, but found {quote(record)}.')
        for word in words:
            if problem := text_problem(word) or (not word.strip() and "is blank"):
                raise source.error(where, f"a word {problem}.")
        mentions = None
        if options.annotated:
            if not isinstance(record.get("ner"), list):
                raise source.error(where, 'there is no "ner" list. If the sentence has no entities, write "ner": [].')
            mentions = [_mention(source, where, mention, len(words)) for mention in record["ner"]]
        if words:
            yield document_of_words([TokenisedSentence(words, mentions)], number)
        else:
            source.note(where, "Sentences with no words, skipped")


def _mention(source: Source, where: str, mention: object, words: int) -> tuple[list[int], str]:
    indices, label = (mention.get("index"), mention.get("type")) if isinstance(mention, dict) else (None, None)
    if not (isinstance(indices, list) and indices and isinstance(label, str) and label.strip()) or text_problem(label):
        raise source.error(
            where, f'expected a mention like {{"index": [3, 4], "type": "T"}}, but found {quote(mention)}.'
        )
    if not all(type(index) is int and 0 <= index < words for index in indices):
        raise source.error(where, f"the indices {quote(indices)} must be integers from 0 to {words - 1}.")
    return indices, label
