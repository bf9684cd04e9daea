"""`rerankner.suggest`: the documents that are most worth annotating next."""

import heapq
import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rerankner._errors import InputError, quote, visible
from rerankner._files import user_path
from rerankner._progress import Progress, show_progress
from rerankner.backends.failures import explained
from rerankner.backends.given import Texts, as_documents
from rerankner.backends.locations import Input
from rerankner.corpus.document import Document
from rerankner.corpus.formats.region_controls import needed_tags
from rerankner.corpus.reading.overwrites import refuse_folder_in_input, refuse_overwrite
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.seen_text import was_seen
from rerankner.corpus.text.words import pieces
from rerankner.corpus.writing import format_for, write_corpus
from rerankner.model.loading import Location, Model, as_asked, as_model
from rerankner.model.predictor import Predictor
from rerankner.model.runtimes import Runtime
from rerankner.model.trained_on import seen_by
from rerankner.predict.bulk.parts import in_parts

MOST = 100_000

_log = logging.getLogger(__name__)
_OPENING_COST = 10  # words. A document takes some time to open and to take in, however short it is
_ANY_WORD = 0.002  # so that, of documents that the model is sure of, those with new words come first
_REPEAT = 0.25  # what a word is worth each further time
_SHORTLIST = 5  # times the documents that are wanted


def suggest(
    model: Model | Location,
    input: str | Texts,
    *,
    count: int,
    output: Location | None = None,
    to: str | None = None,
    workspace: Location | None = None,
    runtime: Runtime | None = None,
    quiet: bool = False,
) -> list[Document]:
    """The best first, with the model's predictions. `input` is a location, or anything that `Model.predict` takes.

    `to` is the format of `output`, such as label-studio, doccano or brat. Without it, the suffix says.
    """
    if type(count) is not int or not 1 <= count <= MOST:
        raise InputError(f"count is {quote(count)}, but it should be from 1 to {MOST:,}.")
    location = os.fspath(input) if isinstance(input, str | os.PathLike) else None
    if path := user_path(output) if output else None:
        to = format_for(path, to or ("label-studio" if path.suffix.lower() == ".json" else None))
        if location:
            refuse_own_input(path, to, location)
    with explained(), show_progress(quiet) as progress:
        loaded = as_model(model, workspace, runtime)
        if (seen := seen_by(loaded, workspace)) is None:
            _log.warning(
                "This workspace has no record of what %s was trained on, so none of that is left out.", loaded.name
            )
        numbered = enumerate(Input(location).read() if location else as_documents(input), start=1)
        pool = (replace(d, id=n) if d.id is None else d for n, d in numbered if not was_seen(d, seen or set()))
        chosen = choose(_candidates(as_asked(loaded), pool, progress), count)
    if not chosen:
        raise InputError(f"There is nothing to suggest: the input has no text that {loaded.name} was not trained on.")
    if len(chosen) < count:
        _log.warning("The input has only %d different documents that are new to %s.", len(chosen), loaded.name)
    if path:
        write_corpus(chosen, path, to, notes := Notes(), allow_loss=True, are_predicted=True, labels=loaded.labels)
        for warning in (*notes.warnings(), *unseen_facts(chosen, to)):
            _log.warning("%s", warning)
    return chosen


def unseen_facts(documents: Sequence[Document], to: str | None) -> Iterator[str]:
    """Warnings of what the annotators might not be shown."""
    if to == "label-studio" and (tags := [*needed_tags(documents)]):
        yield visible(
            "\n  ".join(["Label Studio shows the predicted facts only if the project has these tags:", *tags])
        )
    has_details = any(m.concepts is not None or m.attributes for each in documents for m in each.mentions or ())
    if to == "doccano" and has_details:
        yield "doccano cannot show concepts or attributes, so the predicted ones will come back unchecked."
    if to in ("label-studio", "doccano") and any(r.head is None for each in documents for r in each.relations or ()):
        yield "The tool cannot show relations between concepts, so the predicted ones will come back unchecked."


def refuse_own_input(path: Path, to: str | None, location: str, reads_any_name: bool = False) -> None:
    if to == "brat":
        refuse_folder_in_input(path, location)
    else:
        refuse_overwrite(path, location, reads_any_name=reads_any_name)


@dataclass(frozen=True)
class Candidate:
    document: Document  # with its predictions
    doubts: Mapping[str, float]  # by word: the mistakes that the model expects to make there, for each word of the text

    @classmethod
    def of(cls, predicted: Document, offered: Document) -> Self:
        """`offered` has every mention that the model gives a confidence."""
        words = _words(predicted.text)
        doubts = dict.fromkeys(words, _ANY_WORD)
        for mention in offered.mentions or ():
            chance, own = mention.confidence or 0, _words(mention.text)
            for word in own:
                doubts[word] = doubts.get(word, 0) + min(chance, 1 - chance) / len(own)
        return cls(predicted, {word: doubt / (len(words) + _OPENING_COST) for word, doubt in doubts.items()})


def _candidates(predictor: Predictor, pool: Iterable[Document], progress: Progress) -> Iterator[Candidate]:
    policies, done = [predictor.policy, predictor.policy.keeping_rivals()], 0
    for part in in_parts(pool):
        yield from map(Candidate.of, *predictor.predict_with(policies, part.documents))
        progress.update("suggest", done := done + len(part.documents), None, f"{done:,} documents")


def choose(candidates: Iterable[Candidate], count: int) -> list[Document]:
    """The best first. It holds a shortlist, which is thinned in the same way, so near copies cannot crowd it."""
    kept: dict[str, Candidate] = {}
    for candidate in candidates:
        kept.setdefault(_text(candidate), candidate)
        if len(kept) >= 2 * _SHORTLIST * count:
            kept = {_text(each): each for each in _greedily([*kept.values()], _SHORTLIST * count)}
    return [each.document for each in _greedily([*kept.values()], count)]


def _greedily(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """A document's worth only falls as others are chosen, so it is worked out again only when it seems the best."""
    chosen, times, heap = list[Candidate](), Counter[str](), [(-math.inf, index) for index in range(len(candidates))]
    while heap and len(chosen) < count:
        doubts = candidates[index := heapq.heappop(heap)[1]].doubts
        entry = (-sum(doubt * _REPEAT ** times[word] for word, doubt in doubts.items()), index)
        if heap and heap[0] < entry:
            heapq.heappush(heap, entry)
        else:
            chosen.append(candidates[index])
            times.update(doubts.keys())
    return chosen


def _text(candidate: Candidate) -> str:
    return "".join(candidate.document.text.split())


def _words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in pieces(text)]
