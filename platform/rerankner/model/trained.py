"""A predictor whose network is in torch, so that it can be trained and saved."""

import shutil
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from rerankner.backends.team import ALONE, Team
from rerankner.corpus.document import Document
from rerankner.model.folder import (
    BACKBONE,
    FORMAT_VERSION,
    WEIGHTS,
    Description,
    StoredScorer,
    add_checksums,
    load_policy,
    opened,
    save_policy,
)
from rerankner.model.predictor import Predictor, remembered
from rerankner.network.grammar import Example
from rerankner.network.modules.backbone import load_tokenizer
from rerankner.network.modules.bart import BartPointer
from rerankner.network.modules.pointer import PointerNetwork, best_device
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.network.search import Output, Pruning
from rerankner.rerank.fitting import FittedPolicy, fit_policy
from rerankner.rerank.lexicon import Lexicon
from rerankner.rerank.policy import Policy
from rerankner.tasks import task_from_spec

NETWORKS: dict[str, type[PointerNetwork]] = {"bart": BartPointer, "small": SmallPointer}


@dataclass
class TrainedModel(Predictor):
    network: PointerNetwork

    def fit_policy(
        self, dev: Sequence[Document], on_batch: Callable[[int], None] = lambda done: None, team: Team = ALONE
    ) -> FittedPolicy:
        """Fits its policy anew. Dev is searched once, and with no pruning, so that any policy can be tried on it."""

        def search_share(examples: Sequence[Example]) -> list[Output]:
            return self.search(examples, lambda done: on_batch(done * team.size), Pruning())

        search = remembered(partial(team.map, search_share))
        deque(self.task.predict(dev, search, Policy()), 0)  # this way it goes in full batches
        fitted = fit_policy(self.task, dev, search, self.policy)
        self.policy = fitted.policy
        return fitted

    def use_lexicon(self, lexicon: Lexicon) -> None:
        self.policy = replace(self.policy, combiner=replace(self.policy.combiner, lexicon=lexicon))

    def save(self, folder: Path) -> None:
        self.network.backbone_config.save_pretrained(folder / BACKBONE)
        self.network.tokenizer.save_pretrained(folder / BACKBONE)
        save_model(self.network, str(folder / WEIGHTS))
        with suppress(PermissionError):  # safetensors lets only the owner read, whatever the umask
            shutil.copymode(folder / BACKBONE / "config.json", folder / WEIGHTS)
        self.describe(folder)

    def describe(self, folder: Path) -> None:
        """Writes all but the network."""
        Description(
            format_version=FORMAT_VERSION,
            network="bart" if isinstance(self.network, BartPointer) else "small",
            task=self.task.spec(),
            beams=self.beams,
            scorer=StoredScorer(**asdict(scorer.shape)) if (scorer := self.network.scorer) else None,
            **save_policy(self.policy, folder),
        ).write(folder)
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
            policy = load_policy(description, folder)
        return cls(network.to(best_device()).eval(), task, description.beams, policy)
