"""Loads a model by name or folder, and runs it on text."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from pathlib import Path

from rerankner._errors import InputError, quote
from rerankner._files import user_path
from rerankner.backends.failures import explained
from rerankner.backends.given import GivenTerms, Texts, as_documents, as_terms
from rerankner.backends.ray.capacity import local_cpus
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.index import Names
from rerankner.model.predictor import Predictor
from rerankner.model.runtimes import Runtime, load_int8, load_torch, runtime_for
from rerankner.model.vocabulary import as_names, with_vocabulary
from rerankner.tasks.task import Task

Location = str | os.PathLike[str]

_log = logging.getLogger(__name__)


class Model:
    """A trained model. Get one from `rerankner.load`."""

    def __init__(self, predictor: Predictor, name: str, runtime: Runtime) -> None:
        self._predictor, self._name, self._runtime = predictor, name, runtime
        self._origin: tuple[Location, Location | None] = (name, None)  # what `load` was given, and its workspace

    @property
    def name(self) -> str:
        """`name/version` for a registered model, and otherwise its folder's name."""
        return self._name

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that it learnt, and then any others of its terms."""
        task = self._predictor.task
        return tuple(dict.fromkeys([*task.labels, *(task.terms.labels if task.terms else ())]))

    @property
    def outputs(self) -> tuple[str, ...]:
        """Which of concepts, attributes and relations it gives."""
        return self._predictor.outputs

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    def predict(
        self,
        texts: Texts,
        *,
        threshold: float | None = None,
        nbest: int | None = None,
        sentence_per_line: bool | None = None,
        recall: float | None = None,
        flat: bool = False,
        given_mentions: bool = False,
        text_field: str = "text",
        id_field: str | None = None,
    ) -> list[Document]:
        """A document for each text, in order. A `Document`, a dict or a data frame's row keeps its other fields.

        With `threshold`, the mentions are those that have at least that confidence. With `nbest`,
        `readings` holds up to that many whole answers for each sentence. `sentence_per_line` says whether
        each line is one sentence, in place of what the model's job said. `recall` takes a threshold that
        finds at least that share of the mentions in text like the job's dev split, or refuses. With `flat`,
        no two mentions overlap. With `given_mentions`, each document's own are kept, and only their facts are
        predicted. `text_field` and `id_field` name keys or columns.
        """
        documents = as_documents(texts, text_field, id_field, annotated=given_mentions)
        return [*as_asked(self, threshold, nbest, sentence_per_line, recall, flat, given_mentions).predict(documents)]

    def stream(
        self,
        texts: Texts,
        *,
        threshold: float | None = None,
        nbest: int | None = None,
        sentence_per_line: bool | None = None,
        recall: float | None = None,
        flat: bool = False,
        given_mentions: bool = False,
        text_field: str = "text",
        id_field: str | None = None,
    ) -> Iterator[Document]:
        """Like `predict`, but it reads only a few thousand sentences ahead of what it has yielded."""
        documents = as_documents(texts, text_field, id_field, annotated=given_mentions)
        return as_asked(self, threshold, nbest, sentence_per_line, recall, flat, given_mentions).predict(documents)


def as_asked(
    model: Model,
    threshold: float | None = None,
    nbest: int | None = None,
    lines: bool | None = None,
    recall: float | None = None,
    flat: bool = False,
    given_mentions: bool = False,
) -> Predictor:
    predictor = model._predictor
    if given_mentions:
        if not predictor.outputs:
            raise InputError(f"{model.name or 'The model'} finds only mentions, so given those it has nothing to add.")
        if flat or any(each is not None for each in (threshold, recall, nbest)):
            raise InputError("threshold, recall, nbest and flat choose mentions, and cannot go with given mentions.")
        predictor = replace(predictor, given_mentions=True)
    for name, share in (("threshold", threshold), ("recall", recall)):
        if share is not None and (type(share) is bool or not isinstance(share, Real) or not 0 <= share <= 1):
            raise InputError(f"{name} is {quote(share)}, but it should be a number from 0 to 1.")
    if threshold is not None and recall is not None:
        raise InputError("recall chooses the threshold, so give only one of the two.")
    if flat and recall is not None:
        raise InputError("flat leaves out mentions that recall counts on, so give only one of the two.")
    beams = predictor.beams
    if nbest is not None and (type(nbest) is bool or not isinstance(nbest, Integral) or not 1 <= nbest <= beams):
        raise InputError(
            f"nbest is {quote(nbest)}, but it should be from 1 to {beams}, the model.beams of this model's job."
        )
    policy = replace(predictor.policy, nbest=nbest)
    if recall is not None:
        policy = policy.recalling(recall)
        if policy.recalls and recall > (most := max(policy.recalls.thresholds, default=0)):
            _warn_of_rivals(most)
    predictor = replace(predictor, policy=policy if threshold is None else policy.keeping(threshold), flat=flat)
    return predictor if lines is None else predictor.with_lines(bool(lines))


@cache  # a server is asked again and again
def _warn_of_rivals(most: float) -> None:
    _log.warning("For a recall above %.1f%%, this model also gives rival mentions, which overlap.", 100 * most)


def load(
    model: Location,
    *,
    workspace: Location | None = None,
    runtime: Runtime | None = None,
    terms: GivenTerms | None = None,
    vocabulary: Location | None = None,
) -> Model:
    """Loads `name` (its champion), `name@alias`, `name/version`, or a folder: a path, or a string starting . or /.

    `runtime` is "torch", or "int8", which is faster on a CPU. The default is torch for all but a portable model.
    `terms` take the place of the model's own: a table's file, a data frame or dicts, with `text`, `label` and `id`.
    So does a `vocabulary`: a table's file with `id`, `name` and `label`, or OBO.
    """
    with explained():
        given, names = as_terms(terms), as_names(vocabulary)
        with model_folder(model, workspace, runtime) as (name, folder), with_vocabulary(folder, names) as own:
            loaded = load_folder(own, name, runtime, terms=given)
    loaded._origin = (folder.absolute() if is_folder(model) else name, workspace)
    return loaded


def as_model(model: Model | Location, workspace: Location | None, runtime: Runtime | None) -> Model:
    if not isinstance(model, Model):
        return load(model, workspace=workspace, runtime=runtime)
    if runtime not in (None, model.runtime):
        raise InputError(f"runtime is {quote(runtime)}, but {model.name} is loaded for {model.runtime}.")
    return model


def load_folder(
    folder: Path, name: str = "", runtime: str | None = None, threads: int | None = None, terms: Terms | None = None
) -> Model:
    """`threads` are for int8. Torch's are set for the whole process."""
    if (chosen := runtime_for(folder, runtime)) == "torch":
        predictor = load_torch(folder)
    else:
        predictor = replace(load_int8(folder), threads=threads or usable_cores())
    return Model(replace(predictor, task=with_terms(predictor.task, terms)), name, chosen)


