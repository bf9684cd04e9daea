"""The training loop. It yields after every step, and leaves evaluating and saving to its caller."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, groupby

import torch
from torch import Tensor

from rerankner._errors import RerankNERError
from rerankner.backends.team import ALONE, Team
from rerankner.config.presets import Recipe
from rerankner.network.grammar import Example, Swap
from rerankner.network.modules.pointer import PointerNetwork

Objective = Callable[[PointerNetwork, Sequence[Example]], dict[str, Tensor]]

_BATCHES_A_BUCKET = 32


class TrainingError(RerankNERError):
    """These settings cannot be trained with, though others might."""


class NonFiniteLossError(TrainingError):
    pass


class Trainer:
    """All its randomness comes from the seed and the epoch, so the optimiser's state is enough to resume."""

    def __init__(
        self,
        network: PointerNetwork,
        examples: Sequence[Example],
        objective: Objective,
        recipe: Recipe,
        seed: int,
        team: Team = ALONE,
        swap: Swap | None = None,
    ) -> None:
        self.network, self.examples, self.objective, self.team = network, examples, objective, team
        self.recipe, self.seed = recipe, seed
        self.swap = swap  # which is offered every mention
        self.passes = recipe.passes_over(len(examples))
        self.steps_an_epoch = self.passes * math.ceil(len(examples) / recipe.batch_size)
        self._lengths = network.subwords.lengths(examples)
        network.prepare_to_train(recipe.checkpointing)
        new = set(network.new_parameters())
        self._learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in self._learning if p not in new], "peak": recipe.learning_rate},
                {"params": [p for p in self._learning if p in new], "peak": recipe.head_learning_rate},
            ],
            weight_decay=recipe.weight_decay,
            fused=True,
        )

    def epoch(self, epoch: int) -> Iterator[dict[str, float]]:
        """Trains the epoch of this number, counted from 1, and yields each step's loss terms."""
        rng = random.Random(f"{self.seed}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        self.network.train()
        passes = [self._batches(rng) for _ in range(self.passes)]
        for index, batch in enumerate(chain.from_iterable(passes)):
            step = (epoch - 1) * self.steps_an_epoch + index
            share = schedule(step, self.recipe.epochs * self.steps_an_epoch, self.recipe.warmup)
            for group in self.optimizer.param_groups:
                group["lr"] = share * group["peak"]
            examples = [self.swap(self.examples[i], 1, rng) if self.swap else self.examples[i] for i in batch]
            terms = self._backward(examples, step)
            norm = torch.nn.utils.clip_grad_norm_(self._learning, self.recipe.clip).item()
            if not math.isfinite(terms["loss"] + norm):
                raise NonFiniteLossError(
                    f"The loss is not finite at step {index + 1} of epoch {epoch} (loss {terms['loss']:g}, "
                    f"gradient norm {norm:g}, learning rate {self.recipe.learning_rate:g})."
                )
            self.optimizer.step()
            self.optimizer.zero_grad()
            yield terms

    def _batches(self, rng: random.Random) -> list[list[int]]:
        if self.network.facts and self.network.facts.schema.sentences_apart:
            return document_batches([each.place[0] for each in self.examples], self.recipe.batch_size, rng)
        return batches(self._lengths, self.recipe.batch_size, rng)

    def _backward(self, batch: Sequence[Example], step: int) -> dict[str, float]:
        """Leaves the gradient of the batch's mean loss, whichever workers take its micro-batches.

        An objective may call `backward` itself, so it is the gradient so far that gets weighted, and not the loss.
        """
        count, divisor, means = self.recipe.micro_batches, len(batch), []
        parts = min(count, len(batch))  # each is a run of the batch, which keeps a document's sentences together
        for number in range(self.team.rank, parts, self.team.size):
            if count > 1:
                torch.manual_seed(random.Random(f"{self.seed}/{step}/{number}").getrandbits(63))
            part = batch[number * len(batch) // parts : (number + 1) * len(batch) // parts]
            self._scale_gradients(divisor / len(part))
            divisor, terms = len(part), self.objective(self.network, part)
            terms["loss"].backward()
            means.append({name: term.item() * (len(part) / len(batch)) for name, term in terms.items()})
        self._scale_gradients(divisor / len(batch))
        self.team.sum_gradients(self._learning)
        means = [*chain.from_iterable(self.team.gather(means))]
        return {name: sum(each[name] for each in means) for name in means[0]}

    def _scale_gradients(self, factor: float) -> None:
        for parameter in self._learning if factor != 1 else ():
            if parameter.grad is not None:
                parameter.grad.mul_(factor)


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch has a class for it only on a GPU.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise TrainingError(
                "Training ran out of memory. Raise train.accumulation, or set train.checkpointing to true."
            ) from None
        raise


def schedule(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate: up in a line, then down in a line, and never 0."""
    rising = max(1, round(warmup * steps))
    return min((step + 1) / rising, (steps - step) / (steps - rising + 1))


def batches(lengths: Sequence[int], size: int, rng: random.Random) -> list[list[int]]:
    """Shuffled batches of indices. Each holds sentences of like length, so that little of it is padding."""
    order = rng.sample(range(len(lengths)), len(lengths))
    bucket = size * _BATCHES_A_BUCKET
    for start in range(0, len(order), bucket):
        order[start : start + bucket] = sorted(order[start : start + bucket], key=lengths.__getitem__)
    groups = [order[start : start + size] for start in range(0, len(order), size)]
    rng.shuffle(groups)
    return groups


def document_batches(documents: Sequence[int], size: int, rng: random.Random) -> list[list[int]]:
    """Shuffled batches of about that size, from each example's document. One that fits in a batch is kept whole."""
    runs = []
    for _, group in groupby(range(len(documents)), key=documents.__getitem__):
        count = math.ceil(len(own := [*group]) / size)
        runs += [own[part * len(own) // count : (part + 1) * len(own) // count] for part in range(count)]
    rng.shuffle(runs)
    placed = zip(accumulate(map(len, runs), initial=0), runs, strict=False)
    return [[i for _, run in batch for i in run] for _, batch in groupby(placed, key=lambda each: each[0] // size)]
