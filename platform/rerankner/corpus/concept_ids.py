"""Concepts' ids: how files list them, and which spellings mean the same concept."""

import re
from collections.abc import Iterable

_NONE_FITS = {"-1", "-", "cui-less", "nil", "none", "null"}
_SEPARATOR = re.compile(r"\s*[|+,;]\s*")
_CODE = re.compile(r"(?=.*[0-9])[\w:.-]+")


def listed_ids(cells: Iterable[str]) -> tuple[str, ...] | None:
    """None if the cells are blank, and empty if they say that no concept fits, as `-1` and `CUI-less` do."""
    ids = [id for cell in cells for id in _split(cell.strip()) if id]
    return tuple(dict.fromkeys(id for id in ids if not _says_none(id))) if ids else None


def _split(cell: str) -> list[str]:
    """`D1|D2` is two ids, but a variant such as `p|SUB|V|600|E` is one."""
    parts = _SEPARATOR.split(cell)
    return parts if all(not part or _CODE.fullmatch(part) or _says_none(part) for part in parts) else [cell]


def _says_none(id: str) -> bool:
    return id.rpartition(":")[2].lower() in _NONE_FITS


class ConceptIds:
    """Ids that can be found by another spelling.

    `D005076` matches `MESH:D005076` and `MeSH:D005076`, but `GO:0001` does not match `HP:0001`.
    """

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._known: dict[str, str] = {}
        self._by_code: dict[str, str | None] = {}  # of those with a prefix; None where several share the code
        for id in ids:
            self._add(id)

    def find(self, id: str) -> str | None:
        """The known id that this one stands for."""
        key, code = _key_and_code(id)
        return self._known.get(key) or (self._by_code.get(code) if key == code else self._known.get(code))

    def intern(self, id: str) -> str:
        """The first spelling that this concept came in."""
        return self.find(id) or self._add(id)

    def _add(self, id: str) -> str:
        key, code = _key_and_code(id)
        if key not in self._known:
            self._known[key] = id
            if key != code:
                self._by_code[code] = None if code in self._by_code else id
        return id


def code_of(id: str) -> str:
    """What all its spellings share."""
    return _key_and_code(id)[1]


def _key_and_code(id: str) -> tuple[str, str]:
    prefix, _, code = id.partition(":")
    return (f"{prefix.upper()}:{code}", code) if code else (id, id)
