"""Loads a model by name or folder, and runs it on text."""

import copy
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from rerankner._errors import InputError, quote
from rerankner._files import user_path
from rerankner.backends.failures import explained
from rerankner.backends.locations import read
from rerankner.backends.ray.capacity import local_cpus
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_document
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, text_problem
from rerankner.model.predictor import Predictor
from rerankner.model.runtimes import Runtime, load_int8, load_torch, runtime_for

Location = str | os.PathLike[str]
Texts = Iterable[str | Document | Mapping[str, Any]] | os.PathLike[str]

_UNANNOTATED = ReadOptions(annotated=False)

_log = logging.getLogger(__name__)


class Model:
    """A trained model. Get one from `rerankner.load`."""

    def __init__(self, predictor: Predictor, name: str, runtime: Runtime) -> None:
        self._predictor, self._name, self._runtime = predictor, name, runtime

    @property
    def name(self) -> str:
        """`name/version` for a registered model, and otherwise its folder's name."""
        return self._name

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._predictor.task.labels)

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
    ) -> list[Document]:
        """A document for each text, in order. A `Document`, or a dict in the document format, keeps its other fields.

        With `threshold`, the mentions are those that have at least that confidence. With `nbest`,
        `readings` holds up to that many whole answers for each sentence. `sentence_per_line` says whether
        each line is one sentence, in place of what the model's job said. `recall` takes a threshold that
        finds at least that share of the mentions in text like the job's dev split, or refuses.
        """
        return list(
            self.stream(texts, threshold=threshold, nbest=nbest, sentence_per_line=sentence_per_line, recall=recall)
        )

    def stream(
        self,
        texts: Texts,
        *,
        threshold: float | None = None,
        nbest: int | None = None,
        sentence_per_line: bool | None = None,
        recall: float | None = None,
    ) -> Iterator[Document]:
        """Like `predict`, but it reads only a few thousand sentences ahead of what it has yielded."""
        documents = as_documents(texts)
        return as_asked(self, threshold, nbest, sentence_per_line, recall).predict(documents)


def as_documents(texts: Texts) -> Iterator[Document]:
    if isinstance(texts, os.PathLike):
        texts = read(texts)
    # A data frame would give the names of its columns.
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise InputError(
            "predict takes a list of texts, or the Path of a file. For one text, write model.predict([text])[0]; "
            "for a data frame, give its column."
        )
    return (_document(text, index) for index, text in enumerate(texts))


def as_asked(
    model: Model,
    threshold: float | None = None,
    nbest: int | None = None,
    lines: bool | None = None,
    recall: float | None = None,
) -> Predictor:
    predictor = model._predictor
    for name, share in (("threshold", threshold), ("recall", recall)):
        if share is not None and (type(share) is bool or not isinstance(share, Real) or not 0 <= share <= 1):
            raise InputError(f"{name} is {quote(share)}, but it should be a number from 0 to 1.")
    if threshold is not None and recall is not None:
        raise InputError("recall chooses the threshold, so give only one of the two.")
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
    predictor = replace(predictor, policy=policy if threshold is None else policy.keeping(threshold))
    return predictor if lines is None else predictor.with_lines(bool(lines))


@cache  # a server is asked again and again
def _warn_of_rivals(most: float) -> None:
    _log.warning("For a recall above %.1f%%, this model also gives rival mentions, which overlap.", 100 * most)


def _document(text: str | Document | Mapping[str, Any], index: int) -> Document:
    if isinstance(text, Mapping):
        return to_document(Source("The input", b""), f"index {index}", copy.deepcopy(dict(text)), _UNANNOTATED)
    document = text if isinstance(text, Document) else Document(text=text)
    if problem := text_problem(document.text):
        raise InputError(f"The text at index {index} {problem}.")
    return document


def load(model: Location, *, workspace: Location | None = None, runtime: Runtime | None = None) -> Model:
    """Loads `name` (its champion), `name@alias`, `name/version`, or a folder: a path, or a string starting . or /.

    `runtime` is "torch", or "int8", which is faster on a CPU. The default is torch for all but a portable model.
    """
    with explained(), model_folder(model, workspace, runtime) as (name, folder):
        return load_folder(folder, name, runtime)


def load_folder(folder: Path, name: str = "", runtime: str | None = None, threads: int | None = None) -> Model:
    """`threads` are for int8. Torch's are set for the whole process."""
    if runtime_for(folder, runtime) == "torch":
        return Model(load_torch(folder), name, "torch")
    return Model(replace(load_int8(folder), threads=threads or usable_cores()), name, "int8")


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


def try_folder(folder: Path, name: str = "", runtime: str | None = None, threads: int | None = None) -> Model:
    """Loads a model and runs it once, so that nothing broken is put into service."""
    model = load_folder(folder, name, runtime, threads)
    model.predict(["A short text."])
    return model
