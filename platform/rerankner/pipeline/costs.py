"""Estimates the time and the memory that a job's pending stages will take on this machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch

from rerankner.backends.threads import threads
from rerankner.config.trial import TrialSettings
from rerankner.model.folder import BACKBONE
from rerankner.network.modules.backbone import shape_of
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.job import train_stage
from rerankner.training.pace import Pace, measure_pace

_ARMS = 3
_SCORING, _SEARCHING = 1.2, 2.2  # against encoding a sentence: after an epoch, and with every beam searched
_FRESH_CANDIDATES = 1.25  # against an ordinary step
_SHARE_NOT_STOPPED = 0.4  # of the epochs of a search's trials
_THREAD_GAIN = 0.7  # the power of the threads by which speed grows
_SECONDS_TO_START, _SECONDS_TO_START_RAY = 25, 20
_SECONDS_A_NAME = 1e-4
_PROCESS_BYTES, _RAY_BYTES = 0.6e9, 0.9e9  # with the libraries loaded


@dataclass(frozen=True)
class Costs:
    checked: CheckedJob

    def estimate(self, stages: Mapping[str, str]) -> dict[str, float] | None:
        """It assumes that the base trains for all its epochs. A cluster's machines cannot be timed from here."""
        pending = [stage for stage, state in stages.items() if state == "pending"]
        if self.checked.context.cluster.ray.is_remote or not pending:
            return None
        job, pace, sentences = self.checked.job, self._pace, self.checked.splits.sentences
        searching, arms = _SEARCHING * pace.encoding, _ARMS if job.calibrate.trials else 1
        base = job.recipe.epochs * self._epoch(1)
        searched, folds = job.search.count, job.candidates.folds or 0
        seconds = {
            "train": max(base, self._side_by_side(base, searched) * _SHARE_NOT_STOPPED),
            "generate": self._side_by_side(base, folds) + sentences["train"] * searching,
            "calibrate": self._calibration(),
            "index": _SECONDS_A_NAME * len(self.checked.vocabulary or ()),
            "select": arms * sentences["dev"] * searching,
            "evaluate": arms * sentences.get("test", sentences["dev"]) * searching,
            "register": sentences["dev"] * searching,
        }
        at_once = {"train": searched, "generate": folds, "calibrate": self._trials + 1}
        workers = min(max(at_once.get(stage, 0) for stage in pending), self._workers)
        process = _PROCESS_BYTES + (pace.weights + pace.activations) * (not torch.cuda.is_available())
        memory = process + (_RAY_BYTES + workers * process) * bool(workers)
        total = _SECONDS_TO_START + _SECONDS_TO_START_RAY * bool(workers) + sum(seconds.get(s, 0) for s in pending)
        return {"minutes": round(total / 60, 1), "gigabytes": round(memory / 1e9, 1)}

    def _epoch(self, passes: float) -> float:
        sentences, pace = self.checked.splits.sentences, self._pace
        return passes * sentences["train"] * pace.training + sentences["dev"] * _SCORING * pace.encoding

    def _calibration(self) -> float:
        """Every trial is taken to cost what the first does."""
        first = TrialSettings.model_validate(self.checked.space.start)
        step = (2 if first.adversarial else 1) * (_FRESH_CANDIDATES if first.alpha else 1)
        control, trial = (self.checked.job.calibrate.epochs * self._epoch(first.passes * each) for each in (1, step))
        runs = self._trials + 1
        return self._side_by_side((control + self._trials * trial) / runs, runs) + self._epoch(0)

    def _side_by_side(self, seconds: float, runs: int) -> float:
        """Of runs that would each take that long with all the job's threads."""
        own = max(1, self.checked.job.resources.cpus_per_worker)
        slower = 1 if torch.cuda.is_available() else (self._threads / own) ** _THREAD_GAIN
        return float(seconds * slower * math.ceil(runs / self._workers))

    @property
    def _trials(self) -> int:
        return int(min(self.checked.job.calibrate.trials, self.checked.space.size))

    @property
    def _workers(self) -> int:
        return self.checked.context.cluster.local_workers().count

    @cached_property
    def _threads(self) -> int:
        with threads(self.checked.job.resources.cpus):
            return torch.get_num_threads()

    @cached_property
    def _pace(self) -> Pace:
        train, examples = train_stage(self.checked, seed=0), self.checked.splits.train
        words = (word for example in examples for word in example.words) if train.track == "closed" else None
        shape = partial(shape_of, words=words, attention_dropout=train.train.task.traits.attention_dropout)
        if train.parent:
            with train.parent.open() as (_, folder):
                config, tokenizer = shape(replace(train.backbone, name=str(folder.absolute() / BACKBONE)))
        else:
            config, tokenizer = shape(train.backbone)
        network_on = partial(train.network_on, tokenizer=tokenizer, examples=examples)
        with threads(self._threads):
            return measure_pace(config, network_on, examples, train.recipe)
