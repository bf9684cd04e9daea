"""Time and peak memory of `rerankner predict`, as a whole command: on ten times the text, and on more cores.

    python benchmarks/scaling.py {jsonl,txt} MODEL CORPUS [--megabytes 0.3 3] [--cores 1 2]

The corpus's texts are repeated to fill the size: as JSON Lines, or as one plain text, which is one document.
"""

import argparse
import json
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from footprint import measure

import rerankner


def main(suffix: str, model: str, corpus: str, megabytes: list[float], cores: list[int]) -> None:
    texts = [document.text for document in rerankner.read(corpus)]
    parts = [json.dumps({"text": text}) + "\n" if suffix == "jsonl" else text + "\n\n" for text in texts]
    with tempfile.TemporaryDirectory() as folder:
        for size in megabytes:
            with (path := Path(folder) / f"input.{suffix}").open("wb") as file:
                for part in cycle(parts):
                    if file.tell() >= size * 1e6:
                        break
                    file.write(part.encode())
            for count in cores:
                command = [sys.executable, "-m", "rerankner", "predict", model, path, "--output", f"{path}.out"]
                status, seconds, peak = measure(["taskset", "--cpu-list", f"0-{count - 1}", *command])
                assert status == 0
                print(f"{size:g} MB on {count} cores: {seconds:.1f} s, {peak / 1e6:.0f} MB at the peak", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suffix", choices=["jsonl", "txt"])
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--megabytes", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--cores", type=int, nargs="+", default=[1])
    main(**vars(parser.parse_args()))
