"""`suggest` against random choice, when it may spend 70% of the annotated words. The corpus's gold is the annotator.

    python benchmarks/active_learning.py benchmarks/reranking/{ncbi,genia}.yaml --seeds 0 1

Both start from the same random sentences, which count towards their words. Every model trains from nothing for the
same epochs, with a small dev split, and is scored on the whole test split.
"""

import argparse
import random
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import rerankner
from rerankner.config.job_file import read_job
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather

FIRST, WHOLE, SHARE = 4000, 20_000, 0.7  # words
POOL, DEV = 5000, 200  # sentences


def words_in(documents: Iterable[Document]) -> int:
    return sum(len(document.tokens) for document in documents)


def up_to(words: float, documents: Iterable[Document]) -> list[Document]:
    taken: list[Document] = []
    for document in documents:
        if (words := words - len(document.tokens)) < 0:
            return taken
        taken.append(document)
    raise ValueError("There are too few documents.")


def simulate(file: str, seed: int, rounds: int, folder: Path) -> None:
    splits, rng = gather(read_job(file, {}).reading, Notes()).documents, random.Random(seed)
    pool = [replace(each, id=id) for id, each in enumerate(rng.sample(splits["train"], POOL))]
    (folder / "dev.jsonl").write_bytes(b"".join(map(to_line, rng.sample(splits["dev"], DEV))))

    def train(documents: Sequence[Document]) -> str:
        (folder / "train.jsonl").write_bytes(b"".join(map(to_line, documents)))
        data = {"train": folder / "train.jsonl", "dev": folder / "dev.jsonl"}
        settings = {"name": "simulation", "data": data, "seeds": [seed], "train.batch_size": 8}
        return rerankner.run(file, overrides=settings, quiet=True).jobs[0].model

    annotated = up_to(FIRST, pool)
    for number in range(1, rounds + 1):
        budget = FIRST + (SHARE * WHOLE - FIRST) * number / rounds - words_in(annotated)
        chosen = rerankner.suggest(train(annotated), pool, count=int(budget / 8), runtime="int8", quiet=True)
        annotated += up_to(budget, (pool[document.id] for document in chosen))

    (folder / "test.jsonl").write_bytes(b"".join(map(to_line, splits["test"])))
    result = rerankner.evaluate(
        train(up_to(WHOLE, pool)), train(annotated), data=folder / "test.jsonl", runtime="int8", quiet=True
    )
    [gain] = result.differences
    figures = (*(each["f1"] for each in result.models), gain["f1"], *gain["interval"])
    print(file, f"seed {seed}, {words_in(annotated)} words:", end=" ")
    print(
        "random {:.1f}, suggest {:.1f}, {:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * each for each in figures)),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    for file in arguments.files:
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as name:
                simulate(file, seed, arguments.rounds, Path(name))
