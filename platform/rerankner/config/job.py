"""A job file: each setting's name, type, default and meaning."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from rerankner._settings import (
    MAX_BEAMS,
    MAX_CONTEXT,
    MAX_FOLDS,
    MAX_TRIALS,
    Count,
    Epochs,
    Strict,
    as_list,
    setting,
    validate,
)
from rerankner.config.data import Data, Seed
from rerankner.config.presets import PRESETS, Recipe
from rerankner.config.schedule import Schedule
from rerankner.config.traits import TRAITS, Output
from rerankner.config.yaml_files import SUFFIXES

_USUAL_TRIALS = 12
_NAME = re.compile(r"\w[\w.+ -]{0,99}")


class Model(Strict):
    preset: Literal[*PRESETS] = setting(  # type: ignore[valid-type]
        "compact", "The network, its backbone and its training settings: `fast`, `compact`, `base` or `paper`"
    )
    backbone: Annotated[str, Field(min_length=1)] | None = setting(
        None, "A pretrained model in place of the preset's: a name on huggingface.co, or a folder"
    )
    revision: str | None = setting(
        None, "A branch, tag or commit of the backbone. Without it, the one in the cache, or else `main`"
    )
    layers: Count | None = setting(None, "Keep this many of the encoder's layers, from the first on")
    beams: PositiveInt = setting(5, "The beam's width on dev and test, and in prediction", le=MAX_BEAMS)
    consensus: bool = setting(
        True, "Whether a model with no scorer answers by a threshold, and not with its best reading"
    )
    rerank: bool | None = setting(
        None,
        "Whether to train the mention scorer and offer the `rerank` decoder. Without it, yes, except for entities "
        "with the `paper` preset or `model.consensus: false`",
    )
    lexicon: bool = setting(
        False, "Whether the reranker keeps counts of the training data's words and phrases, which give them away"
    )
    context: int = setting(
        0,
        "How many subwords of the neighbouring sentences the encoder sees, on both sides together",
        ge=0,
        le=MAX_CONTEXT,
    )
    start_from: Annotated[str, Field(min_length=1)] | None = setting(
        None, "A model whose weights the base starts from, in place of the backbone's: a registered name, or a folder"
    )
    teacher: Annotated[str, Field(min_length=1)] | None = setting(
        None, "What labels `data.raw`, in place of the job's own model: a registered name, a folder, or a job file"
    )
    track: Literal["open", "closed"] = setting(
        "open", "`closed` starts from random weights, with a vocabulary learned from the training text"
    )
    terms: Annotated[str, Field(min_length=1)] | None = setting(
        None,
        "A table of `text`, `label` and optionally `id`: phrases that are always that mention or, with no label, "
        "never one",
    )
    outputs: Annotated[list[Output], BeforeValidator(as_list)] | None = setting(
        None,
        "Which of `concepts`, `attributes` and `relations` to learn. Without it, each that the training data has, and "
        "`concepts` if there is a vocabulary",
    )
    vocabulary: Annotated[str, Field(min_length=1)] | None = setting(
        None, "Names to look for, and concepts to link them to: a table of `id`, `name` and optionally `label`, or OBO"
    )


class Train(Strict):
    """Replaces parts of the preset's recipe."""

    epochs: Epochs | None = setting(None, "The most passes over the training data")
    patience: Count | None = setting(None, "Stop after this many epochs with no better dev F1")
    min_steps: Annotated[int, Field(ge=0, le=10**6)] | None = setting(
        None, "Little data is passed over several times an epoch, to make this many steps. With `train.epochs`, 0"
    )
    batch_size: Count | None = setting(None, "The sentences in a step")
    learning_rate: PositiveFloat | None = setting(None, "The highest learning rate of the backbone")
    head_learning_rate: PositiveFloat | None = setting(None, "The highest learning rate of the new weights")
    warmup: Annotated[float, Field(ge=0, le=1)] | None = setting(None, "The share of the steps in which the rate rises")
    weight_decay: NonNegativeFloat | None = setting(None, "AdamW's weight decay")
    clip: PositiveFloat | None = setting(None, "The largest norm of a gradient")
    workers: Count = setting(1, "The workers that share each of the base's steps")
    accumulation: Count = setting(1, "Each worker takes its share of a step in this many micro-batches, to save memory")
    checkpointing: bool = setting(
        False, "Whether the encoder's activations are computed twice instead of being kept, to save memory"
    )
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto",
        "`float32` or `bfloat16`, which the model keeps for prediction. `auto` trains in bfloat16 where that is "
        "faster, and predicts in float32 on every CPU",
    )


