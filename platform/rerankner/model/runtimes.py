"""Loads a model folder to run on torch or in int8, and writes one that needs no torch.

What each way imports takes from a second to ten, and a light install has only what a portable model needs.
"""

import shutil
from pathlib import Path
from typing import Literal, get_args

from rerankner._errors import InputError, quote, suggest, trying_to
from rerankner.model.folder import (
    BACKBONE,
    COUNTS,
    WEIGHTS,
    Description,
    add_checksums,
    backbone_config,
    load_policy,
    opened,
    read_description,
)
from rerankner.model.predictor import Predictor
from rerankner.tasks import task_from_spec

Runtime = Literal["torch", "int8"]

_CONFIG = "config.json"


def runtime_for(folder: Path, asked: str | None) -> Runtime:
    """Unless one is asked for: int8 for a portable model, and torch for any other."""
    if asked is not None and asked not in get_args(Runtime):
        raise InputError(f"There is no runtime {quote(asked)}. {suggest(str(asked), get_args(Runtime))}")
    with trying_to(f"read the model in {folder}"):
        is_portable = read_description(folder).portable
    if is_portable and asked == "torch":
        raise InputError(
            f"The model in {folder} is portable, and has only int8 weights. Use the model that it came from."
        )
    return "int8" if is_portable or asked == "int8" else "torch"


def load_torch(folder: Path) -> Predictor:
    from rerankner.model.trained import TrainedModel

    return TrainedModel.load(folder)


def load_int8(folder: Path) -> Predictor:
    from rerankner.network.onnx.network import OnnxNetwork, read_vocabulary

    with opened(folder) as description:
        if description.portable or _can_be_portable(description, folder):
            task, vocabulary = task_from_spec(description.task), read_vocabulary(folder / BACKBONE)
            network = OnnxNetwork(_graphs(description, folder), backbone_config(folder), vocabulary, task.labels)
            return Predictor(network, task, description.beams, load_policy(description, folder))
    from rerankner.model.trained import TrainedModel
    from rerankner.network.onnx.linears import quantise_encoder

    quantise_encoder((model := TrainedModel.load(folder)).network)
    return model


def save_portable(source: Path, target: Path) -> None:
    from rerankner.network.onnx.network import TOKENIZER_FILES

    with opened(source) as description:
        if not (description.portable or _can_be_portable(description, source)):
            from rerankner.network.onnx.encoder import FAMILY

            raise InputError(
                f"This model, on a {backbone_config(source)['model_type']} backbone, cannot be made portable. "
                f"That needs the compact or base preset, a tokenizer.json, and one of: {', '.join(sorted(FAMILY))}. "
                "Export it without --portable, and run it with --runtime int8."
            )
        graphs = _graphs(description, source)
    (target / BACKBONE).mkdir(parents=True)
    for name, graph in graphs.items():
        (target / f"{name}.onnx").write_bytes(graph)
    for name in (COUNTS, *(f"{BACKBONE}/{each}" for each in (_CONFIG, *TOKENIZER_FILES))):
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
    description.model_copy(update={"portable": True}).write(target)
    add_checksums(target)


def _can_be_portable(description: Description, folder: Path) -> bool:
    from rerankner.network.onnx import encoder
    from rerankner.network.onnx.network import TOKENIZER_FILES

    has_tokenizer = all((folder / BACKBONE / name).exists() for name in TOKENIZER_FILES)
    return description.network == "small" and has_tokenizer and encoder.is_known(backbone_config(folder))


def _graphs(description: Description, folder: Path) -> dict[str, bytes]:
    if description.portable:
        from rerankner.network.onnx.network import half_layers

        names = [
            "embeddings",
            *half_layers(backbone_config(folder)),
            "words",
            "step",
            *["scorer"] * bool(description.scorer),
        ]
        names += ["references"] * task_from_spec(description.task).traits.has_cues
        return {name: (folder / f"{name}.onnx").read_bytes() for name in names}
    from safetensors.numpy import load_file

    from rerankner.network.onnx.conversion import to_graphs

    return to_graphs(load_file(folder / WEIGHTS), backbone_config(folder))
