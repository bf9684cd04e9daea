"""Prediction over files: in this process, in several, or on Ray Data."""

import importlib.metadata
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from rerankner._checksums import checksums_in, fingerprint
from rerankner._progress import Progress
from rerankner.backends import processes
from rerankner.backends.locations import Input, on_disk
from rerankner.backends.ray.capacity import local_cpus, ray_address
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import Notes
from rerankner.model.loading import as_asked, load_folder, model_folder, usable_cores, use_torch_threads
from rerankner.model.runtimes import runtime_for
from rerankner.predict.bulk.parts import Checkpoint, Part, in_parts
from rerankner.predict.bulk.survey import Survey, survey

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    runtime: str | None
    threshold: float | None
    recall: float | None
    nbest: int | None
    sentence_per_line: bool | None


@contextmanager
def predictions(
    model: str,
    input: Input,
    options: Options,
    *,
    workspace: str | None,
    workers: int | None,
    checkpoint: Checkpoint | None,
    rejects: str | None,
    progress: Progress,
) -> Iterator[Iterator[Document]]:
    """Finished parts go to `checkpoint`, and are taken from it. Bad records go to `rejects`, if there is one."""
    with ExitStack() as stack:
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
        options = replace(options, runtime=runtime_for(folder, options.runtime))
        checkpoint = replace(checkpoint, recipe=_recipe(folder, options)) if checkpoint and is_surveyed else None
        whole = survey(input, checkpoint, rejects) if is_surveyed else None
        if whole and whole.restored:
            progress.say(
                f"Going on from an earlier run, which did {whole.restored:,} of {whole.documents:,} documents."
            )

        parts, prepare = partial(_parts, read, checkpoint), partial(_predictor, options)
        if (workers or is_large) if ray_address() else (workers and options.runtime == "torch"):
            done = _on_ray(parts, options, folder, workers, stack)
        elif options.runtime == "int8" and is_large and (count := _processes(workers)) > 1:
            done = stack.enter_context(closing(processes.map_in_order(partial(prepare, folder, 1), parts(), count)))
        else:
            done = map(prepare(folder, workers and min(workers, local_cpus())), parts())
        yield _recorded(done, checkpoint, whole, progress)


def _recipe(folder: Path, options: Options) -> str:
    return fingerprint([importlib.metadata.version("rerankner"), checksums_in(folder), asdict(options)])


def _parts(read: Callable[[], Iterator[Document]], checkpoint: Checkpoint | None) -> Iterator[Part]:
    return map(checkpoint.restored, in_parts(read())) if checkpoint else in_parts(read())


def _predictor(options: Options, folder: Path, threads: int | None) -> Callable[[Part], Part]:
    model = load_folder(folder, runtime=options.runtime, threads=threads)
    if threads:
        use_torch_threads(threads)
    predictor = as_asked(model, options.threshold, options.nbest, options.sentence_per_line, options.recall)
    return lambda part: part if part.is_restored else Part([*predictor.predict(part.documents)])


def _processes(workers: int | None) -> int:
    count = min(workers, local_cpus()) if workers else usable_cores()
    _warn_if_fewer(count, workers)
    return count


def _on_ray(
    parts: Callable[[], Iterator[Part]],
    options: Options,
    folder: Path,
    workers: int | None,
    stack: ExitStack,
) -> Iterator[Part]:
    from rerankner.backends.ray.cluster import Cluster
    from rerankner.backends.ray.runtime import Ray

    prepare, gpus = partial(_predictor, options), 0 if options.runtime == "int8" else None
    prepare(folder, None)  # a wrong model or option shows before Ray starts
    cpus = workers if ray_address() else min(workers or 1, local_cpus())
    cluster = Cluster(stack.enter_context(Ray()), cpus, cpus_per_worker=1, gpus_per_worker=gpus)
    done = cluster.stream(parts, prepare, folder)
    _warn_if_fewer(cluster.workers().count, workers)
    return done


def _warn_if_fewer(count: int, workers: int | None) -> None:
    if workers and count < workers:
        _log.warning("There is room for %d workers, not %d: each takes a CPU, and with torch any GPU.", count, workers)


def _recorded(
    done: Iterator[Part], kept: Checkpoint | None, whole: Survey | None, progress: Progress
) -> Iterator[Document]:
    began, documents, size = time.monotonic(), 0, 0
    for part in done:
        if not part.is_restored:
            if kept:
                kept.save(part)
            documents, size = documents + len(part.documents), size + part.size
            count = f"{whole.restored + documents:,} of {whole.documents:,}" if whole else f"{documents:,}"
            rate = documents / (time.monotonic() - began)
            progress.update(
                "predict", size, whole.size_left if whole else None, f"{count} documents, {rate:,.1f} a second"
            )
        yield from part.documents
