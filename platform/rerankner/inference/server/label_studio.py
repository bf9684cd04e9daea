"""The bodies of Label Studio's protocol for ML backends."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document
from rerankner.corpus.reading.markup import parse_xml
from rerankner.corpus.reading.source import Source, text_problem
from rerankner.corpus.writing.tools import Names, label_studio_answer


@dataclass(frozen=True)
class Project:
    """As its labelling configuration describes it. With none, it is like the one for `suggest`'s files."""

    names: Names = Names()  # noqa: RUF009 (it is a tuple)
    key: str = "text"  # of a task's data
    labels: frozenset[str] | None = None

    @classmethod
    def of(cls, configuration: object) -> Self:
        if not configuration:
            return cls()
        root = parse_xml(Source("The labelling configuration", str(configuration).encode(errors="replace")))
        texts = {each.get("name"): each.get("value", "") for each in root.iter("Text")}
        for labels in root.iter("Labels"):
            if (text := labels.get("toName", "")) in texts:
                values = frozenset(each.get("value", "") for each in labels.iter("Label"))
                return cls(Names(labels.get("name", ""), text), texts[text].removeprefix("$"), values or None)
        raise InputError("The labelling configuration has no <Labels> whose toName is a <Text>.")

    def lacks(self, labels: Sequence[str]) -> list[str]:
        return [label for label in labels if self.labels is not None and label not in self.labels]

    def documents(self, tasks: object) -> list[Document]:
        if not isinstance(tasks, list):
            raise InputError(f"tasks must be a list, but is {quote(tasks)}.")
        documents = []
        for index, task in enumerate(tasks):
            data = task.get("data") if isinstance(task, dict) else None
            # A plain text file that is imported gets this key.
            text = data.get(self.key, data.get("$undefined$")) if isinstance(data, dict) else None
            if problem := text_problem(text):
                raise InputError(f"tasks[{index}]: the {self.key!r} of its data {problem}.")
            documents.append(Document(text=str(text)))
        return documents

    def results(self, documents: Sequence[Document], model: str) -> dict[str, Any]:
        """Label Studio refuses a whole prediction for one label that the project lacks."""
        kept = (replace(d, mentions=tuple(m for m in d.mentions or () if not self.lacks([m.label]))) for d in documents)
        return {"results": [label_studio_answer(document, self.names) | {"model_version": model} for document in kept]}


def fields_of(body: bytes) -> dict[str, Any]:
    """None, unless it is an object."""
    try:
        fields = json.loads(body)
    except (RecursionError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}
