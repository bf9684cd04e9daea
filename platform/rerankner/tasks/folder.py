"""A model folder's files, and the parts of it that every runtime reads alike."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rerankner._checksums import first_damaged, write_list
from rerankner._errors import InputError, RerankNERError, trying_to
from rerankner.scoring.confidence import Calibrator
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.description import FILE, Description, read_description
from rerankner.tasks.reranking.storing import COUNTS, load_reranker

BACKBONE, WEIGHTS, _EMBEDDINGS = "backbone", "weights.safetensors", "embeddings.onnx"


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


def load_decoder(description: Description, folder: Path) -> Decoder:
    reranker = load_reranker(description.reranker, folder) if description.reranker else None
    calibrator = Calibrator(**dict(description.calibrator))
    return Decoder(description.length_power, description.threshold, calibrator, reranker, recalls=description.recalls)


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
