"""Scores a model's facts on its job's test split, from raw text and with given mentions. With no model, the peers'.

python benchmarks/facts.py JOB [MODEL]
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from peers import rules

import rerankner
from rerankner.config.job import Job
from rerankner.config.job_file import read_job
from rerankner.corpus.document import Document
from rerankner.corpus.facts import attributes_in, concepts_in, phrase_of
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.facts.evidence import gather_now
from rerankner.model.predictor import Predictor
from rerankner.pipeline.gathering import gather
from rerankner.scoring.entities import entity_scores
from rerankner.scoring.facts import fact_report


def by_rule(job: Job, train: Sequence[Document], test: Sequence[Document]) -> list[Document]:
    """With given mentions."""
    answers = [*test]
    if job.model.vocabulary:
        answers = rules.string_matching(answers, train, job.model.vocabulary)
    if any(name == "Negated" for each in train for _, name, _ in attributes_in(each)):
        answers = rules.negex(answers, "Negated")
    if any(each.relations for each in train):
        answers = rules.co_occurrence(answers, train, Segmenter(lines=job.data.sentence_per_line))
    return answers


def with_given_concepts(model: Predictor, test: Sequence[Document]) -> list[Document]:
    """As relations between concepts are usually published. A linker leaves alone a mention that has its concepts."""
    search, bare = replace(model, given_mentions=True).search, [replace(each, relations=None) for each in test]
    evidence = (gather_now(each, model.task, model.network, search, given=True) for each in bare)
    return [
        model.facts.answered(each, model.task.facts, own, "given") for each, own in zip(bare, evidence, strict=True)
    ]


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items() if key not in ("tp", "fp", "fn")}
    return round(value, 4) if isinstance(value, float) else value


def main(job: str, model: str | None) -> None:
    settings = read_job(job, {})
    splits = gather(settings.reading, Notes()).documents
    train, test = splits["train"], splits["test"]
    if model:
        loaded = rerankner.load(model)
        answers = {"raw text": loaded.predict(test)}
        answers |= {"given mentions": loaded.predict(test, given_mentions=True)} if loaded.outputs else {}
        if any(each.head is None for document in train for each in document.relations or ()):
            answers["given mentions and concepts"] = with_given_concepts(loaded._predictor, test)
    else:
        answers = {"rules": by_rule(settings, train, test)}
    seen = {phrase_of(mention.text) for each in train for mention, _ in concepts_in(each)}
    for name, predicted in answers.items():
        report = {"f1": entity_scores(test, predicted)["f1"], **fact_report(test, predicted, seen)}
        report.get("relations", {}).pop("labels", None)
        print(f"{name}: {json.dumps(rounded(report))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("model", nargs="?")
    main(**vars(parser.parse_args()))
