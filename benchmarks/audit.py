"""How many planted mistakes `audit` has among as many of its first findings, beside a baseline that looks strings up.

    python benchmarks/audit.py benchmarks/reranking/{ncbi,genia}.yaml --kinds missing

One training mention in ten gets each of the kinds of mistake. Dev is a sample, with no mistake added.
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import rerankner
from rerankner.config.job_file import read_job
from rerankner.corpus.document import Document, Mention, mention_in, words_touched
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather
from rerankner.review.findings import inconsistencies

SHARE = 0.1
DEV = 400  # sentences

Place = tuple[int, tuple[tuple[int, int], ...]]  # a document's id, and the spans of the mention as it now stands


def spoil(documents: Sequence[Document], kinds: Sequence[str]) -> tuple[list[Document], dict[str, set[Place]]]:
    rng, planted, spoilt = random.Random(0), defaultdict(set), []
    labels = sorted({mention.label for document in documents for mention in document.mentions})
    for id, document in enumerate(documents):
        kept = set()
        for mention in document.mentions:
            kind = dict(enumerate(kinds)).get(int(rng.random() / SHARE))
            if kind == "boundary":
                changed = shifted(document, mention, rng)
            elif kind == "label":
                changed = replace(
                    mention, label=rng.choice([each for each in labels if each != mention.label] or labels)
                )
            else:
                changed = None if kind else mention
            if changed not in document.mentions:
                planted[kind].add((id, (changed or mention).spans))
            kept.add(changed)
        spoilt.append(replace(document, id=id, mentions=tuple(sorted(kept - {None}))))
    return spoilt, planted


def shifted(document: Document, mention: Mention, rng: random.Random) -> Mention:
    """A word longer or shorter, at one end."""
    words = words_touched(document.tokens, mention)
    first, last = words[0], words[-1]
    ends = [(first - 1, last), (first + 1, last), (first, last - 1), (first, last + 1)]
    first, last = rng.choice([(a, b) for a, b in ends if 0 <= a <= b < len(document.tokens)] or [(first, last)])
    return mention_in(document.text, [(document.tokens[first][0], document.tokens[last][1])], mention.label)


def looked_up(documents: Sequence[Document], kind: str) -> Iterator[Place]:
    """Where a string is most often annotated elsewhere, with another label, or with a word more or less."""
    if kind == "missing":
        yield from ((id, (span,)) for each in inconsistencies(documents) for id, span in each.places)
        return
    mentions = [(document, mention) for document in documents for mention in document.mentions]
    counts, labelled = Counter(m.text for _, m in mentions), Counter((m.text, m.label) for _, m in mentions)

    def doubt(document: Document, mention: Mention) -> float:
        if kind == "label":
            return 1 - labelled[mention.text, mention.label] / counts[mention.text]
        near = {shifted(document, mention, random.Random(seed)).text for seed in range(16)}
        return max(counts[text] for text in near) / counts[mention.text]

    yield from ((document.id, m.spans) for document, m in sorted(mentions, key=lambda each: -doubt(*each)))


def main(files: Sequence[str], sentences: int, kinds: Sequence[str], folds: int, page: str | None) -> None:
    for file in files:
        splits = gather(read_job(file, {}).reading, Notes()).documents
        spoilt, planted = spoil(random.Random(0).sample(splits["train"], sentences), kinds)
        with tempfile.TemporaryDirectory() as folder:
            train, dev = Path(folder, "train.jsonl"), Path(folder, "dev.jsonl")
            train.write_bytes(b"".join(map(to_line, spoilt)))
            dev.write_bytes(b"".join(map(to_line, random.Random(0).sample(splits["dev"], DEV))))
            settings = {"data": {"train": train, "dev": dev}}
            found = rerankner.audit(file, folds=folds, overrides=settings, output=page).findings
        for kind, wanted in planted.items():
            own = ((each["id"], each["annotated"] or each["suggested"]) for each in found if each["kind"] == kind)
            ours = [(id, tuple(map(tuple, mention["spans"]))) for id, mention in own]
            shares = (len(wanted & {*each[: len(wanted)]}) / len(wanted) for each in (ours, [*looked_up(spoilt, kind)]))
            print(
                "{} {}, {} planted: audit {:.0%}, strings {:.0%}".format(file, kind, len(wanted), *shares), flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--sentences", type=int, default=3000)
    parser.add_argument("--kinds", nargs="+", choices=["missing", "boundary", "label"], default=["missing"])
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--page", help="an .html of the findings")
    main(**vars(parser.parse_args()))
