"""Each arm's predictions as a table, a sentence to a row, for MLflow to show side by side."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.text.segmentation import Segmenter

MOST_ROWS = 500

Row = dict[str, str]


def prediction_tables(
    gold: Sequence[Document], predicted: Mapping[str, Sequence[Document]], segmenter: Segmenter
) -> dict[str, list[Row]]:
    """By arm, with the same sentences in each: first those on which the arms differ, and then those that are wrong."""
    sentences = []
    for number, (document, *answers) in enumerate(zip(gold, *predicted.values(), strict=True), start=1):
        spans = [(words[0][0], words[-1][1]) for words in map(list, segmenter.sentences(document)) if words]
        found = zip(spans, *(_by_sentence(each, spans) for each in (document, *answers)), strict=True)
        for place, ((start, end), *mentions) in enumerate(found, start=1):
            # MLflow joins the tables on this, and shows only the first of equal rows.
            sentences.append((f"{number}.{place}  {document.text[start:end]}", *mentions))
    sentences.sort(key=lambda row: (len(set(row[2:])) == 1, len(set(row[1:])) == 1))
    return {  # MLflow's interface starts by comparing the second column
        arm: [
            {"sentence": text, "predicted": got[index], "gold": wanted} for text, wanted, *got in sentences[:MOST_ROWS]
        ]
        for index, arm in enumerate(predicted)
    }


def _by_sentence(document: Document, spans: Sequence[Span]) -> list[str]:
    starts, inside = [start for start, _ in spans], [list[Mention]() for _ in spans]
    for mention in sorted(document.mentions or ()) if spans else ():
        inside[max(0, bisect_right(starts, mention.spans[0][0]) - 1)].append(mention)
    return [
        "; ".join(f"{' … '.join(document.text[a:b] for a, b in m.spans)} ({title(m)})" for m in mentions) or "(none)"
        for mentions in inside
    ]
