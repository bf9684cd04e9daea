"""The settings of a job file, and the presets that fill in the rest."""

import re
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

from rerankner._settings import Strict, as_list
from rerankner.config.presets import PRESETS, Recipe
from rerankner.config.schedule import Schedule
from rerankner.config.traits import TRAITS
from rerankner.corpus.catalogue.entries import CATALOGUE
from rerankner.corpus.reading.options import ReadSettings

_NAME = re.compile(r"\w[\w.+ -]{0,99}")


Paths = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(as_list), Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Ids(Strict):
    train: str | None = None
    dev: str | None = None
    test: str | None = None


class Data(ReadSettings):
    train: Paths | None = None
    dev: Paths | None = None
    test: Paths | None = None
    ids: Ids = Ids()
    corpus: Literal[*CATALOGUE] | None = None  # type: ignore[valid-type]
    folder: str | None = None
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    dev_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    group: str | None = None
    max_train: PositiveInt | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.train or self.corpus):
            raise ValueError("either data.train or data.corpus is required")
        return self


class Model(Strict):
    preset: Literal["compact", "base", "paper"] = "compact"
    backbone: Annotated[str, Field(min_length=1)] | None = None
    revision: str | None = None
    beams: PositiveInt = 5
    consensus: bool = True
    track: Literal["open", "closed"] = "open"


class Train(Strict):
    """None leaves a setting to the preset."""

    epochs: PositiveInt | None = None
    patience: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    head_learning_rate: PositiveFloat | None = None
    warmup: Annotated[float, Field(ge=0, le=1)] | None = None
    weight_decay: NonNegativeFloat | None = None
    clip: PositiveFloat | None = None


class Candidates(Strict):
    beams: Annotated[int, Field(ge=2)] = 5
    shard_size: PositiveInt = 256


class Calibrate(Strict):
    space: str = "recommended"
    trials: PositiveInt = 4
    epochs: PositiveInt = 1
    settings: dict[str, Any] = Field(default_factory=dict)


class Resources(Strict):
    cpus: PositiveInt | None = None
    cpus_per_worker: PositiveFloat = 1
    gpus_per_worker: NonNegativeFloat | None = None

    @field_validator("cpus_per_worker", "gpus_per_worker")
    @classmethod
    def _ray_can_give(cls, amount: float | None) -> float | None:
        if amount and (amount < 0.001 or (amount > 1 and amount % 1)):
            raise ValueError("it should be a whole number, or a fraction from 0.001 to 1")
        return amount


class Promotion(Strict):
    rule: Literal["not-worse", "bootstrap"] = "not-worse"
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    min_documents: PositiveInt = 10


class Job(Strict):
    name: str
    task: Literal[*TRAITS] = "ner"  # type: ignore[valid-type]
    data: Data
    model: Model = Model()
    train: Train = Train()
    candidates: Candidates = Candidates()
    calibrate: Calibrate = Calibrate()
    seeds: Annotated[list[Seed], BeforeValidator(as_list)] = Field(default=[0], min_length=1)
    resources: Resources = Resources()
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

    @property
    def dataset(self) -> str:
        return self.data.name or self.data.corpus or self.name

    @model_validator(mode="after")
    def _reads_its_layer(self) -> Self:
        if self.data.layer not in (None, self.reading.layer):
            raise ValueError(f"data.layer is {self.data.layer}, but the task {self.task} learns {self.reading.layer}")
        return self

    @property
    def reading(self) -> Data:
        return self.data.model_copy(update={"layer": TRAITS[self.task].layer})

    @property
    def network(self) -> str:
        return PRESETS[self.model.preset].network

    @property
    def backbone(self) -> str:
        return self.model.backbone or PRESETS[self.model.preset].backbone

    @property
    def recipe(self) -> Recipe:
        given = self.train.model_dump(exclude_none=True)
        if self.model.preset == "paper" and "learning_rate" in given:  # BARTNER has one rate for everything
            given.setdefault("head_learning_rate", given["learning_rate"])
        preset = PRESETS[self.model.preset].recipe
        given.setdefault("batch_size", preset.batch_size // TRAITS[self.task].sentences_an_example)
        return replace(preset, **given)
