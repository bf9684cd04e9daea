"""`predict --table`: each text, with what was found in it."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Column, Table

from rerankner._errors import visible
from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention
from rerankner.reports.wording import attribute_words, concept_words, fragments, percent, relation_words

_out = Console(markup=False, highlight=False, emoji=False)


def print_mentions(documents: Iterable[Document]) -> None:
    for document in documents:
        text = document.text
        _out.print(_shown(text), style="bold", soft_wrap=True)
        mentions = [
            (title(each), fragments(each.spans, text), percent(each.confidence), _facts(each))
            for each in document.mentions or ()
        ]
        _out.print(_table(mentions) if mentions else "  (no mentions)")
        if relations := [(r.label, f"{r.head} -> {r.tail}", r.confidence) for r in relation_words(document)]:
            _out.print(_table(relations))
        for _, readings in groupby(document.readings or (), key=lambda reading: reading.sentence):
            _out.print("  Readings of a sentence:", style="dim")
            for reading in readings:
                found = "; ".join(f"{fragments(each.spans, text)} ({title(each)})" for each in reading.mentions)
                _out.print(f"  {reading.probability:6.1%}  {_shown(found) or '(no mentions)'}", soft_wrap=True)


def _facts(mention: Mention) -> str:
    return ", ".join(filter(None, [concept_words(mention), attribute_words(mention)]))


def _table(rows: Sequence[Sequence[str]]) -> Table:
    """Without its empty columns. What is too wide is folded, since a part of an id would be another id."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    table = Table(*(Column(overflow="fold") for _ in columns), box=None, show_header=False, padding=(0, 0, 0, 2))
    for row in zip(*columns, strict=True):
        table.add_row(*map(_shown, row))
    return table


def _shown(text: str) -> str:
    return visible(re.sub(r"\s", " ", text))
