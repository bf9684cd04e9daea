"""Which columns of a table with a word a row hold the words, the layers of tags and the sentences' numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.formats.tags import CHUNKS, are_numbers, are_syntax, are_tags, is_tag
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

MAX_COLUMNS = 1000
TWO_FILES = "Or give the gold and the predictions as two files."

_Rows = Sequence[Sequence[str]]

_NOT_GOLD = re.compile(r"pred|guess|model|system|auto|prev|next")

_Mentions = Sequence[tuple[Sequence[int], str]]

LAYERS = "layers of mentions"

_NESTED_SHARE = 0.9


class Columns(NamedTuple):
    """Counted from 0."""

    word: int
    layers: Sequence[int]


def values_by_column(rows: _Rows) -> list[Counter[str]]:
    """Of the columns that most rows have."""
    values, total, narrowest = [], len(rows), min(map(len, rows), default=0)
    for column in range(MAX_COLUMNS + 1):
        rows = rows if column < narrowest else [cells for cells in rows if column < len(cells)]
        if 2 * len(rows) <= total:
            break
        values.append(Counter(map(itemgetter(column), rows)))
    return values


def looks_tagged(rows: _Rows) -> bool:
    """Whether there are words, and beside them tags or tags' numbers, of which one is for O and so is common."""
    if len(values := values_by_column(rows)) < 2 or len(rows) < 3:  # a line of prose has words such as I and other
        return len(values) == 2 and _are_usual(values[1], rows)
    is_numbered = are_numbers(values[-1]) and 5 * max(values[-1].values()) >= 2 * len(rows)
    is_tagged = any(are_tags(each) for each in values if len(each) > 1 or "O" in each)
    return is_tagged or _are_usual(values[-1], rows) or (is_numbered and not all(map(are_numbers, values)))


def choose_columns(
    source: Source,
    line: int,
    rows: _Rows,
    options: ReadOptions,
    word: int | None = None,
    named: Sequence[int] = (),
    headings: Sequence[str] = (),
) -> Columns:
    """By the settings, and else by what the columns hold. Headings may have named the `word` and the tags' columns."""
    if len(values := values_by_column(rows)) > MAX_COLUMNS:
        raise source.error(line, f"the table is over the limit of {MAX_COLUMNS:,} columns.")
    word = options.word_column - 1 if options.word_column else word
    layers = [column - 1 for column in options.tag_columns or ()]
    # Tags follow their word in nearly all files, and a word such as I looks like one.
    after = range(0 if named else 1 if word is None else word + 1, len(values))
    tagged = layers or [c for c in after if c != word and are_tags(values[c])]
    tagged = tagged or [c for c in range(len(values)) if c not in (*after, word) and are_tags(values[c])]
    if word is None:
        word = _word_column(rows, values, tagged or [len(values) - 1])
    if not layers:
        layers = _tag_columns(source, rows, values, word, tagged, named, headings, options)
    if not layers:
        raise source.error(line, "no column holds tags such as O and B-PER. Name one in `tag_columns`.")
    if options.columns_hold in ("gold", "predictions"):
        if len(layers) != 2:
            raise source.error(line, f"expected a column of gold tags and one of predicted tags. {TWO_FILES}")
        layers = [layers[options.columns_hold == "predictions"]]
    if layers[1:]:
        source.notes.detect(LAYERS)
    source.notes.detect(f"words in column {word + 1}")
    source.notes.detect(f"tags in column {' and '.join(str(layer + 1) for layer in sorted(layers))}")
    return Columns(word, layers)


def _tag_columns(
    source: Source,
    rows: _Rows,
    values: Sequence[Counter[str]],
    word: int,
    tagged: list[int],
    named: Sequence[int],
    headings: Sequence[str],
    options: ReadOptions,
) -> list[int]:
    tagged = _without_chunks(source, values, word, tagged, bool(headings))
    usual = [column for column in tagged if _are_usual(values[column], rows)]
    numbered = [column for column in range(word + 1, len(values)) if are_numbers(values[column])]
    numbered = numbered[-2:] if _have_one_outside([values[column] for column in numbered[-2:]]) else numbered[-1:]
    predicted = {column for column, heading in enumerate(headings) if _NOT_GOLD.search(heading)}
    answers = [column for column in tagged if column in usual or len(values[column]) > 1] or numbered
    if options.columns_hold in ("gold", "predictions"):
        return sorted(answers[-2:], key=predicted.__contains__)
    if options.columns_hold == "one answer" and answers[1:]:
        raise _two_answers(source, *answers[-2:])

    gold = [column for column in usual if column not in predicted]
    layers = [column for column in named if column in tagged] or gold or usual or [*tagged] or [*named] or numbered
    for column in sorted(set(tagged) - set(layers)):
        if column not in predicted and _is_a_layer(rows, column, layers[0], column in usual):
            layers.append(column)
        elif len(values[column]) > 1:
            source.note(f"column {column + 1}", "Columns of tags that are not read (see `tag_columns`)")
    return layers


