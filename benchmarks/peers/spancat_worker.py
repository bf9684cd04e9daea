"""The spaCy side of spancat.py. It answers each line of JSON with another, and imports nothing of ours."""

import json
import math
import random
import sys

import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam, NumpyOps, set_current_ops, warmup_linear

PRIOR = -6.0
POOLED = {"@architectures": "spacy-transformers.TransformerListener.v1", "pooling": {"@layers": "reduce_mean.v1"}}


def main() -> None:
    set_current_ops(NumpyOps(use_blis=False))  # on a CPU that BLIS does not know, it has a third of NumPy's speed
    job = json.loads(sys.stdin.readline())
    recipe, nlp = job["recipe"], spacy.blank("en")
    fix_random_seed(job["seed"])
    nlp.add_pipe("transformer", config={"model": {"name": job["backbone"]}})
    suggester = {"@misc": "spacy.ngram_suggester.v1", "sizes": [*range(1, job["widest"] + 1)]}
    nlp.add_pipe("spancat", config={"model": {"tok2vec": POOLED}, "suggester": suggester, "threshold": 0.05})

    examples = []
    for words, spans in job["sentences"]:
        gold = Doc(nlp.vocab, words)
        gold.spans["sc"] = [Span(gold, start, stop, str(label)) for start, stop, label in spans]
        examples.append(Example(Doc(nlp.vocab, words), gold))
    nlp.initialize(lambda: examples)
    # As in our scorer. From even odds, its first steps silence it for longer than these runs last.
    nlp.get_pipe("spancat").model.get_ref("scorer").layers[0].get_param("b").fill(PRIOR)
    steps = recipe["epochs"] * math.ceil(len(examples) / recipe["batch_size"])
    rate = warmup_linear(recipe["learning_rate"], round(recipe["warmup"] * steps), steps)
    optimizer = Adam(rate, L2=recipe["weight_decay"], grad_clip=recipe["clip"], use_averages=False)
    print("[]", flush=True)

    for request in map(json.loads, sys.stdin):
        found = []
        if "train" in request:
            random.shuffle(examples)  # batches of like length, as ours are, cost it 2 points on NCBI's dev
            for batch in minibatch(examples, recipe["batch_size"]):
                nlp.update(batch, drop=0.1, sgd=optimizer)
                optimizer.step_schedules()
        for doc in nlp.pipe((Doc(nlp.vocab, words) for words in request.get("predict", ())), batch_size=32):
            scored = zip(doc.spans["sc"], doc.spans["sc"].attrs["scores"], strict=True)
            found.append([(span.start, span.end, int(span.label_), float(score)) for span, score in scored])
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
