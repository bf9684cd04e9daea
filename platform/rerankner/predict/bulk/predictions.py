"""Prediction over files: in this process, in several, or on Ray Data."""

import importlib.metadata
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from rerankner._checksums import checksums_in, fingerprint
from rerankner._errors import InputError, trying_to
from rerankner._files import user_path
from rerankner._progress import Progress, show_progress
from rerankner.backends import processes
from rerankner.backends.given import as_terms
from rerankner.backends.locations import Input, on_disk
from rerankner.backends.ray.capacity import local_cpus, ray_address
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.source import BadRecord, Notes
from rerankner.corpus.terms import Terms
from rerankner.model.folder import load_task, opened
from rerankner.model.loading import as_asked, load_folder, model_folder, usable_cores, use_torch_threads, with_terms
from rerankner.model.runtimes import runtime_for
from rerankner.model.vocabulary import as_names, with_vocabulary
from rerankner.predict.bulk.outputs import check_output, encoded, open_output, refuse_own_input, suffix_of, write_all
from rerankner.predict.bulk.parts import Checkpoint, Part, checkpoint_for, in_parts
from rerankner.predict.bulk.rows import Layout, Rows

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    runtime: str | None
    threshold: float | None
    recall: float | None
    nbest: int | None
    sentence_per_line: bool | None
    flat: bool
    given_mentions: bool = False
    terms: Terms | None = None  # in place of the model's own


@dataclass
class _Survey:
    documents: int = 0
    restored: int = 0  # of those documents
    size_left: int = 0


def predict_files(
    model: str,
    input: Input,
    options: Options,
    *,
    terms: str | None,
    vocabulary: str | None = None,
    output: str | None,
    rows: Rows | None,
    rejects: str | None,
    workspace: str | None,
    workers: int | None,
    show: Callable[[Iterable[Document]], None] | None = None,
) -> None:
    """Writes to `output`, or else to standard output unless `show` takes the documents. Bad records go to `rejects`."""
    if rejects and output and user_path(rejects).resolve() == user_path(output).resolve():
        raise InputError("--rejects and --output name the same file.")
    for written in (output, *filter(None, [rejects])):
        refuse_own_input(written, input.location, reads_any_name=input.format in ("text", "lines"))
        for table in filter(None, [terms, vocabulary]) if written else ():
            refuse_own_input(written, table, reads_any_name=False)
    check_output(output, rows, has_readings=bool(options.nbest))
    options, names = replace(options, terms=as_terms(terms)), as_names(vocabulary)
    with ExitStack() as stack:
        checkpoint = stack.enter_context(checkpoint_for(output)) if output else None
        drafts = checkpoint.folder if checkpoint else None
        file = sys.stdout.buffer if output is None else stack.enter_context(open_output(output, drafts=drafts))
        progress = stack.enter_context(show_progress(quiet=not output and (bool(show) or sys.stdout.isatty())))

        read: Callable[[], Iterator[Document]]
        is_surveyed = bool(rejects or (checkpoint and not input.is_pipe))
        if is_surveyed or ray_address() or workers:
            input = replace(stack.enter_context(on_disk(input)), skips_bad_records=bool(rejects))
            documents = input.documents(Notes((lambda bad: None) if rejects else None))
            is_large, read = len([*islice(in_parts(documents), 2)]) > 1, input.read
        else:  # it can be read only once, and a wrong input should still show before the model is loaded
            rest = stack.enter_context(closing(input.read()))
            first = [*islice(in_parts(rest), 2)]
            is_large, read = len(first) > 1, partial(chain, *(part.documents for part in first), rest)

        _, folder = stack.enter_context(model_folder(model, workspace, options.runtime))
        folder = stack.enter_context(with_vocabulary(folder, names))
        options = replace(options, runtime=runtime_for(folder, options.runtime))
        checkpoint = replace(checkpoint, recipe=_recipe(folder, options)) if checkpoint and is_surveyed else None
        survey = _survey(input, checkpoint, rejects) if is_surveyed else None
        if survey and survey.restored:
            progress.say(
                f"Going on from an earlier run, which did {survey.restored:,} of {survey.documents:,} documents."
            )

        layout = Layout(rows=rows, text_field=input.text_field)
        if rows or terms or suffix_of(output) == ".xlsx":
            layout = _as_the_model(layout, folder, options)
        done = _predicted(partial(_parts, read, checkpoint), folder, options, workers, is_large, stack)
        found = _recorded(done, checkpoint, survey, progress)
        if show:
            show(found)
        else:
            write_all(encoded(found, output, layout), file, output or "the output")


def _recipe(folder: Path, options: Options) -> str:
    asked = vars(options) | {"terms": None if options.terms is None else options.terms.checksum}
    return fingerprint([importlib.metadata.version("rerankner"), checksums_in(folder), asked])


