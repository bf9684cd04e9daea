"""Reads a corpus, and accounts for every file and document that does not end up in it."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from pathlib import Path, PurePosixPath

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus import brat_folder
from rerankner.corpus.chains import as_coreference
from rerankner.corpus.checks import note_misreadings
from rerankner.corpus.document import Document, Mention, words_touched
from rerankner.corpus.facts import with_mentions
from rerankner.corpus.formats import docbin, jsonl
from rerankner.corpus.formats.conll2012 import CONLL2012
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import without_copies
from rerankner.corpus.reading import columnar, detection, limits, workbooks
from rerankner.corpus.reading.bounds import Votes
from rerankner.corpus.reading.detection import SAVED_WITH_DATASET, detect, format_of, is_data
from rerankner.corpus.reading.facts import with_empty_relations, with_false_flags
from rerankner.corpus.reading.files import ARCHIVES, Files, open_location, read_file
from rerankner.corpus.reading.mapping.inference import with_inferred_mapping
from rerankner.corpus.reading.options import ReadOptions, ReadSettings
from rerankner.corpus.reading.source import LISTED, Notes, ShapeError, Source, checkpoint

# These take whatever JSON, table or markup no other format has recognised.
_CATCH_ALLS = ("documents", "spreadsheet", "columns", "marked-text")

_Read = Callable[[Format, list[Source], ReadOptions], list[Document]]


@dataclass(frozen=True)
class Corpus:
    format: str
    documents: list[Document]


def read_corpus(location: str, settings: ReadSettings, notes: Notes) -> Corpus:
    return read_files(open_location(location, notes), settings, notes)


def read_lines(name: str, lines: Iterable[bytes], settings: ReadSettings, notes: Notes) -> list[Document]:
    """Lines of the document format that were made in this process, and so count code points."""
    content = b"\n".join(line.rstrip() for line in lines)
    files = Files(name, [PurePosixPath(name)], lambda path: io.BytesIO(content), lambda folder, depth: (), notes)
    own = {"format": jsonl.DOCUMENTS.name, "encoding": None, "offsets": "code-points"}
    return read_files(files, settings.model_copy(update=own), notes).documents


def read_files(files: Files, settings: ReadSettings, notes: Notes) -> Corpus:
    """The documents, in the order of the files' names."""
    options = ReadOptions(**{name: value for name, value in settings if name in ReadOptions.model_fields})
    location, files.encoding = files.location, options.encoding
    limits.check_files(location, len(files.selected))
    sources = [_source(files, path, notes) for path in files.selected]
    limits.check_items(location, (_items(source, options) for source in sources))
    sources = [each for source in sources for each in _unpacked(source, files.sheet, options)]
    if options.annotated and any(path.name == "dataset_dict.json" for path in files.selected):
        splits = sorted({path.parent.name for path in files.selected if path.suffix == ".arrow"})
        if splits[1:]:
            raise InputError(f"{location} has the splits {', '.join(splits)}. Name one, as in FOLDER/{splits[0]}.")
    choose = partial(_chosen, files, sources)
    format, documents = _recognised_or_inferred(sources, options, choose, partial(_read_chosen, files, sources))
    if options.annotated and options.layer is None and format.has_two_layers and not any(d.mentions for d in documents):
        documents.clear()
        return read_files(files, settings.model_copy(update={"layer": "coreference"}), notes)
    if options.annotated and (format is not jsonl.DOCUMENTS or options.annotators):
        documents = without_copies(documents, format, location, options, notes)
    documents = _relabelled(documents, options, location, notes)
    if format.has_flags:
        documents = with_false_flags(documents)
    if format is not jsonl.DOCUMENTS:
        documents = with_empty_relations(documents)
    if options.annotated:
        note_misreadings(documents, location, notes)
    if options.layer == "coreference":
        documents = as_coreference(documents, location, notes)
    return Corpus(format.name, documents)


def read_source(source: Source, options: ReadOptions) -> Iterator[Document]:
    """One file's documents, every one of them."""
    source = replace(source, count_characters=limits.allowance(source.name))
    limits.check_items(source.name, [_items(source, options)])
    _, documents = _recognised_or_inferred(
        [source],
        options,
        lambda options: (format_of(source, options), [source]),
        lambda format, _, options: [*_documents(source, format, options)],
    )
    return iter(documents)


