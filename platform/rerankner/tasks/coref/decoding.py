"""Joins each window's answer to a document's chains so far."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Mention, Reading, Span, mention_of_words
from rerankner.model.search import Hypothesis
from rerankner.tasks.coref.discourse import Discourse, Preamble
from rerankner.tasks.coref.grammar import ChainGrammar, Link
from rerankner.tasks.decoding import Decoder


@dataclass
class ChainsSoFar:
    """One document on its way through `predict`."""

    document: Document
    windows: Iterator[list[Span]]
    discourse: Discourse = field(default_factory=Discourse)
    chains: int = 0
    mentions: list[Mention] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)

    def words(self, window: Sequence[Span]) -> list[str]:
        return [self.document.text[start:end] for start, end in window]

    def take(self, window: Sequence[Span], preamble: Preamble, beam: Sequence[Hypothesis], decoder: Decoder) -> None:
        shift, known = len(preamble.words), len(preamble.chains)
        grammar = ChainGrammar(shift + len(window), preamble.owners)

        def in_document(link: Link) -> tuple[int, int, Any]:
            chain = preamble.chains[link.chain - 1] if link.chain <= known else self.chains + link.chain - known - 1
            return link.first - shift, link.last - shift, chain

        found = [[*map(in_document, grammar.to_links(hypothesis.symbols))] for hypothesis in beam]
        confidences = decoder.confidences(beam, [{link[:2] for link in links} for links in found])

        def mention(first: int, last: int, chain: int) -> Mention:
            plain = mention_of_words(self.document.text, window, range(first, last + 1), LABEL)
            return replace(plain, confidence=confidences[first, last], cluster=chain)

        self.readings += [
            Reading(
                sentence=(window[0][0], window[-1][1]),
                probability=min(1.0, math.exp(hypothesis.log_prob)),
                mentions=tuple(mention(*link) for link in links),
            )
            for hypothesis, links in zip(beam[: decoder.nbest or 0], found, strict=False)
        ]
        # Later windows see the whole reading, so a threshold removes mentions and never changes a chain.
        best = found[decoder.best(beam)]
        self.discourse.read(self.words(window), best)
        self.chains = max([self.chains, *(chain + 1 for _, _, chain in best)])
        self.mentions += [mention(*link) for link in best if confidences[link[:2]] >= (decoder.threshold or 0)]
