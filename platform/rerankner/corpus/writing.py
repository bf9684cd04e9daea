"""Writes documents in any of the formats that can be written, whole or not at all."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rerankner._errors import InputError, quote, suggest, trying_to
from rerankner._files import replacing, user_path
from rerankner.corpus.brat_folder import write_brat
from rerankner.corpus.chains import LABEL, chains, name_and_part
from rerankner.corpus.document import OURS, Document, Mention, Span, word_indices
from rerankner.corpus.facts import place_of, with_mentions
from rerankner.corpus.formats import articles, brat, tools
from rerankner.corpus.formats.conll2012 import KEPT_COLUMNS
from rerankner.corpus.formats.format import Capacity
from rerankner.corpus.formats.jsonl import to_json, to_line
from rerankner.corpus.reading.source import LISTED, Notes, as_utf8
from rerankner.corpus.reading.tables import SPREADSHEET_SUFFIXES, without_formulas
from rerankner.corpus.text.segmentation import segment

_CAPACITIES = {
    "brat": brat.BRAT_CAPACITY,
    "bioc": articles.BIOC_CAPACITY,
    "pubtator": articles.PUBTATOR_CAPACITY,
    **dict.fromkeys(("columns", "conll2012", "w2ner"), Capacity()),
    **dict.fromkeys(("label-studio", "doccano"), tools.TOOLS_CAPACITY),
}
_FORMATS = ("documents", *_CAPACITIES)
_BY_SUFFIX = {
    ".jsonl": "documents",
    ".json": "w2ner",
    ".xml": "bioc",
    **dict.fromkeys((".conll", ".tsv", ".iob2", ".iob", ".bio"), "columns"),
}
_Sentence = tuple[list[str], dict[Mention, list[int]]]

# Told of each mention that a format cannot hold, and why.
_Lose = Callable[[Document, Mention, str], None]


def write_corpus(
    documents: Sequence[Document],
    path: Path,
    format: str | None,
    notes: Notes,
    *,
    allow_loss: bool,
    are_predicted: bool = False,
    labels: Sequence[str] | None = None,
) -> str:
    """Returns the format, which the path's suffix gives if it is None. With `labels`, brat gets its configuration."""
    path = user_path(path)
    chained = [mention for document in documents for mention in document.mentions or () if mention.cluster is not None]
    is_conll = chained and path.suffix.lower().endswith("conll")
    format = format_for(path, format or ("conll2012" if is_conll else None))
    losses = Notes()

    def lose(document: Document, mention: Mention, why: str) -> None:
        where = f"{mention.label} {quote(mention.text)}" + (f" in document {document.id}" if document.id else "")
        for record in (losses, notes):
            record.add(f"Mentions that the {format} format cannot hold, because {why}", where, listed=LISTED)

    for mention in chained if format not in ("documents", "conll2012", "label-studio", "doccano") else ():
        for record in (losses, notes):
            record.add(f"Mentions whose cluster the {format} format cannot hold", quote(mention.text))

    if format in _CAPACITIES:
        documents = [_fitted(document, format, lose, notes) for document in documents]

    def refuse_losses() -> None:
        if losses.warnings() and not allow_loss:
            raise InputError(f"{'. '.join(losses.warnings())}. Write .jsonl, or leave them out with --allow-loss.")

    with replacing(path) as draft, trying_to(f"write {path}"):
        if format == "brat":
            write_brat(documents, draft, labels)
            refuse_losses()
        else:
            content = _content(documents, format, path.suffix.lower(), lose, are_predicted)
            refuse_losses()  # first, since what goes into a pipe cannot be taken back
            with draft.open("wb") as file:
                file.writelines(content)
    return format


