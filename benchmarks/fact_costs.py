"""What facts cost in int8 on one thread: throughput against mentions alone, and the way to the first prediction.

    python benchmarks/fact_costs.py JOB WITH_FACTS MENTIONS_ALONE [--times N]

The two models are portable ones of that job, the second with `model.outputs: []`. They take turns on the test split,
each loaded anew so that it remembers no phrase, and the best round counts. With `--times`, the job's vocabulary is
first grown that many times over, by copies in which the letters of each name are exchanged for others.
"""

import argparse
import csv
import os
import random
import string
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from ratios import seconds

from rerankner.config.job_file import read_job
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.vocabulary import read_vocabulary
from rerankner.model.loading import load_folder
from rerankner.pipeline.gathering import gather

_ROUNDS = 2


def grow(vocabulary: str, times: int, path: Path) -> None:
    names, letters = [*read_vocabulary(vocabulary, Notes())], string.ascii_lowercase
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "name", "label"), *names])
        for copy in range(1, times):
            others = str.maketrans(letters, "".join(random.Random(copy).sample(letters, len(letters))))
            csv.writer(file).writerows((f"{id}-{copy}", name.lower().translate(others), of) for id, name, of in names)


def cost(*arguments: object) -> str:
    """Of one command, from its start to its end."""
    process = subprocess.Popen([sys.executable, "-m", "rerankner", *map(str, arguments)], stdout=subprocess.DEVNULL)
    usage = []
    took = seconds(lambda: usage.extend(os.wait4(process.pid, 0)[1:]))
    assert usage[0] == 0
    return f"{took:.2f} s, {usage[1].ru_maxrss / 1e6:.2f} GB"


def main(job: str, with_facts: Path, mentions_alone: Path, times: int) -> None:
    os.environ.update(TOKENIZERS_PARALLELISM="false", OMP_NUM_THREADS="1")
    settings = read_job(job, {})
    texts = [document.text for document in gather(settings.reading, Notes()).documents["test"]]
    with tempfile.TemporaryDirectory() as scratch:
        if times > 1:
            grow(settings.model.vocabulary, times, names := Path(scratch, "names.csv"))
            source, with_facts = with_facts, Path(scratch, "model")
            print("export:", cost("models", "export", source.absolute(), with_facts, "--vocabulary", names))
        print(f"{sum(path.stat().st_size for path in with_facts.rglob('*')) / 1e6:.0f} MB on disk")
        (first := Path(scratch, "first.txt")).write_text(texts[0], encoding="utf-8")
        for _ in range(3):
            print("first prediction:", cost("predict", with_facts.absolute(), first))
        rounds = [
            [seconds(partial(load_folder(each, threads=1).predict, texts)) for each in (with_facts, mentions_alone)]
            for _ in range(_ROUNDS)
        ]
    facts, alone = map(min, zip(*rounds, strict=True))
    print(f"{len(texts)} documents: {facts:.1f} s with facts and {alone:.1f} s without, so {alone / facts:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("with_facts", type=Path)
    parser.add_argument("mentions_alone", type=Path)
    parser.add_argument("--times", type=int, default=1)
    main(**vars(parser.parse_args()))
