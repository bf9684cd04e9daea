"""Writes a first job file, fitted to the data and to this machine."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from rerankner._errors import InputError
from rerankner._files import user_path, write_whole
from rerankner._settings import validate
from rerankner.config.data import Data
from rerankner.config.presets import PRESETS
from rerankner.config.traits import TRAITS
from rerankner.corpus.chains import LABEL
from rerankner.corpus.checks import statistics
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import Notes
from rerankner.facts.concepts.learned import learn_names
from rerankner.facts.concepts.store import check_labels, labels_of, names_at
from rerankner.pipeline.checking import FEW_EXAMPLES
from rerankner.pipeline.gathering import gather
from rerankner.scoring.facts import outputs_in

_SENTENCES_TO_SEE = 60_000  # over all epochs: about an hour of `compact` on one core
_FEW_SENTENCES, _SMALL_BATCH = 2000, 16  # so that a small corpus gets enough steps

_TEMPLATE = """\
# Check this job with `rerankner run {file} --dry-run`. Paths are relative to this file.
name: {name}   # the model is registered under this name
task: {task}

data:
{data}
  # max_train: 1000   # a sample of the training {traits.unit}, for a quick first run

model:
  preset: {preset}   # {why}
  # backbone: FacebookAI/xlm-roberta-base   # any encoder; the presets' own know only English
{facts}
{training}
search:
  space: train-{preset}   # the learning rates, batch size and warm-up
  trials: {searches}   # a search of 12 costs about as much as four or five bases

calibrate:
  trials: {trials}   # each costs two to five epochs, and a control is trained as well

seeds: [0]   # with several, the spread shows which differences are noise
"""


_TRAINING = """\
train:
  epochs: {epochs}   # at most: training stops when dev F1 has stopped rising
  batch_size: {batch_size}
"""
_TRAINING_ON_LITTLE = """\
# train: {{epochs: {epochs}}}   # without it, little data gets enough steps, with words hidden and mentions swapped
"""


def write_new_job(
    locations: Mapping[str, str], settings: Mapping[str, Any], vocabulary: str | None, path: Path, notes: Notes
) -> list[Document]:
    """Returns the training documents."""
    if (path := user_path(path)).exists() or not path.absolute().parent.is_dir():
        raise InputError(
            f"{path} {'exists already' if path.exists() else 'is in no folder'}. Name another with --output."
        )
    gathered = gather(validate(Data, {**settings, **locations}, "--set"), notes)
    splits = gathered.documents
    counts = {split: statistics(documents) for split, documents in splits.items()}
    if "train" in locations and not counts["train"].mentions:
        raise InputError(f"There are no mentions in {locations['train']}, and so nothing to learn.")

    lines = []
    for split, location in locations.items():
        own = counts.get(split)
        size = f"{own.sentences} sentences, {own.mentions} mentions" if own else f"{len(gathered.raw)} texts"
        lines.append(f"{split}: {_yaml(_relative(location, path))}   # {size}")
    if gathered.folds:
        lines.append("# A dev split held out of so few documents would be too small, so a job cross-validates.")
    elif "dev" not in locations and "dev" in counts:
        lines.append(
            f"# With no dev file, {counts['dev'].documents} further documents of it are held out for choosing models."
        )
    lines += [f"{key}: {_yaml(value)}" for key, value in settings.items()]
    # Entities may be in chains as well, and then only `--set layer=coreference` takes their labels off.
    task = "coref" if list(counts["train"].labels) == [LABEL] and _has_chains(splits["train"]) else "ner"
    if task == "ner" and splits["train"]:
        lines += ["# The labels, commonest first. To train on some of them, or to merge them:"]
        lines += [f"# labels: {_yaml(list(counts['train'].labels))}", "# rename: {OLD: NEW}"]
    traits = TRAITS[task]
    has_gpu, sentences = torch.cuda.is_available(), counts["train"].sentences
    preset = "base" if has_gpu else "compact"
    recipe = PRESETS[preset].recipe
    batch_size = min(recipe.batch_size, _SMALL_BATCH) if sentences < _FEW_SENTENCES else recipe.batch_size
    is_little, can_search = task == "ner" and sentences < FEW_EXAMPLES, has_gpu and sentences and not gathered.folds
    text = _TEMPLATE.format(
        file=path.name,
        name=_yaml(re.sub(r"[^\w.+ -]", "-", path.stem).strip(".+ -")[:100] or "model"),
        data="\n".join(f"  {line}" for line in lines),
        task=task,
        facts="".join(f"  {line}\n" for line in _about_facts(splits["train"], task, vocabulary, path, notes)),
        traits=traits,
        preset=preset,
        why="this machine has a GPU; `compact` suits a CPU"
        if has_gpu
        else "this machine has no GPU; with one, use `base`",
        training=(_TRAINING_ON_LITTLE if is_little else _TRAINING).format(
            epochs=recipe.epochs if has_gpu else max(3, min(recipe.epochs, _SENTENCES_TO_SEE // max(1, sentences))),
            batch_size=batch_size // traits.sentences_an_example,
        ),
        searches=12 if can_search else 0,
        trials=6 if can_search else 2,
    )
    write_whole(path, text.encode())
    return splits["train"]


def _about_facts(
    train: Sequence[Document], task: str, vocabulary: str | None, path: Path, notes: Notes
) -> Iterator[str]:
    if task != "ner":
        if vocabulary:
            raise InputError("A vocabulary is for entities, and this data has coreference.")
        return
    outputs = [output for output in outputs_in(train) if output != "concepts"]
    if vocabulary:
        labels = sorted({mention.label for document in train for mention in document.mentions or ()})
        names = names_at(vocabulary, notes)
        check_labels(labels or labels_of(names, ()), names, learn_names(train))
        yield f"vocabulary: {_yaml(_relative(vocabulary, path))}   # {len(names)} names"
    else:
        yield "# vocabulary: names.csv   # with the columns id and name, to link mentions to concepts"
        if any(each.head is None for document in train for each in document.relations or ()):
            notes.add(
                "Relations between concepts, which are learnt only with a vocabulary (see --vocabulary)", "in train"
            )
    if outputs:
        yield f"# outputs: []   # for mentions alone. Otherwise it learns the data's {' and '.join(outputs)} too"


def _has_chains(documents: Iterable[Document]) -> bool:
    return any(mention.cluster is not None for document in documents for mention in document.mentions or ())


def _relative(location: str, job_file: Path) -> str:
    return (
        location
        if Path(location).is_absolute() or "://" in location
        else os.path.relpath(location, job_file.resolve().parent)
    )


def _yaml(value: object) -> str:
    """JSON is YAML, and its quoting keeps a path or a label from being read as anything else."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(value, ensure_ascii=False))
