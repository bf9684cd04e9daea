"""The time of an epoch, with its dev scores and its checkpoint, on one worker and on several. Each has one thread.

python benchmarks/workers.py benchmarks/reranking/ncbi.yaml 2
"""

import sys
import tempfile
import time
from collections.abc import Sequence

from checked import prepared_job

from rerankner.backends.threads import threads
from rerankner.pipeline.arms import train_stage


class Clock:
    """In place of the stage's MLflow run. It notes when each epoch is first heard of."""

    def __init__(self) -> None:
        self.began, self.epochs = time.monotonic(), dict[int, float]()

    def log_params(self, params: object) -> None:
        pass

    def log_epochs(self, history: Sequence[object]) -> None:
        self.epochs.setdefault(len(history), time.monotonic())


def seconds_an_epoch(file: str, workers: int, sentences: int) -> float:
    settings = {"train.workers": workers, "train.epochs": 2, "data.max_train": sentences}
    with tempfile.TemporaryDirectory() as workspace, prepared_job(file, settings, workspace) as checked, threads(1):
        fitted = train_stage(checked, 0).build(checked.context, clock := Clock()).summary
    start, epoch = clock.epochs[0] - clock.began, clock.epochs[1] - clock.epochs[0]
    print(f"{workers} workers: {start:.0f} s to start, {epoch:.1f} s an epoch, dev F1 {fitted.f1:.1%}")
    return epoch


def main(file: str, workers: str = "2", sentences: str = "1000") -> None:
    alone, together = (seconds_an_epoch(file, count, int(sentences)) for count in (1, int(workers)))
    print(f"{alone / together:.2f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
