"""Writes coreference as CoNLL-2012 columns, in the shape that the reference scorer reads without a slip."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from rerankner._errors import InputError
from rerankner.corpus.chains import LABEL, chains, name_and_part
from rerankner.corpus.document import OURS, Document, Mention, Span, word_indices
from rerankner.corpus.formats.conll2012 import LAYERS
from rerankner.corpus.text.segmentation import segment

# Told of each mention that a format cannot hold, and why.
Lose = Callable[[Document, Mention, str], None]


def chain_table(documents: Sequence[Document], lose: Lose) -> str:
    taken: set[tuple[str, int]] = set()
    parts = []
    for number, document in enumerate(documents, start=1):
        name, part = name_and_part(f"document_{number}" if document.id is None else document.id)
        name = re.sub(r"^#|\s", "_", name) or "_"
        if (name, int(part)) in taken:
            raise InputError(f"Two documents are named {name}, part {part}, and a scorer pairs them by name.")
        taken.add((name, int(part)))
        lines = [f"#begin document ({name}); part {part}", *_rows(document, name, part, lose), "#end document"]
        parts.append("".join(f"{line}\n" for line in lines))
    return "".join(parts)


def _rows(document: Document, name: str, part: str, lose: Lose) -> Iterator[str]:
    """With tabs, since between spaces the reference takes a word such as `(1)` for a mention."""
    sentences = segment(document, () if document.tokens else sorted(document.mentions or ()))
    tokens = [token for sentence in sentences for token in sentence]
    links, kept = _links(document, tokens, lose), document.extra.get(OURS, {})
    layers = {place: kept[layer] for layer, place in LAYERS.items() if len(kept.get(layer, ())) == len(tokens)}
    index = 0
    for sentence in sentences:
        for position, (start, end) in enumerate(sentence):
            cells = [name, str(int(part)), str(position), document.text[start:end], *"------*", links.get(index, "-")]
            for place, layer in layers.items():
                cells[place] = str(layer[index]) or "-"
            yield "\t".join(" ".join(cell.split()) for cell in cells)
            index += 1
        yield ""


def _links(document: Document, tokens: Sequence[Span], lose: Lose) -> dict[int, str]:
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