class Search(Strict):
    settings: dict[str, Any] = setting(
        {}, "The values to try for `train` and `model` settings, as in `{train.batch_size: [16, 32]}`"
    )
    space: Annotated[str, Field(min_length=1)] | None = setting(
        None, "A shipped space or a file, to which `search.settings` adds. With neither of them, the preset's space"
    )
    trials: Annotated[int, Field(ge=0, le=MAX_TRIALS)] | None = setting(
        None, "The most trials to run. Without it, 12 if there is a space or settings. With 0, there is no search"
    )
    stop_early: bool = setting(True, "Whether trials that fall behind are stopped")

    @property
    def count(self) -> int:
        return _USUAL_TRIALS * bool(self.settings or self.space) if self.trials is None else self.trials


class Candidates(Strict):
    beams: int = setting(5, "The candidates for each training sentence", ge=2, le=MAX_BEAMS)
    shard_size: Count = setting(256, "The sentences that an actor takes at a time, and that one Parquet file holds")
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = setting(
        None, "Train this many models, so that each sentence's candidates come from one that did not see it"
    )


class Calibrate(Strict):
    space: str = setting("recommended", "A shipped search space, or a file of your own")
    trials: Annotated[int, Field(ge=0, le=10**9)] = setting(
        2, "The most trials to run. The control is trained as well. With 0, the job has the base alone"
    )
    epochs: Epochs = setting(1, "The epochs of each trial, and of the control")
    settings: dict[str, Any] = setting({}, "Replaces entries of the space, as in `{learning_rate_scale: 1}`")
    stop_early: bool = setting(True, "Whether trials of several epochs that fall behind are stopped")


class Resources(Strict):
    cpus: Count | None = setting(
        None, "The most CPUs that one seed of the job uses at a time. Without it, all that other programs leave free"
    )
    cpus_per_worker: PositiveFloat = setting(1, "The CPUs of each actor and trial. A fraction is allowed")
    gpus_per_worker: NonNegativeFloat | None = setting(
        None, "The GPUs of each actor and trial. Without it, 1 if there are any. With a fraction, workers share one"
    )

    @field_validator("cpus_per_worker", "gpus_per_worker")
    @classmethod
    def _ray_can_give(cls, amount: float | None) -> float | None:
        if amount and (amount < 0.001 or (amount > 1 and amount % 1)):
            raise ValueError("it should be a whole number, or a fraction from 0.001 to 1")
        return amount


class Tracking(Strict):
    text: bool = setting(
        False, "Whether MLflow gets a table of each arm's predictions, with up to 500 sentences of text"
    )


class Promotion(Strict):
    rule: Literal["not-worse", "bootstrap"] = setting(
        "not-worse", "The challenger's F1 has to be `not-worse` than the champion's, or better by a `bootstrap` test"
    )
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = setting(
        0.95, "For `bootstrap`: the share of resamples of the documents in which the challenger has to be ahead"
    )
    min_documents: Count = setting(10, "The fewest documents with mentions, new to both models, to judge by")


