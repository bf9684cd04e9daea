"""A mention's concepts and attributes as the answers of Label Studio's `perRegion` controls, named as we read them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from xml.sax.saxutils import quoteattr

from rerankner.corpus.document import Document, Mention
from rerankner.corpus.reading.facts import holds_concepts

CONCEPT = "concept"

_NAME = re.compile(r"[\w -]+")
_TAKEN = ("label", "text")  # by the other tags of the project that our files are for


def has_control(attribute: str) -> bool:
    return bool(_NAME.fullmatch(attribute)) and attribute not in _TAKEN and not holds_concepts(attribute)


def region_answers(mention: Mention) -> dict[str, list[str]]:
    """By the name of each control."""
    answers = {} if mention.concepts is None else {CONCEPT: [*mention.concepts] or ["NIL"]}
    for name, value in (mention.attributes or {}).items():
        if has_control(name):
            answers[name] = [value if isinstance(value, str) else str(value).lower()]
    return answers


def needed_tags(documents: Iterable[Document]) -> Iterator[str]:
    """What a labelling configuration has to have, to show these documents' facts."""
    offered, labels = defaultdict[str, set[str]](set), set[str]()
    for document in documents:
        labels.update(relation.label for relation in document.relations or () if relation.head is not None)
        for name, values in (each for mention in document.mentions or () for each in region_answers(mention).items()):
            offered[name].update(["true", "false"] if values[0] in ("true", "false") else values)
    for name, choices in sorted(offered.items()):
        control = f'name={quoteattr(name)} toName="text" perRegion="true"'
        if name == CONCEPT:
            yield f'<TextArea {control} editable="true"/>'
        else:
            yield f"<Choices {control}>{_listed('Choice', choices)}</Choices>"
    if labels:
        yield f"<Relations>{_listed('Relation', labels)}</Relations>"


def _listed(tag: str, values: Iterable[str]) -> str:
    return "".join(f"<{tag} value={quoteattr(value)}/>" for value in sorted(values))
