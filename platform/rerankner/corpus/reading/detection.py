"""Tells a file's format from its content, and which of a folder's files are its corpus."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.formats import (
    brat,
    columns,
    conll2012,
    conllu,
    docbin,
    inline,
    jsonl,
    label_studio,
    mapped,
    marked_text,
    passages,
    pubannotation,
    span_lists,
    span_rows,
    standoff,
    webanno,
    word_json,
    xmi,
)
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.files import ARCHIVES
from rerankner.corpus.reading.mapping.paths import at
from rerankner.corpus.reading.mapping.trees import is_tree
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import first_record, holds_records, records
from rerankner.corpus.reading.source import Source

# The first that recognises a file reads it, so the less particular come last.
_DETECTED = (
    *(brat.BRAT, docbin.DOCBIN, webanno.WEBANNO, xmi.XMI),
    *(marked_text.ONTONOTES_COREF, standoff.ACE, passages.BIOC, marked_text.GENIA, standoff.KNOWTATOR),
    *(mapped.W2NER, mapped.LOCATE_AND_LABEL, mapped.CNN_NESTED, word_json.HUGGING_FACE),
    *(mapped.GLINER, passages.BIGBIO, word_json.BARTNER, word_json.DYGIE, word_json.E2E_COREF),
    *(label_studio.LABEL_STUDIO, span_lists.PRODIGY, mapped.DATATURKS, span_lists.SPACY_TUPLES),
    *(mapped.MEDCAT_TRAINER, span_rows.SPAN_ROWS),
    *(span_lists.DOCCANO, pubannotation.PUBANNOTATION, jsonl.DOCUMENTS),
    *(conll2012.CONLL2012, conllu.CONLLU, passages.PUBTATOR, standoff.SHARE),
    *(inline.DAI, inline.SHIBUYA, inline.DAI_OR_SHIBUYA, inline.STATNLP),
    *(columns.SPREADSHEET, marked_text.MARKED_TEXT, columns.COLUMNS),
)
FORMATS = {format.name: format for format in _DETECTED if format is not inline.DAI_OR_SHIBUYA}

_TOKENISED = {"w2ner", "locate-and-label", "cnn-nested", "huggingface", "bartner", "dygie", "e2e-coref"}
_OF_RECORDS = {*_TOKENISED, "label-studio", "prodigy", "dataturks", "documents"}
_LOOKALIKES = {"dai", "shibuya", inline.DAI_OR_SHIBUYA.name}
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|citation)(\.\w+)?|thumbs\.db|typesystem\.xml|desktop\.ini|~\$.*"
    r"|.*\.(conf|copyright|css|dtd|html?|ids?|md|pdf|py|sh|xsd|xsl|ya?ml)",
    re.IGNORECASE,
)
SAVED_WITH_DATASET = re.compile(r"(dataset_dict|dataset_info|state)\.json|cache-\w+\.arrow")


def is_data(file_name: str) -> bool:
    return file_name.lower().endswith(".ann") or not (
        _NOT_DATA.fullmatch(file_name) or SAVED_WITH_DATASET.fullmatch(file_name)
    )


def format_of(source: Source, options: ReadOptions) -> Format:
    if options.format:
        return _named(options.format)
    if format := _of_mapping([source], options) or detect(source, options):
        return format
    if not source.head:
        return jsonl.DOCUMENTS
    raise _unknown(source)


def annotations_of(source: Source, options: ReadOptions) -> Source:
    """A text that is named on its own stands for the annotations beside it."""
    names = standoff.annotation_names(source.file_name)
    if not names or detect(source, options) not in (None, marked_text.MARKED_TEXT):
        return source
    found = source.find(names)
    return found if found and (not options.format or _named(options.format).text_suffixes) else source


def choose_files(location: str, sources: Sequence[Source], options: ReadOptions) -> tuple[Format, list[Source]]:
    """The one format of a folder's files, and the files to read in it."""
    data = [source for source in sources if is_data(source.file_name)]
    if not options.format and (format := _of_mapping(found_trees := tree_files(data), options)):
        table = PurePosixPath(options.mapping.texts_file or "").name.lower()
        if chosen := [source for source in found_trees if source.file_name.lower() != table]:
            return format, chosen
        raise InputError(f"{location} holds no JSON, XML or table for the mapping to read.")
    stems = {source.file_name.lower().removesuffix(".ann") for source in data if brat.BRAT.recognises(source)}
    by_format: dict[Format | None, list[Source]] = defaultdict(list)
    for source in data:
        # What has annotations beside it is text, whatever it looks like.
        is_text = source.file_name.lower().removesuffix(".txt") in stems
        by_format[None if is_text else detect(source, options)].append(source)
    unknown = by_format.pop(None, [])
    found = [format for format in by_format if format]
    if options.format:
        format = _named(options.format)
        alike = [each for each in found if each is format or {each.name, format.name} <= _LOOKALIKES]
        chosen = [source for each in alike for source in by_format[each]]
    else:
        # A table of spans is often a second copy of the annotations in another format that keeps its texts apart.
        apart = [format for format in found if format.text_suffixes]
        found = [format for format in apart if format is not span_rows.SPAN_ROWS] or apart or found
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


def tree_files(sources: Sequence[Source]) -> list[Source]:
    """Those that a mapping is for. Among several files, a `.txt` is a text, whatever it looks like."""
    if len(sources) > 1:
        sources = [each for each in sources if is_data(each.file_name) and not each.file_name.lower().endswith(".txt")]
    return [*filter(is_tree, sources)]


def is_ours(source: Source) -> bool:
    """Whether it has a mention as the document format writes them."""
    is_json = holds_records(source)
    return is_json and any(at("text && mentions[0].label && mentions[0].spans[0][1]", r) for _, r in records(source))


def _of_mapping(sources: Sequence[Source], options: ReadOptions) -> Format | None:
    """The same settings also serve for predictions and for other splits, which may be in the document format."""
    if not (paths := options.mapping.given) or (paths.get("mentions") != "mentions" and any(map(is_ours, sources[:1]))):
        return None
    return mapped.mapped("mapping", is_tree, **paths)


def detect(source: Source, options: ReadOptions) -> Format | None:
    format = next((format for format in _DETECTED if format.recognises(source)), None)
    if format and format.name in _OF_RECORDS and (span_lists.is_doccano_export(source) or options.mentions_key):
        format = span_lists.DOCCANO  # whose other keys were imported, and may be any format's
    if options.annotated or options.text_field not in (keys := first_record(source).keys()):
        return format
    # Where only the text is wanted, a key such as `label` is the user's own and has to pass through.
    has_words = format and format.name in _TOKENISED and not keys.isdisjoint(("tokens", "sentence", "sentences"))
    return format if has_words and options.text_field == "text" else jsonl.DOCUMENTS


def _named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
    return FORMATS[name]


def _unknown(source: Source) -> InputError:
    if source.file_name.lower().endswith((*ARCHIVES, ".gz")):
        return InputError(f"{source.name} is packed. Name an archive on its own, or unpack it.")
    if source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return InputError(f"{source.name} is an office document, but no .xlsx workbook. Save it as that or as CSV.")
    if source.data.startswith((b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return InputError(f"{source.name} is a pickle, which could run code as it is loaded. Save it as JSON.")
    number, line = next(((number, line) for number, line in source.lines() if line.strip()), (1, ""))
    advice = f"Give a `mapping`, or name it with --format or data.format: {', '.join(FORMATS)}."
    return source.error(number, f"cannot tell the format of a file that starts {quote(line)}. {advice}")
