"""What a user or a caller can tell the readers."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, PositiveInt, model_validator

from rerankner._settings import Strict, as_list, setting
from rerankner.corpus.reading.bounds import Bounds, Votes
from rerankner.corpus.reading.mapping.paths import Paths

Label = Annotated[str, Field(pattern=r"\S")]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("it should be an encoding that Python knows, such as cp1251 or shift_jis") from None
    return name


class ReadSettings(Strict):
    """Keys of a job file's `data`, which the `data` and `score` commands take with `--set`."""

    format: str | None = setting(None, "The files' format. Without it, the format is detected from their content")
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = setting(
        None, "The encoding of files with no byte order mark, such as `cp1251`. Without it, UTF-8 or else Windows-1252"
    )
    layer: Literal["entities", "coreference"] | None = setting(
        None, "Read `entities` or `coreference` from a file that has both. Without it, a job reads its task's layer"
    )
    events: bool = setting(
        False,
        "Adds the triggers of events to the mentions, with their arguments as relations, in ACE, BigBio and DyGIE",
    )
    word_column: PositiveInt | None = setting(None, "The column with the words, counted from 1, if it is misdetected")
    tag_columns: Annotated[list[PositiveInt], BeforeValidator(as_list), Field(min_length=1)] | None = setting(
        None, "The columns with the tags, counted from 1, if they are misdetected"
    )
    tag_names: list[str] | None = setting(
        None, "The names of tags that are stored as numbers, in order. A saved dataset's own are used without it"
    )
    mentions_key: str | None = setting(
        None, "The key that holds a text's `[start, end, label]` mentions, if several keys do"
    )
    offsets: Literal["code-points", "utf-16", "utf-8", "crlf-as-one", "quoted"] | None = setting(
        None,
        "Trusts offsets as `code-points`, `utf-16` units, `utf-8` bytes or `crlf-as-one`, or moves each mention to "
        "its `quoted` text. Without it, the counting is inferred, and offsets that disagree with their text are an "
        "error",
    )
    bounds: Bounds | None = setting(
        None,
        "Trusts the character offsets of mentions that quote no text as `exclusive`, `inclusive`, `exclusive-from-1` "
        "or `inclusive-from-1`. Without it, exclusive, unless whole words show otherwise",
    )
    empty_annotations: Literal["negative", "skip"] = setting(
        "negative", "A document with an empty annotation file has no entities (`negative`), or is left out (`skip`)"
    )
    missing_annotations: Literal["error", "skip", "keep"] = setting(
        "error",
        "A text whose annotation is missing, partial or unreviewed is an `error`, or is left out (`skip`). `keep` "
        "reads the last two kinds as they stand",
    )
    annotators: Literal["majority", "union", "intersection", "first"] | None = setting(
        None,
        "Merges all the copies of a text, keeping the `majority`, `union` or `intersection` of their mentions, or "
        "the `first` copy's. Without it, annotators who disagree are an error",
    )
    rename: dict[str, Label] = setting({}, "New names for labels, as `{OLD: NEW}`. Several labels may get one name")
    labels: Annotated[list[Label], BeforeValidator(as_list), Field(min_length=1)] | None = setting(
        None, "The labels to keep, after renaming. Without it, all are kept"
    )
    mapping: Paths = Paths()

    @model_validator(mode="before")
    @classmethod
    def _with_dotted_keys(cls, given: Any) -> Any:
        """`--set mapping.text=body` comes as one key."""
        dotted = [key for key in given if str(key).startswith("mapping.")] if isinstance(given, dict) else []
        if not dotted or not isinstance(section := given.get("mapping", {}), dict):
            return given
        paths = {key.removeprefix("mapping."): given[key] for key in dotted} | section
        return {key: value for key, value in given.items() if key not in dotted} | {"mapping": paths}


class ReadOptions(ReadSettings):
    annotated: bool = True  # False where the mentions are not needed, and may be missing
    text_field: str = "text"
    votes: InstanceOf[Votes] | None = None  # on `bounds`, while those are in question
    opens_with_b: bool = False  # True where the tags are known not to be IO or IOB1
    # What several columns of tags are taken for. The last two are as in conlleval's input, which has both.
    columns_hold: Literal["layers", "one answer", "gold", "predictions"] = "layers"
