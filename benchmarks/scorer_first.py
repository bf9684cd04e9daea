"""What a model loses in int8 by searching only where its scorer is unsure, against searching everywhere.

    python benchmarks/scorer_first.py MODEL JOB

Each way has its combiner fitted on the job's dev split, and is scored on its test split.
"""

import argparse
import math
from functools import partial
from statistics import fmean

from rerankner.config.job_file import read_job
from rerankner.model.loading import model_folder
from rerankner.model.predictor import remembered
from rerankner.model.runtimes import load_int8
from rerankner.pipeline.splits import read_splits
from rerankner.rerank.fitting import fit_policy


def main(model: str, job: str) -> None:
    splits = read_splits(read_job(job, {}))
    with model_folder(model, None) as (_, folder):
        predictor = load_int8(folder)
    task, policy = predictor.task, predictor.policy
    search = remembered(partial(predictor.search, pruning=policy.trusting(math.inf).pruning))
    for documents in (splits.dev, splits.test):  # in full batches
        list(task.predict(documents, search, policy))
    sentences = [each for document in splits.test for passage in task.passages(document, search) for each in passage]
    for certainty in (policy.combiner.certainty, math.inf):
        fitted = fit_policy(task, splits.dev, [search] * len(splits.dev), policy.trusting(certainty)).policy
        scores = task.scores(splits.test, [*task.predict(splits.test, search, fitted)])
        searched = fmean(sentence.output.certainty < certainty for sentence in sentences)
        f1 = ", ".join(f"{name} {100 * scores[name]:.2f}" for name in ("f1", "discontinuous_f1") if name in scores)
        print(f"certainty {certainty:g}: {searched:.0%} searched, {f1}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("job")
    main(**vars(parser.parse_args()))
