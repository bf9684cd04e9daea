"""Where a model's concepts, attributes and relations differ from the annotated ones, and how a page shows that."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from markupsafe import Markup

from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.concept_mentions import ConceptMentions
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import Triple, triples
from rerankner.reports.pages import Excerpt, excerpt, quoted
from rerankner.reports.wording import concept_words, end_words, value_words, with_percent

Rows = list[Sequence[object]]

# Each kind, and the key of the report that counts it.
KINDS = {
    "wrong_concept": "concepts",
    "wrong_attribute": "attributes",
    "missed_relation": "relations",
    "spurious_relation": "relations",
}

_FURTHEST = 1000  # characters between a relation's ends, for an excerpt to have both


@dataclass(frozen=True)
class FactMistake:
    kind: str
    confidence: float  # the model's, in what it said. For a missed relation, in the less sure of its ends
    words: Markup  # what each side has
    gold: Sequence[Mention]  # the mentions that it is about, as each side has them
    predicted: Sequence[Mention]
    relation: Triple | None = None


def score_rows(named: Iterable[tuple[str, Mapping[str, float]]]) -> Rows:
    """A table, with its headings first, and without the rows that count nothing."""
    rows: Rows = [("", "Precision", "Recall", "F1", "Gold", "Predicted")]
    for name, each in named:
        if any(counts := (each["tp"] + each["fn"], each["tp"] + each["fp"])):
            rows.append((name, *(_percent(each[score]) for score in ("precision", "recall", "f1")), *counts))
    return rows


def fact_tables(report: Mapping[str, Any]) -> dict[str, Rows]:
    """By title, from whichever keys of `fact_report` it has."""
    tables: dict[str, Rows] = {}
    if concepts := report.get("concepts"):
        by_label = {"(all)": concepts, **concepts["labels"]}
        has_unseen = concepts["unseen_accuracy"] is not None
        columns = {"accuracy": "Accuracy"} | ({"unseen_accuracy": "Unseen in training"} if has_unseen else {})
        tables["Concepts of the mentions that were found"] = [
            ("", *columns.values()),
            *((label, *(_percent(shares[key]) for key in columns)) for label, shares in by_label.items()),
        ]
        tables["Each document's set of concepts"] = score_rows([("(all)", concepts)])
    if attributes := report.get("attributes"):
        tables["Attributes"] = score_rows(attributes.items())
    if relations := report.get("relations"):
        tables["Relations"] = score_rows([("(all)", relations), *relations["labels"].items()])
    return tables


def fact_excerpts(
    gold: Sequence[Document], predicted: Sequence[Document], report: Mapping[str, Any], most: int
) -> dict[str, tuple[int, list[Excerpt]]]:
    """For each kind that the report scores, how many there are, and the `most` that the model was surest of."""
    found: dict[str, list[tuple[Document, FactMistake]]] = {kind: [] for kind, key in KINDS.items() if key in report}
    for wanted, given in zip(gold, predicted, strict=True) if found else ():
        for mistake in fact_mistakes(wanted, given):
            if mistake.kind in found:
                found[mistake.kind].append((wanted, mistake))
    for each in found.values():
        each.sort(key=lambda pair: -pair[1].confidence)
    return {kind: (len(each), [fact_excerpt(*pair) for pair in each[:most]]) for kind, each in found.items()}


def fact_mistakes(gold: Document, predicted: Document) -> Iterator[FactMistake]:
    """Concepts and attributes are judged only on the mentions that both have."""
    ids, answers = ConceptIds(), {mention: mention for mention in predicted.mentions or ()}
    for wanted in gold.mentions or ():
        if given := answers.get(wanted):
            yield from _of_a_mention(wanted, given, ids)
    yield from _of_relations(gold, predicted, ids)


def fact_excerpt(document: Document, mistake: FactMistake, names: Sequence[str] = ("gold", "model")) -> Excerpt:
    """`names` are those of the two sides."""
    gold, predicted, relation = set(mistake.gold), set(mistake.predicted), mistake.relation
    sides = dict(zip(names, (gold, predicted), strict=True))
    if relation:
        sides = {name: own - (gold & predicted) for name, own in sides.items()} | {"both": predicted & gold}
        relation = replace(relation, label=f"{names[mistake.kind == 'spurious_relation']}: {relation.label}")
    about = sorted(gold | predicted)
    near = [mention for mention in about if mention.spans[0][0] - about[0].spans[-1][1] <= _FURTHEST]
    return excerpt(mistake.words, document, near, sides, relation)


def _of_a_mention(wanted: Mention, given: Mention, ids: ConceptIds) -> Iterator[FactMistake]:
    def mistake(kind: str, confidence: float | None, said: str, annotated: str) -> FactMistake:
        words = Markup("{}: <bdi>{}</bdi>, where the annotation has <bdi>{}</bdi>")
        return FactMistake(kind, confidence or 0, words.format(quoted(given), said, annotated), [wanted], [given])

    if wanted.concepts is not None and {*map(ids.intern, wanted.concepts)} != {*map(ids.intern, given.concepts or ())}:
        said = concept_words(given) or "no concept"
        yield mistake("wrong_concept", given.concept_confidence, said, concept_words(wanted))
    right, values = wanted.attributes or {}, given.attributes or {}
    for name in {**right, **values}:
        if (value := values.get(name, False)) != right.get(name, False):
            confidence = (given.attribute_confidences or {}).get(name)
            said = with_percent(value_words(name, value), confidence)
            yield mistake("wrong_attribute", confidence, said, value_words(name, right.get(name, False)))


def _of_relations(gold: Document, predicted: Document, ids: ConceptIds) -> Iterator[FactMistake]:
    def key(each: Triple) -> Hashable:
        return each.label, *(ids.intern(end) if isinstance(end, str) else end for end in (each.head, each.tail))

    wanted, given = ({key(each): each for each in triples(document)} for document in (gold, predicted))
    annotated, found = ({mention: mention for mention in each.mentions or ()} for each in (gold, predicted))
    for kind, document, own, other in (("missed", gold, wanted, given), ("spurious", predicted, given, wanted)):
        concepts = ConceptMentions(document)
        for relation in (each for name, each in own.items() if name not in other):
            ends = [end for end in (relation.head, relation.tail) if isinstance(end, Mention)]
            ends = ends or [*concepts.nearest(str(relation.head), str(relation.tail))]
            in_gold, in_predicted = ([side[end] for end in ends if end in side] for side in (annotated, found))
            least = min((found[end].confidence or 0 if end in found else 0 for end in ends), default=0)
            head, tail = (end_words(end, document.text, concepts) for end in (relation.head, relation.tail))
            label = with_percent(relation.label, relation.confidence)
            words = Markup("<bdi>{}</bdi>, from <bdi>{}</bdi> to <bdi>{}</bdi>").format(label, head, tail)
            confidence = least if kind == "missed" else relation.confidence or 0
            yield FactMistake(f"{kind}_relation", confidence, words, in_gold, in_predicted, relation)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"
