"""A mapping: where a file keeps each thing, as JMESPath expressions."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import jmespath
from jmespath.parser import ParsedResult
from pydantic import AfterValidator, Field

from rerankner._settings import Strict, setting


@lru_cache(maxsize=256)
def compiled(path: str) -> ParsedResult:
    try:
        return jmespath.compile(path)
    except (ValueError, RecursionError):
        raise ValueError("it should be a JMESPath expression, in which a key with a space or - is in quotes") from None


def at(path: str | None, value: Any) -> Any:
    """Nothing is at no path."""
    if not path:
        return None
    is_key = type(value) is dict and path.isidentifier()  # as most are, which need no interpreter
    return value.get(path) if is_key else compiled(path).search(value)


Path = Annotated[str, Field(min_length=1), AfterValidator(lambda path: compiled(path).expression)] | None


class Paths(Strict):
    documents: Path = setting(None, "From a record of the file to its documents. Without it, each record is one")
    id: Path = setting(None, "From a document to its id")
    text: Path = setting(
        None, "From a document to its text, or to a list of its words. Without it, the id names a `.txt` file"
    )
    line: Path = setting(None, "From a document to the line of that `.txt` file which is its text, counted from 0")
    texts_file: str | None = setting(None, "The name of a second file, whose records hold the texts")
    texts: Path = setting(None, "From a record to a separate list of texts, where `text` then starts")
    texts_id: Path = setting(None, "From a separate text to the id that documents know it by")
    discarded: Path = setting(None, "From a document to something that is true if it was thrown out")
    unreviewed: Path = setting(None, "From a document to something that is true if it is not finished")
    answers: Path = setting(None, "From a document to each annotator's answer, where `mentions` then starts")
    mentions: Path = setting(
        None, "From a document to its mentions. Without it, each is one mention, and those of one text are joined"
    )
    tags: Path = setting(None, "From a document to a tag for each word, in place of mentions")
    start: Path = setting(None, "From a mention to its start, or to a list with that of each fragment")
    end: Path = setting(None, "From a mention to its end, or ends")
    length: Path = setting(None, "From a mention to its length, or lengths")
    spans: Path = setting(None, "From a mention to its starts and ends together, as `[0, 4]` or `0~4,9~12`")
    indices: Path = setting(None, "From a mention to the number of each of its words")
    ends: Literal["exclusive", "inclusive"] | None = setting(
        None, "`exclusive` or `inclusive`. Without it, exclusive, unless the quoted texts show otherwise"
    )
    first: Literal[0, 1] = setting(0, "The offset of a text's start, 0 or 1")
    words: bool = setting(False, "Whether offsets count the words between a text's spaces. In a list, they always do")
    label: Path = setting(None, "From a mention to its label, or to a list of them")
    quote: Path = setting(None, "From a mention to its own text, against which the offsets are checked")
    annotator: Path = setting(None, "From a mention to whoever marked it")
    concepts: Path = setting(None, "From a mention to its concepts' ids")
    attributes: Path = setting(None, "From a mention to an object of attributes, or to a list of `{name, value}`")
    relations: Path = setting(None, "From a document or an answer to a list of `{label, head, tail}`")
    mention_id: Path = setting(None, "From a mention to what relations know it by. Without it, its place, from 0")

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)
