"""Reads a corpus, and accounts for every file and document that does not end up in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import PurePosixPath

from rerankner._errors import InputError
from rerankner.corpus.chains import as_coreference
from rerankner.corpus.document import Document
from rerankner.corpus.formats import jsonl
from rerankner.corpus.formats.conll2012 import CONLL2012
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.archives import ARCHIVES
from rerankner.corpus.reading.detection import annotations_of, choose_files, format_of, is_data
from rerankner.corpus.reading.files import Files, open_location
from rerankner.corpus.reading.options import ReadOptions, ReadSettings
from rerankner.corpus.reading.records import count_parquet_items, is_parquet
from rerankner.corpus.reading.selection import relabel
from rerankner.corpus.reading.source import Notes, Source


@dataclass(frozen=True)
class Corpus:
    format: str
    documents: list[Document]


def read_corpus(location: str, settings: ReadSettings, notes: Notes) -> Corpus:
    return read_files(open_location(location, notes), settings, notes)


def read_files(files: Files, settings: ReadSettings, notes: Notes) -> Corpus:
    """The documents, in the order of the files' names."""
    options = ReadOptions(**{name: value for name, value in settings if name in ReadOptions.model_fields})
    location = files.location
    limits.check_files(location, len(files.selected))
    sources = [_source(files, path, notes) for path in files.selected]
    limits.check_items(location, (_items(source, options) for source in sources))
    if len(sources) == 1:
        only = annotations_of(sources[0], options)
        if only is not sources[0]:
            limits.check_items(location, (_items(source, options) for source in (only, *sources)))
        format = format_of(only, options)
        documents = list(_documents(only, format, options))
    else:
        format, chosen = choose_files(location, sources, options)
        documents = [document for source in chosen for document in _named_by_file(source, format, options)]
        _account_for(set(sources) - set(chosen), files, format, options)
    if options.annotated and options.layer is None and format.has_two_layers and not any(d.mentions for d in documents):
        documents.clear()
        return read_files(files, settings.model_copy(update={"layer": "coreference"}), notes)
    if options.annotated and format is not jsonl.DOCUMENTS:
        documents = _without_repeats(documents, location, notes)
    documents = relabel(documents, options, location, notes)
    return Corpus(format.name, as_coreference(documents, location) if options.layer == "coreference" else documents)


def read_source(source: Source, options: ReadOptions) -> Iterator[Document]:
    """One file's documents, every one of them."""
    source = replace(source, spend=limits.allowance(source.name))
    limits.check_items(source.name, [_items(source, options)])
    return _documents(source, format_of(source, options), options)


def _source(files: Files, path: PurePosixPath, notes: Notes) -> Source:
    """A file that will be passed over for its name is not loaded, and counts towards no limit on size."""
    if len(files.selected) > 1 and (not is_data(path.name) or path.name.lower().endswith(ARCHIVES)):
        return Source(files.name(path), b"", notes)
    return files.source(path)


def _items(source: Source, options: ReadOptions) -> int:
    """Telling the format may already mean parsing the whole file, so this goes by its head alone."""
    if is_parquet(source):
        return count_parquet_items(source)
    is_conll2012 = options.format in (None, CONLL2012.name) and CONLL2012.recognises(source)
    return limits.count_conll2012_items(source) if is_conll2012 else limits.count_items(source)


def _account_for(unread: Iterable[Source], files: Files, format: Format, options: ReadOptions) -> None:
    for source in sorted((each for each in unread if each.name not in files.companions), key=attrgetter("name")):
        is_text = source.file_name.lower().endswith(format.text_suffixes) and is_data(source.file_name)
        if not is_text or not source.head:
            source.notes.add(f"Files that are not {format.name} annotations or their texts, passed over", source.name)
        elif options.missing_annotations == "skip":
            source.notes.add("Texts with no annotation, skipped", source.name)
        else:
            raise InputError(
                f"{source.name} has no annotation file. If it has no entities, give it an empty one; to leave such "
                "texts out, set `missing_annotations` to skip."
            )


def _documents(source: Source, format: Format, options: ReadOptions) -> Iterator[Document]:
    if not source.head and not format.text_suffixes:
        source.notes.add("Empty files", source.name)
        return
    documents = list(format.read(source, options))
    if not source.head and options.annotated:
        fate = "skipped" if options.empty_annotations == "skip" else "taken to have no entities"
        source.notes.add(f"Documents with an empty annotation file, {fate} (see `empty_annotations`)", source.name)
        if options.empty_annotations == "skip":
            return
    for number, document in enumerate(_draining(documents), start=1):
        if document.mentions and len(document.mentions) > 1:
            distinct = tuple(sorted(set(document.mentions), key=attrgetter("spans", "label")))
            source.note(f"document {number}", "Repeated mentions, counted once", len(document.mentions) - len(distinct))
            if distinct != document.mentions:
                document = replace(document, mentions=distinct)
        yield document


def _draining(documents: list[Document]) -> Iterator[Document]:
    """Lets go of each, so that a document and its changed copy are not both kept."""
    documents.reverse()
    while documents:
        yield documents.pop()


def _named_by_file(source: Source, format: Format, options: ReadOptions) -> Iterator[Document]:
    """In a folder, sentences that have no name of their own belong to their file, for id lists and `data.group`."""
    stem = source.file_name.rpartition(".")[0] or source.file_name
    for document in _documents(source, format, options):
        unnamed = document.id is None and format is not jsonl.DOCUMENTS
        yield replace(document, extra={"document": stem, **document.extra}) if unnamed else document


def _without_repeats(documents: Sequence[Document], location: str, notes: Notes) -> list[Document]:
    """Only a document with the same name and text is a repeat: sentences may well recur."""
    kept = []
    seen: dict[object, Document] = {}
    for document in documents:
        if not isinstance(document.id, str):
            kept.append(document)
        elif (key := (document.id, document.text)) not in seen:
            kept.append(document)
            seen[key] = document
        elif _annotation(seen[key]) == _annotation(document):
            notes.add("Documents that occur twice, read once", f"{location}, {document.id}")
        else:
            raise InputError(
                f"{location} annotates the document {document.id} twice, differently. If its folders hold different "
                "layers or annotators, name one of them (in an archive, as ARCHIVE::FOLDER)."
            )
    return kept


def _annotation(document: Document) -> list[tuple[object, ...]]:
    return [(mention, mention.cluster) for mention in document.mentions or ()]
