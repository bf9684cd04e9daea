"""Estimates the time and the memory that a job's pending stages will take on this machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch

from rerankner.backends.threads import threads
from rerankner.config.presets import Recipe
from rerankner.config.trial import TrialSettings
from rerankner.corpus.document import Document
from rerankner.model.folder import BACKBONE
from rerankner.network.modules.backbone import shape_of
from rerankner.pipeline.arms import train_stage
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.stages.label import SENTENCE
from rerankner.training.pace import Pace, measure_pace

_OF_A_FOLD = 0.85  # the share of a whole model's time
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
        job, pace, splits = self.checked.job, self._pace, self.checked.splits
        dev, searching = splits.sentences.get("dev", 0), _SEARCHING * pace.encoding
        arms = 1 + self.checked.calibrates * (1 if splits.folds else 2) + self.checked.has_student
        base, searched, folds = self._training(job.recipe, self._examples), job.search.count, job.candidates.folds or 0
        held_out, raw = len(splits.folds.folds) if splits.folds else 0, sum(map(len, splits.raw)) // SENTENCE + 1
        rounds = [min(raw, most or raw) for most in self.checked.rounds]
        imitation = sum(self._training(job.recipe.for_noisy(n, len(rounds)), n + len(splits.train)) for n in rounds)
        student = imitation + self._training(job.recipe.after_noisy(), len(splits.train)) * bool(splits.train)
        calibration = self._calibration() if self.checked.calibrates else 0
        seconds = {
            "weak": self._training(job.recipe.for_noisy(len(splits.weak) or 1), len(splits.weak)),
            "train": max(base, self._side_by_side(base, searched) * _SHARE_NOT_STOPPED),
            "folds": self._side_by_side(base + calibration + student * self.checked.has_student, held_out) * _OF_A_FOLD,
            "generate": self._side_by_side(base, folds) + len(splits.train) * searching,
            "calibrate": calibration,
            "index": _SECONDS_A_NAME * len(self.checked.vocabulary or ()),
            "label": sum(rounds) * _SCORING * pace.encoding * (1 if job.model.teacher else 1 + held_out),
            "student": student,
            "select": arms * dev * searching,
            "curve": self._side_by_side(self._training(job.recipe, 1 + len(splits.train) * 3 // 8), 4),
            "evaluate": arms * splits.sentences.get("test", dev) * searching,
            "register": dev * searching,
        }
        at_once = {"train": searched, "generate": folds, "calibrate": self._trials + 1, "folds": held_out, "label": raw}
        workers = min(max(at_once.get(stage, 0) for stage in pending), self._workers)
        process = _PROCESS_BYTES + (pace.weights + pace.activations) * (not torch.cuda.is_available())
        memory = process + (_RAY_BYTES + workers * process) * bool(workers)
        total = _SECONDS_TO_START + _SECONDS_TO_START_RAY * bool(workers) + sum(seconds.get(s, 0) for s in pending)
        return {"minutes": round(total / 60, 1), "gigabytes": round(memory / 1e9, 1)}

    def _training(self, recipe: Recipe, sentences: int) -> float:
        splits, pace = self.checked.splits, self._pace
        scoring = 0 if splits.folds else splits.sentences.get("dev", 0) * _SCORING * pace.encoding
        return recipe.epochs * (recipe.passes_over(sentences or 1) * sentences * pace.training + scoring)

    def _calibration(self) -> float:
        """Every trial is taken to cost what the first does."""
        job, first = self.checked.job, TrialSettings.model_validate(self.checked.space.start)
        recipe, runs = first.recipe(job.recipe, job.calibrate.epochs), self._trials + 1
        step = (2 if first.adversarial else 1) * (_FRESH_CANDIDATES if first.alpha else 1)
        control, trial = (self._training(recipe, round(self._examples * each)) for each in (1, step))
        if self.checked.splits.folds:
            return trial
        return self._side_by_side((control + self._trials * trial) / runs, runs) + self._training(recipe, 0)

    @property
    def _examples(self) -> int:
        return len(self.checked.splits.train or self.checked.splits.weak)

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
        splits, train = self.checked.splits, train_stage(self.checked, seed=0)
        examples = (
            splits.train or splits.weak or splits.task.examples([Document(text=each) for each in splits.raw[:50]])
        )
        words = (word for example in examples for word in example.words) if train.track == "closed" else None
        shape = partial(shape_of, words=words, attention_dropout=splits.task.traits.attention_dropout)
        if parent := self.checked.parent:
            with parent.open() as (_, folder):
                config, tokenizer = shape(replace(train.backbone, name=str(folder.absolute() / BACKBONE)))
        else:
            config, tokenizer = shape(train.backbone)
        network_on = partial(train.network_on, task=splits.task, tokenizer=tokenizer, examples=examples)
        with threads(self._threads):
            return measure_pace(config, network_on, examples, train.recipe)
