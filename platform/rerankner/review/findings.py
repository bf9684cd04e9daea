"""Where annotations and a model that has not seen them disagree."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.text.words import pieces
from rerankner.rerank.policy import Overlap
from rerankner.review.fact_mistakes import FactMistake, fact_mistakes
from rerankner.scoring.mistakes import shared_characters

KINDS = ("missing", "spurious", "boundary", "label")
FACT_KINDS = {"wrong_concept": "concept", "wrong_attribute": "attribute", "spurious_relation": "relation"}

_LEAST_SUGGESTED, _DOUBTED = 0.15, 0.5
_OF_A_MISS = 0.5  # a model overlooks many right mentions, so its silence counts for less than its word


@dataclass(frozen=True)
class Finding:
    kind: str
    annotated: Mention | None
    suggested: Mention | None
    score: float
    fact: FactMistake | None = None  # as it would be if the annotation were right

    @property
    def mention(self) -> Mention:
        return next(filter(None, (self.annotated, self.suggested)))


def findings(
    annotated: Sequence[Mention], offered: Sequence[Mention], overlaps: Collection[Overlap]
) -> Iterator[Finding]:
    """`offered` is every mention that the model gives a confidence. `overlaps` are the kinds that the corpus has."""
    chances = {mention: mention.confidence or 0 for mention in offered}
    doubts = {mention: 1 - chances.get(mention, 0) for mention in annotated}
    standing, replaced = _ByPlace(annotated), set[Mention]()
    for new in sorted(chances.keys() - doubts.keys(), key=lambda mention: (-chances[mention], mention)):
        if (chance := chances[new]) < _LEAST_SUGGESTED:
            break
        touched = [old for old in standing.touching(new) if old not in replaced]
        clashes = [old for old in touched if _overlap(old, new) not in overlaps]
        rivals = clashes or [old for old in touched if old.label == new.label or old.spans == new.spans]
        weaker = [old for old in rivals if doubts.get(old, 0) > max(_DOUBTED, 1 - chance)]
        if weaker:
            replaced.add(old := max(weaker, key=lambda old: (old.spans == new.spans, shared_characters(old, new))))
            yield Finding("label" if old.spans == new.spans else "boundary", old, new, chance * doubts[old])
        elif clashes:
            continue
        else:
            yield Finding("missing", None, new, chance)
        standing.add(new)
    for old, doubt in doubts.items():
        if doubt > _DOUBTED and old not in replaced:
            yield Finding("spurious", old, None, _OF_A_MISS * doubt)


def fact_findings(annotated: Document, offered: Document) -> Iterator[Finding]:
    """What the model says with confidence of the annotated mentions, and the annotation does not."""
    for fact in fact_mistakes(
        annotated, offered if annotated.relations is not None else replace(offered, relations=None)
    ):
        if fact.kind in FACT_KINDS and fact.confidence > _DOUBTED and fact.gold and fact.gold == fact.predicted:
            yield Finding(FACT_KINDS[fact.kind], fact.gold[0], fact.predicted[0], fact.confidence, fact)


def ranked(found: Sequence[tuple[int, Finding]], documents: Sequence[Document]) -> list[tuple[int, Finding]]:
    """The likeliest first. A string that is often suggested and seldom annotated is likely left out on purpose."""
    annotated = Counter(mention.text for document in documents for mention in document.mentions or ())
    suggested = Counter(finding.mention.text for _, finding in found if finding.kind == "missing")

    def reweighted(finding: Finding) -> Finding:
        if finding.kind != "missing":
            return finding
        weight = finding.score * (annotated[finding.mention.text] + 1) / suggested[finding.mention.text]
        return replace(finding, score=weight / (weight + 1 - finding.score))

    return sorted(
        ((index, reweighted(finding)) for index, finding in found), key=lambda each: (-each[1].score, each[0])
    )


def _overlap(one: Mention, other: Mention) -> Overlap:
    sizes = [sum(end - start for start, end in each.spans) for each in (one, other)]
    if one.spans == other.spans:
        return "same"
    return "nested" if shared_characters(one, other) == min(sizes) else "crossing"


class _ByPlace:
    def __init__(self, mentions: Sequence[Mention]) -> None:
        self._mentions, self._longest = list[Mention](), 0
        for mention in sorted(mentions):
            self.add(mention)

    def add(self, mention: Mention) -> None:
        self._mentions.insert(self._from(mention.spans[0][0]), mention)
        self._longest = max(self._longest, mention.spans[-1][1] - mention.spans[0][0])

    def touching(self, mention: Mention) -> list[Mention]:
        near = self._mentions[self._from(mention.spans[0][0] - self._longest) : self._from(mention.spans[-1][1])]
        return [other for other in near if shared_characters(mention, other)]

    def _from(self, offset: int) -> int:
        return bisect_left(self._mentions, offset, key=lambda mention: mention.spans[0][0])


@dataclass(frozen=True)
class Inconsistency:
    text: str
    label: str  # its commonest
    annotated: int
    places: list[tuple[int, Span]]  # where it is not, each with its document's index

    @property
    def share(self) -> float:
        """Of its uses that are annotated, with one more that is not, so that few count for little."""
        return self.annotated / (self.annotated + len(self.places) + 1)


@dataclass(frozen=True)
class Ambiguity:
    text: str
    label: str
    concepts: dict[str, int]  # how often it has each, the commonest first. A mention's several ids are joined by |


def ambiguities(documents: Sequence[Document]) -> list[Ambiguity]:
    """The phrases that are given different concepts, the most nearly consistent first."""
    ids, uses = ConceptIds(), defaultdict[tuple[str, str], Counter[str]](Counter)
    for mention in (m for document in documents for m in document.mentions or () if m.concepts is not None):
        text = mention.text if mention.text.isupper() else mention.text.lower()  # `ALL` is not `all`
        uses[text, mention.label]["|".join(sorted(map(ids.intern, mention.concepts or ()))) or "NIL"] += 1
    found = (Ambiguity(*key, dict(counts.most_common())) for key, counts in uses.items() if len(counts) > 1)
    return sorted(found, key=lambda each: (-max(each.concepts.values()) / sum(each.concepts.values()), each.text))


def inconsistencies(documents: Sequence[Document]) -> list[Inconsistency]:
    """The most nearly consistent first. A use inside another mention does not count, as `cancer` in `breast cancer`."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for mention in (m for document in documents for m in document.mentions or () if len(m.spans) == 1):
        labels[mention.text][mention.label] += 1
    lengths: dict[str, set[int]] = defaultdict(set)
    for string in labels:
        lengths[string[slice(*next(pieces(string), (0, 0)))]].add(len(string))

    places: dict[str, list[tuple[int, Span]]] = defaultdict(list)
    for index, document in enumerate(documents):
        text, is_covered = document.text, bytearray(len(document.text))
        for start, end in (span for mention in document.mentions or () for span in mention.spans):
            is_covered[start:end] = b"\1" * (end - start)
        ends = {end for _, end in pieces(text)}
        for start, first_end in pieces(text):
            for end in (start + length for length in lengths.get(text[start:first_end], ())):
                if end in ends and text[start:end] in labels and not any(is_covered[start:end]):
                    places[text[start:end]].append((index, (start, end)))
    found = (Inconsistency(s, labels[s].most_common(1)[0][0], labels[s].total(), where) for s, where in places.items())
    return sorted(found, key=lambda each: (-each.share, each.text))
