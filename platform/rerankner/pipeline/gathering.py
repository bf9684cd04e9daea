"""Gathers a job's documents into train, dev and test: from files or the catalogue, by id lists, or by hash."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from rerankner._checksums import draw
from rerankner._errors import InputError, quote
from rerankner.backends import s3
from rerankner.config.data import Data, Ids
from rerankner.corpus import catalogue
from rerankner.corpus.catalogue import CATALOGUE, Entry, MissingCorpusError
from rerankner.corpus.document import Document
from rerankner.corpus.reading.files import Files, open_location
from rerankner.corpus.reading.read import read_files, with_ids
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.raw_text import read_raw

SPLITS = ("train", "dev", "test")

_TEST_SHARE = 0.1  # of a catalogued corpus that comes with no split
_USUAL_FOLDS = 5
ENOUGH_MENTIONS, ENOUGH_DOCUMENTS = 500, 10  # with fewer, an F1 of 85 is unsure by over three points either way


@dataclass(frozen=True)
class Gathered:
    documents: dict[str, list[Document]]  # by split, in that order. Train may be empty, and the others missing
    not_comparable: list[str]  # the ways in which a catalogued corpus differs from the published one
    weak: list[Document] = field(default_factory=list)
    raw: list[str] = field(default_factory=list)
    folds: list[list[int]] = field(default_factory=list)  # places in train, which together are dev
    fold_count: int = 0  # of which those are the first few, or all

    @property
    def annotated(self) -> list[Document]:
        """Those that say what there is to learn."""
        return self.documents["train"] or self.weak

    @property
    def labels(self) -> set[str]:
        return {mention.label for document in self.annotated for mention in document.mentions or ()}


def gather(data: Data, notes: Notes) -> Gathered:
    with local_copies(data, notes) as local:
        return replace(_gather(local, notes), weak=_weak(local, notes), raw=read_raw(data, notes))


def is_enough(dev: Sequence[Document]) -> bool:
    return len(dev) >= ENOUGH_DOCUMENTS and sum(len(each.mentions or ()) for each in dev) >= ENOUGH_MENTIONS


def _weak(data: Data, notes: Notes) -> list[Document]:
    try:
        documents = _read([open_location(place, notes) for place in data.weak or ()], data, None, notes)
    except InputError as error:
        raise InputError(f"data.weak: {error}") from None
    if data.weak and not any(document.mentions for document in documents):
        raise InputError(f"data.weak has no mentions. If {', '.join(data.weak)} is only text, give it as data.raw.")
    return documents


def _gather(data: Data, notes: Notes) -> Gathered:
    entry = CATALOGUE[data.corpus] if data.corpus else None
    ids = data.ids.model_dump(exclude_none=True)
    files: dict[str, list[Files]] = {}
    if entry and data.corpus and not data.train:
        folder = catalogue.folder_of(data.corpus, data.folder)
        files = {split: [found] for split, found in catalogue.find_copy(entry, folder, notes).items()}
        ids = {split: str(path) for split in SPLITS for path in folder.glob(f"{split}.id*")} | ids
    if entry and entry.labels and not data.labels:
        data = data.model_copy(update={"labels": list(entry.labels)})

    splits: dict[str, list[Document]] = {}
    for split in SPLITS:
        if split != "train" and split in ids and data.train and getattr(data, split) == data.train:
            continue  # its list takes it out of the training files
        try:
            if opened := [open_location(place, notes) for place in getattr(data, split) or ()] or files.get(split):
                splits[split] = _read(opened, data, entry, notes)
        except InputError as error:
            raise InputError(f"data.{split}: {error}") from None
        if split in splits and not any(document.text.strip() for document in splits[split]):
            raise InputError(
                f"data.{split} is empty: there is no text in {', '.join(f.location for f in opened or ())}."
            )

    if splits.setdefault("train", []) or ids:
        _apply_ids(splits, ids, notes)
    if entry and entry.split and len(splits) == 1:
        splits = entry.split(splits["train"])
    unpublished = [split for split in ("dev", "test") if split not in splits]
    if entry and "test" not in splits:
        splits["train"], splits["test"] = hold_out(splits["train"], data, "test")
    folds, count = _cross_validation(splits, data, is_own=entry is None)
    if splits["train"] and not folds and "dev" not in splits:
        splits["train"], splits["dev"] = hold_out(splits["train"], data, "dev")
    numbered = {
        split: [replace(d, id=number) if d.id is None else d for number, d in enumerate(splits[split], start=1)]
        for split in SPLITS
        if split in splits
    }
    if entry is None:
        return Gathered(numbered, [], folds=folds, fold_count=count)
    reasons = [f"its {split} split is a hash's choice, for want of {split}.ids" for split in unpublished]
    if found := catalogue.differences(entry, numbered):
        source = "the paper's Table 6" if entry.in_paper else "the published ones"
        reasons.append(f"its counts differ from {source}: {', '.join(found)}")
    return Gathered(numbered, reasons + ["it was trained on dev too"] * bool(folds), folds=folds, fold_count=count)


def _cross_validation(splits: dict[str, list[Document]], data: Data, is_own: bool) -> tuple[list[list[int]], int]:
    """Dev goes into train. By default, there are only as many folds' models as it takes to judge by."""
    if data.folds:
        splits["train"] += splits.pop("dev", [])
    elif data.folds == 0 or "dev" in splits or not is_own:
        return [], 0
    draws = [draw(group_of(document, data)) for document in splits["train"]]
    ranks = {number: rank for rank, number in enumerate(sorted(set(draws)))}
    if data.folds and len(ranks) < data.folds:
        raise InputError(f"data.folds is {data.folds}, but there are only {len(ranks)} documents or groups to divide.")
    count, train = data.folds or min(_USUAL_FOLDS, len(ranks)), splits["train"]
    folds = [[at for at, number in enumerate(draws) if ranks[number] % count == fold] for fold in range(count)]
    if data.folds:
        return folds, count
    if count < 2 or is_enough([each for each, number in zip(train, draws, strict=True) if number < data.dev_share]):
        return [], 0
    needed = (n for n in range(1, count) if is_enough([train[at] for fold in folds[:n] for at in fold]))
    return folds[: next(needed, count)], count


