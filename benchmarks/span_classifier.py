"""A peer for reranking.py: the same encoder and span scorer, trained with no pointer decoder.

Its epoch and threshold are chosen on dev, and its mentions overlap only as the training data's do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from rerankner.backends.workspace.folders import Draft
from rerankner.corpus.document import Document, Mention
from rerankner.model.backbone import load_backbone
from rerankner.model.grammar import Example
from rerankner.model.mentions.entities import to_entities, to_symbols
from rerankner.model.mentions.evidence import evidence
from rerankner.model.mentions.scorer import ScorerShape
from rerankner.model.network import PointerNetwork
from rerankner.model.small import SmallPointer
from rerankner.model.training import Trainer
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.stages.data.stored import StoredDocuments
from rerankner.stages.inputs import Inputs
from rerankner.stages.train import Train
from rerankner.tasks.ner.decoding import mention_of
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.reranking.reranker import Overlap, overlap, overlaps_in

THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6)


@dataclass(frozen=True)
class Result:
    scores: dict[str, float]
    tallies: list[Sequence[float]]


@dataclass(frozen=True)
class SpanClassifier(Inputs[Result]):
    kind, revision, summary_type = "span-classifier", 1, Result

    base: Train  # whose data, backbone, recipe and seed it takes
    test: StoredDocuments

    def make(self, draft: Draft) -> Result:
        task, examples, dev = self.base.train.task, self.base.train.read(), self.base.dev.read()
        task, labels = task.for_raw_text(examples), len(task.labels)
        torch.manual_seed(self.base.seed)
        network = SmallPointer(*load_backbone(self.base.backbone), task.labels)
        network.add_scorer(replace(ScorerShape.learn(examples, labels), gaps=False))
        trainer = Trainer(network, examples, objective, self.base.recipe, self.base.seed)
        find = partial(predict, network, task, overlaps_in(to_entities(e.target, labels) for e in examples))
        best = (-1.0, 0.0, {})
        for epoch in range(1, self.base.recipe.epochs + 1):
            list(trainer.epoch(epoch))
            found = find(dev)
            f1, threshold = max((task.scores(dev, above(found, each))["f1"], each) for each in THRESHOLDS)
            if f1 > best[0]:
                best = (f1, threshold, {name: weights.clone() for name, weights in network.state_dict().items()})
        network.load_state_dict(best[2])
        found = above(find(gold := self.test.read()), best[1])
        scores = task.scores(gold, found) | confidence_scores(judge(gold, found)) | {"dev_f1": best[0]}
        return Result(scores, task.tallies(gold, found))


def objective(network: PointerNetwork, examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    labels, memory = len(network.labels), network.encode(network.batch(examples))
    whole = [{each for each in to_entities(e.target, labels) if not each.has_gaps} for e in examples]
    examples = [replace(example, target=to_symbols(each)) for example, each in zip(examples, whole, strict=True)]
    return {"loss": network.scorer.loss(network.word_states(memory), memory.word_mask, examples)}


@torch.inference_mode()
def predict(
    network: PointerNetwork, task: NerTask, overlaps: Sequence[Overlap], documents: Sequence[Document]
) -> list[Document]:
    places = sorted(((n, w) for n, d in enumerate(documents) for w in task.windows(d)), key=lambda p: len(p[1].words))
    found: list[list[Mention]] = [[] for _ in documents]
    for start in range(0, len(places), 64):
        batch = places[start : start + 64]
        memory = network.eval().encode(network.batch([task.example(documents[n], window) for n, window in batch]))
        grids = network.scorer.grids(network.word_states(memory), memory.word_mask)
        for (number, window), grid in zip(batch, grids, strict=True):
            said, kept = evidence(grid[: len(window.words)], len(task.labels), ()), []
            for entity in sorted(said, key=lambda each: -said[each].mention):
                if all(overlap(entity, other) in (None, *overlaps) for other in kept):
                    kept.append(entity)
                    mention = mention_of(documents[number].text, window, task.labels, entity)
                    found[number].append(replace(mention, confidence=float(1 / (1 + np.exp(-said[entity].mention)))))
    return [replace(document, mentions=tuple(each)) for document, each in zip(documents, found, strict=True)]


def above(documents: Sequence[Document], threshold: float) -> list[Document]:
    return [replace(d, mentions=tuple(m for m in d.mentions if m.confidence >= threshold)) for d in documents]
