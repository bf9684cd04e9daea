"""Loads a model folder to run on torch or in int8, and writes one that needs no torch.

What each way imports takes from a second to ten, and a light install has only what a portable model needs.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from safetensors.numpy import load_file

from rerankner._errors import InputError, quote, suggest, trying_to
from rerankner._files import copy_folder
from rerankner.model.folder import (
    BACKBONE,
    CONCEPTS,
    COUNTS,
    GAZETTEER,
    GRAPHS,
    TERMS,
    WEIGHTS,
    Description,
    add_checksums,
    backbone_config,
    load_facts,
    load_policy,
    load_task,
    opened,
    read_description,
)
from rerankner.model.predictor import Predictor
from rerankner.network.subwords import TOKENIZER_FILES
from rerankner.tasks import task_from_spec

Runtime = Literal["torch", "int8"]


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
        if graphs := _int8_graphs(description, folder):
            task, vocabulary = load_task(description, folder), read_vocabulary(folder / BACKBONE)
            network = OnnxNetwork(graphs, backbone_config(folder), vocabulary, task.labels)
            policy, facts = load_policy(description, folder), load_facts(description, folder, network.subwords)
            return Predictor(network, task, description.beams, policy, facts=facts)
    from rerankner.model.trained import TrainedModel
    from rerankner.network.onnx.export import quantise_encoder

    quantise_encoder((model := TrainedModel.load(folder)).network)
    return model


def save_portable(source: Path, target: Path) -> None:
    with opened(source) as description:
        if not (graphs := _int8_graphs(description, source)):
            from rerankner.network.modules.bert import FAMILY

            raise InputError(
                f"This model, on a {backbone_config(source)['model_type']} backbone, cannot be made portable. "
                f"That needs the compact or base preset, a tokenizer.json, and one of: {', '.join(sorted(FAMILY))}. "
                "Export it without --portable, and run it with --runtime int8."
            )
    _write_graphs(graphs, target)
    (target / BACKBONE).mkdir()
    for name in (COUNTS, GAZETTEER, TERMS, *(f"{BACKBONE}/{each}" for each in ("config.json", *TOKENIZER_FILES))):
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
    if (source / CONCEPTS).exists():
        copy_folder(source / CONCEPTS, target / CONCEPTS)
    description.model_copy(update={"portable": True}).write(target)
    add_checksums(target)


def add_graphs(folder: Path) -> None:
    """With them, a model loads in int8 with no torch, and so in a quarter of the time."""
    _write_graphs(_exported(folder), folder / GRAPHS)
    add_checksums(folder)


def _int8_graphs(description: Description, folder: Path) -> dict[str, bytes]:
    """None, for a network that only torch can run."""
    if description.portable:
        from rerankner.network.onnx.network import half_layers

        names = ["embeddings", *half_layers(backbone_config(folder)), "words", "step"]
        names += ["scorer"] * bool(description.scorer)
        task = task_from_spec(description.task)
        names += ["references"] * task.traits.has_cues + ["facts"] * bool(task.facts)
        return {name: (folder / f"{name}.onnx").read_bytes() for name in names}
    from rerankner.network.onnx.weights import with_weights

    graphs = {path.stem: path.read_bytes() for path in (folder / GRAPHS).glob("[!.]*.onnx")} or _exported(folder)
    return graphs and with_weights(graphs, load_file(folder / WEIGHTS))


def _exported(folder: Path) -> dict[str, bytes]:
    from rerankner.model.trained import TrainedModel
    from rerankner.network.modules.small import SmallPointer
    from rerankner.network.onnx.export import export_graphs

    network = TrainedModel.load(folder).network
    has_tokenizer = all((folder / BACKBONE / name).exists() for name in TOKENIZER_FILES)
    return export_graphs(network) if isinstance(network, SmallPointer) and network.bert and has_tokenizer else {}


def _write_graphs(graphs: Mapping[str, bytes], folder: Path) -> None:
    for name, graph in graphs.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.onnx").write_bytes(graph)
