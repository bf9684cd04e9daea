"""A predictor whose network is in torch, so that it can be trained and saved."""

import shutil
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from rerankner.backends.team import ALONE, Team
from rerankner.backends.workspace.folders import Part
from rerankner.corpus.document import Document
from rerankner.facts.concepts.alignment import learn_vectors
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedName
from rerankner.facts.concepts.vectors import NameVectors
from rerankner.facts.evidence import gather_now
from rerankner.facts.fitting import fit_rules, with_gold_concepts
from rerankner.facts.policy import Source
from rerankner.model.folder import (
    BACKBONE,
    FORMAT_VERSION,
    WEIGHTS,
    Description,
    StoredScorer,
    add_checksums,
    load_facts,
    load_policy,
    load_task,
    opened,
    save_gazetteer,
    save_policy,
    save_terms,
    stored_rules,
)
from rerankner.model.predictor import Predictor, remembered
from rerankner.network.modules.backbone import load_tokenizer
from rerankner.network.modules.bart import BartPointer
from rerankner.network.modules.pointer import PointerNetwork, best_device
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.network.search import Pruning
from rerankner.rerank.fitting import CERTAINTIES, FittedPolicy, fit_fastest_policy, fit_policy
from rerankner.rerank.lexicon import Lexicon
from rerankner.tasks.task import Search

NETWORKS: dict[str, type[PointerNetwork]] = {"bart": BartPointer, "small": SmallPointer}
_GOOD_F1 = 0.6  # a weaker scorer may be sure that there is nothing, where the decoder finds mentions

OnBatch = Callable[[int], None]


def _unheard(done: int) -> None:
    pass


class OnDev(NamedTuple):
    """How a model does there, by combiners that were fitted on the other folds."""

    mentions: FittedPolicy
    answers: list[Document]  # with their facts
    scores: dict[str, float]


@dataclass
class TrainedModel(Predictor):
    network: PointerNetwork
    # In cross-validation, for each dev document: a model that was trained like this one, but not on that document.
    stand_ins: Sequence["TrainedModel"] = ()

    def fit_policy(self, dev: Sequence[Document], on_batch: OnBatch = _unheard) -> OnDev:
        """Its combiners and thresholds, anew. Each beam is searched to its end, so any policy can be tried on dev."""
        return self._adopt(fit_policy(self.task, dev, self._searched(dev, Pruning(), on_batch, ALONE), self.policy))

    def choose_policy(
        self, dev: Sequence[Document], on_batch: OnBatch = _unheard, team: Team = ALONE, *, hasty: bool = False
    ) -> OnDev:
        """As `fit_policy`, and it leaves out as many beams as dev allows. If `hasty`, a good scorer is just trusted."""
        if self._can_skip_beams and hasty:
            trusting = self.policy.trusting(CERTAINTIES[0])
            fitted = fit_policy(self.task, dev, self._searched(dev, trusting.pruning, on_batch, team), trusting)
            if fitted.scores["f1"] < _GOOD_F1:
                return self.choose_policy(dev, team=team)
        else:
            searches = self._searched(dev, Pruning(), on_batch, team)
            fitted = (fit_fastest_policy if self._can_skip_beams else fit_policy)(self.task, dev, searches, self.policy)
        return self._adopt(fitted)

    def assume_policy(self) -> None:
        """With no dev, the combiner keeps the weights that it starts from."""
        self.policy = self.policy.trusting(CERTAINTIES[1]) if self._can_skip_beams else self.policy

    def fit_for_given_mentions(self, fitted: FittedPolicy) -> list[Document]:
        """Returns the facts of dev's own mentions, out of fold."""
        if not self.outputs:
            return [*fitted.dev]
        return self._fit_facts(fitted, [self.facts.cleared(each, self.task.facts) for each in fitted.dev], "given")

    @property
    def _can_skip_beams(self) -> bool:
        return self.policy.combiner.reads_scorer and self.task.traits.layer == "entities"  # a chain needs a beam

    def _adopt(self, fitted: FittedPolicy) -> OnDev:
        self.policy = fitted.policy
        if not self.outputs:
            return OnDev(fitted, fitted.answers, fitted.scores)
        answers = self._fit_facts(fitted, fitted.answers, "found")
        return OnDev(fitted, answers, self.scores(fitted.dev, answers))

    def _fit_facts(self, fitted: FittedPolicy, documents: Sequence[Document], source: Source) -> list[Document]:
        models = self.stand_ins or [self] * len(documents)
        evidence = [
            gather_now(document, self.task, model.network, search, given=source == "given")
            for document, model, search in zip(documents, models, fitted.searches, strict=True)
        ]
        if not self.facts.linker:
            documents = [*map(with_gold_concepts, documents, fitted.dev)]
        finders = [model.facts.finders(self.task.facts) for model in models]
        rules, answers = fit_rules(finders, fitted.dev, documents, evidence)
        self.facts = replace(self.facts, rules={**self.facts.rules, source: rules})
        return answers

    def _searched(self, documents: Sequence[Document], pruning: Pruning, on_batch: OnBatch, team: Team) -> list[Search]:
        """For each document, a search that has been through it in a full batch, and remembers."""
        models, searches = self.stand_ins or [self] * len(documents), {}
        for key, model in {id(each): each for each in models}.items():
            share = partial(model.search, on_batch=lambda done: on_batch(done * team.size), pruning=pruning)
            search = searches[key] = remembered(partial(team.map, share))
            own = (document for document, each in zip(documents, models, strict=True) if each is model)
            deque(self.task.predict(own, search, self.policy.trusting(pruning.certainty).keeping(1)), 0)
        return [searches[id(model)] for model in models]

    def learn_name_vectors(
        self, names: Names, learned: Sequence[LearnedName], on_progress: Callable[[int, int], None]
    ) -> NameVectors:
        embeddings = self.network.encoder.get_input_embeddings().weight.detach().float().cpu().numpy()
        return learn_vectors(names, learned, self.network.subwords, embeddings, on_progress)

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
            reads_matches=self.task.gazetteer is not None,
            rules=stored_rules(self.facts),
            **save_policy(self.policy, folder),
        ).write(folder)
        save_terms(self.task.terms, folder)
        save_gazetteer(self.task.gazetteer, folder)
        add_checksums(folder)

    @classmethod
    def in_part(cls, part: Part) -> Self:
        with part.open() as folder:
            return cls.load(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with opened(folder) as description:
            task = load_task(description, folder)
            offline = {"local_files_only": True, "trust_remote_code": False}
            tokenizer = load_tokenizer(folder / BACKBONE, **offline)
            with no_init_weights():
                backbone = AutoModel.from_config(AutoConfig.from_pretrained(folder / BACKBONE, **offline))
            network = NETWORKS[description.network](backbone, tokenizer, task.labels, task.traits.has_cues)
            if description.scorer:
                network.add_scorer(ScorerShape(**dict(description.scorer)))
            if task.facts:
                network.add_fact_head(task.facts)
            if task.gazetteer and isinstance(network, SmallPointer):
                network.add_match_reader()
            load_model(network, folder / WEIGHTS)
            policy, facts = load_policy(description, folder), load_facts(description, folder, network.subwords)
        return cls(network.to(best_device()).eval(), task, description.beams, policy, facts=facts)
