"""The formats that are only a mapping, each a row of paths. `mapping` settings overrule a named format's own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.annotations import QUOTATIONS
from rerankner.corpus.reading.mapping.paths import Paths
from rerankner.corpus.reading.mapping.reader import read_mapped
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import first_record, has_keys, holds_spans
from rerankner.corpus.reading.source import Source


def mapped(name: str, recognises: Callable[[Source], bool], **paths: Any) -> Format:
    def read(source: Source, options: ReadOptions) -> Iterator[Document]:
        return read_mapped(Paths(**paths | options.mapping.given), source, options)

    return Format(name, recognises, read, text_suffixes=() if "text" in paths else (".txt",))


def _sentences(name: str, text: str, mentions: str, **paths: str) -> Format:
    """As research code has them: a record for each sentence, with its words and its mentions."""
    return mapped(
        name,
        lambda source: type((first := first_record(source)).get(text)) is list and holds_spans(first.get(mentions)),
        id="not_null(id, sent_id)",
        text=text,
        words=True,
        mentions=mentions,
        quote=" || ".join(QUOTATIONS),
        relations="relations[*].{label: type || label, head: head, tail: tail}",
        **paths,
    )


W2NER = _sentences("w2ner", "sentence", "ner", indices="index", label="type")
LOCATE_AND_LABEL = _sentences("locate-and-label", "tokens", "entities", start="start", end="end", label="type")
CNN_NESTED = _sentences("cnn-nested", "tokens", "entity_mentions", start="start", end="end", label="entity_type")
GLINER = _sentences("gliner", "tokenized_text", "ner", spans="[:2]", ends="inclusive", label="[2]")
DATATURKS = mapped(
    "dataturks",
    has_keys("content", "annotation"),
    text="content",
    discarded="contains(['skipped', 'deleted'], metadata.status) || metadata.evaluation == 'INCORRECT'",
    mentions="annotation[].not_null(points, @)[]",
    spans="[start, end]",
    ends="inclusive",
    label="_parent.label",
    quote="text",
)
# A mention that was given another concept, or was added by hand, is gold though it is not marked correct.
_IS_GOLD = "!irrelevant && (correct != `false` || alternative || manually_created || validated == `false`)"
_MEDCAT = mapped(
    "medcat-trainer",
    lambda source: "projects" in first_record(source) and '"cui' in source.text,
    documents="projects[].documents[]",
    id="not_null(name, id)",
    text="text",
    unreviewed="annotations[?validated == `false` && !deleted && !killed]",
    mentions=f"annotations[].merge(@, {{correct: {_IS_GOLD}}})",
    spans="[start, end]",
    label="cui",
    quote="value",
    annotator="user",
    concepts="cui",
    attributes="meta_anns.* || meta_anns",
    relations="relations[].{label: relation || relation_label, head: start_entity, tail: end_entity}",
    mention_id="id",
)
MEDCAT_TRAINER = replace(_MEDCAT, copies="each answer")