def _recognised_or_inferred(
    sources: Sequence[Source],
    options: ReadOptions,
    choose: Callable[[ReadOptions], tuple[Format, list[Source]]],
    read: _Read,
) -> tuple[Format, list[Document]]:
    """A mapping is looked for only after the readers have failed, so it never changes what they can read."""
    read = partial(_in_their_bounds, read)

    def as_told(options: ReadOptions) -> tuple[Format, list[Document]]:
        format, chosen = choose(options)
        return format, read(format, chosen, options)

    if not sources or options.format or options.mapping.given or not options.annotated:
        return as_told(options)
    forget_notes, known = checkpoint(sources), None
    try:
        known, chosen = choose(options)
        return known, read(known, chosen, options)
    except InputError as error:
        is_guess = known is None or known.name in _CATCH_ALLS
        if not (is_guess or isinstance(error, ShapeError)) or (known is jsonl.DOCUMENTS and _has_ours(chosen)):
            raise
        forget_notes()
        name = known.name if known and not is_guess else None
        trees = detection.tree_files(sources)
        options = with_inferred_mapping(trees, options, error, name, lambda options: as_told(options)[1])
    return as_told(options)


def _in_their_bounds(read: _Read, format: Format, sources: list[Source], options: ReadOptions) -> list[Document]:
    """Reads the files again if their mentions turn out to be off by one."""
    if not sources or not options.annotated or options.bounds or options.offsets == "code-points":
        return read(format, sources, options)
    forget_notes, votes = checkpoint(sources), Votes()
    documents = read(format, sources, options.model_copy(update={"votes": votes}))
    if not (verdict := votes.verdict()):
        return documents
    bounds, case = verdict
    documents.clear()
    forget_notes()
    sources[0].notes.add(f"Corpora whose mentions are whole words only as `bounds: {bounds}`, read that way", case)
    return read(format, sources, options.model_copy(update={"bounds": bounds}))


def _has_ours(sources: Sequence[Source]) -> bool:
    with suppress(InputError):
        return any(map(detection.is_ours, sources))
    return True  # it is damaged, and the reader has said where


def _chosen(files: Files, sources: Sequence[Source], options: ReadOptions) -> tuple[Format, list[Source]]:
    if len(sources) != 1:
        return detection.choose_files(files.location, sources, options)
    only = detection.annotations_of(sources[0], options)
    if only is not sources[0]:
        limits.check_items(files.location, (_items(source, options) for source in (only, *sources)))
    return format_of(only, options), [only]


def _read_chosen(
    files: Files, sources: Sequence[Source], format: Format, chosen: Sequence[Source], options: ReadOptions
) -> list[Document]:
    if len(sources) == 1:
        return list(_documents(chosen[0], format, options))
    ids = brat_folder.stored_ids(files)
    documents = [
        replace(document, id=ids[source.name]) if source.name in ids else document
        for source in chosen
        for document in _named_by_file(source, format, options)
    ]
    unread = {source for source in sources if not SAVED_WITH_DATASET.fullmatch(source.file_name)} - set(chosen)
    _account_for(unread, files, format, options)
    return documents


def _source(files: Files, path: PurePosixPath, notes: Notes) -> Source:
    """A file that will be passed over for its name is not loaded, and counts towards no limit on size."""
    if len(files.selected) > 1 and (not is_data(path.name) or path.name.lower().endswith(ARCHIVES)):
        return Source(files.name(path), b"", notes)
    return files.source(path)


def _unpacked(source: Source, sheet: str, options: ReadOptions) -> list[Source]:
    """A workbook stands for its sheets of annotations."""
    if not workbooks.is_workbook(source):
        return [source]
    sheets = workbooks.sheets(source, sheet)
    chosen = [each for each in sheets if detect(each, options)] or sheets[:1] or [replace(source, data=b"")]
    for each in (each for each in sheets if each not in chosen):
        source.notes.add("Sheets that hold no annotations, passed over", each.name)
    if len(chosen) > 1:
        source.notes.add("Workbooks whose sheets are read as one (name one as BOOK.xlsx::SHEET)", source.name)
    return chosen


def _items(source: Source, options: ReadOptions) -> int:
    """Telling the format may already mean parsing the whole file, so this goes by its head alone."""
    if columnar.is_columnar(source):
        return columnar.count_items(source)
    if workbooks.is_workbook(source):
        return workbooks.count_items(source)
    if docbin.recognises(source):
        return docbin.count_items(source)
    is_conll2012 = options.format in (None, CONLL2012.name) and CONLL2012.recognises(source)
    return limits.count_conll2012_items(source) if is_conll2012 else limits.count_items(source)


