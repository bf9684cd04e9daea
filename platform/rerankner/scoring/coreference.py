"""The coreference metrics, as Pradhan et al. (2014) define them, and LEA (Moosavi and Strube 2016).

Each is a function of how many mentions each key chain shares with each response chain. Documents' counts are added
up before anything is divided.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rerankner.corpus.chains import chains
from rerankner.corpus.document import Document, Mention, word_indices, words_touched
from rerankner.corpus.heads import Heads

Chains = Sequence[Collection[Hashable]]
_MentionChains = Sequence[Sequence[Mention]]

CONLL = ("muc", "bcub", "ceafe")


class Fractions(NamedTuple):
    recalled: float
    key: float
    correct: float
    response: float

    def scores(self) -> dict[str, float]:
        precision = self.correct / self.response if self.response else 0.0
        recall = self.recalled / self.key if self.key else 0.0
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return {"precision": precision, "recall": recall, "f1": f1}


Tally = Mapping[str, Fractions]


def tally(key: Chains, response: Chains) -> dict[str, Fractions]:
    """One document's counts. No mention may be in two chains of a side."""
    home = {mention: r for r, chain in enumerate(response) for mention in chain}
    shared = Counter((k, home[mention]) for k, chain in enumerate(key) for mention in chain if mention in home)
    keys, responses = [len(chain) for chain in key], [len(chain) for chain in response]
    cells = [(n, keys[k], responses[r]) for (k, r), n in shared.items()]
    common, in_key, in_response = shared.total(), sum(keys), sum(responses)

    links, key_links, response_links = _pairs(shared.values()), _pairs(keys), _pairs(responses)
    by_key: Counter[int] = Counter()
    by_response: Counter[int] = Counter()
    for (k, r), n in shared.items():
        by_key[k] += n
        by_response[r] += n
    apart = comb(common, 2) - _pairs(by_key.values()) - _pairs(by_response.values()) + links

    def symmetric(right: float, of_key: int, of_response: int) -> Fractions:
        return Fractions(right, of_key, right, of_response)

    return {
        "mentions": detection(key, response),
        "muc": symmetric(common - len(cells), in_key - len(key), in_response - len(response)),
        "bcub": Fractions(
            sum(n * n / k for n, k, _ in cells), in_key, sum(n * n / r for n, _, r in cells), in_response
        ),
        "ceafm": symmetric(_best_pairing(shared), in_key, in_response),
        "ceafe": symmetric(
            _best_pairing({(k, r): 2 * n / (keys[k] + responses[r]) for (k, r), n in shared.items()}),
            len(key),
            len(response),
        ),
        "lea": Fractions(
            sum(_resolved(n, k, r) for n, k, r in cells),
            in_key,
            sum(_resolved(n, r, k) for n, k, r in cells),
            in_response,
        ),
        "coreference_links": symmetric(links, key_links, response_links),
        "non_coreference_links": symmetric(apart, comb(in_key, 2) - key_links, comb(in_response, 2) - response_links),
    }


def detection(key: Chains, response: Chains) -> Fractions:
    wanted, found = ({mention for chain in side for mention in chain} for side in (key, response))
    return Fractions(len(wanted & found), len(wanted), len(wanted & found), len(found))


def pooled(tallies: Iterable[Tally]) -> dict[str, Fractions]:
    totals: dict[str, Fractions] = {}
    for each in tallies:
        for name, counts in each.items():
            totals[name] = Fractions(*map(sum, zip(totals[name], counts, strict=True))) if name in totals else counts
    return totals


def conll(counts: Tally) -> dict[str, float]:
    return _mean([counts[name] for name in CONLL])


def blanc(counts: Tally) -> dict[str, float]:
    """The mean of its two halves, or the one half of which the key has any links."""
    return _mean([counts[name] for name in ("coreference_links", "non_coreference_links") if counts[name].key])


def count(
    key: Document, response: Document, *, by_heads: bool = False, singletons: bool = True
) -> dict[str, Fractions]:
    """The response has to be on the key's text."""
    heads = Heads(key) if by_heads and key.text.strip() else None
    sides = [chains(document.mentions or ()) for document in (key, response)]
    linked = [[chain for chain in side if len(chain) > 1] for side in sides]

    def matched(wanted: _MentionChains, given: _MentionChains) -> tuple[Chains, Chains]:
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
    """All that `rerankner score` says: totals, by genre and by document."""
    tallies = [count(k, r, by_heads=by_heads, singletons=singletons) for k, r in zip(key, response, strict=True)]
    by_genre = defaultdict(list)
    for document, counts in zip(key, tallies, strict=True):
        if genre := _genre(document):
            by_genre[genre].append(counts)
    return {
        **_report_of(pooled(tallies)),
        "genres": {genre: _report_of(pooled(by_genre[genre])) for genre in sorted(by_genre)},
        "documents": [
            {"id": number if document.id is None else document.id, **_report_of(counts)}
            for number, (document, counts) in enumerate(zip(key, tallies, strict=True), start=1)
        ],
        "signature": f"task:coref|match:{'head' if by_heads else 'exact'}|"
        f"singletons:{'keep' if singletons else 'drop'}|links:ident|average:pooled",
    }


def _mean(parts: Sequence[Fractions]) -> dict[str, float]:
    scores = [part.scores() for part in parts or [Fractions(0, 0, 0, 0)]]
    return {name: fmean(each[name] for each in scores) for name in scores[0]}


def _pairs(sizes: Iterable[int]) -> int:
    return sum(comb(size, 2) for size in sizes)


def _resolved(shared: int, size: int, other_size: int) -> float:
    """A chain's size times the share of its links that another chain has. A singleton has one link, to itself."""
    return size * comb(shared, 2) / comb(size, 2) if size > 1 else float(other_size == 1)


def _best_pairing(similarity: Mapping[tuple[int, int], float]) -> float:
    """Sparse, since a book has thousands of chains and each meets a few."""
    from scipy.sparse import csr_array  # prediction has no need of it
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not similarity:
        return 0.0
    keys, responses = (np.unique(side, return_inverse=True)[1] for side in zip(*similarity, strict=True))
    gains, rows, columns = np.array([*similarity.values()], dtype=float), keys.max() + 1, responses.max() + 1
    # Each key chain also gets a partner of its own, worth nothing. One is added throughout, as 0 means no edge.
    alone = np.arange(rows)
    edges = (np.r_[keys, alone].astype(np.int32), np.r_[responses, columns + alone].astype(np.int32))
    chosen = min_weight_full_bipartite_matching(csr_array((np.r_[gains + 1, np.ones(rows)], edges)), maximize=True)[1]
    return float(gains[chosen[keys] == responses].sum())


def _report_of(counts: Tally) -> dict[str, Any]:
    each = {name: fractions.scores() | {"counts": list(fractions)} for name, fractions in counts.items()}
    halves = {name: each.pop(name) for name in ("coreference_links", "non_coreference_links")}
    return {"conll_f1": conll(counts)["f1"], **each, "blanc": blanc(counts) | halves}


def _genre(document: Document) -> str | None:
    """OntoNotes' names start with it, as in `nw/wsj/00/wsj_0001`."""
    genre, slash, _ = str(document.id).partition("/")
    return str(document.extra["genre"]) if "genre" in document.extra else genre if slash else None


def _head_matches(
    key: Document, heads: Heads, wanted: _MentionChains, given: _MentionChains
) -> Mapping[object, object]:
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
