"""A corpus's statistics, and the problems in it that no reader can see, whatever the format."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rerankner._errors import quote
from rerankner.corpus.chains import title
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention, Span, discontinuous, overlapping, word_indices
from rerankner.corpus.facts import attributes_in, concepts_in
from rerankner.corpus.formats.tags import are_syntax
from rerankner.corpus.reading.bounds import splits_a_word
from rerankner.corpus.reading.source import LISTED, Notes
from rerankner.corpus.text.segmentation import segment_lazily

_MIN_SHARED_WORDS = 4  # "Thank you ." recurs in any corpus
_SUSPECT_SHARE = 0.3
_SEARCHED, _CONTEXT = 1000, 35  # documents for examples, and characters on each side of one

_SAMPLE, _LONGEST = 200, 2000  # documents, and characters of each, that are enough to judge words by
_FEWEST_WORDS = 8
_NUMBER = re.compile(r"[0-9]+(?:[-.:][0-9]+)*")
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|ï»¿")  # what accented letters, quotation marks and a byte order mark become
_HALF = re.compile(r"[BIELSUbi][-_].*|.*[-_][BI]|[BIO]|.*[|+][BIELSU]-.*")


@dataclass(frozen=True)
class Statistics:
    """Those of the paper's Table 6, and the facts. Lengths are means, in words."""

    documents: int
    sentences: int
    mentions: int
    overlapping: int
    discontinuous: int
    sentence_length: float
    mention_length: float
    labels: dict[str, int]
    concepts: int  # ids on mentions
    attributes: int  # values other than false
    relations: int
    attribute_names: dict[str, int]
    relation_labels: dict[str, int]


def statistics(documents: Sequence[Document]) -> Statistics:
    sentences = words = mention_words = 0
    for document in documents:
        in_sentences, in_words, in_mentions = _counts(document)
        sentences, words, mention_words = sentences + in_sentences, words + in_words, mention_words + in_mentions
    labels = Counter(mention.label for document in documents for mention in document.mentions or ())
    names = Counter(name for document in documents for _, name, _ in attributes_in(document))
    relations = Counter(relation.label for document in documents for relation in document.relations or ())
    return Statistics(
        documents=len(documents),
        sentences=sentences,
        mentions=labels.total(),
        overlapping=sum(len(overlapping(d.mentions)) for d in documents if d.mentions and len(d.mentions) > 1),
        discontinuous=sum(len(discontinuous(d.mentions)) for d in documents if d.mentions),
        sentence_length=words / (sentences or 1),
        mention_length=mention_words / (labels.total() or 1),
        labels=dict(labels.most_common()),
        concepts=sum(len(mention.concepts or ()) for document in documents for mention in document.mentions or ()),
        attributes=names.total(),
        relations=relations.total(),
        attribute_names=dict(names.most_common()),
        relation_labels=dict(relations.most_common()),
    )


def unknown_concepts(documents: Iterable[Document], known: ConceptIds, notes: Notes) -> dict[str, int]:
    """The ids that a vocabulary lacks, with how often mentions and relations use each, the commonest first."""
    used: Counter[str] = Counter()
    for document in documents:
        used.update(id for _, id in concepts_in(document))
        used.update(id for each in document.relations or () for id in (each.head_concept, each.tail_concept) if id)
    unknown = {id: count for id, count in used.most_common() if known.find(id) is None}
    for id in unknown:
        notes.add("Concepts that the vocabulary lacks", quote(id), listed=LISTED)
    return unknown


def examples(documents: Sequence[Document], count: int = 5) -> list[dict[str, str]]:
    """A few mentions with the text around them, each label's first before any label's second."""
    seen: Counter[str] = Counter()
    ranked: list[tuple[int, int, Document, Mention]] = []
    for document in documents[:_SEARCHED]:
        for mention in document.mentions or ():
            if (rank := seen[mention.label]) < count:
                ranked.append((rank, len(ranked), document, mention))
            seen[mention.label] += 1
    return [{"label": title(m), "text": _in_context(d.text, m)} for *_, d, m in sorted(ranked)[:count]]


def _in_context(text: str, mention: Mention) -> str:
    edges = [edge for span in mention.spans for edge in span]
    start, end = max(0, edges[0] - _CONTEXT), edges[-1] + _CONTEXT
    pieces = [text[a:b] for a, b in pairwise([start, *edges, end])]
    pieces[0] = "…" + pieces[0].split(" ", 1)[-1] if start else pieces[0]
    pieces[-1] = pieces[-1].rsplit(" ", 1)[0] + "…" if end < len(text) else pieces[-1]
    return " ".join("".join(f"[{piece}]" if index % 2 else piece for index, piece in enumerate(pieces)).split())


def find_problems(splits: Mapping[str, Sequence[Document]], notes: Notes) -> None:
    """The first split is taken to be the one trained on."""
    seen: dict[str, str] = {}
    trained = {mention.label for document in next(iter(splits.values())) for mention in document.mentions or ()}
    for name, documents in splits.items():
        _note_odd_ends(name, documents, notes)
        _note_cut_tokens(name, documents, notes)
        for document in documents:
            for mention in document.mentions or ():
                if mention.label not in trained:
                    notes.add(f"Mentions in {name} with a label unseen in training", quote(mention.label))
        if len(splits) > 1:
            for sentence in (sentence for document in documents for sentence in _long_sentences(document)):
                if (first := seen.setdefault(sentence, name)) != name:
                    notes.add(f"Sentences in {name} that are also in {first}", quote(sentence))
    spellings = Counter(map(_plain, trained))
    for label in sorted(label for label in trained if spellings[_plain(label)] > 1):
        notes.add(
            "Labels that differ from another only in letter case, spaces or the like (see `rename`)", quote(label)
        )


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".,")