def _account_for(unread: Iterable[Source], files: Files, format: Format, options: ReadOptions) -> None:
    for source in sorted((each for each in unread if each.name not in files.companions), key=attrgetter("name")):
        is_text = source.file_name.lower().endswith(format.text_suffixes) and is_data(source.file_name)
        if not is_text or not source.head:
            source.notes.add(f"Files that are not {format.name} annotations or their texts, passed over", source.name)
        elif options.missing_annotations != "error":
            source.notes.add("Texts with no annotation, skipped", source.name)
        else:
            raise InputError(
                f"{source.name} has no annotation file. If it has no entities, give it an empty one; to leave such "
                "texts out, set `missing_annotations` to skip."
            )


def _documents(source: Source, format: Format, options: ReadOptions) -> Iterator[Document]:
    source.notes.detect(f"the format {format.name}")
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
        mentions = document.mentions or ()
        if document.relations or not all(first < second for first, second in pairwise(mentions)):
            _note_repeats(source, number, document)
            document = with_mentions(document, mentions, source.notes, source.name)
        yield document


def _note_repeats(source: Source, number: int, document: Document) -> None:
    seen: dict[Mention, Mention] = {}
    for mention in document.mentions or ():
        if mention not in seen:
            seen[mention] = mention
            continue
        first, name = seen[mention], number if document.id is None else document.id
        case = f"{source.name}, document {name}, {quote(mention.text)} at {_place(document, mention)}"
        if first.cluster is None:
            source.notes.add("Repeated mentions, counted once", case)
        else:
            case += f", in the chains {first.cluster} and {mention.cluster}"
            source.notes.add("Repeated mentions, counted once, in the first of their chains", case, listed=LISTED)


def _place(document: Document, mention: Mention) -> str:
    if words := words_touched(document.tokens or (), mention):
        return f"tokens {words[0] + 1} to {words[-1] + 1}"
    return f"characters {mention.spans[0][0]} to {mention.spans[-1][1]}"


def _draining(documents: list[Document]) -> Iterator[Document]:
    """Lets go of each, so that a document and its changed copy are not both kept."""
    documents.reverse()
    while documents:
        yield documents.pop()


def _named_by_file(source: Source, format: Format, options: ReadOptions) -> Iterator[Document]:
    """In a folder, sentences that have no name of their own belong to their file, for id lists and `data.group`."""
    for document in _documents(source, format, options):
        unnamed = document.id is None and format is not jsonl.DOCUMENTS
        yield replace(document, extra={"document": source.stem, **document.extra}) if unnamed else document


def with_ids(documents: Sequence[Document], ids_file: str, notes: Notes) -> list[Document]:
    """The documents that a list names, by id or by file name: `1023_bleak_house.tsv` matches `1023_bleak_house`."""
    source = Source(ids_file, read_file(Path(ids_file)), notes)
    wanted = {line.strip(): number for number, line in source.lines() if line.strip()}
    if not wanted:
        raise InputError(f"{ids_file} lists no ids. Expected one on each line.")
    by_name = defaultdict(list)
    for index, document in enumerate(documents):
        # The parts of a CoNLL-2012 document, and the sentences of a file that names their document, go together.
        names = {document.id, str(document.id).rpartition(":")[0], document.extra.get("document")}
        for name in filter(lambda name: isinstance(name, str | int) and name != "", names):
            by_name[str(name)].append(index)
    chosen: set[int] = set()
    for name, number in wanted.items():
        base = name.rpartition("/")[2]
        if not (found := next(filter(None, map(by_name.get, (name, base, base.rpartition(".")[0]))), None)):
            raise source.error(number, f"no document has the id {name!r}. There are {quote(sorted(by_name))}.")
        chosen.update(found)
    return [documents[index] for index in sorted(chosen)]


def _relabelled(documents: list[Document], options: ReadOptions, location: str, notes: Notes) -> list[Document]:
    """Renames labels, and then keeps the selected ones."""
    if not options.rename and not options.labels:
        return documents
    relabelled = []
    for document in documents:
        renamed = [replace(m, label=options.rename.get(m.label, m.label)) for m in document.mentions or ()]
        kept = [mention if not options.labels or mention.label in options.labels else None for mention in renamed]
        notes.add("Mentions whose label is not in `labels`, left out", location, len(set(renamed) - set(kept)))
        relabelled.append(with_mentions(document, kept, notes, location))
    present = {mention.label for document in documents for mention in document.mentions or ()}
    after = {options.rename.get(label, label) for label in present}
    for setting, labels, known in (("rename", options.rename, present), ("labels", options.labels or (), after)):
        for label in sorted(set(labels) - known):
            notes.add(
                f"Labels in `{setting}` that the data lacks", f"{label!r} in {location}. {suggest(label, known)[:200]}"
            )
    return relabelled
