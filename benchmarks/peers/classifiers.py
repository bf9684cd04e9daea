"""A token classifier and a span classifier, on the word states that our decoder and scorer read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from peers.peer import Find, Peer, Result
from rerankner.network.grammar import Entity, Example, to_symbols
from rerankner.network.modules.backbone import load_backbone
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.network.span_logits import span_logits
from rerankner.scoring.confidence import sigmoid
from rerankner.training.loop import Trainer

BATCH = 64


class Classifier(Peer):
    @abstractmethod
    def add_head(self, network: SmallPointer, examples: Sequence[Example]) -> None: ...

    @abstractmethod
    def loss(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Tensor: ...

    @abstractmethod
    def decode(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Iterator[dict]: ...

    def epochs(self, examples: Sequence[Example]) -> Iterator[Find]:
        torch.manual_seed(self.base.seed)
        network = SmallPointer(*load_backbone(self.base.backbone), self.base.train.task.labels)
        examples = [
            replace(e, target=to_symbols(m for m in e.grammar.entities(e.target) if not m.has_gaps)) for e in examples
        ]
        self.add_head(network, examples)

        def objective(network: SmallPointer, batch: Sequence[Example]) -> dict[str, Tensor]:
            return {"loss": self.loss(network, word_states(network, batch), batch)}

        trainer = Trainer(network, examples, objective, self.base.recipe, self.base.seed)
        for epoch in range(1, self.base.recipe.epochs + 1):
            list(trainer.epoch(epoch))
            yield partial(self._find, network.eval())

    @torch.inference_mode()
    def _find(self, network: SmallPointer, examples: Sequence[Example]) -> list[dict[Entity, float]]:
        order, found = sorted(range(len(examples)), key=lambda index: len(examples[index].words)), {}
        for start in range(0, len(order), BATCH):
            batch = [examples[index] for index in order[start : start + BATCH]]
            found.update(zip(order[start:], self.decode(network, word_states(network, batch), batch), strict=False))
        return [found[index] for index in range(len(examples))]


def word_states(network: SmallPointer, examples: Sequence[Example]) -> Tensor:
    return network.word_states(network.encode(network.batch(examples)))


class SpanClassifier(Classifier):
    """Our scorer, trained with no pointer decoder."""

    kind, revision, summary_type = "span-classifier", 1, Result

    def add_head(self, network: SmallPointer, examples: Sequence[Example]) -> None:
        network.add_scorer(ScorerShape.learn(examples))

    def loss(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Tensor:
        return network.scorer.loss(states, examples)

    def decode(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Iterator[dict]:
        for grid in network.scorer.grids(states, examples).split([len(example.words) for example in examples]):
            said = span_logits(grid.numpy(), len(network.labels), ())
            yield {entity: float(sigmoid(each.mention)) for entity, each in said.items()}


class TokenClassifier(Classifier):
    """Tags O, and then B and I of each label. Of mentions that overlap, it learns the longest."""

    kind, revision, summary_type = "token-classifier", 1, Result

    def add_head(self, network: SmallPointer, examples: Sequence[Example]) -> None:
        network.tagger = nn.Linear(network.backbone_config.hidden_size, 1 + 2 * len(network.labels))

    def loss(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Tensor:
        tags = torch.full(states.shape[:2], -100)
        for row, example in zip(tags, examples, strict=True):
            row[: len(example.words)] = 0
            for pointers, label in sorted(
                example.grammar.entities(example.target), key=lambda e: (-len(e.pointers), e)
            ):
                own = row[pointers[0] - network.first_pointer :][: len(pointers)]
                if not own.any():
                    own[0], own[1:] = 2 * label - 1, 2 * label
        return cross_entropy(network.tagger(dropout(states, 0.1)).mT, tags, reduction="sum") / len(examples)

    def decode(self, network: SmallPointer, states: Tensor, examples: Sequence[Example]) -> Iterator[dict]:
        chances, tags = network.tagger(states).softmax(-1).max(-1)
        for example, own_chances, own_tags in zip(examples, chances.tolist(), tags.tolist(), strict=True):
            runs: list[tuple[int, list[int]]] = []
            for word, tag in enumerate(own_tags[: len(example.words)]):
                if tag and tag % 2 == 0 and runs and runs[-1][0] == tag // 2 and runs[-1][1][-1] == word - 1:
                    runs[-1][1].append(word)
                elif tag:
                    runs.append(((tag + 1) // 2, [word]))
            yield {
                Entity(tuple(network.first_pointer + w for w in words), label): fmean(own_chances[w] for w in words)
                for label, words in runs
            }
