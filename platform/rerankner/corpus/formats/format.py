"""What a reader is, and what a writer has room for."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from rerankner.corpus.document import Document, Mention, Relation, Value
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

UNREAD_COREFERENCE = "Documents whose entities are read and whose coreference is not (see `layer`)"


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source, ReadOptions], Iterator[Document]]
    text_suffixes: tuple[str, ...] = ()  # of the files that hold the text, if the format keeps that apart
    has_two_layers: bool = False  # entities and coreference, of which `layer` chooses one
    # An annotation tool exports a text once for each person who answered, or even for each member of the project.
    copies: Literal["one", "each answer", "each member"] = "one"
    has_flags: bool = False  # attributes that it writes only where they are true


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """What a format can hold. Unless it says otherwise, that is every mention, and nothing about them."""

    obstacle: Callable[[Mention], str | None] = lambda mention: None  # why it cannot hold this one
    concepts: Callable[[tuple[str, ...]], bool] = lambda ids: False
    attribute: Callable[[str, Value], bool] = lambda name, value: False
    relation: Callable[[Relation], bool] = lambda relation: False


def starts_with(pattern: str) -> Callable[[Source], bool]:
    return lambda source: re.match(pattern, source.head, re.DOTALL) is not None
