"""`rerankner.to_frame` and `rerankner.write_table`: any documents, predicted or annotated, as a table."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from rerankner._errors import InputError, quote
from rerankner.backends.failures import explained
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.concept_mentions import named_concepts
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import concepts_in
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.corpus.vocabulary import read_vocabulary
from rerankner.predict.bulk.outputs import TABLES, encoded, open_output, suffix_of, write_all
from rerankner.predict.bulk.rows import Layout, Rows

if TYPE_CHECKING:
    import pandas

_Location = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def to_frame(
    documents: Iterable[Document], rows: Rows = "mentions", *, vocabulary: _Location | None = None, language: str = "en"
) -> "pandas.DataFrame":
    """A row for each mention or relation, with its sentence. `vocabulary` names the concepts, as a corpus does not."""
    with explained():
        import pandas

        documents, layout = _laid_out(documents, rows, vocabulary, language)
        with layout.table(documents) as table:
            frame = pandas.DataFrame([*table.rows], columns=[*table.types], dtype=object)
    gapped = {name: "Int64" for name, types in table.types.items() if types == {int} and frame[name].hasnans}
    return frame.astype(gapped).infer_objects()


def write_table(
    documents: Iterable[Document],
    output: _Location,
    rows: Rows = "mentions",
    *,
    vocabulary: _Location | None = None,
    language: str = "en",
) -> None:
    """`to_frame`'s table as .csv, .tsv, .xlsx or .parquet. Unlike pandas, it lets no text become a formula."""
    if suffix_of(name := os.fspath(output)) not in TABLES:
        raise InputError(f"The output is {name}, but its name has to end in {' or '.join(TABLES)}.")
    with explained(), open_output(name, "The output") as file:
        documents, layout = _laid_out(documents, rows, vocabulary, language)
        write_all(encoded(documents, name, layout), file, name)


def _laid_out(
    given: Iterable[Document], rows: Rows, vocabulary: _Location | None, language: str
) -> tuple[Iterable[Document], Layout]:
    if rows not in get_args(Rows):
        raise InputError(f"rows is {quote(rows)}, but it should be mentions or relations.")
    documents: Iterable[Document] = map(_checked, [given] if isinstance(given, Document | os.PathLike) else given)
    if vocabulary is not None:
        documents = _named([*documents], os.fspath(vocabulary))
    return documents, Layout(rows=rows, segmenter=Segmenter(language=language))


def _checked(document: object) -> Document:
    if not isinstance(document, Document):
        raise InputError(f"A table is made of Documents, as from predict or read, but one is {quote(document)}.")
    return document


def _named(documents: Sequence[Document], vocabulary: str) -> Iterable[Document]:
    names = _names(documents, vocabulary)

    def named(mention: Mention) -> Mention:
        return replace(mention, concept_names=tuple(names.get(id, name) for id, name in named_concepts(mention)))

    return (replace(document, mentions=tuple(map(named, document.mentions or ()))) for document in documents)


def _names(documents: Sequence[Document], vocabulary: str) -> dict[str, str]:
    """Only those that are needed, of what may be millions."""
    used = [id for document in documents for _, id in concepts_in(document)]
    ids, notes, names = ConceptIds(), Notes(), dict[str, str]()
    spelt = {id: ids.intern(id) for id in used}
    for name in read_vocabulary(vocabulary, notes):
        if id := ids.find(name.id):
            names.setdefault(id, name.text)
    for id in (id for id, usual in spelt.items() if usual not in names):
        notes.add("Concepts that the vocabulary lacks, left without a name", quote(id))
    for warning in notes.warnings():
        _log.warning("%s", warning)
    return {id: names[usual] for id, usual in spelt.items() if usual in names}