def _fitted(document: Document, format: str, lose: _Lose, notes: Notes) -> Document:
    """Without what the format cannot hold. Concepts, attributes and relations are left out with only a warning."""
    capacity = _CAPACITIES[format]

    def holds(is_held: bool, kind: str, name: object, count: int = 1) -> bool:
        if not is_held:
            notes.add(f"{kind} that the {format} format cannot hold", f"{place_of(document)}, {quote(name)}", count)
        return is_held

    def fitted(mention: Mention) -> Mention | None:
        if why := capacity.obstacle(mention):
            lose(document, mention, why)
            return None
        if (ids := mention.concepts) and not holds(capacity.concepts(ids), "Concepts", ids[0], len(ids)):
            mention = replace(mention, concepts=None)
        if mention.extra:
            holds(False, "Other keys of mentions", next(iter(mention.extra)))
        if given := mention.attributes:
            kept = {
                name: value
                for name, value in given.items()
                if holds(capacity.attribute(name, value), "Attributes", name, value is not False)
            }
            mention = replace(mention, attributes=kept)
        return mention

    mentions = [*map(fitted, document.mentions or ())]
    if given := document.relations:
        relations = tuple(each for each in given if holds(capacity.relation(each), "Relations", each.label))
        document = replace(document, relations=relations)
    return document if document.mentions is None else with_mentions(document, mentions, notes)


def format_for(path: Path, format: str | None) -> str:
    """Refuses a place that cannot take it."""
    format = format or _BY_SUFFIX.get(path.suffix.lower())
    if format not in _FORMATS:
        hint = suggest(format, _FORMATS) if format else f"The choices are: {', '.join(_FORMATS)}."
        raise InputError(f"Say which format to write to {path}, with --to. {hint}")
    if format == "pubtator" and path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise InputError(f"A spreadsheet would open {path.name}, and could run its text as formulas. Name it .txt.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    with trying_to(f"write {path}"):
        if format == "brat" and path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} is in the way: brat is written to a new or empty folder.")
        if format != "brat" and path.is_dir():
            raise InputError(f"{path} is in the way: {format} is written to a file.")
    return format


def _content(
    documents: Sequence[Document], format: str, suffix: str, lose: _Lose, are_predicted: bool
) -> Iterable[bytes]:
    if format == "documents":
        return map(to_line, documents)
    if format == "label-studio":
        tasks = (to_json(tools.label_studio_task(document, are_predicted)) for document in documents)
        return [b"[\n", b",\n".join(tasks), b"\n]\n"]
    if format == "doccano":
        return (to_json(record) + b"\n" for record in tools.doccano_records(documents))
    if format == "bioc":
        return [articles.bioc_collection(documents).encode()]
    if format == "w2ner":
        return [_w2ner(documents, lose)]
    if format == "pubtator":
        table = articles.pubtator_file(documents)
    else:
        table = _columns(documents, lose) if format == "columns" else _chain_table(documents, lose)
    return [as_utf8(without_formulas(table, suffix) if suffix in SPREADSHEET_SUFFIXES else table)]


def _sentences(document: Document, lose: _Lose) -> Iterator[_Sentence]:
    mentions = sorted(document.mentions or ())
    starts, left = [mention.spans[0][0] for mention in mentions], set(mentions)
    for words in segment(document, mentions):
        near = mentions[bisect_left(starts, words[0][0]) : bisect_right(starts, words[-1][1])]
        found = {mention: indices for mention in near if (indices := word_indices(words, mention))}
        left -= found.keys()
        yield [document.text[start:end] for start, end in words], found
    for mention in sorted(left):
        lose(document, mention, "they reach outside the document's own tokens")


def _w2ner(documents: Sequence[Document], lose: _Lose) -> bytes:
    records = [
        to_json({"sentence": words, "ner": [{"index": found[m], "type": m.label} for m in found]})
        for document in documents
        for words, found in _sentences(document, lose)
    ]
    return b"[\n" + b",\n".join(records) + b"\n]\n"


