"""A reranker in a model folder: its part of `model.json`, and its lexicon's counts in a file beside that."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from rerankner.tasks.description import Combiner, Hashing
from rerankner.tasks.reranking.features import Features
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.reranking.reranker import Reranker

COUNTS = "lexicon.safetensors"


def save_reranker(reranker: Reranker, folder: Path) -> Combiner:
    if (lexicon := reranker.lexicon).counts:
        (folder / COUNTS).unlink(missing_ok=True)  # it may be a hard link
        (folder / COUNTS).write_bytes(save({"counts": np.array([*lexicon.counts.items()], np.int64)}))
    return Combiner(
        weights=dict(zip(Features._fields, reranker.weights, strict=False)),
        label_weights=list(reranker.weights[len(Features._fields) :]),
        overlaps=list(reranker.overlaps),
        gap_threshold=reranker.gap_threshold,
        lexicon=Hashing(salt=lexicon.salt, slots=lexicon.slots) if lexicon.counts else None,
    )


def load_reranker(combiner: Combiner, folder: Path) -> Reranker:
    """A feature that came after the model was fitted has no weight."""
    weights = (*(combiner.weights.get(name, 0) for name in Features._fields), *combiner.label_weights)
    lexicon = Lexicon()
    if hashing := combiner.lexicon:
        counts = load((folder / COUNTS).read_bytes())["counts"]
        lexicon = Lexicon(hashing.salt, hashing.slots, dict(counts.tolist()))
    return Reranker(weights, tuple(combiner.overlaps), combiner.gap_threshold, lexicon)
