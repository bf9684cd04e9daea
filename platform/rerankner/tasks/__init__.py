"""Tasks: documents to target sequences and back, the output grammar, and the reward."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from rerankner._errors import InputError
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.tasks.coreference.task import CorefTask
from rerankner.tasks.entities.task import NerTask
from rerankner.tasks.task import Task

TASKS: dict[str, type[Task]] = {"ner": NerTask, "coref": CorefTask}

_T = TypeVar("_T")


def task_from_spec(spec: Mapping[str, Any]) -> Task:
    given = dict(spec)
    if (name := given.pop("name")) not in TASKS:
        raise InputError(f"This release does not know the task {name!r}. Upgrade rerankner.")
    rules = {each.name: given.pop(each.name) for each in fields(Segmenter) if each.name in given}
    return _checked(TASKS[name], given | {"segmenter": _checked(Segmenter, rules)})


def _checked(kind: type[_T], given: dict[str, Any]) -> _T:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"task.{problem['loc'][0]} in model.json: {problem['msg']}") from None
