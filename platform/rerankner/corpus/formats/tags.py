"""One layer of tags as mentions: IO, IOB1, IOB2, BIOES, BILOU and BMES."""

import re
from collections.abc import Sequence

from rerankner._errors import quote
from rerankner.corpus.reading.source import Source, Where

_TAG = re.compile(r"O|[BI]|[BIMELSU][-_]\S.*")
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_UNNAMED = "Entity"  # the label for plain B and I


def is_tag(value: str) -> bool:
    return _TAG.fullmatch(value) is not None


def layer_mentions(
    source: Source, sentences: Sequence[Sequence[tuple[Where, str]]]
) -> list[list[tuple[Sequence[int], str]]]:
    """Each sentence's mentions, from its (line, tag) pairs. Broken sequences are read as conlleval does."""
    tags = {tag for sentence in sentences for _, tag in sentence} - {"O"}
    bare = not any(is_tag(tag) or tag[1:2] == "-" for tag in tags)  # IO written as PER, PER, O
    closes = not bare and any(_ROLES.get(tag[:1]) in ("E", "S") for tag in tags)
    found: list[list[tuple[Sequence[int], str]]] = []
    opened_by_b = 0
    opened_inside: list[Where] = []
    unclosed: list[Where] = []
    for sentence in sentences:
        mentions: list[tuple[list[int], str]] = []
        open_label = None
        for index, (line, tag) in enumerate([*sentence, (sentence[-1][0], "O")]):
            role, label = _parse(source, line, tag, bare)
            if role in "IE" and label == open_label:
                mentions[-1][0].append(index)
            else:
                if closes and open_label is not None:
                    unclosed.append(line)
                if role != "O":
                    mentions.append(([index], label))
                    opened_by_b += role in "BS"
                    opened_inside += [line] * (role in "IE")
            open_label = label if role in "BI" else None
        found.append(list(mentions))
    # In IO and IOB1 it is normal for I to open a mention.
    for line in [*unclosed, *(opened_inside if opened_by_b >= len(opened_inside) else ())]:
        source.note(line, "Tag sequences repaired (a mention with no opening or closing tag)")
    return found


def _parse(source: Source, line: Where, tag: str, bare: bool) -> tuple[str, str]:
    if tag == "O":
        return "O", ""
    if bare and tag[:1].isalpha() and tag != "o":
        return "I", tag
    if not is_tag(tag):
        raise source.error(line, f"expected a tag such as O, B-PER or I-PER, but found {quote(tag)}.")
    return _ROLES[tag[0]], tag[2:] or _UNNAMED
