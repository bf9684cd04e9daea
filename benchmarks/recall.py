"""Whether `--recall` keeps its word: fits a model's combiner on random dev splits, and tries it on the rest.

    python benchmarks/recall.py bc5cdr benchmarks/corpora/bc5cdr/CDR_TestSet.BioC.xml

The data must be new to the model. It is searched once, and each split is whole documents, drawn until they have enough
mentions.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from statistics import median

import rerankner
from rerankner import Document, InputError
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.model.loading import as_asked
from rerankner.model.predictor import remembered
from rerankner.rerank.fitting import fit_policy
from rerankner.rerank.policy import Policy


class Corpus:
    """Searched once by torch, as dev is, and once by the runtime that is to predict."""

    def __init__(self, model: str, runtime: str, documents: Sequence[Document]) -> None:
        self.documents, self.model = documents, as_asked(rerankner.load(model))
        self.search, task, combiner = remembered(self.model.search), self.model.task, self.model.policy.combiner
        search = (
            self.search if runtime == "torch" else remembered(as_asked(rerankner.load(model, runtime=runtime)).search)
        )
        for each in (self.search, search):
            list(task.predict(documents, each, self.model.policy))
        self._candidates = {
            id(document): [
                (found, {entity for entity in found.entities if sentence.mention(entity) in document.mentions})
                for passage in task.passages(document, search)
                for sentence, found in zip(passage, combiner.candidates(passage), strict=True)
            ]
            for document in documents
        }

    def reached(self, dev: list, rest: list, recalls: Sequence[float]) -> Iterator[tuple[float, dict]]:
        """For each recall that is accepted, the scores on the rest."""
        fitted = fit_policy(self.model.task, dev, [self.search] * len(dev), self.model.policy)
        policy = replace(fitted.policy, recalls=fitted.recalls())
        for recall in recalls:
            with suppress(InputError):
                yield recall, self._scores(rest, policy.recalling(recall))

    def _scores(self, documents: list, policy: Policy) -> dict[str, float]:
        sentences = [each for document in documents for each in self._candidates[id(document)]]
        answers = [(policy.kept(found, policy.combiner.confidences(found)), gold) for found, gold in sentences]
        right = sum(len(gold.intersection(kept)) for kept, gold in answers)
        wanted, given = sum(len(each.mentions) for each in documents), sum(len(kept) for kept, _ in answers)
        return {"recall": right / wanted, "precision": right / given}


def measure(corpus: Corpus, sizes: list, recalls: list, splits: int) -> None:
    print("Mentions in dev | Recall | Accepted | Reached | Median recall | Median precision")
    for size in sizes:
        accepted = {recall: [] for recall in recalls}
        for seed in range(splits):
            shuffled = random.Random(seed).sample(corpus.documents, len(corpus.documents))
            cut = 1 + sum(count < size for count in accumulate(len(each.mentions) for each in shuffled))
            for recall, scores in corpus.reached(shuffled[:cut], shuffled[cut:], recalls):
                accepted[recall].append(scores)
        for recall, scores in accepted.items():
            kept = sum(each["recall"] >= recall for each in scores)
            middle = (f"{median(each[name] for each in scores):.1%}" for name in ("recall", "precision") if scores)
            print(size, recall, len(scores), kept, *middle, sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", nargs="+")
    parser.add_argument("--sizes", nargs="+", type=int, default=[60, 300, 1000])
    parser.add_argument("--recalls", nargs="+", type=float, default=[0.9])
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--runtime", default="torch")
    given = parser.parse_args()
    documents = [each for place in given.data for each in read_corpus(place, ReadOptions(), Notes()).documents]
    measure(Corpus(given.model, given.runtime, documents), given.sizes, given.recalls, given.splits)
