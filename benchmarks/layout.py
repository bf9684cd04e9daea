"""How many of the mentions that a model finds in clean text it still finds when the text is laid out otherwise.

python benchmarks/layout.py MODEL CORPUS [--sentences N] [--label LABEL] [--runtime int8]

It takes the corpus's first sentences that have a mention, and up to 40 names of one label for the lists. A mention
counts as kept if it has the same label, and the same letters and digits.
"""

import argparse
import html
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import regex

import rerankner
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.segmentation import segment

NAMES, COLUMNS = 40, 60


def mentions(model: rerankner.Model, texts: Iterable[str]) -> Counter[tuple[str, str]]:
    found = (mention for document in model.predict([*texts]) for mention in document.mentions)
    return Counter((m.label, regex.sub(r"\\n|\W", "", html.unescape(m.text))) for m in found)


def hyphenated(text: str) -> str:
    """Wrapped as a typesetter would, but with no regard for syllables."""
    lines = [""]
    for word in text.split():
        room = COLUMNS - len(lines[-1]) - 1
        if len(word) > room >= 3 and regex.match(rf"\p{{L}}\p{{Ll}}{{{room + 2}}}", word):
            lines[-1:] = [f"{lines[-1]}{word[:room]}-", f"{word[room:]} "]
        elif len(word) > room:
            lines.append(f"{word} ")
        else:
            lines[-1] += f"{word} "
    return "\n".join(map(str.rstrip, lines))


def of_sentences(sentences: Sequence[str]) -> Iterator[tuple[str, str]]:
    bare = [sentence.rstrip(" .") for sentence in sentences]
    yield "One paragraph", " ".join(sentences)
    yield "A line each, with no full stop", "\n".join(bare)
    yield "Bullets, with no full stop", "\n".join(f"- {each}" for each in bare)
    yield "Numbered, with no full stop", "\n".join(f"{n}. {each}" for n, each in enumerate(bare, 1))


def of_prose(prose: str) -> Iterator[tuple[str, str]]:
    wrapped = textwrap.fill(prose, COLUMNS)
    yield f"Wrapped at {COLUMNS} columns", wrapped
    yield "Wrapped, with hyphens", hyphenated(prose)
    yield "A hyphen and a line end in each long word", regex.sub(r"\b(\p{L}\p{Ll}{3})(?=\p{Ll}{4})", "\\1-\n", prose)
    yield "Soft hyphens in each long word", regex.sub(r"(\p{L}{3})(?=\p{L}{3})", "\\1\xad", prose)
    yield "Double spacing", wrapped.replace("\n", "\n\n")
    yield "A literal \\n for each line end", wrapped.replace("\n", "\\n")
    yield "Character references", regex.sub(r" (\S+) ", r"&nbsp;\1&#160;", html.escape(prose))
    yield "Doses as 200mg", regex.sub(r"(?<=\d) (?=(mg|mcg|micrograms|g|ml|mL|units|IU)\b)", "", prose)
    yield "No punctuation", regex.sub(r"[.,;:?!](?!\S)", "", prose)


def of_names(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    yield "Names with commas", ", ".join(names)
    yield (
        "A name a line, and a last full stop",
        "\n\n".join("\n".join(names[at : at + 10]) + "." for at in (0, 10, 20, 30)),
    )
    yield "Names with only spaces", " ".join(names)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--sentences", type=int, default=300)
    parser.add_argument("--label", help="of the names; without it, the commonest")
    parser.add_argument("--runtime")
    given = parser.parse_args()
    model = rerankner.load(given.model, runtime=given.runtime)
    documents = [each for each in read_corpus(given.corpus, ReadOptions(), Notes()).documents if each.mentions]
    spans = ((d, words[0][0], words[-1][1]) for d in documents for words in segment(d))
    sentences = [d.text[a:b] for d, a, b in spans if any(a <= m.spans[0][0] < b for m in d.mentions)][: given.sentences]
    label = given.label or Counter(m.label for d in documents for m in d.mentions).most_common(1)[0][0]
    whole = (m.text for d in documents for m in d.mentions if m.label == label and len(m.spans) == 1)
    names = [*dict.fromkeys(text.lower() for text in whole if "," not in text and not text.isupper())][:NAMES]
    prose = " ".join(sentences)
    for clean, layouts in ((sentences, of_sentences(sentences)), ([prose], of_prose(prose)), (names, of_names(names))):
        expected = mentions(model, clean)
        for layout, text in layouts:
            kept = (mentions(model, [text]) & expected).total()
            print(f"| {layout} | {kept / expected.total():.1%} of {expected.total()} |")


if __name__ == "__main__":
    main()
