"""Predictions that come without their text, and take it from the gold: `predict`'s own tables, and tags alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, groupby, pairwise

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document, Mention, Span, TokenisedSentence, document_of_words, mention_of_words
from rerankner.corpus.formats.jsonl import DOCUMENTS, to_json, to_line
from rerankner.corpus.formats.tags import is_tag, layer_mentions
from rerankner.corpus.reading.annotations import is_quoted_as
from rerankner.corpus.reading.files import Files, open_location
from rerankner.corpus.reading.limits import check_items, count_items
from rerankner.corpus.reading.named_columns import Columns, NoColumnsError, Row
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import Corpus, read_files, read_lines
from rerankner.corpus.reading.records import Record, first_record, is_span, literal
from rerankner.corpus.reading.source import Notes, Source
from rerankner.corpus.reading.streams import peek
from rerankner.corpus.reading.tables import as_text

TAGS_ALONE = "tags alone"

_COLUMNS = Columns(("document", "label", "spans"), ("id", "text", "confidence", "cluster", "concept"), "mentions")
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_NO_WORD = "_"


def read_scored(location: str, options: ReadOptions, notes: Notes, gold: Sequence[Document] | None = None) -> Corpus:
    """Either side of a comparison. Without `gold`, tags alone get a stand-in for each word."""
    files = open_location(location, notes)
    files.encoding = options.encoding
    if options.format or len(files.selected) > 1:
        return read_files(files, options, notes)
    source = files.source(files.selected[0])
    check_items(location, [count_items(source)] if source.head.startswith(("{", "[")) else [])
    if _are_tags(source, options):
        format, lines = TAGS_ALONE, map(to_line, _tagged(source, gold, options))
    elif gold is not None and (rows := _mention_rows(files, notes)) is not None:
        format, lines = "mention rows", map(to_json, _with_rows(gold, rows))
    else:
        # What `predict` passed through may be another tool's annotations.
        is_ours = (
            gold
            and not options.mentions_key
            and source.head.startswith("{")
            and _has_our_mentions(first_record(source))
        )
        return read_files(files, options.model_copy(update={"format": DOCUMENTS.name}) if is_ours else options, notes)
    return Corpus(format, read_lines(location, lines, options, notes))


def _has_our_mentions(record: Record) -> bool:
    return isinstance(given := record.get("mentions"), list) and all(
        isinstance(m, dict) and "spans" in m for m in given
    )


def _are_tags(source: Source, options: ReadOptions) -> bool:
    """Nearly all will do, so that a mistyped one is an error."""
    rows = [cells for line in source.head_lines if (cells := line.split())]

    def are_most(cells: Sequence[str]) -> bool:
        return 10 * sum(is_tag(cell) or bool(options.tag_names and cell.isdecimal()) for cell in cells) > 9 * len(cells)

    return are_most([cells[0] for cells in rows]) and are_most([*chain(*rows)])


def _tagged(source: Source, gold: Sequence[Document] | None, options: ReadOptions) -> Iterator[Document]:
    check_items(source.name, [count_items(source)])
    sentences = _sentences_of_tags(source)
    places, tags = zip(*chain(*sentences), strict=True)
    if gold is None:
        gold = [document_of_words([TokenisedSentence([_NO_WORD] * len(each), None)], None) for each in sentences]
    if any(document.tokens is None for document in gold):
        raise InputError(f"{source.name} has tags alone, and the gold has no words to put them on. Add the words.")
    wanted = [(number, len(words)) for number, document in enumerate(gold) for words in _sentences(document)]
    for sentence, (_, length) in zip(sentences if sentences[1:] else (), wanted, strict=False):
        if len(sentence) != length:
            problem = f"the sentence here has {len(sentence)} tags, but the gold's has {length} words."
            raise source.error(sentence[0][0], problem)
    starts = [*accumulate((length for _, length in wanted), initial=0)]
    if len(tags) != starts[-1]:
        raise InputError(f"{source.name} has {len(tags)} tags, but the gold has {starts[-1]} words.")

    found: dict[int, list[Mention]] = defaultdict(list)
    done: dict[int, int] = defaultdict(int)  # of each document's words
    layer = layer_mentions(source, tags, places, pairwise(starts), options)
    for (number, length), mentions in zip(wanted, layer, strict=True):
        words = (gold[number].tokens or ())[done[number] : done[number] + length]
        found[number] += [mention_of_words(gold[number].text, words, *each) for each in mentions or ()]
        done[number] += length
    return (replace(_bare(document), mentions=tuple(found[number])) for number, document in enumerate(gold))


def _sentences_of_tags(source: Source) -> list[list[tuple[int, str]]]:
    """Each tag with its line. Either each line is a sentence, or each is a tag and a blank one ends the sentence."""
    lines = [[(number, tag) for tag in line.split()] for number, line in source.lines()]
    if any(line[1:] for line in lines):
        return [*filter(None, lines)]
    return [[*chain(*group)] for has_tags, group in groupby(lines, key=bool) if has_tags]


def _sentences(document: Document) -> Iterator[list[Span]]:
    ends = iter([end for _, end in document.sentences or ()])
    end, words = next(ends, len(document.text)), list[Span]()
    for token in document.tokens or ():
        while token[0] >= end:
            yield from [words] if words else []
            end, words = next(ends, len(document.text)), list[Span]()
        words.append(token)
    yield from [words] if words else []


def _bare(document: Document) -> Document:
    return Document(text=document.text, id=document.id, tokens=document.tokens, sentences=document.sentences)


def _mention_rows(files: Files, notes: Notes) -> list[Row] | None:
    """None, if the file is no table of `predict`'s."""
    [path] = files.selected
    with suppress(NoColumnsError), files.open(path) as file:
        if path.name.lower().removesuffix(".gz").endswith(_TABLES):
            rows = _COLUMNS.rows(*peek(files.name(path), file, notes, files.encoding), files.sheet)
            return [row for row in rows if any(map(row.text, row.cells))]
    return None


