"""The words of a text, and what a model reads for each.

One corpus writes `IL-2` and another `IL - 2`, and a model that has seen only one does badly on the other. So where a
tokenised corpus keeps punctuation inside a word is learnt, and raw text is cut the same way.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise

import regex

from rerankner.corpus.document import Span
from rerankner.corpus.text.tidying import LINE_END, PADDING, unescaped

# Soft hyphens, zero-width spaces, direction marks and the like. The two joiners are spelling in Persian and in emoji.
_INVISIBLE = r"[[\p{Cf}&&\p{Default_Ignorable_Code_Point}]--[\u200c\u200d]]"
LETTER = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# Scripts in which a name may end at any syllable, though they have spaces between words or phrases.
SYLLABIC = r"[\p{Hangul}\p{Khmer}\p{Lao}\p{Myanmar}\p{Tibetan}]"
SPELT = rf"[{LETTER}--{SYLLABIC}]"
# In a script with no letter case, such as Khmer, a zero-width space is what parts words.
_BRIDGE = rf"(?:(?<=[\p{{Cased}}\d]\p{{M}}*)\p{{Cf}}+(?=[\p{{Cased}}\d])|\xad+(?:{LINE_END})?)"
_UNIT = r"(?:g|(?i:[mnkuµμ]g|mcg|[mdµμ]l|cc|[mc]m|[mµμ]mol|meq|iu|(?:unit|tab|tablet|cap|capsule|puff|drop)s?))"
# A number before its unit, a run of letters and digits, or else one visible character. Scripts that are written
# without spaces go a character at a time.
_WORD = regex.compile(
    rf"[0-9]++(?={_UNIT}\b)|{LETTER}+(?:{_BRIDGE}{LETTER}+)*|(?![\s\x1c-\x1f\u200c\u200d]|{_INVISIBLE})\X", regex.V1
)
_UNREAD = regex.compile(
    rf"[-\u2010]{LINE_END}|\xad\s*|{PADDING}|{_INVISIBLE}|(?<=[\p{{Cased}}\d])[\u200c\u200d]", regex.V1
)
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}

# From a mark between the shapes of its neighbours, such as "A-0", to the sides on which it holds on: "<", ">" or "<>".
Joins = Mapping[str, str]

# Over a half, because a wrong join puts a mention out of reach and a wrong cut does not.
_LEAST_COUNT, _LEAST_SHARE = 5, 0.75
_EDGE = (0, 0)


def pieces(text: str) -> Iterator[Span]:
    """The smallest words that the text is cut into, unless a model has learnt to cut inside them."""
    return (match.span() for match in _WORD.finditer(text))


def plain(word: str) -> str:
    """As it was before it was typeset or escaped: with no invisible character, line break, ligature or reference."""
    if word.isascii() and word.isprintable() and "&" not in word and "\\" not in word:
        return word
    return _UNREAD.sub("", unescaped(word)).translate(_LIGATURES)


def learn_joins(sentences: Iterable[Sequence[str]]) -> dict[str, str]:
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for text in (" ".join(map(plain, words)) for words in sentences):
        for before, piece, after in _with_neighbours(text):
            if context := _context(text, before, piece, after):
                seen[context].update(["all", *"<" * (0 < before[1] == piece[0]), *">" * (piece[1] == after[0])])
    joins = {
        context: "".join(side for side in "<>" if counts[side] >= max(_LEAST_COUNT, _LEAST_SHARE * counts["all"]))
        for context, counts in sorted(seen.items())
    }
    return {context: sides for context, sides in joins.items() if sides}


def joined(text: str, joins: Joins) -> Iterator[Span]:
    """The text's words. Nothing is joined across white space."""
    word, holds_next = None, False
    for before, piece, after in _with_neighbours(text):
        sides = joins.get(_context(text, before, piece, after), "")
        if word and word[1] == piece[0] and (holds_next or "<" in sides):
            piece = (word[0], piece[1])
        elif word:
            yield word
        word, holds_next = piece, ">" in sides
    if word:
        yield word


def _with_neighbours(text: str) -> Iterator[tuple[Span, Span, Span]]:
    for (before, piece), (_, after) in pairwise(pairwise(chain([_EDGE], pieces(text), [_EDGE]))):
        yield before, piece, after


def _context(text: str, before: Span, piece: Span, after: Span) -> str:
    """Empty unless the piece is a mark. It holds no letter of the text, so neither does a model."""
    if text[piece[0]].isalnum():
        return ""
    left, mark, right = (text[start:end] for start, end in (before, piece, after))
    return f"{_shape(left[-1:])}{mark}{_shape(right[:1])}"


def _shape(character: str) -> str:
    return (
        "0" if character.isdigit() else "A" if character.isupper() else "a" if character.isalpha() else character or " "
    )
