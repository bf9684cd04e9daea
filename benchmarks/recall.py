"""Whether `--recall` keeps its word: fits a model's combiner on random dev splits, and tries it on the rest.

    python benchmarks/recall.py bc5cdr benchmarks/corpora/bc5cdr/CDR_TestSet.BioC.xml

The data must be new to the model. It is searched once, and each split is whole documents, drawn until they have enough
mentions.
"""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import median

from rerankner import Document, InputError
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.inference.model import model_folder
from rerankner.scoring.entities import entity_scores
from rerankner.scoring.recall import Recalls
from rerankner.tasks.choosing import DevBeams
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.fitting import fit_reranker, out_of_fold
from rerankner.tasks.trained import TrainedModel


class Searched:
    """Stands for the model's task, with each document's candidates worked out once."""

    def __init__(self, model: TrainedModel, documents: Sequence[Document]) -> None:
        beams = DevBeams(model, documents, lambda done: None, with_evidence=True)
        beams.predict(model.decoder)
        self.labels, lexicon = model.task.labels, replace(model.decoder.reranker.lexicon, counts={})
        self._found = {id(each): [*model.task.candidates(each, beams.search, lexicon)] for each in documents}

    def candidates(self, document: Document, *_: object) -> list:
        return self._found[id(document)]

    def predict(self, documents: Iterable[Document], search: object, decoder: Decoder) -> Iterator[Document]:
        for document in documents:
            mentions = []
            for found, named in self.candidates(document):
                confidences = decoder.reranker.confidences(found)
                kept = decoder.reranker.answer(found, confidences, decoder.threshold)
                mentions += [replace(named[found.entities.index(each)], confidence=confidences[each]) for each in kept]
            yield replace(document, mentions=tuple(mentions))


def reached(task: Searched, model: TrainedModel, dev: list, rest: list, recalls: Sequence[float]) -> Iterator[tuple]:
    """For each recall that is accepted, the scores on the rest."""
    decoder, by_fold = fit_reranker(task, dev, None, model.decoder.reranker)
    offered = out_of_fold(task, dev, None, [each.keeping(0) for each in by_fold])
    with_rivals = out_of_fold(task, dev, None, [each.offering_all() for each in by_fold])
    decoder = replace(decoder, recalls=Recalls.shown_by(dev, offered, with_rivals, singletons=True))
    for recall in recalls:
        try:
            asked = decoder.recalling(recall)
        except InputError:
            continue
        yield recall, entity_scores(rest, task.predict(rest, None, asked))


def measure(task: Searched, model: TrainedModel, documents: list, sizes: list, recalls: list, splits: int) -> None:
    print("| Mentions in dev | Recall | Accepted | Reached | Median recall | Median precision |")
    for size in sizes:
        accepted = {recall: [] for recall in recalls}
        for seed in range(splits):
            shuffled = random.Random(seed).sample(documents, len(documents))
            cut = 1 + sum(count < size for count in accumulate(len(each.mentions) for each in shuffled))
            for recall, scores in reached(task, model, shuffled[:cut], shuffled[cut:], recalls):
                accepted[recall].append(scores)
        for recall, scores in accepted.items():
            kept = sum(each["recall"] >= recall for each in scores)
            middle = (f"{median(each[name] for each in scores):.1%}" for name in ("recall", "precision") if scores)
            print("", size, recall, len(scores), kept, *middle, "", sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", nargs="+")
    parser.add_argument("--sizes", nargs="+", type=int, default=[60, 300, 1000])
    parser.add_argument("--recalls", nargs="+", type=float, default=[0.9])
    parser.add_argument("--splits", type=int, default=200)
    given = parser.parse_args()
    with model_folder(given.model, None) as (_, folder):
        trained = TrainedModel.load(folder)
    corpus = [each for place in given.data for each in read_corpus(place, ReadOptions(), Notes()).documents]
    measure(Searched(trained, corpus), trained, corpus, given.sizes, given.recalls, given.splits)
