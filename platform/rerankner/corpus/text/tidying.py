"""Sees through what web pages, PDFs and exports leave in a text, without moving an offset."""

import html
import unicodedata

import regex

LINE_END = r"(?:[ \t]*[\r\n]){1,4}[ \t]*"  # after a hyphen. Double spacing makes it several

PADDING = "\u034f"  # a combining mark, and so a part of the word or the character before it
_REFERENCE = regex.compile(r"&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
# A backslash and a letter for white space, but not in a Windows path or in one of LaTeX's commands.
_ESCAPE = regex.compile(
    r"(?:\b[A-Z]:(?:\\[\w.$-]+){2,}|\\(?:n(?:u|eq|abla)|t(?:au|heta|imes|ext[a-z]*))\b)(*SKIP)(*FAIL)"
    r"|(?:\\{1,2}r)?\\{1,2}n|\\{1,2}t"
)
_HYPHEN = regex.compile(
    rf"[-\u2010](?={LINE_END}(?P<after>\p{{Ll}}{{2,40}}))(?<=\b(?P<before>\p{{L}}\p{{Ll}}{{1,40}}).)"
    rf"|[-\u2010](?={LINE_END}(?P<after>\p{{Lu}}{{3,40}})\b)(?<=\b(?P<before>\p{{Lu}}{{3,40}}).)"
)
_COMPOUND = regex.compile(r"\b(\p{L}++)[-\u2010](?=(\p{L}+))")
# English words that follow a hyphen of the author's, as in "drug-induced", and end few words.
_TAIL = regex.compile(
    "and|associated|based|binding|containing|deficient|dependent|derived|free|induced|like|linked|mediated|negative"
    "|onset|positive|related|resistant|sensitive|specific|treated|type"
)


def tidied(text: str) -> str:
    """A text of the same length to cut in its place, in which a hyphen that only breaks a word is a soft one."""
    text = unescaped(text)
    if "\n" not in text and "\r" not in text:
        return text
    compounds: set[tuple[str, str]] | None = None

    def hyphen(found: regex.Match[str]) -> str:
        nonlocal compounds
        if compounds is None:
            compounds = {(before.lower(), after.lower()) for before, after in _COMPOUND.findall(text)}
        before, after = found["before"].lower(), found["after"].lower()
        return found[0] if _TAIL.fullmatch(after) or (before, after) in compounds else "\xad"

    return _HYPHEN.sub(hyphen, text)


def unescaped(text: str) -> str:
    """Each character reference, and each backslash for white space, padded to the length that it had."""
    if "&" in text:
        text = _REFERENCE.sub(_padded, text)
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: ("\n" if found[0][-1] == "n" else "\t").rjust(len(found[0])), text)
    return text


def _padded(reference: regex.Match[str]) -> str:
    """`html.unescape` would also read the start of an unknown name, as "&not" in "&notes;"."""
    character, width = html.unescape(reference[0].replace("&amp;", "&", reference[0] != "&amp;")), len(reference[0])
    if len(character) != 1:
        return reference[0]
    if character.isspace():
        return character.replace("\r", " ").rjust(width)
    return character * width if unicodedata.category(character) == "Cf" else character.ljust(width, PADDING)