class Job(Strict):
    name: str = setting(..., "The name under which the model is registered. Without it, the job file's stem")
    task: Literal[*TRAITS] = setting("ner", "`ner` for entities, or `coref` for coreference")  # type: ignore[valid-type]
    data: Data
    model: Model = Model()
    train: Train = Train()
    search: Search = Search()
    candidates: Candidates = Candidates()
    calibrate: Calibrate = Calibrate()
    seeds: Annotated[list[Seed], BeforeValidator(as_list)] = setting(
        [0], "Random seeds. The job runs once for each", min_length=1
    )
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    promotion: Promotion = Promotion()
    schedule: Schedule | None = None

    @field_validator("name")
    @classmethod
    def _fits_the_registry(cls, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ValueError("it should be up to 100 letters, digits, spaces and _.+-, starting with a letter or digit")
        return name

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("it should name each seed once")
        return seeds

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.data.layer not in (None, self.reading.layer):
            raise ValueError(f"data.layer is {self.data.layer}, but the task {self.task} learns {self.reading.layer}")
        if self.model.context and self.task != "ner":
            raise ValueError("model.context is for entities: coreference always sees the text before each window")
        for name in ("terms", "outputs", "vocabulary"):
            if getattr(self.model, name) and self.task != "ner":
                raise ValueError(f"model.{name} is for entities, and not for coreference")
        if self.model.start_from and self.model.track == "closed":
            raise ValueError("model.track is closed, which starts from random weights and not from model.start_from")
        return self

    @model_validator(mode="after")
    def _settles_reranking(self) -> Self:
        """Its default follows other settings."""
        if self.model.rerank is None:
            as_the_paper = self.model.preset == "paper" or not self.model.consensus
            rerank = not (as_the_paper and self.task == "ner")
            object.__setattr__(self, "model", self.model.model_copy(update={"rerank": rerank}))  # it is frozen
        return self

    @model_validator(mode="after")
    def _can_use_its_data(self) -> Self:
        data, model = self.data, self.model
        if (data.raw or data.weak) and not (self.task == "ner" and self.reranks):
            raise ValueError("data.raw and data.weak are for entities, and need the scorer of model.rerank")
        if model.teacher and not data.raw:
            raise ValueError("model.teacher needs data.raw, which is the text that it labels")
        if not (data.train or data.corpus or data.weak or model.teacher or self.matches):
            raise ValueError("data.raw alone has nothing to learn from: add data.train, a vocabulary or a teacher")
        if model.vocabulary and not (self.links or self.matches):
            raise ValueError("model.vocabulary would have no effect with these model.outputs and no scorer")
        if data.folds and self.needs_dev:
            raise ValueError(f"{self.needs_dev} needs a dev split of its own, and so cannot go with data.folds")
        return self

    @property
    def needs_dev(self) -> str | None:
        """The setting that rules out cross-validation."""
        given = {
            "a search": self.search.count,
            "a schedule": self.schedule,
            "candidates.folds": self.candidates.folds,
            "model.lexicon": self.model.lexicon,
            "model.start_from": self.model.start_from,
        }
        return next((name for name, value in given.items() if value), None)

    @property
    def dataset(self) -> str:
        return self.data.name or self.data.corpus or self.name

    @property
    def reading(self) -> Data:
        """Only a plain job is cross-validated without being asked."""
        searches = self.calibrate.trials > Calibrate().trials or self.calibrate.space != Calibrate().space
        holds_out = "dev_share" in self.data.model_dump(exclude_defaults=True)
        is_plain = self.task == "ner" and self.reranks and not (searches or holds_out or self.needs_dev)
        folds = self.data.folds if is_plain else self.data.folds or 0
        return self.data.model_copy(update={"layer": TRAITS[self.task].layer, "folds": folds})

    @property
    def reranks(self) -> bool:
        return bool(self.model.rerank)

    @property
    def links(self) -> bool:
        """Mentions to concepts."""
        return bool(self.model.vocabulary) if self.model.outputs is None else "concepts" in self.model.outputs

    @property
    def matches(self) -> bool:
        """Whether the network is shown the vocabulary's matches."""
        return bool(self.model.vocabulary) and self.reranks and self.network == "small"

    @property
    def teacher_job(self) -> str | None:
        return self.model.teacher if (self.model.teacher or "").endswith(SUFFIXES) else None

    @property
    def layers(self) -> int | None:
        return self.model.layers or PRESETS[self.model.preset].layers

    @property
    def network(self) -> str:
        return PRESETS[self.model.preset].network

    @property
    def backbone(self) -> str:
        return self.model.backbone or PRESETS[self.model.preset].backbone

    @property
    def recipe(self) -> Recipe:
        given = self.train.model_dump(exclude_none=True, exclude={"workers", "accumulation", "precision"})
        if self.model.preset == "paper" and "learning_rate" in given:  # BARTNER has one rate for everything
            given.setdefault("head_learning_rate", given["learning_rate"])
        if "epochs" in given:
            given.setdefault("min_steps", 0)
        preset = PRESETS[self.model.preset].recipe
        given.setdefault("batch_size", preset.batch_size // TRAITS[self.task].sentences_an_example)
        return replace(preset, **given, micro_batches=self.train.workers * self.train.accumulation)

    @property
    def first_stage(self) -> dict[str, Any]:
        """The `model` and `train` settings by their dotted keys, with nothing left to the preset."""
        recipe = {name: getattr(self.recipe, name) for name, value in self.train if value is None}
        sections = {"model": dict(self.model) | {"backbone": self.backbone}, "train": dict(self.train) | recipe}
        return {f"{section}.{name}": value for section, own in sections.items() for name, value in own.items()}

    def with_settings(self, changes: Mapping[str, Any], where: str = "search") -> "Job":
        """The job that one trial of its search stands for."""
        settings = self.model_dump(exclude={"search"})
        for key, value in changes.items():
            section, name = key.split(".")
            settings[section][name] = value
        return validate(Job, settings, where)
