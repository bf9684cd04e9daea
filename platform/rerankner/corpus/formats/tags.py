"""One layer of tags as mentions: IO, IOB1, IOB2, BIOES, BILOU and BMES, however they are spelt."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rerankner._errors import quote
from rerankner.corpus.formats.review import UNKNOWN_WORDS, keeps_unfinished
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, Where

OPENS_WITH_I = "IO or IOB1 tags"
UNKNOWN = "-"

_Meaning = tuple[tuple[str, str], ...]  # a role and a label for each mention that the word is in

_TAG = re.compile(r"O|[BI]|[BIMELSU][-_]\S.*")
_SPELLINGS = (
    re.compile(r"(?P<role>[bi]$|[bimelsu](?=[-_].)|[BIMELSU](?=[:.].))[-_:.]?(?P<label>.*)"),  # b-per, B:PER
    re.compile(r"(?P<label>.+)[-_](?P<role>[BIMELSUbimelsu])"),  # PER_B
    _GLUED := re.compile(r"(?P<role>[BIMELSUbi])(?P<label>[^\W_].*)"),  # BPER
)
_STACKED = re.compile(r"[|+;,#] ?(?=[BIMELSU][-_]\S|O\b)")
_NUMBER = re.compile(r"(-?[0-9]{1,6})(?:\.0)?")
_OUTSIDE_WORDS = {"o", "0", "other", "others", "oth", "out", "outside", "none"}
_OUTSIDE_MARKS = {"", "-", "_", "*", "o-", "n", "na", "n/a", "nan", "null"}
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_UNNAMED = "Entity"  # the label for plain B and I

# The labels of syntax, which corpora keep beside their entities and write in the same way.
CHUNKS = {"ADJP", "ADVP", "CONJP", "INTJ", "LST", "NP", "PP", "PRT", "SBAR", "UCP", "VP", "NC", "PC", "VC"}
_UNIVERSAL = "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB"
_PENN = "CC CD DT IN JJ JJR JJS MD NN NNP NNPS NNS POS PRP PRP$ RB RP TO VB VBD VBG VBN VBP VBZ WDT WP WRB"
_SYNTAX = CHUNKS | {*_UNIVERSAL.split(), *_PENN.split()}


def is_tag(value: str) -> bool:
    """As tags are usually spelt."""
    return _TAG.fullmatch(value) is not None


def are_numbers(values: Counter[str]) -> bool:
    """But for one, which may be a heading."""
    return sum(count for value, count in values.items() if not _NUMBER.fullmatch(value)) < min(2, values.total() / 2)


def are_tags(values: Counter[str]) -> bool:
    """In any spelling. Most will do, so that one mistyped tag is an error and does not hide its whole layer."""
    meanings, marked = _meanings(values)
    outside = sum(values[tag] for tag, meaning in meanings.items() if not meaning)
    if marked:
        return 2 * sum(values[tag] for tag in meanings) > values.total()
    return 2 * outside > values.total() or (4 * outside >= values.total() > 1 and len(meanings) == len(values) <= 30)


def are_marked(values: Counter[str]) -> bool:
    """Whether the tags say where mentions begin, so that no other word can be taken for one."""
    return _meanings(values)[1]


def layer_mentions(
    source: Source,
    tags: Sequence[str],
    places: Sequence[Where],
    sentences: Iterable[tuple[int, int]],
    options: ReadOptions,
) -> Iterator[list[tuple[Sequence[int], str]] | None]:
    """Each sentence's mentions, from all the words' tags and places. Broken sequences are read as conlleval does.

    A sentence is the index of its first word and of the next one's. It has None if it is to be left out.
    """
    if options.tag_names:
        named = {tag: _name(tag, options.tag_names) for tag in set(tags)}
        tags = [*map(named.__getitem__, tags)]
    values = Counter(tags)
    meanings, marked = _meanings(values)
    # spaCy's dash. Where a column has neither O nor spaCy's scheme, a dash stands for O.
    has_unknown = UNKNOWN in values and marked and any(tag == "O" or tag[:2] in ("U-", "L-") for tag in values)
    for tag in values:
        if tag not in meanings:
            raise source.error(places[tags.index(tag)], _problem(tag, values, options.tag_names))
        if not tag:
            source.note(places[tags.index(tag)], "Words with an empty tag, taken to be in no mention", values[tag])
        elif not meanings[tag] and tag != "O" and not (has_unknown and tag == UNKNOWN):
            source.notes.detect(f"{quote(tag)} for O")
    left_out = set()
    if has_unknown and options.annotated:
        sentences = list(sentences)
        for number, (start, stop) in enumerate(sentences):
            if UNKNOWN in (own := tags[start:stop]):
                problem = f"{UNKNOWN_WORDS}: their tag is {UNKNOWN!r}"
                if not keeps_unfinished(source, places[start + own.index(UNKNOWN)], options, problem):
                    left_out.add(number)
    found = _mentions(source, [*map(meanings.__getitem__, tags)], places, sentences, options.opens_with_b and marked)
    return (None if number in left_out else mentions for number, mentions in enumerate(found))


def _name(tag: str, names: Sequence[str]) -> str:
    number = _NUMBER.fullmatch(tag)
    return names[int(number[1])] if number and 0 <= int(number[1]) < len(names) else tag


def _problem(tag: str, values: Counter[str], names: Sequence[str] | None) -> str:
    if not _NUMBER.fullmatch(tag) or (tag == "0" and "O" in values):
        return f"expected a tag such as O, B-PER or I-PER, but found {quote(tag)}."
    if names:
        return f"expected a number below {len(names)}, as `tag_names` has so many, but found {tag}."
    return "the tags are numbers. List their names in order in `tag_names`, as in [O, B-PER, I-PER]."


def _meanings(values: Counter[str]) -> tuple[dict[str, _Meaning], bool]:
    """Of the values that are tags, and whether those mark where mentions begin. A layer is spelt in one way."""
    known = _OUTSIDE_WORDS | _OUTSIDE_MARKS
    outside = (
        "O" if "O" in values else max((v for v in values if v.lower() in known), key=values.__getitem__, default="O")
    )
    inside = {value: count for value, count in values.items() if value not in (outside, UNKNOWN)}
    usual = {value: _stacked(value) for value in inside if is_tag(value.removeprefix("O|"))}
    if marked := next(filter(None, (_spelt(inside, spelling) for spelling in _SPELLINGS)), usual):
        return {outside: (), **marked, **({UNKNOWN: ()} if UNKNOWN in values else {})}, True
    # IO, written as PER, PER, O. With so little to go by, a dash is not taken for O, nor is the 0 among numbers.
    bare = {value: (("I", value),) for value in inside if value[:1].isalpha() and value[1:2] != "-" and value != "o"}
    has_outside = outside == "O" or (outside.lower() in _OUTSIDE_WORDS and (bare or outside != "0"))
    if not has_outside and outside[:1].isalpha():
        bare[outside] = (("I", outside),)
    return {**bare, outside: ()} if has_outside else {**bare}, False


def _stacked(tag: str) -> _Meaning:
    return _in_order((part[0], part[2:]) for part in _STACKED.split(tag) if part[0] in _ROLES)


def _spelt(values: Mapping[str, int], spelling: re.Pattern[str]) -> dict[str, _Meaning]:
    """Nothing unless nearly all are spelt so, since labels such as VITAMIN_B and BRAND only look it."""
    found = {}
    for value in (value for value in values if not is_tag(value)):
        if all(parts := [*map(spelling.fullmatch, value.split("|"))]):
            found[value] = _in_order(part.group("role", "label") for part in parts if part)
    has_two_roles = len({meaning[0][1] for meaning in found.values()}) < len(found)
    are_nearly_all = 10 * sum(values[value] for value in found) > 9 * sum(values.values())
    return found if are_nearly_all and (has_two_roles or spelling is not _GLUED) else {}


def _in_order(parts: Iterable[Sequence[str]]) -> _Meaning:
    """Those that go on with a mention come first, and so find the outermost one."""
    meaning = ((_ROLES[role.upper()], label or _UNNAMED) for role, label in parts)
    return tuple(sorted(meaning, key=lambda part: "IEBS".index(part[0])))


def _mentions(
    source: Source,
    meanings: Sequence[_Meaning],
    places: Sequence[Where],
    sentences: Iterable[tuple[int, int]],
    opens_with_b: bool,
) -> Iterator[list[tuple[Sequence[int], str]]]:
    closes = any(role in "ES" for meaning in set(meanings) for role, _ in meaning)
    opened_by_b = 0
    opened_inside: list[int] = []
    unclosed: list[int] = []
    for start, stop in sentences:
        mentions: list[tuple[Sequence[int], str]] = []
        before: dict[str, list[int]] = {}  # by label, the mentions that this word may go on with, outermost first
        for index, meaning in enumerate(own if any(own := meanings[start:stop]) else ()):
            if not meaning and not before:
                continue
            after = defaultdict(list)
            for role, label in meaning:
                if role in "IE" and before.get(label):
                    number = before[label].pop(0)
                    mentions[number] = (range(mentions[number][0][0], index + 1), label)
                else:
                    number = len(mentions)
                    mentions.append((range(index, index + 1), label))
                    if role in "BS":
                        opened_by_b += 1
                    else:
                        opened_inside.append(start + index)
                if role in "BI":
                    after[label].append(number)
            if closes and any(before.values()):
                unclosed.append(start + index)
            before = after
        if closes and before:
            unclosed.append(stop - 1)
        yield mentions
    if len(opened_inside) > opened_by_b and not opens_with_b:  # so it is normal for I to open a mention
        source.notes.detect(OPENS_WITH_I)
        opened_inside.clear()
    if repaired := unclosed + opened_inside:
        kind = "Tag sequences repaired (a mention with no opening or closing tag)"
        source.note(places[repaired[0]], kind, len(repaired))


def are_syntax(labels: Counter[str]) -> bool:
    """Whether most are parts of speech or chunks."""
    return 2 * sum(labels[label] for label in _SYNTAX) > labels.total()
