"""A text on each line, with its mentions marked inside it. Marks may nest.

`[Ada](PER)`, Rasa's `[Ada]{"entity": "PER"}`, `<PER>Ada</PER>`, MUC's `<ENAMEX TYPE="PER">Ada</ENAMEX>`, and
OpenNLP's `<START:PER> Ada <END>`.
"""

import re
from collections.abc import Iterator

from rerankner._errors import quote
from rerankner.corpus.document import Document, mention_in
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.word_columns import looks_tagged
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables.delimited import corpus_records, find_heading

_LABEL = r"[^\W\d_][\w .&-]{0,80}+"
# Rasa puts a mention's normal form after a colon. A link's address is no label.
_CLOSING = (
    rf"\]\((?P<label>{_LABEL})(?::[^/()]{{0,200}}+)?\)"
    rf'|\]\{{[^{{}}]{{0,200}}?"entity": *"(?P<entity>{_LABEL})"[^{{}}]{{0,200}}+\}}'
)
_BRACKETS = re.compile(rf"(?P<opening>\[)|{_CLOSING}|(?P<plain>\])")
_ELEMENTS = re.compile(
    rf'(?P<opening><START:(?P<start>{_LABEL})> ?|<\w+ (?i:type)="(?P<type>{_LABEL})"[^<>]{{0,200}}+>'
    r"|<(?!END>)(?P<name>[A-Z][\w.-]*+)>)| ?<END>|</[A-Z][\w.-]*+>"
)
_HAS_BRACKETS = re.compile(rf"\[[^\[\]\n]++(?:{_CLOSING})")
_HAS_ELEMENTS = re.compile(r"<(?:START:|[A-Z])[^<>\n]*+>[^<>\n]++(?:<END>|</[A-Z][\w.-]*+>)")
_TEXT = re.compile("texts?|sentences?|utterances?")
_RASA = re.compile(r"(?:## |- )(intent|synonym|regex|lookup):")


def recognises(source: Source) -> bool:
    has_marks = _HAS_BRACKETS.search(source.head) or _HAS_ELEMENTS.search(source.head)
    rows = (line.split() for line in source.head_lines if line.strip())
    return bool(has_marks) and not source.head.startswith("<?xml") and not looks_tagged([*rows])


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    marks = _ELEMENTS if _HAS_ELEMENTS.search(source.head) and not _HAS_BRACKETS.search(source.head) else _BRACKETS
    for number, line in _texts(source):
        yield _document(source, number, line, marks)


def _texts(source: Source) -> Iterator[tuple[int, str]]:
    """In a table, those are the cells of one column, and in Rasa's files the bullets under an intent."""
    if heading := find_heading(source, lambda each: each.line == 1 and each.columns(_TEXT)):
        column = heading.names[heading.columns(_TEXT)[0]]
        yield from ((number, row[column]) for number, row in corpus_records(source, heading))
        return
    is_rasa, section = any(map(_RASA.match, source.head_lines)), None
    for number, line in source.lines():
        if is_rasa and (opening := _RASA.match(line)):
            section = opening[1]
        elif is_rasa and section == "intent" and (bullet := re.match(r"\s*[-*]\s+(.*\S)", line)):
            yield number, bullet[1]
        elif not is_rasa and line.strip():
            yield number, line.strip()


def _document(source: Source, number: int, line: str, marks: re.Pattern[str]) -> Document:
    opened: list[re.Match[str]] = []
    pairs = []
    for mark in marks.finditer(line):
        if mark["opening"]:
            opened.append(mark)
        elif mark.lastgroup == "plain":  # brackets that belong to the text
            del opened[-1:]
        elif opened:
            pairs.append((opened.pop(), mark))
        else:
            raise source.error(number, f"{quote(mark[0])} closes no mention.")
    if opened and marks is _ELEMENTS:
        raise source.error(number, f"{quote(opened[0][0])} is not closed on its line.")

    parts, offsets, position, length = [], {}, 0, 0
    for start, end in sorted(mark.span() for pair in pairs for mark in pair):
        parts.append(line[position:start])
        offsets[start] = length = length + start - position
        position = end
    text, mentions = "".join(parts) + line[position:], []
    for opening, closing in pairs:
        named = opening.groupdict() | {key: value for key, value in closing.groupdict().items() if value}
        label = next(value for key, value in named.items() if value and key != "opening")
        span = (offsets[opening.start()], offsets[closing.start()])
        source.count_characters(span[1] - span[0])
        if not (mention := mention_in(text, [span], label.strip())).spans:
            raise source.error(number, f"a mention of {label} has no text.")
        mentions.append(mention)
    return Document(text=text, mentions=tuple(mentions))


MARKED_TEXT = Format("marked-text", recognises, read)