def _as_the_model(layout: Layout, folder: Path, options: Options) -> Layout:
    """With the sentences that it reads. This also warns of the terms' new labels."""
    with opened(folder) as description:
        task = with_terms(load_task(description, folder), options.terms)
    lines = options.sentence_per_line
    return replace(layout, segmenter=task.segmenter if lines is None else replace(task.segmenter, lines=lines))


def _parts(read: Callable[[], Iterator[Document]], checkpoint: Checkpoint | None) -> Iterator[Part]:
    return map(checkpoint.restored, in_parts(read())) if checkpoint else in_parts(read())


def _predicted(
    parts: Callable[[], Iterator[Part]],
    folder: Path,
    options: Options,
    workers: int | None,
    is_large: bool,
    stack: ExitStack,
) -> Iterator[Part]:
    """On Ray, in several processes, or in this one. What has to be stopped afterwards goes on the stack."""
    prepare, is_int8 = partial(_predictor, options), options.runtime == "int8"
    allowed = workers and min(workers, local_cpus())
    if (workers or is_large) if ray_address() else (workers and not is_int8):
        from rerankner.backends.ray.cluster import Cluster
        from rerankner.backends.ray.runtime import Ray

        prepare(folder, None)  # a wrong model or option shows before Ray starts
        cpus = workers if ray_address() else allowed
        cluster = Cluster(stack.enter_context(Ray()), cpus, cpus_per_worker=1, gpus_per_worker=0 if is_int8 else None)
        done = cluster.stream(parts, prepare, folder)
        _warn_if_fewer(cluster.workers().count, workers)
        return done
    if is_int8 and is_large:
        count = allowed or usable_cores()
        _warn_if_fewer(count, workers)
        if count > 1:
            return stack.enter_context(closing(processes.map_in_order(partial(prepare, folder, 1), parts(), count)))
    return map(prepare(folder, allowed), parts())


def _predictor(options: Options, folder: Path, threads: int | None) -> Callable[[Part], Part]:
    model = load_folder(folder, runtime=options.runtime, threads=threads)
    if threads:
        use_torch_threads(threads)
    predictor = as_asked(
        model,
        options.threshold,
        options.nbest,
        options.sentence_per_line,
        options.recall,
        options.flat,
        options.given_mentions,
    )
    if options.terms is not None:  # the command has warned of their labels, so no worker need
        predictor = replace(predictor, task=predictor.task.with_terms(options.terms))
    return lambda part: part if part.is_restored else Part([*predictor.predict(part.documents)])


def _warn_if_fewer(count: int, workers: int | None) -> None:
    if workers and count < workers:
        _log.warning("There is room for %d workers, not %d: each takes a CPU, and with torch any GPU.", count, workers)


def _recorded(
    done: Iterator[Part], checkpoint: Checkpoint | None, survey: _Survey | None, progress: Progress
) -> Iterator[Document]:
    began, documents, size = time.monotonic(), 0, 0
    for part in done:
        if not part.is_restored:
            if checkpoint:
                checkpoint.save(part)
            documents, size = documents + len(part.documents), size + part.size
            count = f"{survey.restored + documents:,} of {survey.documents:,}" if survey else f"{documents:,}"
            rate = documents / (time.monotonic() - began)
            total = survey.size_left if survey else None
            progress.update("predict", size, total, f"{count} documents, {rate:,.1f} a second")
        yield from part.documents


def _survey(input: Input, checkpoint: Checkpoint | None, rejects: str | None) -> _Survey:
    """A first pass, which takes a thousandth of the time: how much there is to do, and what is bad in it."""
    found = _Survey()
    with _setting_aside(input, rejects, found) as set_aside:
        for part in in_parts(input.documents(Notes(set_aside))):
            found.documents += len(part.documents)
            if checkpoint and checkpoint.restored(part).is_restored:
                found.restored += len(part.documents)
            else:
                found.size_left += part.size
    return found


@contextmanager
def _setting_aside(input: Input, rejects: str | None, found: _Survey) -> Iterator[Callable[[BadRecord], None] | None]:
    if rejects is None:
        yield None
        return
    count, first = 0, ""

    def set_aside(bad: BadRecord) -> None:
        nonlocal count, first
        name, cause = input.as_named(bad.file), input.as_named(bad.cause)
        line = int(bad.where.split()[-1]) if isinstance(bad.where, str) else bad.where  # a table's is its row
        count, first = count + 1, first or (f"{name}, line {line}: {cause}" if line else cause)
        with trying_to(f"write {rejects}"):
            file.write(to_json({"file": name, "line": line, "cause": cause, "record": bad.content}) + b"\n")

    with open_output(rejects, "--rejects") as file:
        yield set_aside
    if count and not found.documents:
        raise InputError(f"Every record is bad, and is in {rejects}. The first: {first}")
    if count:
        _log.warning("Bad records, set aside in %s: %d (first: %s)", rejects, count, first)
