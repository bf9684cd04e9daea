"""`rerankner.suggest`: the documents that are most worth annotating next."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from rerankner._errors import InputError, quote
from rerankner._files import user_path
from rerankner._progress import Progress, show_progress
from rerankner.annotation.choosing import Candidate, choose
from rerankner.annotation.trained_on import trained_on
from rerankner.backends.failures import explained
from rerankner.corpus.document import Document
from rerankner.corpus.reading.overwrites import refuse_folder_in_input, refuse_overwrite
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing.write import format_for, write_corpus
from rerankner.inference.bulk.parts import in_parts
from rerankner.inference.locations import read
from rerankner.inference.model import Location, Texts, as_asked, as_documents, is_folder, load
from rerankner.stages.data.seen_text import was_seen
from rerankner.tasks.predictor import Predictor
from rerankner.tasks.runtimes import Runtime

MOST = 100_000

_log = logging.getLogger(__name__)


def suggest(
    model: Location,
    input: str | Texts,
    *,
    count: int,
    output: Location | None = None,
    to: str | None = None,
    workspace: Location | None = None,
    runtime: Runtime | None = None,
    quiet: bool = False,
) -> list[Document]:
    """The best first, with the model's predictions. `input` is a location, or anything that `Model.predict` takes.

    `to` is the format of `output`, such as label-studio, doccano or brat. Without it, the suffix says.
    """
    if type(count) is not int or not 1 <= count <= MOST:
        raise InputError(f"count is {quote(count)}, but it should be from 1 to {MOST:,}.")
    location = os.fspath(input) if isinstance(input, str | os.PathLike) else None
    if path := user_path(output) if output else None:
        to = format_for(path, to or ("label-studio" if path.suffix.lower() == ".json" else None))
        if location:
            refuse_own_input(path, to, location)
    with explained(), show_progress(quiet) as progress:
        loaded = load(model, workspace=workspace, runtime=runtime)
        if (seen := trained_on(model if is_folder(model) else loaded.name, workspace)) is None:
            _log.warning(
                "This workspace has no record of what %s was trained on, so none of that is left out.", loaded.name
            )
        numbered = enumerate(read(location) if location else as_documents(input), start=1)
        pool = (replace(d, id=n) if d.id is None else d for n, d in numbered if not was_seen(d, seen or set()))
        chosen = choose(_candidates(as_asked(loaded), pool, progress), count)
    if not chosen:
        raise InputError(f"There is nothing to suggest: the input has no text that {loaded.name} was not trained on.")
    if len(chosen) < count:
        _log.warning("The input has only %d different documents that are new to %s.", len(chosen), loaded.name)
    if path:
        write_corpus(chosen, path, to, notes := Notes(), allow_loss=True, are_predicted=True)
        for warning in notes.warnings():
            _log.warning("%s", warning)
    return chosen


def refuse_own_input(path: Path, to: str | None, location: str, reads_any_name: bool = False) -> None:
    if to == "brat":
        refuse_folder_in_input(path, location)
    else:
        refuse_overwrite(path, location, reads_any_name=reads_any_name)


def _candidates(predictor: Predictor, pool: Iterable[Document], progress: Progress) -> Iterator[Candidate]:
    policies, done = [predictor.policy, predictor.policy.keeping_rivals()], 0
    for part in in_parts(pool):
        yield from map(Candidate.of, *predictor.predict_with(policies, part.documents))
        progress.update("suggest", done := done + len(part.documents), None, f"{done:,} documents")