def group_of(document: Document, data: Data) -> object:
    """What it is held out together with."""
    if data.group is None:
        return document.text
    if (key := document.id if data.group == "id" else document.extra.get(data.group)) is None:
        raise InputError(f"data.group is {data.group!r}, but the document {quote(document.text)} has no such key.")
    return key


def hold_out(documents: Sequence[Document], data: Data, split: str) -> tuple[list[Document], list[Document]]:
    """Those kept and those held out. A document's side depends on it alone, so growing data never moves one."""
    kept: list[Document] = []
    held: list[Document] = []
    for document in documents:
        key = group_of(document, data)
        # Dev is drawn from one end of the range and test from the other.
        is_held = draw(key) < data.dev_share if split == "dev" else draw(key) >= 1 - _TEST_SHARE
        (held if is_held else kept).append(document)
    if not kept or not held:
        raise InputError(
            f"{len(held)} of the {len(documents)} training documents fall to the {split} split by their hash, and both "
            f"sides need some. Give data.{split}, or add documents{', or change data.dev_share' * (split == 'dev')}."
        )
    return kept, held


def _read(opened: Sequence[Files], data: Data, entry: Entry | None, notes: Notes) -> list[Document]:
    documents = [_plain(document) for files in opened for document in read_files(files, data, notes).documents]
    return entry.adapt(documents) if entry and entry.adapt else documents


def _plain(document: Document) -> Document:
    """Without its mentions' other keys, which a job has no use for and which may identify a patient."""
    if not any(mention.extra for mention in document.mentions or ()):
        return document
    return replace(document, mentions=tuple(replace(mention, extra=None) for mention in document.mentions or ()))


def _apply_ids(splits: dict[str, list[Document]], ids: dict[str, str], notes: Notes) -> None:
    """A split with a list but no files of its own is taken out of the training files."""
    pool = splits["train"]
    taken: dict[int, str] = {}
    for split in (split for split in reversed(SPLITS) if split in ids):
        own = pool if split == "train" else splits.get(split, pool)
        splits[split] = with_ids(own, ids[split], notes)
        if own is not pool:
            notes.add(
                f"Documents of data.{split} that its id list leaves out", ids[split], len(own) - len(splits[split])
            )
        for document in splits[split] if own is pool else ():
            if (other := taken.setdefault(id(document), split)) != split:
                raise InputError(f"The document {document.id} is listed in both {ids[other]} and {ids[split]}.")
    rest = [document for document in pool if id(document) not in taken]
    if "train" in ids:
        notes.add("Documents that are in no id list, left out", str(rest[0].id) if rest else "", len(rest))
    elif rest:
        splits["train"] = rest
    else:
        raise InputError(f"The id lists ({', '.join(ids.values())}) leave no documents to train on.")


@contextmanager
def local_copies(data: Data, notes: Notes) -> Iterator[Data]:
    """The same settings with local paths. Errors and notes name the addresses all the same."""
    copies: dict[str, str] = {}

    def local(place: str) -> str:
        if not s3.is_s3(place):
            return place
        # All that a glob can match is fetched, and an archive whole.
        address = re.split(r"::|/[^/]*[*?]", place, maxsplit=1)[0].rstrip("/")
        if address not in copies:
            copies[address] = str(stack.enter_context(s3.downloaded(address)))
        return copies[address] + place.removeprefix(address)

    def as_named(message: str) -> str:
        for address, copy in copies.items():
            message = message.replace(copy, address)
        return message

    with ExitStack() as stack:
        changes: dict[str, object] = {
            split: [*map(local, places)] for split in (*SPLITS, "weak") if (places := getattr(data, split))
        }
        changes["ids"] = Ids(**{split: local(place) for split, place in data.ids if place})
        if data.folder and s3.is_s3(data.folder) and not data.train:
            try:
                changes["folder"] = local(f"{data.folder.rstrip('/')}/{data.corpus}").rpartition("/")[0]
            except s3.NothingThereError as error:
                raise MissingCorpusError(f"{error} Put your copy of {data.corpus} there.") from None
        try:
            yield data.model_copy(update=changes)
        except InputError as error:
            raise type(error)(as_named(str(error))) from None
        notes.reword(as_named)
