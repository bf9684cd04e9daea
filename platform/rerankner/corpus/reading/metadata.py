"""A table that lies beside text files, and has a row about each."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping

from rerankner._errors import quote
from rerankner.corpus.reading.records import Record, holds_records, records
from rerankner.corpus.reading.source import Source, Where
from rerankner.corpus.reading.tables import Heading, corpus_records, find_heading, first_rows


def about_texts(table: Source, paths: Iterable[str]) -> dict[str, Record]:
    """Each text's row. The column that names the most texts is the key, with or without their folders and suffixes."""
    spellings = _spellings(paths)

    def named(cell: object) -> str | None:
        return spellings.get(str(cell).strip().replace("\\", "/").removeprefix("./").casefold())

    def fits(heading: Heading) -> bool:
        is_heading = sum(map(bool, heading.names)) > 1 and not any(map(named, heading.names))
        return is_heading and any(any(map(named, row)) for row in first_rows(table, heading))

    rows: list[tuple[Where, Record]] = []
    if holds_records(table):
        rows += records(table)
    elif heading := find_heading(table, fits):
        rows += corpus_records(table, heading)
    found = Counter(
        key for key, path in dict.fromkeys((key, named(row[key])) for _, row in rows for key in row) if path
    )
    if not found:
        table.notes.add("Tables beside the texts that name none of them, passed over", table.name)
        return {}
    key, about = found.most_common(1)[0][0], dict[str, Record]()
    for where, row in rows:
        if (path := named(row.get(key))) is None:
            table.notes.add(
                "Rows of metadata that name no text, passed over", f"{table.place(where)}, {quote(row.get(key))}"
            )
        elif about.setdefault(path, row) != row:
            table.note(where, "Further rows of metadata for one text, passed over")
    return about


def _spellings(paths: Iterable[str]) -> Mapping[str, str | None]:
    """None for a name that several files have."""
    whole: dict[str, str | None] = {}
    short: dict[str, str | None] = {}
    for path in paths:
        name = posixpath.basename(path)
        for table, full in ((whole, path.casefold()), (short, name.casefold())):
            for spelling in {full, posixpath.splitext(full.removesuffix(".gz"))[0]}:
                table[spelling] = None if spelling in table else path
    return short | whole
