"""Turns sentences of words into the encoder's input, losing no word however long or strange."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

from rerankner.corpus.text.words import plain
from rerankner.network.grammar import Example, Neighbours

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")  # all that is needed with no transformers
_MAX_WORD_SUBWORDS = 32  # of a longer word (a hash, a gene sequence) the encoder reads the two ends
_KNOWN_WORDS = 1 << 16
_CASES = 5
SHAPES = 1 + 2 * _CASES  # special tokens; then each case, at the start of a word and inside it
PLACES = 5  # of a word in a match: in none, alone, first, last, or inside


@dataclass(frozen=True)
class Vocabulary:
    """What is needed of a tokenizer."""

    split: Callable[[list[str]], list[list[int]]]  # each word's ids. A literal "[SEP]" must not become the real one
    wrapped: list[int]  # the ids of a text of one word, with the special tokens around it
    is_special: list[int]  # for each of those
    unknown: int


class Piece(NamedTuple):
    """A sentence, or as much of a long one as fits the encoder's position table."""

    ids: list[int]
    shapes: list[int]  # for each subword: its word's letter case, and whether it starts the word
    matches: list[int]  # for each subword: its word's place in a match, plus `PLACES` times that match's label
    first: list[int]  # the position of each word's first subword, but for the words of the context
    last: list[int]


def joined(pieces: Iterable[Piece]) -> Piece:
    whole = Piece([], [], [], [], [])
    for piece in pieces:
        whole.first.extend(len(whole.ids) + position for position in piece.first)
        whole.last.extend(len(whole.ids) + position for position in piece.last)
        whole.ids.extend(piece.ids)
        whole.shapes.extend(piece.shapes)
        whole.matches.extend(piece.matches)
    return whole


class Subwords:
    def __init__(self, vocabulary: Vocabulary, positions: int | None) -> None:
        """`positions` are the rows of the encoder's position table."""
        self._vocabulary = vocabulary
        ordinary = [index for index, special in enumerate(vocabulary.is_special) if not special]
        self._opening, self._closing = vocabulary.wrapped[: ordinary[0]], vocabulary.wrapped[ordinary[-1] + 1 :]
        # RoBERTa's family spends two rows on padding. T5 has no table, and was trained on 512.
        self._room = (positions or 514) - 2 - len(self._opening) - len(self._closing)
        self._known: dict[str, tuple[list[int], list[int]]] = {}  # each word's ids and shapes

    @property
    def ignores_case(self) -> bool:
        return self.of_word("The") == self.of_word("the")

    def of_word(self, word: str) -> list[int]:
        return self._read(word)[0]

    def of_words(self, words: Sequence[str]) -> list[list[int]]:
        """For words that may never come again, and so are not remembered."""
        return self._vocabulary.split([*words]) if words else []

    def lengths(self, examples: Sequence[Example]) -> list[int]:
        """In subwords, with the context. It takes many, since the tokenizer costs far more a call than a word."""
        if len(self._known) > _KNOWN_WORDS:
            self._known = {}
        self._learn(chain.from_iterable(side for e in examples for side in (e.words, *e.neighbours[:2])))
        return [self._length(self._in_context(each.words, each.neighbours)[0]) for each in examples]

    def pieces(self, example: Example) -> list[Piece]:
        words, own = self._in_context(example.words, example.neighbours)
        pieces, matched = [piece := self._opened()], dict[int, int]()
        for start, end, label in example.matches:
            places = [1] if end - start == 1 else [2, *[4] * (end - start - 2), 3]
            matched.update(enumerate((PLACES * label + place for place in places), own.start + start))
        for number, (ids, shapes) in enumerate(map(self._read, words)):
            if len(piece.ids) + len(ids) > len(self._opening) + self._room:
                pieces.append(piece := self._opened())
            if number in own:
                piece.first.append(len(piece.ids))
                piece.last.append(len(piece.ids) + len(ids) - 1)
            piece.ids.extend(ids)
            piece.shapes.extend(shapes)
            piece.matches.extend([matched.get(number, 0)] * len(ids))
        for piece in pieces:
            piece.ids.extend(self._closing)
            piece.shapes.extend([0] * len(self._closing))
            piece.matches.extend([0] * len(self._closing))
        return pieces

    def _opened(self) -> Piece:
        return Piece([*self._opening], [0] * len(self._opening), [0] * len(self._opening), [], [])

    def _length(self, words: Sequence[str]) -> int:
        return sum([len(ids) for ids, _ in map(self._read, words)])

    def _read(self, word: str) -> tuple[list[int], list[int]]:
        while not (known := self._known.get(word)):  # another thread may have emptied it
            self._learn([word])
        return known

    def _learn(self, words: Iterable[str]) -> None:
        if not (new := [*set(words).difference(self._known)]):
            return
        half = min(_MAX_WORD_SUBWORDS, self._room) // 2
        for word, ids in zip(new, self._vocabulary.split([*map(plain, new)]), strict=True):
            # Normalisation can erase a word, such as a zero-width space. It still needs a state to point at.
            kept = ids[:half] + ids[-half:] if len(ids) > 2 * half else ids or [self._vocabulary.unknown]
            case = 1 + _case(word)
            self._known[word] = kept, [case] + [case + _CASES] * (len(kept) - 1)

    def _in_context(self, words: Sequence[str], neighbours: Neighbours) -> tuple[Sequence[str], range]:
        """The words among the nearest neighbours that fit, and where they are. One side may use all the room."""
        if not (neighbours.before or neighbours.after):
            return words, range(len(words))
        sides = [
            [*accumulate(len(self.of_word(w)) for w in side)] for side in (neighbours.before[::-1], neighbours.after)
        ]
        room = min(neighbours.subwords, self._room - self._length(words))
        before = bisect_right(sides[0], max(room // 2, room - max(sides[1], default=0)))
        after = bisect_right(sides[1], room - max(sides[0][:before], default=0))
        shown = (*neighbours.before[len(neighbours.before) - before :], *words, *neighbours.after[:after])
        return shown, range(before, before + len(words))


def _case(word: str) -> int:
    """Which of lower, UPPER, Title, miXed and caseless the word is."""
    return 0 if word.islower() else 1 if word.isupper() else 2 if word.istitle() else 3 if word != word.lower() else 4