def _with_rows(gold: Sequence[Document], rows: Sequence[Row]) -> Iterable[Record]:
    """A document with no row has no mentions. Rows go by their `id` if the gold has those, or else by their number."""
    ids = {spelt: n for n, d in enumerate(gold) if d.id is not None for spelt in (str(d.id), as_text(str(d.id)))}
    by_id = len({*ids.values()}) == len(gold) and any(row.text("id") in ids for row in rows)
    column, places = ("id", ids) if by_id else ("document", {str(n + 1): n for n in range(len(gold))})
    found: dict[int, list[Record]] = defaultdict(list)
    for row in rows:
        if (number := places.get(row.text(column))) is None:
            raise row.source.error(row.where, f"the gold has no {column} {quote(row.text(column))}.")
        found[number].append(_mention(row, gold[number].text))
    return ({"id": each.id, "text": each.text, "mentions": found[number]} for number, each in enumerate(gold))


def _mention(row: Row, text: str) -> Record:
    try:
        spans = literal(row.text("spans"))
        confidence = float(row.text("confidence").replace(",", ".")) if row.text("confidence") else None
    except ValueError:
        spans = confidence = None
    if not (isinstance(spans, list) and spans and all(map(is_span, spans))):
        found = [row.text("spans"), row.text("confidence")]
        raise row.source.unexpected(row.where, "spans such as [[0, 4]] and a confidence such as 0.9", found)
    there, quoted = " ".join(text[start:end] for start, end in spans), row.text("text")
    if max(end for _, end in spans) > len(text) or (
        quoted and not is_quoted_as(*(each.replace("'", "") for each in (there, quoted)))
    ):
        raise row.source.error(
            row.where,
            f"the mention is {quote(quoted)}, but the gold has {quote(there)} there. Predict on the gold's own file.",
        )
    concepts = row.text("concept").split("|") if row.text("concept") else None
    details = {"confidence": confidence, "cluster": row.text("cluster") or None, "concepts": concepts}
    return {"label": row.text("label"), "spans": spans, **details}
