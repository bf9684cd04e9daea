"""ShARe's pipe-delimited annotations, which name the report that holds their text.

2013: `report.txt||Disease_Disorder||CUI||start||end[||start||end]`.
2014: `report.txt|start-end[,start-end]|CUI|attributes...`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import NOT_MODELLED, Source
from rerankner.corpus.text.offsets import Annotation, place_mentions

_LINE_2013 = re.compile(r"([^|]+)\|\|([^|]+)\|\|[^|]*((?:\|\|[0-9]{1,12}\|\|[0-9]{1,12})+)\|*")
_LINE_2014 = re.compile(r"([^|]+)\|([0-9]{1,12}-[0-9]{1,12}(?:, ?[0-9]{1,12}-[0-9]{1,12})*)(?:\|[^|]*(\|.*)?)?")
_LABEL_2014 = "Disease_Disorder"  # the only kind, which that year's files leave unnamed
_SUFFIX = re.compile(r"\.pipe(\.txt)?$", re.IGNORECASE)


def recognises(source: Source) -> bool:
    first = source.head.partition("\n")[0].partition("\r")[0].strip()
    return bool(_SUFFIX.search(source.file_name) or _LINE_2013.fullmatch(first) or _LINE_2014.fullmatch(first))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    reports: dict[str, list[Annotation]] = defaultdict(list)
    for number, line in source.lines():
        if old := _LINE_2013.fullmatch(line.strip()):
            report, label, offsets = old.groups()
        elif new := _LINE_2014.fullmatch(line.strip()):
            report, label, offsets = new[1], _LABEL_2014, new[2]
            source.note(number, NOT_MODELLED, bool(new[3]))
        elif line.strip():
            raise source.error(
                number, f"expected 'report||Label||CUI||start||end' or 'report|start-end|CUI', but found {quote(line)}."
            )
        else:
            continue
        integers = [int(offset) for offset in re.findall("[0-9]+", offsets)]
        reports[report].append(Annotation(number, label, list(zip(integers[::2], integers[1::2], strict=True))))
    for report, annotations in (reports or {_SUFFIX.sub("", source.file_name): []}).items():
        stem = re.sub(r"\.te?xt$", "", report)
        text = source.companion(f"{stem}.txt", f"{stem}.text").text
        yield Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))


SHARE = Format("share", recognises, read, text_suffixes=(".txt", ".text"))
