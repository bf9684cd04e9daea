"""Students of a `base` teacher on NCBI disease, against a token classifier on `compact`'s whole encoder.

    python benchmarks/students.py [--seeds 0 1]

It trains what is not cached, prints each arm's F1, and times `fast` beside the classifier.
"""

import argparse
import os
from pathlib import Path

import torch
from peers.classifiers import TokenClassifier
from reranking import tuned_peer
from runtimes import speeds
from transformers import AutoConfig

import rerankner
from rerankner.config.job_file import read_job
from rerankner.config.presets import PRESETS
from rerankner.corpus.reading.source import Notes
from rerankner.model.loading import model_folder
from rerankner.pipeline.gathering import gather
from rerankner.scoring.entities import entity_scores

JOBS = Path(__file__).parent / "students"
TIMED = 400  # of dev's sentences


def main(seeds: list[int]) -> None:
    splits, fast = gather(read_job(str(JOBS / "teacher.yaml"), {}).reading, Notes()).documents, ""
    for result in rerankner.run(JOBS / "compact.yaml", JOBS / "fast.yaml", overrides={"seeds": seeds}).jobs:
        arms = (f"{arm} {100 * scores['f1']:.1f}" for arm, scores in result.test.items() if scores)
        in_int8 = entity_scores(splits["test"], rerankner.load(result.model, runtime="int8").predict(splits["test"]))
        print(f"{result.name}, seed {result.seed}:", *arms, f"| {result.selected} in int8 {100 * in_int8['f1']:.1f}")
        fast = result.model
    [by_seed] = tuned_peer(TokenClassifier, [str(JOBS / "tagger.yaml")], seeds)
    print("token classifier:", *(f"{100 * each.scores['f1']:.1f}" for each in by_seed))

    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    with model_folder(fast, None) as (_, folder):
        texts = [document.text for document in splits["dev"][:TIMED]]
        speeds(folder, texts, AutoConfig.from_pretrained(PRESETS["compact"].backbone))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    main(**vars(parser.parse_args()))
