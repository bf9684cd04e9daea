"""spaCy's span categoriser, run by the Python that $SPACY_PYTHON names, in an environment of its own."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from peers.peer import Find, Peer, Result
from rerankner.network.grammar import Entity, Example, first_pointer
from rerankner.network.modules.scorer import ScorerShape


class SpanCategoriser(Peer):
    kind, revision, summary_type = "spancat", 1, Result

    def epochs(self, examples: Sequence[Example]) -> Iterator[Find]:
        shift = first_pointer(len(self.base.train.task.labels))
        command = [os.environ["SPACY_PYTHON"], Path(__file__).with_name("spancat_worker.py")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:

            def ask(**request: object) -> list:
                print(json.dumps(request), file=worker.stdin, flush=True)
                return json.loads(worker.stdout.readline())

            def find(examples: Sequence[Example]) -> list[dict[Entity, float]]:
                by_length = sorted({example.words for example in examples}, key=lambda words: (len(words), words))
                found = dict(zip(by_length, ask(predict=by_length), strict=True))
                return [
                    {Entity(tuple(range(shift + start, shift + stop)), label): p for start, stop, label, p in spans}
                    for spans in (found[example.words] for example in examples)
                ]

            def spans(example: Example) -> list[tuple[int, int, int]]:
                whole = (each for each in example.grammar.entities(example.target) if not each.has_gaps)
                return [(pointers[0] - shift, pointers[-1] + 1 - shift, label) for pointers, label in whole]

            ask(
                sentences=[(example.words, spans(example)) for example in examples],
                backbone=self.base.backbone.name,
                widest=ScorerShape.learn(examples).width,
                recipe=asdict(self.base.recipe),
                seed=self.base.seed,
            )
            for _ in range(self.base.recipe.epochs):
                ask(train=True)
                yield find
