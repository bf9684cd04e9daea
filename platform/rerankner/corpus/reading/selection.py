"""Narrows a corpus to some of its documents, or some of its labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.document import Document
from rerankner.corpus.reading.files import read_file
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Notes, Source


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


def relabel(documents: list[Document], options: ReadOptions, location: str, notes: Notes) -> list[Document]:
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
