"""brat's standoff: X.txt with the text, and X.ann with lines such as `T1 ⇥ ADR 0 4;15 18 ⇥ left arm`."""

import re
from collections.abc import Iterator

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import NOT_MODELLED, Source
from rerankner.corpus.text.offsets import Annotation, place_mentions

_MENTION = re.compile(r"T\S*\s+(\S+)\s+([0-9]{1,12} +[0-9]{1,12}(?: *; *[0-9]{1,12} +[0-9]{1,12})*)(?:[ \t](.*))?")
_OTHER = re.compile(r"(?:[EARM]\S*[0-9]\S*|\*)\s+\S")
_REMARK = re.compile(r"(?:N\S*[0-9]\S*\s+Reference\s|#)")


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    stem = source.file_name.rpartition(".")[0]
    text = source.companion(f"{stem}.txt").text
    annotations: list[Annotation] = []
    for number, line in source.lines():
        if mention := _MENTION.fullmatch(line):
            spans = [(int(start), int(end)) for start, end in map(str.split, mention[2].split(";"))]
            annotations.append(Annotation(number, mention[1], spans, (mention[3] or "").strip() or None))
        elif _OTHER.match(line):
            source.note(number, NOT_MODELLED)
        elif not line.strip() or _REMARK.match(line):
            continue
        elif annotations and (last := annotations[-1]).quoted and _goes_on(text, last, line):
            annotations[-1] = last._replace(quoted=f"{last.quoted} {line}")
        else:
            raise source.error(number, f"expected a line such as 'T1<tab>Label 0 4<tab>text', but found {quote(line)}.")
    yield Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))


def _goes_on(text: str, annotation: Annotation, line: str) -> bool:
    """Some converters quote a mention with its line ends."""
    start, end = annotation.spans[0][0], annotation.spans[-1][1]
    return line.strip() in text[start : end + len(line) + 2].partition("\n")[2]


BRAT = Format("brat", lambda source: source.file_name.lower().endswith(".ann"), read, text_suffixes=(".txt",))
