"""A line of words with a line of mentions under it, such as `0,1 ADR|3,3,6,7 ADR`.

Dai et al.'s ends are inclusive and Shibuya and Hovy's exclusive, in files that look alike. StatNLP's are
exclusive, with a line of part-of-speech tags between the two.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from sys import intern
from typing import NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, once_a_source

_MENTION = r"[0-9]{1,6},[0-9]{1,6}(?:,[0-9]{1,6},[0-9]{1,6})* [^\s|]+"
_MENTIONS = re.compile(rf"{_MENTION}(?:\|{_MENTION})*")
_INDEX_BYTES = 40  # of a number in a list
_DOCUMENT = re.compile(r"Document: (\S+)")


class _Block(NamedTuple):
    document: str | None
    words: list[str]
    line: int  # of the mentions
    mentions: list[tuple[list[tuple[int, int]], str]]


def _lines_above_mentions(source: Source) -> int | None:
    """One in the two look-alike formats, and two in StatNLP's."""
    above = 0
    for line in map(str.strip, source.head_lines):
        if above and _MENTIONS.fullmatch(line):
            return above
        above = above + (not _DOCUMENT.fullmatch(line)) if line else 0
    return None


def _blocks(source: Source, tagged: bool) -> Iterator[_Block]:
    numbered = ((number, line.strip()) for number, line in source.lines())
    document = None
    for filled, group in groupby(numbered, key=lambda pair: bool(pair[1])):
        lines = list(group) if filled else []
        heading = _DOCUMENT.fullmatch(lines[0][1]) if lines else None
        if heading and not (lines[1:] and _MENTIONS.fullmatch(lines[1][1])):
            document, lines = heading[1], lines[1:]
        if not lines:
            continue
        words, rest = lines[0][1].split(), lines[1 + tagged :]
        if tagged and (len(lines) < 2 or _MENTIONS.fullmatch(lines[1][1])):
            raise source.error(lines[0][0] + 1, "expected a line of part-of-speech tags under the words.")
        number, mentions = rest[0] if rest else (lines[-1][0] + 1, "")
        if mentions and not _MENTIONS.fullmatch(mentions):
            raise source.unexpected(number, "mentions such as '0,1 PER|4,6 ORG'", mentions)
        if rest[1:]:
            raise source.error(rest[1][0], "expected a blank line after a sentence's mentions.")
        parsed = []
        for offsets, label in (mention.split() for mention in mentions.split("|") if mention):
            integers = [int(offset) for offset in offsets.split(",")]
            parsed.append((list(zip(integers[::2], integers[1::2], strict=True)), label))
        yield _Block(document, words, number, parsed)


def _read(source: Source, options: ReadOptions, *, inclusive: bool, tagged: bool = False) -> Iterator[Document]:
    for block in _blocks(source, tagged):
        mentions: list[tuple[Sequence[int], str]] = []
        for pairs, label in block.mentions:
            if not all(start < end + inclusive <= len(block.words) for start, end in pairs):
                ends = "inclusive" if inclusive else "exclusive"
                raise source.error(block.line, f"{pairs} does not fit {len(block.words)} words with {ends} ends.")
            fragments = [range(start, end + inclusive) for start, end in pairs]
            if len(fragments) > 1:
                source.count_characters(_INDEX_BYTES * sum(map(len, fragments)))
            mentions.append((fragments[0] if len(fragments) == 1 else [*chain(*fragments)], intern(label)))
        document = document_of_words([TokenisedSentence(block.words, mentions)], None, source.counted)
        yield replace(document, extra={"document": block.document}) if block.document else document


@once_a_source
def _proven(source: Source) -> str | None:
    """Only an inclusive end can equal its start, and only an exclusive one the sentence's length."""
    if _lines_above_mentions(source) != 1:
        return None
    ends = {
        "dai" if start == end else "shibuya" if end == len(block.words) else "either"
        for block in _blocks(source, False)
        for pairs, _ in block.mentions
        for start, end in pairs
    }
    return next((name for name in ("dai", "shibuya") if name in ends), "either")


def _refuse(source: Source, options: ReadOptions) -> Iterator[Document]:
    raise InputError(
        f"{source.name} does not show whether its mentions' ends are inclusive or exclusive. Set the format "
        "(--format, or data.format) to dai for inclusive ends, or to shibuya for exclusive ones."
    )


DAI = Format("dai", lambda source: _proven(source) == "dai", partial(_read, inclusive=True))
SHIBUYA = Format("shibuya", lambda source: _proven(source) == "shibuya", partial(_read, inclusive=False))
DAI_OR_SHIBUYA = Format("dai or shibuya", lambda source: _proven(source) == "either", _refuse)
STATNLP = Format(
    "statnlp", lambda source: _lines_above_mentions(source) == 2, partial(_read, inclusive=False, tagged=True)
)
