"""What a mention's text stands for: the document's abbreviations, and the members of a coordination."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise

from rerankner.corpus.document import Document, Mention
from rerankner.corpus.text.names import Words, has_letters_of, words_of

_DEFINED = re.compile(r"[(\[]\s?(\w[^\s()\[\],;]{0,11}(?: [^\s()\[\],;]{1,6})?)\s?[)\],;]")
_LOOKED_BACK = 150  # characters, for a long form
_JOINER = re.compile(r"\s*,?\s+(?:and/or|and|or|&)\s+|\s*,\s+|(?<=[^\W\d]{3})/(?=[^\W\d]{3})")
_MOST_MEMBERS, _MOST_ALIASES, _TEXTS_TRIED, _LONGEST_ABBREVIATION = 4, 4, 64, 6
_OPENS, _CLOSES = re.compile(r"\s?[(\[]\s?"), re.compile(r"\s?[)\],;]")


def abbreviations(document: Document) -> dict[str, str]:
    """Each that the text defines, as in "heart failure (HF)", with its long form."""
    text, found = document.text, dict[str, str]()
    ending_at = {m.spans[-1][1]: m for m in sorted(document.mentions or (), reverse=True)}  # the longest
    whole = {mention.spans[0] for mention in document.mentions or ()}
    for match in _DEFINED.finditer(text):
        if (short := match[1]) in found or not any(map(str.isupper, short)):
            continue
        before = text[max(0, match.start() - _LOOKED_BACK) : match.start()]
        end = match.start() - (len(before) - len(before.rstrip()))
        long, mention = _long_form(short, before.rstrip()), ending_at.get(end)
        if mention and match.span(1) in whole and (long or has_letters_of(short, mention.text)):
            long = mention.text  # which may have more words than the letters show, or have them in another order
        if long and len(long) > len(short) and short not in long.split():
            found[short] = long
    return found


def _long_form(short: str, before: str) -> str | None:
    """The shortest end of the text that has its letters in order, the first at a word's start (Schwartz and Hearst)."""
    letters, at = [letter for letter in short.lower() if letter.isalnum()], len(before)
    for number, letter in reversed([*enumerate(letters)]):
        at -= 1
        while at >= 0 and (before[at].lower() != letter or (not number and at and before[at - 1].isalnum())):
            at -= 1
        if at < 0:
            return None
    return before[at:] if len(before[at:].split()) <= min(len(letters) + 5, 2 * len(letters)) else None


def aliases(mentions: Sequence[Mention], text: str) -> Iterator[tuple[tuple[str, str], str, bool]]:
    """A mention's text and label, another's text that may mean the same, and whether brackets join the two.

    They are the two sides of "physostigmine (eserine)", and whatever an undefined "PB" has the letters of.
    """
    by_initial: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for mention in mentions:
        by_initial[mention.label, mention.text[:1].lower()][mention.text] = None
    for (label, _), texts in by_initial.items():
        for short in (each for each in texts if len(each) <= _LONGEST_ABBREVIATION and any(map(str.isupper, each))):
            longer = (each for each in islice(texts, _TEXTS_TRIED) if len(each) > len(short) + 2)
            found = islice(filter(partial(_has_letters_in_order, short), longer), _MOST_ALIASES)
            yield from (((short, label), long, False) for long in found)
    for one, other in pairwise(mentions):
        start, end = other.spans[0][0], other.spans[-1][1]
        if one.label == other.label and _OPENS.fullmatch(text, one.spans[-1][1], start) and _CLOSES.match(text, end):
            yield (one.text, one.label), other.text, True
            yield (other.text, one.label), one.text, True


def _has_letters_in_order(short: str, long: str) -> bool:
    rest = iter(long.lower())
    return all(letter in rest for letter in short.lower() if letter.isalnum())


def expanded(text: str, long_forms: Mapping[str, str]) -> str:
    def of(short: str) -> str:
        return long_forms.get(short) or long_forms.get(short.removesuffix("s")) or long_forms.get(f"{short}s", short)

    if not long_forms:
        return text
    text = re.sub(r"\s*\((\S+)\)", lambda found: "" if found[1] in long_forms else found[0], of(text))
    return re.sub(r"\w+", lambda word: of(word[0]), text)  # a long form may hold another abbreviation


def coordinations(text: str) -> Iterator[Sequence[Words]]:
    """Each way to read it as several names. "Renal and hepatic failure" may have "renal failure" in it."""
    members = [words for part in _JOINER.split(text) if (words := words_of(part))]
    if not 1 < len(members) <= _MOST_MEMBERS:
        return
    first, *_, last = members
    yield members
    for cut in range(1, min(len(last), 3)):
        yield [*(member + last[cut:] for member in members[:-1]), last]
    if len(first) > 1:
        yield [first, *(first[:-1] + member for member in members[1:])]