def _counts(document: Document) -> tuple[int, int, int]:
    """Its sentences, its words, and the words that its mentions touch. The words of a raw text are never all held."""
    spans = [span for mention in document.mentions or () for span in mention.spans]
    starts, ends = sorted(start for start, _ in spans), sorted(end for _, end in spans)
    given = document.tokens is not None and document.sentences is not None
    runs: Iterable[Iterable[Span]] = [document.tokens or ()] if given else segment_lazily(document)
    sentences = words = touched = 0
    for run in runs:
        sentences += 1
        for start, end in run:
            words += 1
            touched += bisect_left(starts, end) - bisect_right(ends, start)
    return len(document.sentences or ()) if given else sentences, words, touched


def _long_sentences(document: Document) -> list[str]:
    bounds = document.sentences or [(words[0][0], words[-1][1]) for words in map(list, segment_lazily(document))]
    sentences = (document.text[start:end].split() for start, end in bounds)
    return [" ".join(words) for words in sentences if len(words) >= _MIN_SHARED_WORDS]


def _note_odd_ends(name: str, documents: Sequence[Document], notes: Notes) -> None:
    """Any corpus has a few odd boundaries. Many of one kind mean that its offsets were misread or miswritten."""
    suspects: dict[str | None, list[str]] = defaultdict(list)
    for document in (document for document in documents if document.tokens is None):
        for mention in document.mentions or ():
            suspects[_oddity(document.text, mention.spans[0][0], mention.spans[-1][1])].append(mention.text)
    total = sum(map(len, suspects.values()))
    for oddity, texts in suspects.items():
        if oddity and len(texts) > _SUSPECT_SHARE * total:
            for text in texts:
                notes.add(f"Mentions in {name} that {oddity}", quote(text), listed=LISTED)


def _note_cut_tokens(name: str, documents: Sequence[Document], notes: Notes) -> None:
    """Only a file that gives offsets as well as tokens can have these, and its documents know their origin."""
    for document in (document for document in documents if document.tokens and document._origin):
        for mention in document.mentions or ():
            if word_indices(document.tokens or (), mention) is None:
                case = f"{document._origin}, {quote(mention.text)}"
                notes.add(f"Mentions in {name} that do not align with their document's tokens", case, listed=LISTED)


def _oddity(text: str, start: int, end: int) -> str | None:
    if splits_a_word(text, end) and not splits_a_word(text, end + 1) and not splits_a_word(text, start):
        return "end one character before their word does, so the ends look off by one"
    if splits_a_word(text, start) or splits_a_word(text, end):
        return "start or end inside a word, so the offsets look shifted"
    if text[end - 1] in ",;:.!?" and text[end - 2 : end - 1].isalnum():
        return "end with the punctuation after a word, so the ends look off by one"
    return None


def note_misreadings(documents: Sequence[Document], location: str, notes: Notes) -> None:
    """Warns of a corpus that was read without an error but is unlikely to be what its file means."""
    for document in documents:
        note_garbled(document, location, notes)
    for symptom, remedy in _symptoms(documents):
        notes.add(f"Corpora that look misread, as {symptom}. {remedy}", location)


def note_garbled(document: Document, location: str, notes: Notes) -> None:
    if not document.text.isascii() and (garbled := _GARBLED.search(document.text)):
        kind = "Texts in which UTF-8 was taken for Windows-1252, by `encoding` or before they were saved"
        notes.add(kind, f"{document._origin or location}, {quote(garbled[0])}")


def _symptoms(documents: Sequence[Document]) -> Iterator[tuple[str, str]]:
    sample = documents[:: len(documents) // _SAMPLE + 1]
    words = Counter(word for document in sample for word in document.text[:_LONGEST].split())
    labels = Counter(mention.label for document in sample for mention in document.mentions or ())
    if words.total() < _FEWEST_WORDS:
        return
    commonest = quote([label for label, _ in labels.most_common(3)])
    if _share(words, _NUMBER) > 0.9:
        yield "nearly all the words are numbers", "Name the words' column in `word_column`"
    elif are_syntax(words):
        yield "most words are parts of speech", "Name the words' column in `word_column`"
    if are_syntax(labels):
        yield f"the labels are parts of speech or chunks, {commonest}", "Name the entities' column in `tag_columns`"
    elif _share(labels, _HALF) > 0.5:
        yield f"the labels are parts of tags, {commonest}", "Check `format`, or merge them with `rename`"
    elif _share(labels, _NUMBER) > 0.9:
        yield f"the labels are numbers, {commonest}", "Name them with `tag_names` or `rename`"
    elif _covered(sample) > 0.9:
        remedy = "If one of the labels stands for O, list the others in `labels`; or else check `tag_columns`"
        yield f"nearly every word is in a mention, with labels such as {commonest}", remedy
    texts = Counter(document.text for document in documents if len(document.text) >= 20)  # "Thank you ." may recur
    if 3 * (texts.total() - len(texts)) > len(documents) > 1:
        [(text, count)] = texts.most_common(1)
        yield f"many texts recur, such as {quote(text)} {count} times", "Merge the copies with `annotators`"


def _share(values: Counter[str], pattern: re.Pattern[str]) -> float:
    return sum(count for value, count in values.items() if pattern.fullmatch(value)) / (values.total() or 1)


def _covered(documents: Sequence[Document]) -> float:
    """The share of the letters and digits that are in a mention."""
    inside = total = 0
    for document in documents:
        text, reach = document.text[:_LONGEST], 0
        total += sum(map(str.isalnum, text))
        for start, end in sorted(span for mention in document.mentions or () for span in mention.spans):
            inside += sum(map(str.isalnum, text[max(start, reach) : end]))
            reach = max(reach, end)
    return inside / (total or 1)
