"""A model folder's files, and the parts of it that every runtime reads alike."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from rerankner._checksums import first_damaged, write_list
from rerankner._errors import InputError, RerankNERError, trying_to
from rerankner.tasks.description import FILE, Description, StoredCombiner, StoredLexicon, read_description
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.reranking.policy import Combiner, Policy

BACKBONE, WEIGHTS, COUNTS, _EMBEDDINGS = "backbone", "weights.safetensors", "lexicon.safetensors", "embeddings.onnx"


@contextmanager
def opened(folder: Path) -> Iterator[Description]:
    """Checks its files. What fails in the block is put down to them, as each library has errors of its own for that."""
    with trying_to(f"read the model in {folder}"):
        description = read_description(folder)
        needed = _EMBEDDINGS if description.portable else WEIGHTS
        if damaged := first_damaged(folder, needed):
            raise InputError(
                f"The model in {folder} is damaged: {damaged} is missing, or is not as it was saved. "
                "Copy or export the model again."
            )
        with suppress(FileNotFoundError):  # safetensors reports a file that it may not read as missing
            (folder / needed).open("rb").close()
    try:
        yield description
    except (ImportError, MemoryError, RerankNERError):
        raise
    except Exception as error:
        raise InputError(f"The model in {folder} is damaged or incomplete: {error!r}") from None


def load_policy(description: Description, folder: Path) -> Policy:
    stored, lexicon = description.combiner, Lexicon()
    if stored.lexicon:
        counts = load((folder / COUNTS).read_bytes())["counts"]
        lexicon = Lexicon(stored.lexicon.salt, stored.lexicon.slots, dict(counts.tolist()))
    features = Combiner(reads_scorer=stored.reads_scorer).features._fields
    weights = (*(stored.weights.get(name, 0) for name in features), *stored.label_weights)
    return Policy(
        combiner=Combiner(weights, stored.reads_scorer, lexicon),
        threshold=description.threshold,
        gap_threshold=description.gap_threshold,
        overlaps=tuple(description.overlaps),
        length_power=description.length_power,
        recalls=description.recalls,
    )


def save_policy(policy: Policy, folder: Path) -> dict[str, Any]:
    """Writes its lexicon, and returns its part of the description."""
    combiner, features = policy.combiner, policy.combiner.features._fields
    if (lexicon := combiner.lexicon).counts:
        (folder / COUNTS).unlink(missing_ok=True)  # it may be a hard link
        (folder / COUNTS).write_bytes(save({"counts": np.array([*lexicon.counts.items()], np.int64)}))
    stored = StoredCombiner(
        reads_scorer=combiner.reads_scorer,
        weights=dict(zip(features, combiner.weights, strict=False)),
        label_weights=list(combiner.weights[len(features) :]),
        lexicon=StoredLexicon(salt=lexicon.salt, slots=lexicon.slots) if lexicon.counts else None,
    )
    as_they_are = {key: getattr(policy, key) for key in ("threshold", "gap_threshold", "length_power", "recalls")}
    return as_they_are | {"combiner": stored, "overlaps": [*policy.overlaps]}


def backbone_config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / BACKBONE / "config.json").read_bytes()))


def training_text_in(folder: Path) -> list[str]:
    """The parts of a model, besides its weights, from which words of its training data can be recovered."""
    parts = {
        f"a lexicon ({COUNTS})": (folder / COUNTS).exists(),
        f"a vocabulary of its own (in {BACKBONE}/)": not backbone_config(folder).get("pretrained", True),
    }
    return [part for part, is_there in parts.items() if is_there]


def add_checksums(folder: Path) -> None:
    """The description has none: people may edit it, and it is checked as it is read."""
    write_list(folder, but=FILE)
