"""A coreference model against two rules that are given the model's own mentions.

python benchmarks/coref_baseline.py GOLD PREDICTED.jsonl
"""

import sys
from collections.abc import Callable
from dataclasses import replace

from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.scoring.alignment import pair
from rerankner.scoring.coreference import chain_report

FAMILIES = (
    "i me my mine myself",
    "you your yours yourself yourselves thou thee thy thine",
    "he him his himself",
    "she her hers herself",
    "it its itself",
    "we us our ours ourselves",
    "they them their theirs themselves",
)
FAMILY = {pronoun: family for family in FAMILIES for pronoun in family.split()}
RULES: dict[str, Callable[[str], str]] = {
    "equal strings": lambda text: text,
    "equal strings and pronoun families": lambda text: FAMILY.get(text, text),
}


def regrouped(document: Document, rule: Callable[[str], str]) -> Document:
    mentions = (replace(m, cluster=rule(" ".join(m.text.lower().split()))) for m in document.mentions or ())
    return replace(document, mentions=tuple(mentions))


def main(gold: str, predicted: str) -> None:
    key, response = (
        read_corpus(path, ReadSettings(layer="coreference"), Notes()).documents for path in (gold, predicted)
    )
    key = [document for document in key if document.id in {each.id for each in response}]
    response = pair(key, response, Notes())
    systems = {"the model": response} | {name: [regrouped(d, rule) for d in response] for name, rule in RULES.items()}
    for name, documents in systems.items():
        report = chain_report(key, documents, by_heads=False, singletons=True)
        parts = ", ".join(f"{metric} {report[metric]['f1']:.1%}" for metric in ("mentions", "muc", "bcub", "ceafe"))
        print(f"{name}: CoNLL F1 {report['conll_f1']:.1%} on {len(key)} documents ({parts})")


if __name__ == "__main__":
    main(*sys.argv[1:])
