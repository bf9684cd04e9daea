"""A predictor whose network is in torch, so that it can be trained and saved."""

import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from rerankner.model.networks.bart import BartPointer
from rerankner.model.networks.network import PointerNetwork, best_device
from rerankner.model.networks.scorer import ScorerShape
from rerankner.model.networks.small import SmallPointer
from rerankner.model.networks.tokenizers import load_tokenizer
from rerankner.tasks import task_from_spec
from rerankner.tasks.description import Description, least_version
from rerankner.tasks.folder import BACKBONE, WEIGHTS, add_checksums, load_decoder, opened
from rerankner.tasks.predictor import Predictor
from rerankner.tasks.reranking.storing import save_reranker

NETWORKS: dict[str, type[PointerNetwork]] = {"bart": BartPointer, "small": SmallPointer}


@dataclass
class TrainedModel(Predictor):
    network: PointerNetwork

    def save(self, folder: Path) -> None:
        self.network.backbone_config.save_pretrained(folder / BACKBONE)
        self.network.tokenizer.save_pretrained(folder / BACKBONE)
        save_model(self.network, str(folder / WEIGHTS))
        with suppress(PermissionError):  # safetensors lets only the owner read, whatever the umask
            shutil.copymode(folder / BACKBONE / "config.json", folder / WEIGHTS)
        self.describe(folder)

    def describe(self, folder: Path) -> None:
        """Writes all but the network."""
        scorer = self.network.scorer
        description = {
            "format_version": least_version(self.task.spec(), bool(scorer)),
            "network": next(name for name, kind in NETWORKS.items() if isinstance(self.network, kind)),
            "task": self.task.spec(),
            "beams": self.beams,
            "length_power": self.decoder.length_power,
            "threshold": self.decoder.threshold,
            "calibrator": asdict(self.decoder.calibrator),
        }
        if scorer:
            description["scorer"] = asdict(scorer.shape)
        if reranker := self.decoder.reranker:
            description["reranker"] = save_reranker(reranker, folder)
        if self.decoder.recalls:
            description["recalls"] = self.decoder.recalls
        Description.model_validate(description).write(folder)
        add_checksums(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with opened(folder) as description:
            task = task_from_spec(description.task)
            offline = {"local_files_only": True, "trust_remote_code": False}
            tokenizer = load_tokenizer(folder / BACKBONE, **offline)
            with no_init_weights():
                backbone = AutoModel.from_config(AutoConfig.from_pretrained(folder / BACKBONE, **offline))
            network = NETWORKS[description.network](backbone, tokenizer, task.labels, task.traits.has_cues)
            if description.scorer:
                network.add_scorer(ScorerShape(**dict(description.scorer)))
            load_model(network, folder / WEIGHTS)
            decoder = load_decoder(description, folder)
        return cls(network.to(best_device()).eval(), task, description.beams, decoder)
