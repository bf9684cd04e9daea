"""What a user or a caller can tell the readers."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from rerankner._settings import Strict, as_list, setting

Label = Annotated[str, Field(pattern=r"\S")]


class ReadSettings(Strict):
    """Keys of a job file's `data`, which the `data` and `score` commands take with `--set`."""

    format: str | None = setting(None, "The files' format. Without it, the format is detected from their content")
    layer: Literal["entities", "coreference"] | None = setting(
        None, "Read `entities` or `coreference` from a file that has both. Without it, a job reads its task's layer"
    )
    word_column: PositiveInt | None = setting(None, "The column with the words, counted from 1, if it is misdetected")
    tag_columns: Annotated[list[PositiveInt], BeforeValidator(as_list), Field(min_length=1)] | None = setting(
        None, "The columns with the tags, counted from 1, if they are misdetected"
    )
    tag_names: list[str] | None = setting(
        None, "The names of tags that are stored as numbers, in order. A Parquet file's own are used without it"
    )
    offsets: Literal["code-points", "utf-16"] | None = setting(
        None, "Whether offsets count `code-points` or `utf-16` units. Without it, that is inferred"
    )
    empty_annotations: Literal["negative", "skip"] = setting(
        "negative", "A document with an empty annotation file has no entities (`negative`), or is left out (`skip`)"
    )
    missing_annotations: Literal["error", "skip"] = setting(
        "error", "A text with no annotation file is an `error`, or is left out (`skip`)"
    )
    rename: dict[str, Label] = setting({}, "New names for labels, as `{OLD: NEW}`. Several labels may get one name")
    labels: Annotated[list[Label], BeforeValidator(as_list), Field(min_length=1)] | None = setting(
        None, "The labels to keep, after renaming. Without it, all are kept"
    )


class ReadOptions(ReadSettings):
    annotated: bool = True  # False where the mentions are not needed, and may be missing
    text_field: str = "text"
