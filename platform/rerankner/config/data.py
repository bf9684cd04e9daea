"""The section `data` of a job file."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from rerankner._settings import (
    MAX_FOLDS,
    Count,
    Strict,
    as_list,
    setting,
)
from rerankner.corpus.catalogue import CATALOGUE
from rerankner.corpus.reading.options import ReadSettings

Paths = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(as_list), Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Ids(Strict):
    train: str | None = setting(
        None, "A file that lists the training documents, with an id or a file name on each line"
    )
    dev: str | None = setting(
        None, "A file that lists the dev documents. Without `data.dev`, they are taken out of `data.train`"
    )
    test: str | None = setting(
        None, "A file that lists the test documents. Without `data.test`, they are taken out of `data.train`"
    )


class Sources(ReadSettings):
    """The keys of `data` that decide which documents each split has."""

    train: Paths | None = setting(None, "The training data: a location, or a list of them")
    dev: Paths | None = setting(None, "The data on which models are chosen. Without it, some training data is held out")
    test: Paths | None = setting(None, "The data on which the chosen models are scored, once")
    weak: Paths | None = setting(
        None, "Annotations that are incomplete or not trusted. They are trained on, and never used as dev or test"
    )
    raw: Paths | None = setting(None, "Text without annotations, in anything that `predict` reads")
    raw_format: str | None = setting(None, "What `predict` takes as `--format`, such as `lines`, for `data.raw`")
    ids: Ids = Ids()
    corpus: Literal[*CATALOGUE] | None = setting(None, "A corpus from the catalogue, in place of your own files")  # type: ignore[valid-type]
    folder: str | None = setting(
        None, "The folder that holds catalogued corpora. Without it, `$RERANKNER_DATA` or `./rerankner-data`"
    )
    dev_share: Annotated[float, Field(gt=0, lt=1)] = setting(
        0.1, "The share of the training documents that is held out when there is no `data.dev`"
    )
    group: str | None = setting(
        None, "A key of the documents, or `id`. Documents that share its value are held out together"
    )

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.train or self.corpus or self.weak or self.raw):
            raise ValueError("data.train or data.corpus is required, unless there is data.weak or data.raw")
        return self


class Data(Sources):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = setting(
        None, "The dataset's name, and so the MLflow experiment's. Without it, `data.corpus` or the job's name"
    )
    max_train: Count | None = setting(None, "Train on a sample of this many sentences")
    max_raw: Count = setting(500_000, "The most words of `data.raw` to learn from. Of more, a sample is taken")
    folds: Annotated[int, Field(ge=0, le=MAX_FOLDS)] | None = setting(
        None,
        "Cross-validate with this many folds, and train the model on all of train and dev. Without it, 5 if there is "
        "no `data.dev` and a held-out one would be too small. With 0, never",
    )
    seed: Seed = setting(0, "The seed of `data.max_train`'s sample, which is the same for all of `seeds`")
    language: str = setting(
        "en", "The two- or three-letter code of the language by whose rules raw text is split into sentences"
    )
    sentence_per_line: bool = setting(
        False, "Whether each line of raw text is one sentence, in training and by default in prediction"
    )

    @field_validator("folds")
    @classmethod
    def _leaves_some(cls, folds: int | None) -> int | None:
        if folds == 1:
            raise ValueError("it should be 2 or more, or else 0")
        return folds

    @field_validator("language")
    @classmethod
    def _is_a_code(cls, language: str) -> str:
        if not re.fullmatch("[a-z]{2,3}", language):
            raise ValueError("it should be a code of two or three small letters, such as de")
        return language
