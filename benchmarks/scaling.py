"""Time and peak memory of `rerankner predict`, as a whole command, on 1 MB of text and on 10 MB.

    python benchmarks/scaling.py {jsonl,txt} MODEL CORPUS

The corpus's texts are repeated to fill the size: as JSON Lines, or as one plain text, which is one document.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes

COMMAND = Path(sys.executable).with_name("rerankner")


def measure(model: str, path: Path) -> tuple[float, float]:
    """Seconds, and the peak resident size in MB as Linux counts it."""
    start = time.monotonic()
    process = subprocess.Popen([COMMAND, "predict", model, path, "--output", path.with_name("out.jsonl")])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def main(suffix: str, model: str, corpus: str) -> None:
    texts = [document.text for document in read_corpus(corpus, ReadSettings(), Notes()).documents]
    parts = [json.dumps({"text": text}) + "\n" if suffix == "jsonl" else text + "\n\n" for text in texts]
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (0, 1, 10):
            with (path := Path(folder) / f"input.{suffix}").open("wb") as file:
                for part in cycle(parts):
                    if file.tell() >= megabytes * 1e6:
                        break
                    file.write(part.encode())
            results.append(measure(model, path))
            print(f"{megabytes:2} MB: {results[-1][0]:6.1f} s, {results[-1][1]:.0f} MB at the peak", flush=True)
    (start_up, _), (small, small_peak), (large, large_peak) = results
    longer = (large - start_up) / (small - start_up)
    print(f"{large_peak / small_peak:.2f} times the memory, and {longer:.1f} times the time after start-up")


if __name__ == "__main__":
    main(*sys.argv[1:])
