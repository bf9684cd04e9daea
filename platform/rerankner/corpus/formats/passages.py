"""A text that comes as passages at stated offsets."""

from collections.abc import Iterable

from rerankner.corpus.reading.source import Source, Where

_MAX_GAP = 10_000


def text_of_passages(source: Source, passages: Iterable[tuple[Where, int, str]]) -> str:
    """A gap between two is filled with a line end and spaces."""
    parts: list[str] = []
    length = 0
    for where, offset, content in passages:
        if not 0 <= offset - length <= _MAX_GAP:
            raise source.error(where, f"the passage starts at {offset}, but the text before it ends at {length}.")
        source.count_characters(offset - length)
        parts += ["\n".ljust(offset - length) if offset > length else "", content]
        length = offset + len(content)
    return "".join(parts)