def _columns(documents: Sequence[Document], lose: _Lose) -> str:
    """IOB2, with as many layers as the deepest nesting needs."""
    tagged = [[(words, _layers(d, len(words), found, lose)) for words, found in _sentences(d, lose)] for d in documents]
    depth = max([1, *(len(layers) for sentences in tagged for _, layers in sentences)])
    marks_documents = any(len(sentences) > 1 for sentences in tagged)
    lines = []
    for sentences in tagged:
        lines += ["-DOCSTART-" + "\tO" * depth, ""] * marks_documents
        for words, layers in sentences:
            layers += [["O"] * len(words)] * (depth - len(layers))
            lines += ["\t".join([" ".join(word.split()), *tags]) for word, *tags in zip(words, *layers, strict=True)]
            lines.append("")
    return "".join(f"{line}\n" for line in lines)


def _layers(document: Document, words: int, found: dict[Mention, list[int]], lose: _Lose) -> list[list[str]]:
    layers: list[list[str]] = []
    for mention, indices in sorted(found.items(), key=lambda item: -len(item[1])):
        if len(indices) != indices[-1] - indices[0] + 1:
            lose(document, mention, "they are discontinuous")
        elif mention.label != " ".join(mention.label.split()):
            lose(document, mention, "of the white space in their label")
        else:
            layer = next((layer for layer in layers if all(layer[index] == "O" for index in indices)), None)
            if layer is None:
                layers.append(layer := ["O"] * words)
            for index in indices:
                layer[index] = f"{'B' if index == indices[0] else 'I'}-{mention.label}"
    return layers


def _chain_table(documents: Sequence[Document], lose: _Lose) -> str:
    """CoNLL-2012 columns, in the shape that the reference scorer reads without a slip."""
    taken: set[tuple[str, int]] = set()
    parts = []
    for number, document in enumerate(documents, start=1):
        name, part = name_and_part(f"document_{number}" if document.id is None else document.id)
        name = re.sub(r"^#|\s", "_", name) or "_"
        if (name, int(part)) in taken:
            raise InputError(f"Two documents are named {name}, part {part}, and a scorer pairs them by name.")
        taken.add((name, int(part)))
        lines = [f"#begin document ({name}); part {part}", *_chain_rows(document, name, part, lose), "#end document"]
        parts.append("".join(f"{line}\n" for line in lines))
    return "".join(parts)


def _chain_rows(document: Document, name: str, part: str, lose: _Lose) -> Iterator[str]:
    """With tabs, since between spaces the reference takes a word such as `(1)` for a mention."""
    sentences = segment(document, () if document.tokens else sorted(document.mentions or ()))
    tokens = [token for sentence in sentences for token in sentence]
    links, kept = _chain_cells(document, tokens, lose), document.extra.get(OURS, {})
    layers = {place: kept[layer] for layer, place in KEPT_COLUMNS.items() if len(kept.get(layer, ())) == len(tokens)}
    index = 0
    for sentence in sentences:
        for position, (start, end) in enumerate(sentence):
            cells = [name, str(int(part)), str(position), document.text[start:end], *"------*", links.get(index, "-")]
            for place, layer in layers.items():
                cells[place] = str(layer[index]) or "-"
            yield "\t".join(" ".join(cell.split()) for cell in cells)
            index += 1
        yield ""


def _chain_cells(document: Document, tokens: Sequence[Span], lose: _Lose) -> dict[int, str]:
    cells: dict[int, list[str]] = defaultdict(list)
    for number, chain in enumerate(chains(document.mentions or ())):
        open_until: list[int] = []
        for mention in sorted(chain, key=lambda each: (each.spans[0][0], -each.spans[-1][1])):
            if mention.cluster is None and mention.label != LABEL:
                lose(document, mention, "they are entities, in no chain")
            elif len(mention.spans) > 1:
                lose(document, mention, "they are discontinuous")
            elif not (words := word_indices(tokens, mention)):
                lose(document, mention, "they reach outside the document's own tokens")
            elif len(words) == 1:
                cells[words[0]].append(f"({number})")
            elif any(words[0] <= end < words[-1] for end in open_until):
                lose(document, mention, "they cross another mention of their chain")
            else:
                open_until = [end for end in open_until if end >= words[0]] + [words[-1]]
                cells[words[0]].append(f"({number}")
                cells[words[-1]].append(f"{number})")
    return {index: "|".join(marks) for index, marks in cells.items()}
