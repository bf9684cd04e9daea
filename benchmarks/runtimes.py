"""Prediction's speed on each runtime against a token classifier on the same encoder, and what int8 costs in F1.

    python benchmarks/runtimes.py MODEL CORPUS [--sentences N]

Each side goes from strings to spans on one thread. They take turns, and each one's best of three rounds counts.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from ratios import report, seconds
from transformers import AutoModelForTokenClassification, PretrainedConfig, PreTrainedTokenizerBase

from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.model.loading import load_folder, model_folder
from rerankner.model.trained import TrainedModel
from rerankner.network.onnx.network import Session
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.entities import entity_scores

Tagger = Callable[[torch.Tensor, torch.Tensor], np.ndarray]


def classify(tokenizer: PreTrainedTokenizerBase, tagger: Tagger, texts: Sequence[str], size: int) -> None:
    """It gets its sentences sorted."""
    encoded = tokenizer(texts, return_offsets_mapping=True)
    order = sorted(range(len(texts)), key=lambda index: len(encoded["input_ids"][index]))
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        batch = tokenizer.pad({"input_ids": [encoded["input_ids"][row] for row in rows]}, return_tensors="pt")
        for row, tags in zip(
            rows, tagger(batch["input_ids"], batch["attention_mask"]).argmax(-1).tolist(), strict=True
        ):
            [span for span, tag in zip(encoded["offset_mapping"][row], tags, strict=False) if tag]


def in_int8(classifier: torch.nn.Module) -> Tagger:
    """As ONNX Runtime's guide has it: exported from torch, and quantised dynamically."""
    from onnxruntime.quantization import quantize_dynamic

    names, axes = ["input_ids", "attention_mask"], {0: "sentence", 1: "position"}
    with tempfile.TemporaryDirectory() as name:
        whole, small, example = Path(name, "float.onnx"), Path(name, "int8.onnx"), torch.ones(2, 9, dtype=torch.long)
        shapes = dict.fromkeys(names, axes)
        torch.onnx.export(
            classifier, (example, example.tril(7)), whole, input_names=names, dynamic_axes=shapes, dynamo=False
        )
        quantize_dynamic(whole, small, ["MatMul"], per_channel=True, reduce_range=True)
        session = Session(small.read_bytes())
    return lambda ids, mask: session({"input_ids": ids.numpy(), "attention_mask": mask.numpy()})[0]


def speeds(folder: Path, texts: Sequence[str], encoder: PretrainedConfig | None = None) -> None:
    """`encoder` is the classifier's, if that is not the model's own."""
    network = TrainedModel.load(folder).network
    classifier = AutoModelForTokenClassification.from_config(encoder or network.backbone_config)
    classifier.eval().requires_grad_(False)
    in_float = torch.inference_mode()(lambda ids, mask: classifier(ids, mask).logits.numpy())
    peers = {"float32": (in_float, (16, 32)), "int8": (in_int8(classifier), (4, 8))}
    rounds = defaultdict(list)
    for _ in range(3):
        for runtime in ("torch", "int8"):  # loaded anew, so it knows no word yet
            rounds[runtime].append(seconds(partial(load_folder(folder, runtime=runtime, threads=1).predict, texts)))
        for name, (tagger, sizes) in peers.items():
            for size in sizes:
                rounds[name, size].append(seconds(partial(classify, network.tokenizer, tagger, texts, size)))
    times = {name: min(each) for name, each in rounds.items()}
    report(len(texts), {k if isinstance(k, str) else "classifier, {}, {}".format(*k): t for k, t in times.items()})
    for runtime, peer in (("torch", "float32"), ("int8", "float32"), ("int8", "int8")):
        best = min(times[peer, size] for size in peers[peer][1])
        print(f"{runtime} has {best / times[runtime]:.2f} times the throughput of the classifier in {peer}")


def scores(folder: Path, gold: Sequence[Document]) -> None:
    for runtime in ("torch", "int8"):
        found = load_folder(folder, runtime=runtime, threads=1).predict(gold)
        f1, error = entity_scores(gold, found)["f1"], confidence_scores(judge(gold, found))["ece"]
        print(f"{runtime}: F1 {100 * f1:.2f}, calibration error {error:.3f}")


def main(model: str, corpus: str, sentences: int) -> None:
    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    documents = read_corpus(corpus, ReadSettings(), Notes()).documents
    with model_folder(model, None) as (_, folder):
        if sentences:
            speeds(folder, [document.text for document in documents[:sentences]])
        else:
            scores(folder, documents)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", help="of tokenised sentences")
    parser.add_argument("--sentences", type=int, default=0, help="time this many. Otherwise the corpus is scored")
    main(**vars(parser.parse_args()))
