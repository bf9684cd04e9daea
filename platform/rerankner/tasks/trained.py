"""A network with its task and its way of decoding: the thing that a model folder holds."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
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
from rerankner.model.search import Hypothesis, beam_search
from rerankner.model.small import SmallPointer
from rerankner.scoring.confidence import Calibrator
from rerankner.tasks import task_from_spec
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.task import Task

FORMAT_VERSION = 1
NETWORKS: dict[str, type[PointerNetwork]] = {"bart": BartPointer, "small": SmallPointer}

_log = logging.getLogger(__name__)


@dataclass
class TrainedModel:
    network: PointerNetwork
    task: Task
    beams: int
    decoder: Decoder = field(default_factory=Decoder)

    def predict(
        self,
        documents: Iterable[Document],
        decoder: Decoder | None = None,
        on_batch: Callable[[int], None] | None = None,
    ) -> Iterator[Document]:
        decoder, cut_short = decoder or self.decoder, 0

        def search(examples: Sequence[Example]) -> list[list[Hypothesis]]:
            nonlocal cut_short
            beams = beam_search(self.network, examples, self.beams, on_batch, decoder.reach)
            cut_short += sum(beam[0].cut_short for beam in beams)
            return beams

        yield from self.task.predict(documents, search, decoder)
        if cut_short:
            _log.warning("Sentences that reached the step limit, and keep the mentions finished by then: %d", cut_short)

    def save(self, folder: Path) -> None:
        self.network.backbone_config.save_pretrained(folder / "backbone")
        self.network.subwords.tokenizer.save_pretrained(folder / "backbone")
        save_model(self.network, str(folder / "weights.safetensors"))
        self.describe(folder)

    def describe(self, folder: Path) -> None:
        """Writes all but the network. A file that is there may be a hard link, and is not written through."""
        description = {
            "format_version": FORMAT_VERSION,
            "network": next(name for name, kind in NETWORKS.items() if isinstance(self.network, kind)),
            "task": self.task.spec(),
            "beams": self.beams,
            "length_power": self.decoder.length_power,
            "threshold": self.decoder.threshold,
            "calibrator": asdict(self.decoder.calibrator),
        }
        (folder / "model.json").unlink(missing_ok=True)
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
            network = NETWORKS[description["network"]](backbone, tokenizer, task.labels, task.traits.has_cues)
            load_model(network, folder / "weights.safetensors")
            beams, calibrator = description["beams"], Calibrator(**description.get("calibrator", {}))
            decoder = Decoder(description["length_power"], description.get("threshold"), calibrator)
        except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
            raise InputError(f"The model in {folder} is damaged or incomplete: {error!r}") from None
        return cls(network.to(best_device()).eval(), task, beams, decoder)
