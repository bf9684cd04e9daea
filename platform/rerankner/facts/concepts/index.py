"""A vocabulary's names, to be found by their words, by their concept's id, or by being near a phrase.

All of it is flat arrays, so it loads as fast as it can be read.
"""

import hashlib
import json
from array import array
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from rerankner._checksums import fingerprint
from rerankner._errors import quote
from rerankner.corpus.concept_ids import ConceptIds, code_of
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.names import Words, words_of
from rerankner.corpus.vocabulary import Name
from rerankner.facts.concepts.vectors import WIDTH, NameVectors

_ARRAYS, _LABELS = "names.safetensors", "labels.json"
_NAMES_AT_ONCE = 8192
_MOST_HOMONYMS = 16


class Concept(NamedTuple):
    id: str
    name: str  # the preferred one
    names: int


@dataclass(frozen=True)
class Names:
    arrays: dict[str, NDArray[Any]]
    labels: Sequence[str | None]

    @classmethod
    def of(cls, names: Iterable[Name], notes: Notes) -> Self:
        concepts, labels = dict[str, int](), dict[str | None, int]()
        texts, ends, keys, concept_of, label_of = bytearray(), array("q", [0]), array("Q"), array("i"), array("i")
        for id, text, label in names:
            if words := words_of(text):
                texts += text.encode()
                ends.append(len(texts))
                keys.append(_hash(key_of(words)))
                concept_of.append(concepts.setdefault(id, len(concepts)))
                label_of.append(labels.setdefault(label, len(labels)))
            else:
                notes.add("Names in the vocabulary with no letter or digit, skipped", quote(text))
        ids = [id.encode() for id in concepts]
        _, preferred, sizes = np.unique(concept_of, return_index=True, return_counts=True)
        arrays = {
            "names": np.frombuffer(texts, np.uint8),
            "name_ends": np.array(ends),
            "concept_of": np.array(concept_of),
            "label_of": np.array(label_of),
            "by_label": np.argsort(label_of, kind="stable").astype(np.int32),
            "label_ends": np.cumsum([0, *np.bincount(np.array(label_of))]),
            "ids": np.frombuffer(b"".join(ids), np.uint8),
            "id_ends": np.cumsum([0, *map(len, ids)]),
            "preferred": preferred.astype(np.int32),
            "sizes": sizes.astype(np.int32),
            **_sorted("key", np.array(keys)),
            **_sorted("code", np.array([_hash(code_of(id)) for id in concepts], np.uint64)),
        }
        return cls(arrays, [*labels])

    def __len__(self) -> int:
        return len(self.arrays["concept_of"])

    @cached_property
    def checksum(self) -> str:
        return fingerprint([self.labels, [hashlib.sha256(each.data).hexdigest() for each in self.arrays.values()]])

    def text(self, name: int) -> str:
        return self._string("name", name)

    def label(self, name: int) -> str | None:
        return self.labels[int(self.arrays["label_of"][name])]

    def concept_of(self, name: int) -> Concept:
        number = int(self.arrays["concept_of"][name])
        preferred, names = (int(self.arrays[key][number]) for key in ("preferred", "sizes"))
        return Concept(self._string("id", number), self.text(preferred), names)

    def with_words(self, words: Words) -> list[int]:
        """In any order, as "Failure, Renal" has those of "renal failure"."""
        return self._rows("key", key_of(words))

    def preferred(self, id: str) -> int | None:
        """The first name of the concept with this id, however that is spelt."""
        rows = {self._string("id", row): row for row in self._rows("code", code_of(id))}
        return None if (own := ConceptIds(rows).find(id)) is None else int(self.arrays["preferred"][rows[own]])

    def words(self, names: Iterable[int]) -> list[Words]:
        return [words_of(self.text(name)) for name in names]

    def _string(self, kind: str, row: int) -> str:
        start, end = self.arrays[f"{kind}_ends"][row : row + 2].tolist()
        return str(self.arrays[f"{kind}s"][start:end].tobytes().decode())

    def _rows(self, kind: str, text: str) -> list[int]:
        hashes, wanted = self.arrays[f"{kind}_hashes"], np.uint64(_hash(text))
        rows = self.arrays[f"{kind}_rows"][hashes.searchsorted(wanted) : hashes.searchsorted(wanted, "right")]
        return [*rows[:_MOST_HOMONYMS].tolist()]


@dataclass(frozen=True)
class NameIndex:
    names: Names
    codes: NDArray[np.uint8]  # [name, byte], in the order of the names' `by_label`

    @classmethod
    def build(cls, names: Names, vectors: NameVectors, on_progress: Callable[[int, int], None]) -> Self:
        codes = np.zeros((len(names), 2 * WIDTH // 8), np.uint8)
        for start in range(0, len(names), _NAMES_AT_ONCE):
            rows = names.arrays["by_label"][start : start + _NAMES_AT_ONCE].tolist()
            codes[start : start + len(rows)] = vectors.codes(names.words(rows))
            on_progress(start + len(rows), len(names))
        return cls(names, codes)

    def nearest(self, code: NDArray[np.uint8], labels: Container[str | None], count: int) -> list[int]:
        """Of each of these labels, so many names."""
        order, ends = self.names.arrays["by_label"], pairwise(self.names.arrays["label_ends"].tolist())
        parts = [slice(*own) for label, own in zip(self.names.labels, ends, strict=True) if label in labels]
        return [row for part in parts for row in order[part][nearest_codes(self.codes[part], code, count)].tolist()]

    def save(self, folder: Path) -> None:
        (folder / _ARRAYS).write_bytes(save(self.names.arrays | {"codes": self.codes}))
        (folder / _LABELS).write_text(json.dumps(self.names.labels), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        codes = (arrays := load_file(folder / _ARRAYS)).pop("codes")
        return cls(Names(arrays, json.loads((folder / _LABELS).read_bytes())), codes)


def nearest_codes(codes: NDArray[np.uint8], code: NDArray[np.uint8], count: int) -> list[int]:
    """By Faiss's exact search, on the caller's thread. Torch may share the setting for that, so it is put back."""
    import faiss  # a model with no concepts has no need of it

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return [*faiss.knn_hamming(code[None], codes, min(count, len(codes)))[1][0].tolist()]
    finally:
        faiss.omp_set_num_threads(threads)


def key_of(words: Words) -> str:
    return " ".join(sorted(words))


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _sorted(kind: str, hashes: NDArray[np.uint64]) -> dict[str, NDArray[Any]]:
    rows = hashes.argsort(kind="stable")
    return {f"{kind}_hashes": hashes[rows], f"{kind}_rows": rows.astype(np.int32)}