def with_terms(task: Task, terms: Terms | None) -> Task:
    """In place of its own, if there are any."""
    if terms is None:
        return task
    task, notes = task.with_terms(terms), Notes()
    terms.note_new_labels(task.labels, notes)
    for warning in notes.warnings():
        _log.warning("%s", warning)
    return task


def use_torch_threads(count: int) -> None:
    """If a model has brought torch in."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def usable_cores() -> int:
    """All, unless the variable that torch heeds says fewer."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() and int(given) else local_cpus()


@contextmanager
def model_folder(model: Location, workspace: Location | None, runtime: str | None = None) -> Iterator[tuple[str, Path]]:
    """The model's exact name, and its files. Warns if the registry knows that it does badly on this runtime."""
    if is_folder(model):
        yield user_path(model).resolve().name, user_path(model)
        return
    from rerankner.backends.mlflow.registry import (
        Registry,  # MLflow takes seconds to import, and a folder has no need of it
    )

    registry = Registry.existing(workspace)
    name = registry.resolve(str(model))
    if runtime == "int8":
        registry.warn_if_int8_is_worse(name)
    with registry.model_folder(name) as folder:
        yield name, folder


def is_folder(model: Location) -> bool:
    return not isinstance(model, str) or model.startswith(".") or bool(Path(model).anchor)


def try_folder(
    folder: Path,
    name: str = "",
    runtime: str | None = None,
    threads: int | None = None,
    terms: Terms | None = None,
    names: Names | None = None,
) -> Model:
    """Loads a model and runs it once, so that nothing broken is put into service."""
    with with_vocabulary(folder, names) as own:
        model = load_folder(own, name, runtime, threads, terms)
    model.predict(["A short text."])
    return model
