"""A network with its task and its way of decoding: the thing that a model folder holds."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from rerankner._errors import InputError, check_format_version
from rerankner.corpus.document import Document
from rerankner.model.backbone import load_tokenizer
from rerankner.model.bart import BartPointer
from rerankner.model.grammar import Example
from rerankner.model.network import PointerNetwork, best_device
from rerankner.model.search import Hypothesis, beam_search, ranked
from rerankner.model.small import SmallPointer
from rerankner.tasks import task_from_spec
from rerankner.tasks.task import Task

FORMAT_VERSION = 1
NETWORKS: dict[str, type[PointerNetwork]] = {"bart": BartPointer, "small": SmallPointer}

_LENGTH_POWERS = (0, 1)
_log = logging.getLogger(__name__)


@dataclass
class TrainedModel:
    network: PointerNetwork
    task: Task
    beams: int
    length_power: int = 0

    def predict(self, documents: Sequence[Document], on_batch: Callable[[int], None] | None = None) -> list[Document]:
        def search(examples: Sequence[Example]) -> list[list[Hypothesis]]:
            beams = [ranked(b, self.length_power) for b in beam_search(self.network, examples, self.beams, on_batch)]
            if cut := sum(hypotheses[0].cut_short for hypotheses in beams):
                _log.warning("Sentences that reached the step limit, and keep the mentions finished by then: %d", cut)
            return beams

        return self.task.predict(documents, search)

    def choose_decoder(self, dev: Sequence[Document], on_batch: Callable[[int], None]) -> dict[str, float]:
        """Sets the length power to the one that scores best on dev, and returns those scores."""
        searched: dict[tuple[object, ...], list[Hypothesis]] = {}

        def scores(power: int) -> dict[str, float]:
            def search(examples: Sequence[Example]) -> list[list[Hypothesis]]:
                new = {(e.words, e.grammar): e for e in examples if (e.words, e.grammar) not in searched}
                searched.update(zip(new, beam_search(self.network, [*new.values()], self.beams, on_batch), strict=True))
                return [ranked(searched[e.words, e.grammar], power) for e in examples]

            return self.task.scores(dev, self.task.predict(dev, search))

        by_power = {power: scores(power) for power in _LENGTH_POWERS}
        self.length_power = max(by_power, key=lambda power: by_power[power]["f1"])
        return by_power[self.length_power]

    def save(self, folder: Path) -> None:
        self.network.backbone_config.save_pretrained(folder / "backbone")
        self.network.subwords.tokenizer.save_pretrained(folder / "backbone")
        save_model(self.network, str(folder / "weights.safetensors"))
        description = {
            "format_version": FORMAT_VERSION,
            "network": next(name for name, kind in NETWORKS.items() if isinstance(self.network, kind)),
            "task": self.task.spec(),
            "beams": self.beams,
            "length_power": self.length_power,
        }
        (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / "model.json").is_file():
            raise InputError(f"{folder} is not a model folder: there is no model.json in it.")
        try:
            description = json.loads((folder / "model.json").read_bytes())
            check_format_version(description["format_version"], FORMAT_VERSION, f"The model in {folder}")
            task = task_from_spec(description["task"])
            offline = {"local_files_only": True, "trust_remote_code": False}
            tokenizer = load_tokenizer(folder / "backbone", **offline)
            with no_init_weights():
                backbone = AutoModel.from_config(AutoConfig.from_pretrained(folder / "backbone", **offline))
            network = NETWORKS[description["network"]](backbone, tokenizer, task.labels)
            load_model(network, folder / "weights.safetensors")
            beams, length_power = description["beams"], description["length_power"]
        except (KeyError, OSError, RuntimeError, SafetensorError, ValueError) as error:
            raise InputError(f"The model in {folder} is damaged or incomplete: {error!r}") from None
        return cls(network.to(best_device()).eval(), task, beams, length_power)
