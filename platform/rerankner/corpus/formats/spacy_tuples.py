"""spaCy's training pairs, `(text, {"entities": [(start, end, label)]})`: as JSON, or as Python writes them.

NER Annotator exports the same, as `{"classes": [...], "annotations": [pairs]}`.
"""

import re
from collections.abc import Iterator
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.spans import annotated, gold_entries
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import field, first_keys, json_values, records
from rerankner.corpus.reading.source import Source, Where, text_problem
from rerankner.corpus.reading.tables.cells import literal

_JSON_ARRAY = re.compile(r'\[\s*(?:null,\s*)*+\[\s*"')
_JSON_LINES = re.compile(r'\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*[{\[]')
_PYTHON = re.compile(r"""(?:#[^\r\n]*\s*)*+(?:\w+ *= *)?(\[)\s*[(\[]\s*['"]""")


def _is_wrapped(source: Source) -> bool:
    return {"annotations"} <= (keys := first_keys(source)) and ("classes" in keys or len(keys) == 1)


def _pairs(source: Source) -> Iterator[tuple[Where, object]]:
    if _is_wrapped(source):
        pairs = [p for where, record in records(source) for p in field(source, where, record, "annotations", list)]
    elif not _JSON_ARRAY.match(source.head) and (code := _PYTHON.match(text := source.text.lstrip())):
        try:
            pairs = literal(text[code.start(1) :].rstrip())
        except ValueError as error:
            raise source.error("its list", f"{error}.") from None
    else:
        return json_values(source, is_lines=bool(_JSON_LINES.match(source.head)))
    return ((f"pair {number}", pair) for number, pair in enumerate(pairs, start=1))


def _texts(source: Source, options: ReadOptions) -> Iterator[tuple[Where, Document, list[Any]]]:
    for where, pair in _pairs(source):
        match pair:
            case None:  # NER Annotator's mark for a text that was skipped
                source.note(where, "Texts with no annotation, skipped")
            case [str(text), {"entities": list(entries)} | {"spans": {"sc": list(entries)}} | list(entries)]:
                if problem := text_problem(text):
                    raise source.error(where, f"the text {problem}.")
                if (kept := gold_entries(source, where, entries, options)) is not None:
                    yield where, Document(text=text), kept
            case _:
                raise source.error(where, f'expected [text, {{"entities": [...]}}], but found {quote(pair)}.')


def recognises(source: Source) -> bool:
    return any(start.match(source.head) for start in (_JSON_ARRAY, _JSON_LINES, _PYTHON)) or _is_wrapped(source)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    return annotated(source, _texts(source, options), options)


SPACY_TUPLES = Format("spacy-tuples", recognises, read)