def sentence_starts(rows: _Rows, columns: Columns) -> list[int]:
    """For a table with no blank rows: where an id changes, or else where the words' numbers start again."""
    found = [0]
    for column in sorted(set(range(min(map(len, rows)))) - {columns.word, *columns.layers}):
        cells = [*map(itemgetter(column), rows)]
        first = {cell: index for index, cell in reversed([*enumerate(cells)]) if cell}
        if _is_steady(cells) and all(c[-1].isdecimal() for c in first) and len(first) == _runs([*filter(None, cells)]):
            found = max(found, sorted({0, *first.values()}), key=len)
        elif cells[:2] in (["0", "1"], ["1", "2"]) and column < columns.word:
            found = max(found, [index for index, cell in enumerate(cells) if cell == cells[0]], key=len)
    return found


def _word_column(rows: _Rows, values: Sequence[Counter[str]], tagged: Sequence[int]) -> int:
    """The first that holds neither parts of speech, nor ids of the words, their sentences or their documents."""
    others = [column for column in range(len(values)) if column not in tagged] or [0]
    before = [column for column in others if column < tagged[0]]
    others = before if not all(are_numbers(values[column]) for column in before) else others
    for column, following in pairwise(others):
        ids = sum(count for value, count in values[column].items() if not value or value[-1].isdecimal())
        is_index = 10 * ids > 9 * len(rows) or _is_steady([cells[column : column + 1] for cells in rows[:1000]])
        if are_syntax(values[following]) or not (is_index or are_syntax(values[column])):
            return column
    return others[-1]


def _are_usual(values: Counter[str], rows: _Rows) -> bool:
    return 2 * sum(count for value, count in values.items() if is_tag(value)) > len(rows)


def _have_one_outside(values: Sequence[Counter[str]]) -> bool:
    """Whether the same number is common in each, as that of O would be."""
    commonest = [each.most_common(1)[0] for each in values]
    are_common = all(
        5 * count >= 2 * each.total() > 2 * count for each, (_, count) in zip(values, commonest, strict=True)
    )
    return are_common and len({value for value, _ in commonest}) == 1


def _runs(cells: Sequence[object]) -> int:
    return sum(1 for _ in groupby(cells))


def _is_steady(cells: Sequence[object]) -> bool:
    return 2 * _runs(cells) < len(cells) > 4


def _without_chunks(
    source: Source, values: Sequence[Counter[str]], word: int, tagged: list[int], has_headings: bool
) -> list[int]:
    """After its parts of speech, CoNLL-2003 has a layer of chunks that is written just as the entities are."""
    labels = {column: {value[2:] for value in values[column] if value != "O"} for column in tagged}
    chunks: list[int] = []
    for c in tagged:
        is_after_tagger = has_headings or c - 1 in chunks or (c - 1 != word and c - 1 not in tagged)
        chunks += [c] * bool(is_after_tagger and labels[c] & {"NP", "NC"} and labels[c] <= CHUNKS)
    if len(chunks) == len(tagged):
        return tagged
    for column in chunks:
        source.note(f"column {column + 1}", "Columns of syntactic chunks, not read as entities (see data.tag_columns)")
    return [column for column in tagged if column not in chunks]


def _is_a_layer(rows: _Rows, column: int, main: int, is_usual: bool) -> bool:
    """Not a second opinion on the main column, such as a model's. One that is oddly spelt also has to nest in it."""
    pairs = Counter((cells[column], cells[main]) for cells in rows if max(column, main) < len(cells))
    beside = {other for own, other in pairs if is_tag(own) and own[1:]}  # what the main column has at its mentions
    same = sum(count for (own, other), count in pairs.items() if own == other != "O")
    agrees = 2 * same > sum(count for (_, other), count in pairs.items() if other != "O")
    return bool(beside) and not agrees and (is_usual or "O" not in beside)


def _two_answers(source: Source, one: int, other: int) -> InputError:
    one, other = sorted((one + 1, other + 1))
    return InputError(
        f"{source.name}: columns {one} and {other} look like two answers for the same words, such as the gold and a "
        f"model's. Name the one to read in `tag_columns`, or [{one}, {other}] if both are layers of one answer. To "
        "score one against the other, give `rerankner score` this file alone."
    )


def checked_layers(
    source: Source, columns: Sequence[int], sentences: Iterable[Sequence[_Mentions | None]]
) -> Iterator[Sequence[_Mentions | None]]:
    """Passes on each sentence's mentions by column, and refuses the columns at the end if they are not layers.

    Two layers have labels of their own, or else the later one's mentions nest with the earlier's and repeat none.
    """
    totals: Counter[int] = Counter()
    nested: Counter[tuple[int, int]] = Counter()
    labels: dict[int, set[str]] = defaultdict(set)
    for layers in sentences:
        found = [(column, mentions) for column, mentions in zip(columns, layers, strict=True) if mentions]
        for column, mentions in found:
            totals[column] += len(mentions)
            labels[column].update(label for _, label in mentions)
        for (one, first), (other, second) in pairwise(found):
            nested[one, other] += _nested(first, second)
        yield layers
    for one, other in pairwise(column for column in columns if totals[column]):
        if labels[one] & labels[other] and nested[one, other] < _NESTED_SHARE * totals[other]:
            raise _two_answers(source, one, other)


def _nested(earlier: _Mentions, later: _Mentions) -> int:
    """How many of the later share a word with another mention."""
    at = {index: mention for mention in earlier for index in mention[0]}
    return sum(any(at.get(index, mention) != mention for index in mention[0]) for mention in later)
