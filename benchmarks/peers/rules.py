"""By rule: mentions by looking names up, and facts of given mentions by string matching, NegEx and co-occurrence."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

from rerankner.corpus.document import Document, Mention, Relation, mention_of_words
from rerankner.corpus.facts import concepts_in, phrase_of, triples
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.segmentation import Segmenter, segment
from rerankner.corpus.vocabulary import read_vocabulary


def lookup(documents: Sequence[Document], vocabulary: str) -> list[Document]:
    """Mentions: the longest runs of words that are names, ignoring letter case and spaces."""
    labels = {
        "".join(name.casefold().split()): label for _, name, label in [*read_vocabulary(vocabulary, Notes())][::-1]
    }

    def found(document: Document) -> Iterator[Mention]:
        for spans in segment(document):
            words, start = [document.text[slice(*span)].casefold() for span in spans], 0
            while start < len(words):
                ends = range(min(len(words), start + 16), start, -1)
                if end := next((end for end in ends if "".join(words[start:end]) in labels), 0):
                    yield mention_of_words(document.text, spans, range(start, end), labels["".join(words[start:end])])
                start = end or start + 1

    return [replace(each, mentions=tuple(found(each)), relations=None) for each in documents]


def string_matching(documents: Sequence[Document], train: Sequence[Document], vocabulary: str) -> list[Document]:
    """A phrase's usual concepts in training, or else the first concept with that name, ignoring letter case."""
    known: dict[tuple[str | None, str], tuple[str, ...]] = {}
    for id, name, label in read_vocabulary(vocabulary, Notes()):
        known.setdefault((label, phrase_of(name)), (id,))
    uses = Counter((m.label, phrase_of(m.text), m.concepts) for each in train for m in each.mentions if m.concepts)
    known |= {(label, phrase): concepts for (label, phrase, concepts), _ in reversed(uses.most_common())}

    def linked(mention: Mention) -> Mention:
        phrase = phrase_of(mention.text)
        return replace(mention, concepts=known.get((mention.label, phrase)) or known.get((None, phrase), ()))

    return [replace(each, mentions=tuple(map(linked, each.mentions))) for each in documents]


def negex(documents: Sequence[Document], attribute: str) -> list[Document]:
    """negspacy's rules, with its clinical terms. It needs `pip install negspacy`."""
    import spacy
    from negspacy import negation  # noqa: F401 (it registers the pipe)

    nlp = spacy.blank("en")
    sentences, negate = nlp.add_pipe("sentencizer"), nlp.add_pipe("negex")

    def judged(text: str, mention: Mention) -> Mention:
        doc = sentences(nlp.make_doc(text))
        doc.ents = [doc.char_span(mention.spans[0][0], mention.spans[-1][1], "X", alignment_mode="expand")]
        return replace(mention, attributes={attribute: bool(negate(doc).ents[0]._.negex)})

    return [replace(each, mentions=tuple(judged(each.text, m) for m in each.mentions)) for each in documents]


def co_occurrence(documents: Sequence[Document], train: Sequence[Document], segmenter: Segmenter) -> list[Document]:
    """Relates what shares a sentence, by the relation that those labels most often had in training.

    A mention is related only to the nearest possible head, which does far better than relating every pair.
    """
    counts: dict[tuple[str, str], Counter[tuple[str, bool]]] = defaultdict(Counter)
    for document in train:
        labels = {id: mention.label for mention, id in concepts_in(document)}
        for each in triples(document):
            ends = [end.label if isinstance(end, Mention) else labels.get(end) for end in (each.head, each.tail)]
            counts[*ends][each.label, isinstance(each.head, Mention)] += 1

    def relations(document: Document) -> Iterator[Relation]:
        starts, mentions = [next(words)[0] for words in segmenter.sentences(document)], document.mentions
        sentence = [bisect_right(starts, mention.spans[0][0]) for mention in mentions]
        has_head = set()
        for head, tail in sorted(permutations(range(len(mentions)), 2), key=lambda pair: abs(pair[0] - pair[1])):
            usual = counts.get((mentions[head].label, mentions[tail].label), Counter())
            if (
                sentence[head] != sentence[tail]
                or usual.total() <= counts[mentions[tail].label, mentions[head].label].total()
            ):
                continue
            [((label, is_between_mentions), _)] = usual.most_common(1)
            if not is_between_mentions:
                pairs = ((one, other) for one in mentions[head].concepts for other in mentions[tail].concepts)
                yield from (Relation(label=label, head_concept=one, tail_concept=other) for one, other in pairs)
            elif tail not in has_head:
                has_head.add(tail)
                yield Relation(label=label, head=head, tail=tail)

    return [replace(each, relations=tuple(dict.fromkeys(relations(each)))) for each in documents]
