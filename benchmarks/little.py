"""What a vocabulary, raw text, weak annotations and folds are worth with little data. Test F1 is in int8.

    python benchmarks/little.py few JOB [--vocabulary F]   20 documents to train on, 10 as dev, and 470 as raw text
    python benchmarks/little.py none JOB --vocabulary F    no annotation, against looking names up
    python benchmarks/little.py weak JOB                   half of the training mentions removed
    python benchmarks/little.py folds JOB                  30 documents, cross-validated

A seed draws the sample as well as the weights. Only the mentions are learnt, and there is no calibration.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from peers import rules

import rerankner
from rerankner.config.job import Job
from rerankner.config.job_file import read_job
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather
from rerankner.pipeline.results import JobResult
from rerankner.scoring.entities import entity_scores


@dataclass
class Trial:
    job: Job
    splits: dict[str, list[Document]]
    vocabulary: str | None
    seed: int
    together: int
    workspace: str | None

    def few(self) -> Iterator[str]:
        annotated, model = {"train": self._sample(0, 20), "dev": self._sample(20, 30)}, {"vocabulary": self.vocabulary}
        yield f"annotations: {self._f1(self._run(annotated, model=model))}"
        yield f"and raw text: {self._f1(self._run(annotated | {'raw': self._sample(30, 500)}, model=model))}"

    def none(self) -> Iterator[str]:
        assert self.vocabulary
        test = self.splits["test"]
        yield f"lookup: {100 * entity_scores(test, rules.lookup(test, self.vocabulary))['f1']:.1f}"
        yield f"model: {self._f1(self._run({'raw': self.splits['train']}, model={'vocabulary': self.vocabulary}))}"

    def weak(self) -> Iterator[str]:
        rng, whole, dev = random.Random(self.seed), self._sample(0, None), self.splits["dev"]
        halved = [
            replace(d, mentions=tuple(m for m in d.mentions if rng.random() < 0.5), relations=None) for d in whole
        ]
        for name, data in (("whole", {"train": whole}), ("half", {"train": halved}), ("weak", {"weak": halved})):
            result = self._run(data | {"dev": dev}, train=self.job.train.model_dump(exclude_defaults=True))
            yield f"{name}: {self._f1(result)}"

    def folds(self) -> Iterator[str]:
        result = self._run({"train": self._sample(0, 30)})
        low, high = (100 * end for end in result.dev_f1_interval)
        yield f"out of fold: {100 * result.dev['base']['f1']:.1f} ({low:.1f} to {high:.1f}); test: {self._f1(result)}"

    def _sample(self, start: int, end: int | None) -> list[Document]:
        train = self.splits["train"]
        runs = [train[at : at + self.together] for at in range(0, len(train), self.together)]
        return [each for run in random.Random(self.seed).sample(runs, len(runs))[start:end] for each in run]

    def _run(self, data: dict[str, Sequence[Document]], **sections: Any) -> JobResult:
        with tempfile.TemporaryDirectory() as folder:
            for split, documents in data.items():
                bare = (Document(text=each.text) if split == "raw" else each for each in documents)
                Path(folder, f"{split}.jsonl").write_bytes(b"".join(map(to_line, bare)))
            files = {split: f"{split}.jsonl" for split in data}
            job = sections | {
                "name": f"{self.job.name} with little",
                "data": files | {"offsets": "code-points", "sentence_per_line": self.job.data.sentence_per_line},
                "model": sections.get("model", {}) | {"outputs": []},
                "calibrate": {"trials": 0},
                "resources": {"cpus": 1},
                "seeds": [self.seed],
            }
            (path := Path(folder, "job.yaml")).write_text(yaml.safe_dump(job))
            return rerankner.run(path, workspace=self.workspace, quiet=True).jobs[0]

    def _f1(self, result: JobResult) -> str:
        model, test = rerankner.load(result.model, workspace=self.workspace, runtime="int8"), self.splits["test"]
        return f"{100 * entity_scores(test, model.predict(test))['f1']:.1f}, by the {result.selected}"


def main(kind: str, job: str, vocabulary: Path | None, seeds: list[int], together: int, workspace: str | None) -> None:
    settings = read_job(job, {})
    splits = gather(settings.reading, Notes()).documents
    for seed in seeds:
        trial = Trial(settings, splits, vocabulary and str(vocabulary.absolute()), seed, together, workspace)
        for line in getattr(trial, kind)():
            print(
                f"{settings.name}, {kind}, seed {seed}{', with the vocabulary' * bool(vocabulary)}, {line}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["few", "none", "weak", "folds"])
    parser.add_argument("job")
    parser.add_argument("--vocabulary", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--together", type=int, default=1, help="the sentences to a document, if a corpus has only those"
    )
    parser.add_argument("--workspace")
    main(**vars(parser.parse_args()))
