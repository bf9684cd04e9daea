"""Coreference scores of documents: how mentions are matched, and totals by document and by genre."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rerankner.corpus.chains import chains
from rerankner.corpus.document import Document, Mention, word_indices, words_touched
from rerankner.corpus.heads import Heads
from rerankner.scoring.coreference import Chains, Fractions, Tally, blanc, conll, detection, pooled, tally

_Chains = Sequence[Sequence[Mention]]


def count(
    key: Document, response: Document, *, by_heads: bool = False, singletons: bool = True
) -> dict[str, Fractions]:
    """The response has to be on the key's text."""
    heads = Heads(key) if by_heads and key.text.strip() else None
    sides = [chains(document.mentions or ()) for document in (key, response)]
    linked = [[chain for chain in side if len(chain) > 1] for side in sides]

    def matched(wanted: _Chains, given: _Chains) -> tuple[Chains, Chains]:
        stands_for = _head_matches(key, heads, wanted, given) if heads else {}
        return (
            [[m.spans for m in chain] for chain in wanted],
            [[stands_for.get(m.spans, m.spans) for m in chain] for chain in given],
        )

    anaphoric = matched(*linked)
    return tally(*(matched(*sides) if singletons else anaphoric)) | {"anaphoric_mentions": detection(*anaphoric)}


def chain_report(
    key: Sequence[Document], response: Sequence[Document], *, by_heads: bool, singletons: bool
) -> dict[str, Any]:
    tallies = [count(k, r, by_heads=by_heads, singletons=singletons) for k, r in zip(key, response, strict=True)]
    by_genre = defaultdict(list)
    for document, counts in zip(key, tallies, strict=True):
        if genre := _genre(document):
            by_genre[genre].append(counts)
    return {
        **scores(pooled(tallies)),
        "genres": {genre: scores(pooled(by_genre[genre])) for genre in sorted(by_genre)},
        "documents": [
            {"id": number if document.id is None else document.id, **scores(counts)}
            for number, (document, counts) in enumerate(zip(key, tallies, strict=True), start=1)
        ],
        "signature": f"task:coref|match:{'head' if by_heads else 'exact'}|"
        f"singletons:{'keep' if singletons else 'drop'}|links:ident|average:pooled",
    }


def scores(counts: Tally) -> dict[str, Any]:
    each = {name: fractions.scores() | {"counts": list(fractions)} for name, fractions in counts.items()}
    halves = {name: each.pop(name) for name in ("coreference_links", "non_coreference_links")}
    return {"conll_f1": conll(counts)["f1"], **each, "blanc": blanc(counts) | halves}


def _genre(document: Document) -> str | None:
    """OntoNotes' names start with it, as in `nw/wsj/00/wsj_0001`."""
    genre, slash, _ = str(document.id).partition("/")
    return str(document.extra["genre"]) if "genre" in document.extra else genre if slash else None


def _head_matches(key: Document, heads: Heads, wanted: _Chains, given: _Chains) -> Mapping[object, object]:
    """Of the mentions with no exact match, as many as can be, one to one, and then the nearest in length."""
    from scipy.optimize import linear_sum_assignment

    tokens = key.tokens or ()
    gold, found = ({mention for chain in side for mention in chain} for side in (wanted, given))
    golds = [(m, words) for m in sorted(gold - found) if (words := word_indices(tokens, m))]
    founds = [(m, words_touched(tokens, m)) for m in sorted(found - gold)]
    holding = defaultdict(list)
    for column, (_, words) in enumerate(founds):
        for word in words:
            holding[word].append(column)
    gains = np.zeros((len(golds), len(founds)))
    for row, (_, words) in enumerate(golds):
        for column in holding[heads.of(words[0], words[-1])]:
            if set(inner := founds[column][1]) <= set(words):
                gains[row, column] = len(golds) + len(inner) / len(words)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {founds[column][0].spans: golds[row][0].spans for row, column in pairs if gains[row, column]}
