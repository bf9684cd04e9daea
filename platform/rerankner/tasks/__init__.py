"""Tasks: documents to target sequences and back, the output grammar, and the reward."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rerankner._errors import InputError
from rerankner.tasks.coref.task import CorefTask
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.task import Task

TASKS: dict[str, type[Task]] = {"ner": NerTask, "coref": CorefTask}


def task_from_spec(spec: Mapping[str, Any]) -> Task:
    fields = dict(spec)
    if (name := fields.pop("name")) not in TASKS:
        raise InputError(f"This release does not know the task {name!r}. Upgrade rerankner.")
    try:
        TypeAdapter(TASKS[name]).validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"task.{problem['loc'][0]} in model.json: {problem['msg']}") from None
    return TASKS[name](**fields)  # as they were written, since a fingerprint tells 3 from 3.0
