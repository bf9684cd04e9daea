"""Reads a corpus: detects each file's format, pairs annotations with their texts, and accounts for every file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.document import Document
from rerankner.corpus.files import ARCHIVES, Files, open_location, read_file
from rerankner.corpus.formats import (
    ace,
    bioc,
    brat,
    columns,
    conll2012,
    doccano,
    document_json,
    genia,
    inline,
    jsonl,
    knowtator,
    label_studio,
    pubtator,
    sentence_json,
    share,
    spreadsheet,
)
from rerankner.corpus.formats.format import Format
from rerankner.corpus.options import ReadOptions, ReadSettings
from rerankner.corpus.records import first_keys
from rerankner.corpus.source import Notes, Source

# The first that recognises a file reads it, so the less particular come last.
_DETECTED = (
    brat.BRAT,
    *(ace.ACE, bioc.BIOC, genia.GENIA, knowtator.KNOWTATOR),
    *(sentence_json.W2NER, sentence_json.LOCATE_AND_LABEL, sentence_json.CNN_NESTED, sentence_json.HUGGING_FACE),
    *(document_json.BARTNER, document_json.DYGIE, document_json.E2E_COREF),
    *(label_studio.LABEL_STUDIO, doccano.DOCCANO, jsonl.DOCUMENTS),
    *(conll2012.CONLL2012, pubtator.PUBTATOR, share.SHARE),
    *(inline.DAI, inline.SHIBUYA, inline.DAI_OR_SHIBUYA, inline.STATNLP),
    *(spreadsheet.SPREADSHEET, columns.COLUMNS),
)
FORMATS = {format.name: format for format in _DETECTED if format is not inline.DAI_OR_SHIBUYA}

_LOOKALIKES = {"dai", "shibuya", inline.DAI_OR_SHIBUYA.name}
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|citation)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*\.(conf|copyright|css|dtd|html?|ids?|md|pdf|py|sh|xsd|xsl|ya?ml)",
    re.IGNORECASE,
)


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
    sources = [files.source(path) for path in files.selected]
    if len(sources) == 1:
        sources = [_annotations_of(sources[0], options)]
        format = _format(sources[0], options)
        documents = list(_documents(sources[0], format, options))
    else:
        format, chosen = _choose(location, sources, options)
        documents = [document for source in chosen for document in _named_by_file(source, format, options)]
        _account_for(set(sources) - set(chosen), files, format, options)
    if options.annotated and format is not jsonl.DOCUMENTS:
        documents = _without_repeats(documents, location, notes)
    return Corpus(format.name, _relabel(documents, options, location, notes))


def read_source(source: Source, options: ReadOptions) -> Iterator[Document]:
    """One file's documents, every one of them."""
    return _documents(source, _format(source, options), options)


def is_data(file_name: str) -> bool:
    return file_name.lower().endswith(".ann") or not _NOT_DATA.fullmatch(file_name)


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


def _detect(source: Source, options: ReadOptions) -> Format | None:
    format = next((format for format in _DETECTED if format.recognises(source)), None)
    # Where only the text is wanted, a key such as `label` is the user's own and has to pass through.
    is_exported = format in (doccano.DOCCANO, label_studio.LABEL_STUDIO) or options.text_field != "text"
    if not options.annotated and is_exported and options.text_field in (first_keys(source) or ()):
        return jsonl.DOCUMENTS
    return format


def _named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
    return FORMATS[name]


def _format(source: Source, options: ReadOptions) -> Format:
    if options.format:
        return _named(options.format)
    if format := _detect(source, options):
        return format
    if not source.head:
        return jsonl.DOCUMENTS
    raise _unknown(source)


def _unknown(source: Source) -> InputError:
    if source.file_name.lower().endswith((*ARCHIVES, ".gz")):
        return InputError(f"{source.name} is packed. Name an archive on its own, or unpack it.")
    if source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return InputError(f"{source.name} is an office document. Save it as CSV.")
    number, line = next(((number, line) for number, line in source.lines() if line.strip()), (1, ""))
    advice = f"Name it with --format or data.format: {', '.join(FORMATS)}."
    return source.error(
        number,
        f"cannot tell the format of a file that starts {quote(line)}. {advice}",
    )


