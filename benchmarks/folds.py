"""Whether folds help: the paper's loss with and without them, and a combiner that is also fitted on their sentences.

python benchmarks/folds.py benchmarks/reranking/ncbi.yaml --sentences 1000 --folds 2
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from checked import prepared_job

import rerankner
from rerankner.backends.workspace.folders import Stored, Workspace
from rerankner.corpus.reading.source import Notes
from rerankner.model.predictor import remembered
from rerankner.model.trained import TrainedModel
from rerankner.network.grammar import Example
from rerankner.network.search import Output, beam_search
from rerankner.pipeline.arms import train_stage
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.gathering import gather
from rerankner.pipeline.stages.train import train_side_by_side
from rerankner.reports.gathering import studies
from rerankner.rerank.fitting import fit_policy
from rerankner.scoring.significance import paired_interval
from rerankner.training.fit import MODEL
from rerankner.training.folds import Fold


def papers_loss(file: str, settings: dict[str, object]) -> None:
    [job] = rerankner.run(file, overrides=settings | {"calibrate": {"space": "paper", "trials": 2}}).jobs
    [study] = studies(Workspace.at(None), [job.name], with_text=False)
    gain = study.gains["calibrated", "control"]
    print(job.name, {arm: round(100 * scores["f1"], 1) for arm, scores in job.test.items()}, end=" ")
    print("over the control: {:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in (gain.mean, *gain.interval))))


def combiner(checked: CheckedJob, count: int) -> None:
    """Each document has to be one sentence."""
    splits, train, folds = checked.splits, train_stage(checked, 0), [Fold(number, count) for number in range(count)]
    trains = [train, *(replace(train, fold=fold) for fold in folds)]
    base, *others = map(load, train_side_by_side(trains, checked.context))
    task, documents = base.task, gather(checked.job.reading, Notes()).documents["train"]
    sampled = [documents[int(example.id.partition(".")[0])] for example in splits.train]
    of_base = remembered(base.search)
    unseen = {}
    for fold, model in zip(folds, others, strict=True):
        examples = fold.held_out(splits.train)
        beams = beam_search(model.network, examples, model.beams)
        unseen |= {example.words: beam for example, beam in zip(examples, beams, strict=True)}

    def search(examples: Sequence[Example]) -> list[Output]:
        return [unseen.get(example.words) or of_base([example])[0] for example in examples]

    of_base(task.examples([*splits.dev, *splits.test]))
    tallies = []
    for name, fitted_on in (("dev", splits.dev), ("dev and the folds", [*splits.dev, *sampled])):
        policy = fit_policy(task, fitted_on, [search] * len(fitted_on), base.policy).policy
        predicted = list(task.predict(splits.test, of_base, policy))
        tallies.append(task.tallies(splits.test, predicted))
        print(f"A combiner fitted on {name}: test F1 {100 * task.scores(splits.test, predicted)['f1']:.1f}")
    print("The gain: {:+.1f} to {:+.1f}".format(*(100 * end for end in paired_interval(*tallies, task.f1_of))))


def load(stored: Stored) -> TrainedModel:
    with stored.part(MODEL).open() as folder:
        return TrainedModel.load(folder)


def main(file: str, sentences: int, folds: int) -> None:
    settings = {"data.max_train": sentences, "resources.cpus": 1}
    papers_loss(file, settings | {"name": "with no folds"})
    papers_loss(file, settings | {"name": "with folds", "candidates.folds": folds})
    with prepared_job(file, settings) as checked:
        combiner(checked, folds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--folds", type=int, default=2)
    main(**vars(parser.parse_args()))
