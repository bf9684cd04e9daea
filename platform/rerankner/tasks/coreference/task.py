"""Coreference: a document is read a window at a time, and each window joins its mentions to the chains so far."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, ClassVar, Self

from rerankner._errors import InputError
from rerankner.config.traits import TRAITS
from rerankner.corpus.chains import LABEL, chains
from rerankner.corpus.document import Document, Span
from rerankner.corpus.terms import Terms
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.corpus.text.words import learn_joins
from rerankner.network.grammar import Example, Symbols
from rerankner.scoring.coreference import CONLL, Fractions, blanc, conll, count, pooled, tally
from rerankner.tasks.coreference.chains import ChainsSoFar, example_of
from rerankner.tasks.coreference.grammar import ChainGrammar, Link
from rerankner.tasks.coreference.windows import Discourse, annotated_windows, windows
from rerankner.tasks.task import Answering, Coverage, Judge, Search, Sentence, answer_all


def _links(example: Example, symbols: Symbols) -> Iterator[Link]:
    return ChainGrammar(len(example.words), example.grammar.given).to_links(symbols)


@dataclass(frozen=True)
class CorefTask:
    singletons: bool = True
    segmenter: Segmenter = field(default_factory=Segmenter)

    traits: ClassVar = TRAITS["coref"]
    labels: ClassVar[Sequence[str]] = (LABEL,)
    terms: ClassVar = None
    facts: ClassVar = None
    gazetteer: ClassVar = None

    @classmethod
    def learn(cls, documents: Sequence[Document], segmenter: Segmenter | None = None, context: int = 0) -> Self:
        return cls(
            any(len(chain) == 1 for d in documents for chain in chains(d.mentions or ())), segmenter or Segmenter()
        )

    def for_raw_text(self, examples: Sequence[Example]) -> Self:
        joins = learn_joins(example.words[len(example.grammar.given) :] for example in examples)
        return replace(self, segmenter=replace(self.segmenter, joins=joins))

    def with_terms(self, terms: Terms) -> Self:
        raise InputError("Terms are for entities, and this model finds coreference.")

    def spec(self) -> dict[str, Any]:
        return {"name": "coref", "singletons": self.singletons, **self.segmenter.spec()}

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> ChainGrammar:
        return ChainGrammar(len(words), tuple(given))

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        examples = []
        for number, document in enumerate(documents):
            chain_of = {m: index for index, chain in enumerate(chains(document.mentions or ())) for m in chain}
            discourse = Discourse()
            for part, (window, gold) in enumerate(annotated_windows(document, self.segmenter, training=True)):
                words, preamble = [document.text[start:end] for start, end in window], discourse.preamble()
                mentions = [(indices[0], indices[-1], chain_of[mention]) for mention, indices in gold.items()]
                in_view = dict.fromkeys([*preamble.chains, *(chain for _, _, chain in mentions)])
                local, shift = {chain: n for n, chain in enumerate(in_view, start=1)}, len(preamble.words)
                links = [Link(shift + first, shift + last, local[chain]) for first, last, chain in mentions]
                target = ChainGrammar(shift + len(words), preamble.owners).to_symbols(links)
                examples.append(replace(example_of(preamble, words), id=f"{number}.{part}", target=target))
                discourse.read(words, mentions)
        return examples

    def example_spans(self, document: Document) -> list[Span]:
        return [(words[0][0], words[-1][1]) for words, _ in annotated_windows(document, self.segmenter, training=True)]

    def swapper(self, examples: Sequence[Example]) -> None:
        """Another name or pronoun would change what refers to what."""

    def augmenter(self, examples: Sequence[Example]) -> None:
        """Its mentions have no gaps."""

    def reward(self, example: Example, symbols: Symbols) -> float:
        """The window's CoNLL F1. A chain from before it is one more mention, if either side has joined it."""
        if symbols == example.target:
            return 1.0
        sides = [list(_links(example, each)) for each in (example.target, symbols)]
        joined = {link.chain for links in sides for link in links}.intersection(example.grammar.given)
        partitions = []
        for links in sides:
            members: dict[int, list[Hashable]] = defaultdict(list, {chain: [chain] for chain in sorted(joined)})
            for first, last, chain in links:
                members[chain].append((first, last))
            partitions.append([*members.values()])
        counts = tally(*partitions)
        return fmean(counts[name].scores()["f1"] for name in CONLL if counts[name].key or counts[name].response)

    def coverage(self, documents: Sequence[Document], *, training: bool) -> Coverage:
        examples, mentions, out_of_reach = 0, 0, []
        for document in documents:
            left = set(document.mentions or ())
            mentions += len(left)
            for _, gold in annotated_windows(document, self.segmenter, training):
                examples += 1
                left -= gold.keys()
            out_of_reach += [f"{m.text[:60]!r} in document {document.id}" for m in sorted(left)]
        return Coverage(examples, mentions, out_of_reach)

    def answering(self, document: Document, policy: Judge, words: int) -> Answering:
        """A window depends on the one before it, so a batch is the next window of each of several documents."""
        reader = ChainsSoFar(document, windows(document, self.segmenter))
        while step := reader.next_step():
            [output] = yield [step.example]
            reader.answer(step, output, policy)
        sizes = Counter(mention.cluster for mention in reader.mentions)
        mentions = tuple(m for m in reader.mentions if self.singletons or sizes[m.cluster] > 1)
        readings = tuple(reader.readings) if policy.nbest else None
        return replace(document, mentions=mentions, relations=None, readings=readings)

    def predict(self, documents: Iterable[Document], search: Search, policy: Judge) -> Iterator[Document]:
        return answer_all(documents, partial(self.answering, policy=policy, words=0), search)

    def passages(self, document: Document, search: Search) -> Iterator[list[Sentence]]:
        reader = ChainsSoFar(document, windows(document, self.segmenter))
        while step := reader.next_step():
            [output] = search([step.example])
            yield [reader.sentence(step, output)]
            reader.follow(step, reader.links(step, output.beam[0]))

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        counts = pooled(count(g, p) for g, p in zip(gold, predicted, strict=True))
        parts = {f"{name}_f1": counts[name].scores()["f1"] for name in ("mentions", *CONLL, "lea")}
        return conll(counts) | parts | {"blanc_f1": blanc(counts)["f1"]}

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        each = (count(g, p) for g, p in zip(gold, predicted, strict=True))
        return [[number for name in CONLL for number in counts[name]] for counts in each]

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        return conll({name: Fractions(*total[4 * i : 4 * i + 4]) for i, name in enumerate(CONLL)})["f1"]
