"""The three rerankers of the paper's section 3.3, each of which picks one whole reading from a base's beam.

    python benchmarks/whole_readings.py MODEL benchmarks/reranking/genia.yaml --sentences 1000

MODEL is the folder of that job's base. SimCLS (Liu and Liu 2021) is a second copy of the backbone, which scores a
reading by the cosine of its encoding and the sentence's. The paper's variant projects the two encodings, concatenated,
to a score. Both learn from the beams of training sentences, with SimCLS's ranking loss, for one epoch.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from rerankner.config.job_file import read_job
from rerankner.config.trial import TrialSettings
from rerankner.model.trained import TrainedModel
from rerankner.network.grammar import Example, Symbols
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.network.search import Hypothesis, beam_search
from rerankner.pipeline.splits import read_splits
from rerankner.scoring.entities import count
from rerankner.training.loop import schedule
from rerankner.training.losses import gold_loss, rank_loss

RATE, BATCH, LOSS = 5e-5, 8, TrialSettings(margin=0.01).loss


@dataclass(frozen=True)
class Beam:
    example: Example
    readings: list[Hypothesis]


class SimCLS(nn.Module):
    def __init__(self, backbone: str, labels: Sequence[str], concatenate: bool) -> None:
        super().__init__()
        self.encoder, self.tokenizer = load_backbone(find_backbone(backbone))
        self.labels, width = labels, self.encoder.config.hidden_size
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.project = (
            nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, 1)) if concatenate else None
        )

    def forward(self, example: Example, readings: Sequence[Symbols]) -> Tensor:
        source = self._encode([" ".join(example.words)]).expand(len(readings), -1)
        written = self._encode([self._as_text(example, symbols) for symbols in readings])
        if self.project:
            return self.project(torch.cat([source, written], dim=1))[:, 0]
        return torch.cosine_similarity(source, written)

    def _as_text(self, example: Example, symbols: Symbols) -> str:
        names = ["", *(f"({label});" for label in self.labels), *example.words]
        return " ".join(names[symbol] for symbol in symbols)

    def _encode(self, texts: list[str]) -> Tensor:
        return self.encoder(**self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt"))[0][:, 0]


def train(ranker: SimCLS, beams: Sequence[Beam], reward: Callable[[Example, Symbols], float]) -> None:
    optimizer = torch.optim.AdamW(ranker.train().parameters(), RATE, fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule(step, len(beams) // BATCH + 1, 0.1))
    for number, beam in enumerate(beams, start=1):
        ranked = sorted(((reward(beam.example, each.symbols), each.symbols) for each in beam.readings), reverse=True)
        scores = ranker(beam.example, [beam.example.target, *(symbols for _, symbols in ranked)])[None]
        f1 = torch.tensor([[each for each, _ in ranked]])
        (rank_loss(scores[:, 1:], f1, f1 >= 0, LOSS) + gold_loss(scores[:, 0], scores[:, 1:], f1 < 1, LOSS)).backward()
        if number % BATCH == 0:
            optimizer.step()
            optimizer.zero_grad()
            rates.step()
    ranker.eval()


@torch.inference_mode()
def f1_by(score: Callable[[Beam], Sequence[float]], beams: Sequence[Beam]) -> float:
    gold, found = set(), set()
    for number, beam in enumerate(beams):
        picked = beam.readings[int(torch.as_tensor(score(beam)).argmax())]
        gold |= {(number, each) for each in beam.example.grammar.entities(beam.example.target)}
        found |= {(number, each) for each in beam.example.grammar.entities(picked.symbols)}
    return 100 * count(gold, found).f1


def main(model: Path, job: str, sentences: int) -> None:
    base, settings = TrainedModel.load(model), read_job(job, {})
    splits, reward = read_splits(settings), base.task.reward

    def searched(examples: Sequence[Example]) -> list[Beam]:
        sample = random.Random(0).sample(examples, min(sentences, len(examples)))
        return [*map(Beam, sample, (output.beam for output in beam_search(base.network, sample, base.beams)))]

    seen, dev = searched(splits.train), searched(base.task.examples(splits.dev))
    for name, score in (
        ("The top of the beam", lambda beam: [each.log_prob for each in beam.readings]),
        ("The best likelihood a symbol", lambda beam: [each.score(1) for each in beam.readings]),
        ("The best reading, as an oracle", lambda beam: [reward(beam.example, e.symbols) for e in beam.readings]),
    ):
        print(f"| {name} | {f1_by(score, dev):.1f} |", flush=True)
    for name, concatenate in (("SimCLS", False), ("SimCLS, concatenated", True)):
        torch.manual_seed(0)
        train(ranker := SimCLS(settings.backbone, base.task.labels, concatenate), seen, reward)
        f1 = f1_by(lambda beam, ranker=ranker: ranker(beam.example, [each.symbols for each in beam.readings]), dev)
        print(f"| {name} | {f1:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("job")
    parser.add_argument("--sentences", type=int, default=1000, help="of train to learn from, and of dev to score")
    main(**vars(parser.parse_args()))
