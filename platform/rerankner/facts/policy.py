"""How a model goes from mentions to facts: its finders in order, each with the rule that was fitted on dev."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from rerankner.config.traits import Output
from rerankner.corpus.document import Document, Mention
from rerankner.facts.attributes import AttributeFinder
from rerankner.facts.concepts.linker import Linker
from rerankner.facts.evidence import Evidence
from rerankner.facts.questions import Finder, Question, Rule
from rerankner.facts.relations import ConceptRelationFinder, RelationFinder
from rerankner.network.pairs import FactSchema, Kind

Source = Literal["found", "given"]  # of the mentions. Facts about given ones are surer, so each has its own rules


@dataclass(frozen=True)
class FactPolicy:
    linker: Linker | None = None
    rules: Mapping[Source, Mapping[str, Rule]] = field(default_factory=dict)  # then by the finder's name

    def finders(self, schema: FactSchema | None) -> list[Finder]:
        """Each reads what those before it have found."""
        by_kind: dict[Kind, Finder] = {
            "attribute": AttributeFinder(),
            "relation": RelationFinder(),
            "concept relation": ConceptRelationFinder(self.linker.retriever if self.linker else None),
        }
        of_the_head = [finder for kind, finder in by_kind.items() if schema and schema.has(kind)]
        return [self.linker, *of_the_head] if self.linker else of_the_head

    def outputs(self, schema: FactSchema | None) -> tuple[Output, ...]:
        return tuple(dict.fromkeys(finder.output for finder in self.finders(schema)))

    def rule(self, finder: Finder, source: Source) -> Rule:
        return self.rules.get(source, {}).get(finder.name, finder.prior)

    def answered(self, document: Document, schema: FactSchema | None, evidence: Evidence, source: Source) -> Document:
        for finder in self.finders(schema):
            document = by_rule(finder, self.rule(finder, source), document, finder.questions(document, evidence))
        return document

    def cleared(self, document: Document, schema: FactSchema | None) -> Document:
        """A document with given mentions, less what is to be predicted, which must not be looked at."""
        outputs = self.outputs(schema)
        names = {channel.name for channel in schema.channels if channel.kind == "attribute"} if schema else set()

        def bare(mention: Mention) -> Mention:
            others = {name: value for name, value in (mention.attributes or {}).items() if name not in names}
            mention = replace(mention, attributes=others or None, attribute_confidences=None)
            is_linked = self.linker and mention.label in self.linker.labels
            return (
                replace(mention, concepts=None, concept_names=None, concept_confidence=None) if is_linked else mention
            )

        relations = None if "relations" in outputs else document.relations
        return replace(document, mentions=tuple(map(bare, document.mentions or ())), relations=relations, readings=None)


def by_rule(finder: Finder, rule: Rule, document: Document, questions: Sequence[Question]) -> Document:
    return finder.answered(document, [*rule.decisions(questions, [*finder.prior.weights])])
