"""Ray Data: one task reads on this machine, a pool of actors works anywhere, and results come back in order."""

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata

from rerankner._files import read_folder, temporary_copy
from rerankner.backends.processes import WorkerOutput
from rerankner.backends.ray.capacity import Workers, take_share

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_order(
    read: Callable[[], Iterator[_Item]],
    prepare: Callable[[Path, int], Callable[[_Item], _Result]],
    folder: Path,
    workers: Workers,
) -> Generator[_Result, None, None]:
    """Each actor calls `prepare` once, with its own copy of `folder` and its threads, and then that on items."""
    context = DataContext.get_current().copy()
    context.execution_options.preserve_order = True
    context.target_max_block_size = 1  # an item is a block, and so a unit of work
    context.execution_no_progress_timeout_s = -1  # one long document may take hours
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    files = {name: ray.put(content) for name, content in read_folder(folder).items()}
    with DataContext.current(context):
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # max_task_retries has no other way in
        # The reader asks for no CPU, or it would keep one from the actors for as long as they keep it waiting.
        items = ray.data.read_datasource(_Items(read), num_cpus=0, override_num_blocks=1)
        results = items.map_batches(
            _Worker,
            fn_constructor_args=(prepare, files, workers),
            compute=ActorPoolStrategy(min_size=1 if workers.may_grow else workers.count, max_size=workers.count),
            batch_format="pyarrow",
            num_cpus=workers.cpus,
            num_gpus=workers.gpus,
            max_task_retries=3,  # by default, an item that kills its actor is tried for ever
        )
        for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
            for output in _unpack(block):
                yield from output.unwrap()


def _pack(outputs: list[WorkerOutput]) -> pa.Table:
    return pa.table({"output": pa.array(map(pickle.dumps, outputs), pa.large_binary())})


def _unpack(block: pa.Table) -> list[WorkerOutput]:
    return [pickle.loads(packed) for packed in block["output"].to_pylist()]


class _Items(Datasource):
    def __init__(self, read: Callable[[], Iterator[Any]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._read = read

    @property
    def supports_distributed_reads(self) -> bool:
        return False  # only this machine is sure to have the files

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [
            ReadTask(self._blocks, BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None))
        ]

    def _blocks(self) -> Iterator[pa.Table]:
        with (last := WorkerOutput()).capturing():
            for item in self._read():
                yield _pack([WorkerOutput([item])])
        yield _pack([last])


class _Worker:
    def __init__(
        self, prepare: Callable[[Path, int], Callable[[Any], Any]], files: dict[Path, Any], workers: Workers
    ) -> None:
        self._prepare, self._files, self._workers = prepare, files, workers

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        if self._workers.gpus:  # and not otherwise, since int8 needs no torch
            take_share(self._workers)
        with temporary_copy({name: ray.get(contents) for name, contents in self._files.items()}) as folder:
            return self._prepare(folder, self._workers.threads)

    def __call__(self, block: pa.Table) -> pa.Table:
        outputs = _unpack(block)
        for output in outputs:
            with output.capturing():
                output.values = [self._work(item) for item in output.values]
        return _pack(outputs)
