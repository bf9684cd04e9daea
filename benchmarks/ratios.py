"""Speed as ratios, both sides measured in one run on one thread each.

    python benchmarks/ratios.py {generate,calibration,scorer,actors} MODEL CORPUS [--sentences N]

The two sides take turns on parts of the work, so that a machine whose speed drifts slows both alike.
"""

import argparse
import copy
import gc
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray
from rerankner.config.data import Data
from rerankner.config.job import Candidates, Job, Model
from rerankner.config.presets import PRESETS
from rerankner.config.spaces import read_space
from rerankner.config.trial import TrialSettings
from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.model.loading import model_folder
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.bart import BartPointer
from rerankner.network.search import beam_search
from rerankner.pipeline.stages import generate
from rerankner.rerank.policy import Policy
from rerankner.training.calibration import Calibration, FreshCandidates, StoredCandidates
from rerankner.training.loop import Trainer
from rerankner.training.losses import Candidate, mle_objective

BEAMS = 5


def seconds(work: Callable[[], object]) -> float:
    gc.collect()  # or a pass over all of torch's objects falls to one side by chance
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(sentences: int, times: dict[str, float]) -> None:
    for name, took in times.items():
        print(f"{name:<28}{sentences / took:7.1f} sentences/s")


def against_generate(folder: Path, documents: Sequence[Document]) -> None:
    """generate() returns five outputs as long as the longest of our five, in batches of one output length."""
    model = TrainedModel.load(folder)
    examples, tokenizer = model.task.examples(documents), model.network.tokenizer
    seq2seq = AutoModelForSeq2SeqLM.from_config(model.network.backbone_config).eval()
    by_length = defaultdict(list)
    for example, (beam, *_) in zip(examples, beam_search(model.network, examples, BEAMS), strict=True):
        by_length[max(len(found.symbols) for found in beam)].append(" ".join(example.words))

    def theirs(size: int) -> None:
        for length, texts in by_length.items():
            settings = GenerationConfig(
                num_beams=BEAMS, num_return_sequences=BEAMS, min_new_tokens=length, max_new_tokens=length
            )
            texts.sort(key=len)
            for start in range(0, len(texts), size):
                batch = tokenizer(texts[start : start + size], padding=True, return_tensors="pt")
                assert seq2seq.generate(**batch, generation_config=settings).shape[1] == 1 + length

    ours, times = [], {}
    for size in (8, 32):
        ours.append(seconds(lambda: beam_search(model.network, examples, BEAMS)))  # all five, however unlikely
        times[f"generate(), batches of {size}"] = seconds(partial(theirs, size))
    symbols = sum(length * len(texts) for length, texts in by_length.items()) / len(examples)
    report(len(examples), {"ours": min(ours), **times})
    print(f"{min(times.values()) / min(ours):.2f} times the faster generate(), at {symbols:.1f} symbols a sentence")


def calibration_epoch(folder: Path, documents: Sequence[Document]) -> None:
    """Each method, with the model's own five candidates, against the gold alone on the same batches."""
    model = TrainedModel.load(folder)
    examples = model.task.examples(documents)
    candidates = {
        example.id: [Candidate(found.symbols, model.task.reward(example, found.symbols)) for found in beam]
        for example, (beam, *_) in zip(examples, beam_search(model.network, examples, BEAMS), strict=True)
    }
    preset = Model(preset="paper" if isinstance(model.network, BartPointer) else "compact")
    recipe = replace(Job(name="benchmark", data=Data(train="unused"), model=preset).recipe, epochs=1)
    ours, fresh = (
        TrialSettings(**read_space("recommended", {"alpha": 8}).start),
        FreshCandidates(BEAMS, model.task.reward),
    )
    objectives = {
        "MLE": mle_objective,
        "the paper's loss": Calibration(TrialSettings().loss, StoredCandidates(candidates)),
        "our recipe": Calibration(ours.loss, fresh, ours.noise, model.task.swapper(examples)),
    }
    trainers = {name: Trainer(copy.deepcopy(model.network), examples, f, recipe, 0) for name, f in objectives.items()}
    epochs, times = {name: trainer.epoch(1) for name, trainer in trainers.items()}, dict.fromkeys(trainers, 0.0)
    for epoch in epochs.values():
        next(epoch)  # the first step allocates the optimiser's state
    for _ in range(trainers["MLE"].steps_an_epoch - 1):
        for name, epoch in epochs.items():
            times[name] += seconds(partial(next, epoch))
    report(len(examples) - recipe.batch_size, times)
    mle = times.pop("MLE")
    for name, took in times.items():
        print(f"a pass of {name} costs {took / mle:.2f} MLE passes")


def scorer_cost(folder: Path, documents: Sequence[Document]) -> None:
    """A reranking model against itself with no scorer, taking turns on the same batches."""
    reranking, plain = TrainedModel.load(folder), TrainedModel.load(folder)
    plain.network.scorer, plain.policy = None, Policy(threshold=0.5)
    models, rounds = {"with the scorer": reranking, "without": plain}, defaultdict(list)
    for _ in range(3):
        for name, model in models.items():
            rounds[name].append(seconds(partial(list, model.predict(documents))))
    report(len(documents), times := {name: min(each) for name, each in rounds.items()})
    print(f"prediction costs {times['with the scorer'] / times['without']:.2f} times as much")

    examples, recipe = plain.task.examples(documents), replace(PRESETS["compact"].recipe, epochs=1)
    epochs = {name: Trainer(m.network, examples, mle_objective, recipe, 0).epoch(1) for name, m in models.items()}
    steps = [[seconds(partial(next, epoch)) for epoch in epochs.values()] for _ in examples[:: recipe.batch_size]]
    with_scorer, without = map(sum, zip(*steps[1:], strict=True))  # the first allocates the optimiser's state
    print(f"training costs {with_scorer / without:.2f} times as much")


def two_actors(folder: Path, documents: Sequence[Document]) -> None:
    """The generate stage's own work, from when every actor has loaded the model to when the last shard is decoded."""
    folder = folder.resolve()
    examples, settings, times = TrainedModel.load(folder).task.examples(documents), Candidates(), {}

    def prepare(scratch: Path, actors: int) -> Callable[[int], tuple[float, float]]:
        decode = partial(generate.decode_shard, TrainedModel.load(folder), examples, settings)
        (scratch / f"ready-{os.getpid()}").touch()
        while len(list(scratch.glob("ready-*"))) < actors:
            time.sleep(0.01)
        return lambda shard: (time.time(), decode(shard) and time.time())

    for actors in (1, 2):
        with tempfile.TemporaryDirectory() as name, Ray() as ray:
            shards = range(-(-len(examples) // settings.shard_size))
            timed = Cluster(ray, actors, 1, 0).map(partial(prepare, Path(name), actors), shards)
            starts, ends = zip(*timed, strict=True)
        times[f"{actors} actor(s)"] = max(ends) - min(starts)
    report(len(examples), times)
    print(f"two actors give {times['1 actor(s)'] / times['2 actor(s)']:.2f} times one")


BENCHMARKS: dict[str, Any] = {
    "generate": against_generate,
    "calibration": calibration_epoch,
    "scorer": scorer_cost,
    "actors": two_actors,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("model")
    parser.add_argument("corpus", help="of tokenised sentences")
    parser.add_argument("--sentences", type=int, default=512, help="the size of the seeded sample")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    documents = read_corpus(arguments.corpus, ReadSettings(), Notes()).documents
    with model_folder(arguments.model, None) as (_, folder):
        BENCHMARKS[arguments.benchmark](folder, random.Random(0).sample(documents, arguments.sentences))


if __name__ == "__main__":
    main()
