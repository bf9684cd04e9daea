"""One layer of tags as mentions: IO, IOB1, IOB2, BIOES, BILOU and BMES."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rerankner._errors import quote
from rerankner.corpus.reading.source import Source, Where

_TAG = re.compile(r"O|[BI]|[BIMELSU][-_]\S.*")
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_UNNAMED = "Entity"  # the label for plain B and I


def is_tag(value: str) -> bool:
    return _TAG.fullmatch(value) is not None


def layer_mentions(
    source: Source, tags: Sequence[str], places: Sequence[Where], sentences: Iterable[tuple[int, int]]
) -> Iterator[list[tuple[Sequence[int], str]]]:
    """Each sentence's mentions, from all the words' tags and places. Broken sequences are read as conlleval does.

    A sentence is the index of its first word and of the next one's.
    """
    distinct = dict.fromkeys(tags)
    bare = not any(tag != "O" and (is_tag(tag) or tag[1:2] == "-") for tag in distinct)  # IO written as PER, PER, O
    meanings = {}
    for tag in distinct:
        if (meaning := _parse(tag, bare)) is None:
            problem = f"expected a tag such as O, B-PER or I-PER, but found {quote(tag)}."
            raise source.error(places[tags.index(tag)], problem)
        meanings[tag] = meaning
    return _mentions(source, [*map(meanings.__getitem__, tags)], places, sentences)


def _mentions(
    source: Source, meanings: Sequence[tuple[str, str]], places: Sequence[Where], sentences: Iterable[tuple[int, int]]
) -> Iterator[list[tuple[Sequence[int], str]]]:
    closes = any(role in "ES" for role, _ in set(meanings))
    opened_by_b = 0
    opened_inside: list[int] = []
    unclosed: list[int] = []
    for start, stop in sentences:
        mentions: list[tuple[Sequence[int], str]] = []
        open_label, first = None, 0
        for index, (role, label) in enumerate(meanings[start:stop]):
            if label == open_label and role in "IE":
                mentions[-1] = (range(first, index + 1), label)
            else:
                if closes and open_label is not None:
                    unclosed.append(start + index)
                if role != "O":
                    first = index
                    mentions.append((range(index, index + 1), label))
                    if role in "BS":
                        opened_by_b += 1
                    else:
                        opened_inside.append(start + index)
            open_label = label if role in "BI" else None
        if closes and open_label is not None:
            unclosed.append(stop - 1)
        yield mentions
    # In IO and IOB1 it is normal for I to open a mention.
    if repaired := unclosed + (opened_inside if opened_by_b >= len(opened_inside) else []):
        kind = "Tag sequences repaired (a mention with no opening or closing tag)"
        source.note(places[repaired[0]], kind, len(repaired))


def _parse(tag: str, bare: bool) -> tuple[str, str] | None:
    if tag == "O":
        return "O", ""
    if bare and tag[:1].isalpha() and tag != "o":
        return "I", tag
    return (_ROLES[tag[0]], tag[2:] or _UNNAMED) if is_tag(tag) else None
