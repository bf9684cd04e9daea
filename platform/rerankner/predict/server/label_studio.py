"""The bodies of Label Studio's protocol for ML backends."""

import json
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self
from xml.etree.ElementTree import Element

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document
from rerankner.corpus.facts import attributes_in, with_labels
from rerankner.corpus.formats.region_controls import CONCEPT, has_control
from rerankner.corpus.formats.tools import KINDS, Names, label_studio_answer
from rerankner.corpus.reading.facts import holds_concepts
from rerankner.corpus.reading.markup import parse_xml
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.source import Source, text_problem

_CONTROLS = ("Labels", "HyperTextLabels", "ParagraphLabels", "Taxonomy")
_KEY = re.compile(r"\$([^\s$.\[\]{}]+(?:\.[^\s$.\[\]{}]+|\[\d+\])*)")

_log = logging.getLogger(__name__)


class _Choice(NamedTuple):
    """How a project stores one of the model's labels."""

    control: str
    label: str


@dataclass(frozen=True)
class _Text:
    name: str
    key: str  # of a task's data
    choices: Mapping[str, _Choice]  # by the model's label
    controls: Mapping[str, Element] | None = None  # of its regions, by our names for them; None takes all as it is
    relations: Collection[str] = ()

    def of(self, task: object, index: int) -> Document:
        data = task.get("data") if isinstance(task, dict) else None
        if problem := text_problem(text := _value(data, self.key)):
            raise InputError(f"tasks[{index}]: the {self.key!r} of its data {problem}.")
        return Document(text=str(text))

    def answer(self, document: Document, prefix: str) -> dict[str, Any]:
        """Label Studio refuses a whole prediction for one label, control or choice that the project lacks."""
        for name in (name for _, name, _ in attributes_in(document) if not has_control(name)):
            _warn_of_lack(f"control that can be named {quote(name)}")
        answer = label_studio_answer(with_labels(document, self.choices), Names(text=self.name))
        for each in answer["result"]:
            each.update({key: prefix + each[key] for key in ("id", "from_id", "to_id") if key in each})
        return answer | {"result": [*filter(None, map(self._fitted, answer["result"]))]}

    def _fitted(self, result: Record) -> Record | None:
        if result["type"] == "labels":
            choice = self.choices[result["value"]["labels"][0]]
            return result | {"from_name": choice.control, "value": result["value"] | {"labels": [choice.label]}}
        if self.controls is None:
            return result
        if result["type"] != "relation":
            return _for_control(result, self.controls.get(result["from_name"]))
        kept = [label for label in result["labels"] if label in KINDS or label in self.relations]
        for label in (label for label in result["labels"] if label not in kept):
            _warn_of_lack(f"<Relation value={quote(label)}>")
        return result | {"labels": kept} if kept else None


@dataclass(frozen=True)
class Project:
    """The texts that a labelling configuration offers some of a model's labels for."""

    texts: Sequence[_Text]

    @classmethod
    def of(cls, configuration: object, labels: Sequence[str]) -> Self:
        """With no configuration, it is like the project for `suggest`'s files."""
        if not configuration:
            return cls([_Text(Names().text, "text", {label: _Choice(Names().labels, label) for label in labels})])
        root = parse_xml(Source("The labelling configuration", str(configuration).encode(errors="replace")))
        named = {each.get("name"): each for each in root.iter()}
        choices, refusals = dict[Element, dict[str, _Choice]](), list[str]()
        for control in (each for each in root.iter() if each.tag in _CONTROLS):
            offered = _offered(control, labels)
            for target in (named.get(name.strip()) for name in control.get("toName", "").split(",")):
                if refusal := _refusal(control, target):
                    marks_spans = control.tag != "Taxonomy" or control.get("labeling") == "true"
                    if offered and marks_spans:
                        raise InputError(refusal)
                    refusals.append(refusal)
                elif target is not None:
                    choices[target] = offered | choices.get(target, {})
        if not choices:
            raise InputError(" ".join([*refusals, "The labelling configuration has no <Labels> for a <Text>."]))
        if not any(choices.values()):
            raise InputError(" ".join([*refusals, f"The project has none of the model's labels: {', '.join(labels)}."]))
        relations = {each.get("value", "") for each in root.iter("Relation")}
        texts = []
        for text, own in choices.items():
            name, key = text.get("name", ""), text.get("value", "").strip()[1:]
            texts += [_Text(name, key, own, dict(_controls(root, name)), relations)] if own else []
        return cls(texts)

    def lacks(self, labels: Sequence[str]) -> list[str]:
        return [label for label in labels if not any(label in text.choices for text in self.texts)]

    def documents(self, tasks: object) -> list[Document]:
        """One for each text of each task."""
        if not isinstance(tasks, list):
            raise InputError(f"tasks must be a list, but is {quote(tasks)}.")
        return [text.of(task, index) for index, task in enumerate(tasks) for text in self.texts]

    def results(self, documents: Sequence[Document], model: str) -> dict[str, Any]:
        results = []
        for first in range(0, len(documents), len(self.texts)):
            answers = [text.answer(documents[first + n], f"t{n}" if n else "") for n, text in enumerate(self.texts)]
            regions = [region for answer in answers for region in answer["result"]]
            results.append({"result": regions, "score": min(each["score"] for each in answers), "model_version": model})
        return {"results": results}


