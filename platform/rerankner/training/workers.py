"""Where training and every other stage runs, and how it reports from there."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rerankner._progress import Progress
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.workspace.folders import Draft, Inputs, Stored, Summary, Workspace

Report = Callable[[Any], None]
SHARDS = "shards"

_Rows = TypeVar("_Rows")


@dataclass(frozen=True)
class Context:
    """Where the work is done and kept. It holds no setting, since none of it may change a result."""

    workspace: Workspace
    cluster: Cluster
    progress: Progress

    def build_on_worker(
        self, inputs: Inputs[Summary], make: Callable[[Report, Draft], Summary], on_report: Report
    ) -> Stored[Summary]:
        """`make` may run on another machine, so it must not hold this context."""
        folder = inputs.folder(self.workspace)
        return self.cluster.call(lambda report: folder.build(partial(make, report)), on_report)

    def fill_shards(
        self,
        name: str,
        draft: Draft,
        count: int,
        load: Callable[[], Callable[[int], tuple[int, _Rows]]],
        write: Callable[[Path, _Rows], None],
    ) -> Path:
        """Those that an earlier try has not kept. The actors work, and only this process writes."""
        (folder := draft.path / SHARDS).mkdir(exist_ok=True)
        if missing := [shard for shard in range(count) if not draft.kept(f"shard {shard}")]:
            self.progress.update(name, count - len(missing), count)
            with closing(self.cluster.map(load, missing)) as made:
                for done, (shard, rows) in enumerate(made, start=count - len(missing) + 1):
                    write(path := folder / f"{shard:05}.parquet", rows)
                    draft.keep(f"shard {shard}", path)
                    self.progress.update(name, done, count, f"shard {done} of {count}")
        return folder


def counter(report: Report) -> Callable[[int], None]:
    """A function that reports the sum of what it has been given, since only the latest report is sure to be heard."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        report(done := done + amount)

    return advance
