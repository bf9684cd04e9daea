"""A GENIA model's F1 on tokenised sentences, and on the same sentences as the XML release spells them.

python benchmarks/genia_raw.py genia benchmarks/corpora/genia/{w2ner/dev.json,GENIAcorpus3.02.tgz}
"""

import sys
import tarfile
from dataclasses import replace

from defusedxml import ElementTree

from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.model.loading import model_folder
from rerankner.model.trained import TrainedModel
from rerankner.scoring.alignment import align
from rerankner.scoring.entities import entity_scores


def main(reference: str, corpus: str, release: str) -> None:
    with tarfile.open(release) as archive:
        root = ElementTree.parse(archive.extractfile(max(archive, key=lambda member: member.size)))
    spelt = {"".join(text.split()): text for text in ("".join(each.itertext()) for each in root.iter("sentence"))}
    gold = [d for d in read_corpus(corpus, ReadSettings(), Notes()).documents if "".join(d.text.split()) in spelt]
    raw = [Document(text=spelt["".join(document.text.split())]) for document in gold]
    with model_folder(reference, None) as (_, folder):
        model = TrainedModel.load(folder)
    unlearnt = replace(model, task=replace(model.task, segmenter=Segmenter()))
    print(f"{len(gold)} sentences are in both")
    for name, each, documents in (("tokens", model, gold), ("raw", model, raw), ("raw, no joins", unlearnt, raw)):
        print(f"{name:<15}F1 {entity_scores(gold, align(gold, list(each.predict(documents))))['f1']:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
