"""A job's peak memory, by the words of its raw text.

    python benchmarks/raw_memory.py facts/bc5cdr.yaml --words 20000 200000

Twenty documents are annotated. The raw ones are made of the other training documents' sentences, drawn at random. The
encoder is cut to one layer, so that the network hides as little of the text's memory as it can.
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml
from footprint import measure

from rerankner.config.job_file import read_job
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather

JOB = {
    "data": {"train": "train.jsonl", "dev": "dev.jsonl", "raw": "raw.jsonl", "offsets": "code-points"},
    "model": {"layers": 1, "outputs": []},
    "calibrate": {"trials": 0},
    "resources": {"cpus": 1},
}


def raw_lines(sentences: Sequence[str], words: int) -> Iterator[str]:
    rng = random.Random(0)
    while words > 0:
        text = ". ".join(rng.sample(sentences, 9)) + "."
        words -= len(text.split())
        yield json.dumps({"text": text}) + "\n"


def main(job: str, words: list[int]) -> None:
    documents = gather(read_job(job, {}).reading, Notes()).documents["train"]
    sentences = [sentence.rstrip(".") for each in documents[30:] for sentence in each.text.split(". ")]
    for count in words:
        with tempfile.TemporaryDirectory() as name:
            for split, own in (("train", documents[:20]), ("dev", documents[20:30])):
                Path(name, f"{split}.jsonl").write_bytes(b"".join(map(to_line, own)))
            with Path(name, "raw.jsonl").open("w") as file:
                file.writelines(raw_lines(sentences, count))
            (path := Path(name, "job.yaml")).write_text(yaml.safe_dump(JOB))
            run = ["run", str(path), "--workspace", str(Path(name, "workspace"))]
            status, seconds, peak = measure([sys.executable, "-m", "rerankner", *run])
        assert status == 0
        print(f"{count:,} words: {seconds:.0f} s, {peak / 1e9:.2f} GB at the peak", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job")
    parser.add_argument("--words", type=int, nargs="+", default=[20_000, 200_000])
    main(**vars(parser.parse_args()))