def _offered(control: Element, labels: Sequence[str]) -> dict[str, _Choice]:
    stored = _stored(control)
    if control.get("value") or not stored:  # each task brings labels of its own
        stored = {label: label for label in labels} | stored
    return {label: _Choice(control.get("name", ""), stored[label]) for label in labels if label in stored}


def _stored(control: Element) -> dict[str, str]:
    """A label that has an alias is stored as that, and the model may know it by either name."""
    listed = [each for each in control.iter() if each.tag in ("Label", "Choice")]
    return {
        name: each.get("alias") or each.get("value", "")
        for by in ("value", "alias")
        for each in listed
        if (name := each.get(by))
    }


def _controls(root: Element, text: str) -> Iterator[tuple[str, Element]]:
    """Those that ask about each region of the text, by the names that our reader would give their answers."""
    for control in (each for each in root.iter() if each.tag in ("Choices", "TextArea")):
        targets, name = map(str.strip, control.get("toName", "").split(",")), control.get("name", "")
        if control.get("perRegion", "").lower() == "true" and text in targets:
            yield CONCEPT if holds_concepts(name) else name, control


def _for_control(result: Record, control: Element | None) -> Record | None:
    """A region's concepts or one of its attributes, as the project's control stores them."""
    name, value = result["from_name"], dict(result["value"])
    given = value.pop("choices", None) or value.pop("text")
    if control is None:
        _warn_of_lack(f"perRegion <Choices> or <TextArea> named {quote(name)}")
        return None
    if control.tag == "TextArea":
        return result | {"from_name": control.get("name"), "type": "textarea", "value": value | {"text": given}}
    stored = {key.casefold(): label for key, label in _stored(control).items()}
    wanted = given[0].split("|") if control.get("choice") == "multiple" and len(given) == 1 else given
    if not all(each.casefold() in stored for each in wanted):
        _warn_of_lack(f"<Choice> for some values of {quote(name)}")
        return None
    chosen = [stored[each.casefold()] for each in wanted]
    return result | {"from_name": control.get("name"), "type": "choices", "value": value | {"choices": chosen}}


@cache  # it is asked again and again
def _warn_of_lack(tag: str) -> None:
    _log.warning("A Label Studio project has no %s, and gets no such predictions.", tag)


def _refusal(control: Element, target: Element | None) -> str | None:
    if control.tag != "Labels":
        return f"{_shown(control)} cannot be filled in. Use <Labels> for a <Text>."
    if target is None:
        return f"The toName of {_shown(control)} names no tag."
    if target.tag != "Text":
        return f"{_shown(target)} cannot be labelled. Use a <Text>."
    if target.get("valueType", "").lower() == "url":
        return f'{_shown(target)} has valueType="url", and this server fetches nothing. Put the text in each task.'
    if not _KEY.fullmatch(value := target.get("value", "").strip()):
        return f"{_shown(target)} has the value {quote(value)}, but needs one key, such as $text or $note.body."
    return None


def _shown(tag: Element) -> str:
    return f'<{tag.tag} name="{tag.get("name", "")}">'


def _value(data: Any, key: str) -> object:
    """A key may be a path, as in `notes[0].body`. A plain text file that is imported gets the key `$undefined$`."""
    if isinstance(data, dict) and (whole := {key, "$undefined$"} & data.keys()):
        return data[key if key in whole else "$undefined$"]
    try:
        for step in re.findall(r"[^.\[\]]+", key):
            data = data[int(step) if isinstance(data, list) else step]
    except (LookupError, TypeError, ValueError):
        return None
    return data


def fields_of(body: bytes) -> dict[str, Any]:
    """None, unless it is an object."""
    try:
        fields = json.loads(body)
    except (RecursionError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}
