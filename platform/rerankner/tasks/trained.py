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

from rerankner.corpus.document import Document
from rerankner.model.grammar import Example
from rerankner.model.networks.bart import BartPointer
from rerankner.model.networks.network import PointerNetwork, best_device
from rerankner.model.networks.scorer import ScorerShape
from rerankner.model.networks.small import SmallPointer
from rerankner.model.networks.tokenizers import load_tokenizer
from rerankner.model.search import Output, Pruning
from rerankner.model.team import ALONE, Team
from rerankner.tasks import task_from_spec
from rerankner.tasks.description import FORMAT_VERSION, Description, StoredScorer
from rerankner.tasks.folder import BACKBONE, WEIGHTS, add_checksums, load_policy, opened, save_policy
from rerankner.tasks.predictor import Predictor, remembered
from rerankner.tasks.reranking.fitting import FittedPolicy, fit_policy
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.reranking.policy import Policy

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

    def add_lexicon(self, train: Sequence[Example]) -> None:
        lexicon = Lexicon.learn(train, len(self.task.labels))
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
