"""What a user or a caller can tell the readers."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from rerankner._settings import Strict, as_list

Label = Annotated[str, Field(pattern=r"\S")]


class ReadSettings(Strict):
    """Keys of a job file's `data`, which the `data` and `score` commands take with `--set`."""

    format: str | None = None  # None detects it from the content
    layer: Literal["entities", "coreference"] | None = None  # None is entities, if there are any
    word_column: PositiveInt | None = None
    tag_columns: Annotated[list[PositiveInt], BeforeValidator(as_list), Field(min_length=1)] | None = None
    tag_names: list[str] | None = None  # for tags stored as numbers
    offsets: Literal["code-points", "utf-16"] | None = None
    empty_annotations: Literal["negative", "skip"] = "negative"
    missing_annotations: Literal["error", "skip"] = "error"
    rename: dict[str, Label] = Field(default_factory=dict)
    labels: Annotated[list[Label], BeforeValidator(as_list), Field(min_length=1)] | None = None


class ReadOptions(ReadSettings):
    annotated: bool = True  # False where the mentions are not needed, and may be missing
    text_field: str = "text"