def _annotations_of(source: Source, options: ReadOptions) -> Source:
    """A text that is named on its own stands for the annotations beside it."""
    stem, _, suffix = source.file_name.rpartition(".")
    if suffix.lower() not in ("txt", "sgm") or _detect(source, options):
        return source
    found = source.find([f"{stem}.ann", f"{stem}.txt.knowtator.xml", f"{stem}.apf.xml", f"{stem}.pipe.txt"])
    return found if found and (not options.format or _named(options.format).text_suffixes) else source


def _choose(location: str, sources: Sequence[Source], options: ReadOptions) -> tuple[Format, list[Source]]:
    """The one format of a folder's files, and the files to read in it."""
    data = [source for source in sources if is_data(source.file_name)]
    stems = {source.file_name.lower().removesuffix(".ann") for source in data if brat.BRAT.recognises(source)}
    by_format: dict[Format | None, list[Source]] = defaultdict(list)
    for source in data:
        # What has annotations beside it is text, whatever it looks like.
        by_format[None if source.file_name.lower().removesuffix(".txt") in stems else _detect(source, options)].append(
            source
        )
    unknown = by_format.pop(None, [])
    found = [format for format in by_format if format]
    if options.format:
        format = _named(options.format)
        alike = [each for each in found if each is format or {each.name, format.name} <= _LOOKALIKES]
        chosen = [source for each in alike for source in by_format[each]]
    else:
        found = [format for format in found if format.text_suffixes] or found
        if len(found) == 2 and inline.DAI_OR_SHIBUYA in found and {format.name for format in found} <= _LOOKALIKES:
            found.remove(inline.DAI_OR_SHIBUYA)  # another file of the folder has shown which
            by_format[found[0]] += by_format[inline.DAI_OR_SHIBUYA]
        if len(found) > 1:
            kinds = " and ".join(f"{format.name} ({by_format[format][0].file_name})" for format in found)
            raise InputError(f"{location} holds {kinds}. Choose one with --format or data.format, or name the files.")
        if not found:
            raise _unknown(unknown[0]) if unknown else InputError(f"{location} holds no corpus files.")
        format, chosen = found[0], by_format[found[0]]
    if not format.text_suffixes:
        # A file that shows too little of itself to be recognised is read like the rest, and fails if it is not.
        chosen += [source for source in unknown if not source.file_name.lower().endswith(ARCHIVES)]
    if not chosen:
        raise InputError(f"{location} holds no {format.name} files.")
    chosen_set = set(chosen)
    return format, [source for source in sources if source in chosen_set]


def _account_for(unread: Iterable[Source], files: Files, format: Format, options: ReadOptions) -> None:
    for source in sorted(set(unread) - files.companions, key=lambda source: source.name):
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
    for number, document in enumerate(documents, start=1):
        if document.mentions:
            distinct = tuple(sorted(set(document.mentions), key=lambda mention: (mention.spans, mention.label)))
            source.note(f"document {number}", "Repeated mentions, counted once", len(document.mentions) - len(distinct))
            document = replace(document, mentions=distinct)
        yield document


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
        key = (document.id, document.text)
        if key not in seen or not isinstance(document.id, str):
            kept.append(document)
            seen[key] = document
        elif seen[key].mentions == document.mentions:
            notes.add("Documents that occur twice, read once", f"{location}, {document.id}")
        else:
            raise InputError(
                f"{location} annotates the document {document.id} twice, differently. If its folders hold different "
                "layers or annotators, name one of them (in an archive, as ARCHIVE::FOLDER)."
            )
    return kept


def _relabel(documents: list[Document], options: ReadOptions, location: str, notes: Notes) -> list[Document]:
    """Renames labels, and then keeps the selected ones."""
    if not options.rename and not options.labels:
        return documents
    relabelled = []
    for document in documents:
        renamed = {replace(m, label=options.rename.get(m.label, m.label)) for m in document.mentions or ()}
        kept = sorted(mention for mention in renamed if not options.labels or mention.label in options.labels)
        notes.add("Mentions whose label is not in `labels`, left out", location, len(renamed) - len(kept))
        relabelled.append(replace(document, mentions=tuple(kept)))
    present = {mention.label for document in documents for mention in document.mentions or ()}
    after = {options.rename.get(label, label) for label in present}
    for setting, labels, known in (("rename", options.rename, present), ("labels", options.labels or (), after)):
        for label in sorted(set(labels) - known):
            notes.add(
                f"Labels in `{setting}` that the data lacks", f"{label!r} in {location}. {suggest(label, known)[:200]}"
            )
    return relabelled
