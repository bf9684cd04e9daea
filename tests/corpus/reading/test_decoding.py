import pytest

from rerankner import InputError
from rerankner.corpus.reading.source import Notes, Source

SCRIPTS = ["café à Noël", "Łódź, Škoda, ő", "Çağla", "Жар и кашель", "하늘빛상사는 어제", "5 μg ≥ 😀"]


def decoded(data, encoding=None):
    return Source("a", data, notes := Notes(), encoding=encoding).text, notes.warnings()


@pytest.mark.parametrize("text", [*SCRIPTS, "cafÃ©", "a\x85b\ufeff"])
def test_valid_utf8_is_never_altered(text):
    assert decoded(text.encode()) == decoded(text.encode("utf-8-sig")) == (text, [])


@pytest.mark.parametrize("text", SCRIPTS)
@pytest.mark.parametrize(("between", "line"), [(" ", 1), ("\n", 2), ("\r", 2)])
def test_a_stray_byte_garbles_nothing_and_its_line_is_named(text, between, line):
    found, [warning] = decoded(f"{text}{between}".encode("utf-8-sig") + b"it\x92s th\xe9")
    assert (found, warning.endswith(f"(first: a, line {line})")) == (f"{text}{between}it\u2019s thé", True)


@pytest.mark.parametrize("text", ["«CAFÉ DORÉ»", "Grüße\nGruß…\n", "a\r“b” é\r", "SÃO JOÃO, 3 €"])
def test_windows_1252_is_read_though_parts_of_it_are_valid_utf8(text):
    assert decoded(text.encode("cp1252"))[0] == text


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("é\n".encode() + b"\x81", None, "line 2: the text at byte 0x81 is not in UTF-8"),
        (b"Ow\r\n" + "пациент".encode("cp1251"), None, "line 2: .*`encoding`"),
        ("é\n".encode() + b"\xe9", "utf-8", "line 2: byte 0xe9 is not valid utf-8"),
        ("a\nb".encode("utf-16")[:-1], None, "line 2: byte 0x62 is not valid utf-16"),
    ],
)
def test_what_is_neither_is_refused_with_its_line(data, encoding, message):
    with pytest.raises(InputError, match=message):
        decoded(data, encoding)
