"""Bytes as text, for every reader. Valid UTF-8 is never altered."""

import codecs
import re
from contextlib import suppress

# A byte that cannot be decoded stays in the text as half of a surrogate pair, so that only its own record is lost.
KEEP_BYTES = "rerankner.keep-bytes"

_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    codecs.BOM_UTF8: "utf-8",
}
_KEPT = re.compile("[\udc00-\udcff]")
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "surrogateescape") for byte in range(128, 256)}
_FOREIGN = re.compile(rb"[\xc0-\xfe]{5}")  # no Western word has so many accents in a row, and no UTF-8 such bytes


def _keep_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(KEEP_BYTES, _keep_bytes)


def marked_encoding(data: bytes) -> str | None:
    """The one that its byte order mark stands for."""
    return next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)


def decode(data: bytes) -> tuple[str, int | None]:
    """As UTF-8, or else as Windows-1252. With the first line that is not UTF-8, if there is one."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        first = len(data[: error.start + 1].splitlines())
    if _FOREIGN.search(data):
        return data.decode(errors=KEEP_BYTES), first
    if not _has_utf8(data):
        return data.decode("cp1252", KEEP_BYTES), first
    return "".join(map(_line, data.splitlines(keepends=True))), first


def _line(data: bytes) -> str:
    """Of a file that mixes the two. `ftfy.fix_encoding` would leave some letters garbled, such as ğ, ő and 어."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    if _has_utf8(data):
        return data.decode(errors=KEEP_BYTES).translate(_AS_WINDOWS)
    return data.decode("cp1252", KEEP_BYTES)


def _has_utf8(data: bytes) -> bool:
    """As against Windows-1252 that is valid UTF-8 by chance, such as É» or ß“."""
    from ftfy.badness import is_bad  # which also registers the codec

    return is_bad(data.decode("sloppy-windows-1252"))


def undecoded(text: str, encoding: str | None) -> tuple[int, str] | None:
    """The offset of the first thing in decoded text that is not text, and what to say of it."""
    if not encoding and (offset := text.find("\0")) >= 0:
        return offset, "it holds NUL bytes, as a binary file does, or UTF-16 with no byte order mark. See `encoding`."
    if not text.isascii() and (kept := _KEPT.search(text)):
        byte = f"byte {ord(kept[0]) & 0xFF:#04x}"
        if encoding:
            return kept.start(), f"{byte} is not valid {encoding}. Check `encoding`, or save the file as UTF-8."
        return kept.start(), f"the text at {byte} is not in UTF-8, Windows-1252 or marked UTF-16. Name its `encoding`."
    return None


def with_escapes(text: str) -> str:
    """For the bytes that were kept."""
    return text if text.isascii() else _KEPT.sub(lambda kept: f"\\x{ord(kept[0]) & 0xFF:02x}", text)
