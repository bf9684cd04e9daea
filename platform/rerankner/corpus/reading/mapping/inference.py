"""Finds the mapping of a file that no reader knows. It is used only if it is the one that fits, beyond doubt."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document
from rerankner.corpus.reading.mapping import names, proposals
from rerankner.corpus.reading.mapping.candidates import Search
from rerankner.corpus.reading.mapping.paths import Paths
from rerankner.corpus.reading.mapping.proposals import Proposal
from rerankner.corpus.reading.mapping.survey import Level, TooIntricateError, survey
from rerankner.corpus.reading.mapping.trees import KEY, is_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_MAX_TABLES = 4  # files among which one of texts is looked for
_NEARLY_ALL = 0.98  # real annotation has a few mentions inside words
_PLAUSIBLE = 0.8  # of the mentions that fit, for a mapping to be offered
_SHOWN = 4
_REMEDIES = {"missing_annotations": "skip", "annotators": "majority", "offsets": "quoted"}
_OF_MANY_TOOLS = ("doccano", "span-rows")  # formats that are told only by keys which many tools use
_NOT_PLAIN_YAML = re.compile(r"""["'\[{@`!&*0-9]|(y|n|yes|no|on|off|true|false|null)$""", re.IGNORECASE)

_Read = Callable[[ReadOptions], list[Document]]


def with_inferred_mapping(
    sources: Sequence[Source], options: ReadOptions, refusal: InputError, known: str | None, read: _Read
) -> ReadOptions:
    """Raises the `refusal` if no mapping fits, and adds the likeliest to it if that is in doubt but plausible.

    `known` is the format that the files look like, and whose reader failed.
    """
    try:
        found = _proposals(sources, options)
    except TooIntricateError:
        raise InputError(f"{refusal} It is too deep or too wide for a mapping to be found. Set `mapping`.") from None
    except InputError:  # it is not even sound JSON, XML or CSV
        raise refusal from None
    found.sort(key=_rank)
    if not found or (known and found[0].share < _NEARLY_ALL):  # then it has a fault, and not another layout
        raise refusal
    best, notes = found[0], sources[0].notes
    options = _with(options, best)
    looks = [f"it looks like {known}"] if known and known not in _OF_MANY_TOOLS else []
    if doubts := [*_doubts(found), *looks]:
        raise InputError(_advice(read, options, best, doubts, refusal)) if _is_plausible(found) else refusal
    notes.add("Files of no known format, read by the one mapping that fits", f"{sources[0].name}, {_settings(best)}")
    predicted = [each.paths.get("mentions") or each.paths.get("tags", "") for each in found if each.is_predicted]
    for path in dict.fromkeys((*best.unread, *predicted)):
        notes.add("Keys that the mapping does not read", path, listed=10)
    return options


def _proposals(sources: Sequence[Source], options: ReadOptions) -> list[Proposal]:
    if not sources:
        return []
    found = _in_files(sources, options)
    for table in sources if 1 < len(sources) <= _MAX_TABLES and not _is_settled(found) else ():
        found += _in_files([each for each in sources if each is not table], options, table)
    return found


def _is_settled(found: Sequence[Proposal]) -> bool:
    return any(each.share >= _NEARLY_ALL and not each.counts_words for each in found)


def _in_files(sources: Sequence[Source], options: ReadOptions, table: Source | None = None) -> list[Proposal]:
    """With a `table`, the texts are in that file."""
    top, in_xml = survey(sources), is_xml(sources[0])
    search, levels = Search(top, sources, options.offsets), [*filter(_may_be_mentions, top.walk())]

    def with_texts_in(place: tuple[Level, str | None] | None) -> Iterator[Proposal]:
        for level in levels:
            yield from filter(None, (proposals.of_offsets(each, in_xml) for each in search.candidates(level, place)))

    found = [] if table else [*with_texts_in(None), *(each for level in levels for each in proposals.of_tags(level))]
    if not _is_settled(found):
        places = survey([table]).walk() if table else islice(top.walk(), 1, None)
        found += [each for place in places for each in with_texts_in((place, table.file_name if table else None))]
    # Elements that are named for their labels are read together. In JSON, lists with labels of their own are rivals.
    gathered = {each.level.parent for each in found if each.level.is_gathered}
    named = {each.level.parent for each in found if not each.level.is_gathered}
    if in_xml:
        return [each for each in found if each.level.is_gathered or each.level.parent not in gathered]
    return [each for each in found if not each.level.is_gathered or each.level.parent not in named]


def _may_be_mentions(level: Level) -> bool:
    keys = {*level.columns[KEY].values()} if level.is_gathered else ()
    return not any(names.GENERIC.fullmatch(key) or names.PREDICTED.search(key) for key in keys)


def _rank(each: Proposal) -> tuple[object, ...]:
    is_blind = each.counts_words and "quote" not in each.paths  # any numbers that are small enough would fit
    share = each.share * (0.85 if is_blind else 1)
    return each.is_predicted, -share, len(each.doubts), "quote" not in each.paths, each.oddity


def _is_plausible(found: Sequence[Proposal]) -> bool:
    """Some numbers fit by chance. So names or quotations must speak for the likeliest, or else no others fit."""
    best = found[0]
    is_alone = not best.counts_words and all(each.spans == best.spans for each in _rivals(found))
    return best.share >= _PLAUSIBLE and (best.is_vouched_for or is_alone)


def _doubts(found: Sequence[Proposal]) -> Iterator[str]:
    best = found[0]
    yield from best.doubts
    if best.is_predicted:
        yield "these may be a model's answers"
    if best.share < _NEARLY_ALL:
        yield f"only {best.share:.0%} of the mentions fit"
    for other in _rivals(found):
        changes = [f"mapping.{key}={path}" for key, path in other.paths.items() if best.paths.get(key) != path]
        changes += [f"no mapping.{key}" for key in best.paths if key not in other.paths]
        changes += [f"offsets={other.counting or 'code-points'}"] * (other.counting != best.counting)
        case = next((f", as in {quote(text)}" for text in other.texts if text not in best.texts), "")
        yield f"it also fits with {', '.join(changes)}{case}"


def _rivals(found: Sequence[Proposal]) -> Iterator[Proposal]:
    best, *others = found
    results = {best.result}
    for other in others:
        if other.result in results or other.is_predicted:
            continue
        if other.level is best.level:
            is_blind = other.counts_words and not best.counts_words and len(best.spans) >= proposals.ENOUGH
            is_weaker = "quote" not in other.paths and ("quote" in best.paths or is_blind)
            if is_weaker or (other.share < 1 if best.share == 1 else other.share < 0.8):
                continue
        elif other.level in best.level.lineage() and "quote" not in other.paths and other.counts_words:
            continue
        results.add(other.result)
        yield other


def _with(options: ReadOptions, proposal: Proposal) -> ReadOptions:
    return options.model_copy(update={"mapping": Paths(**proposal.paths), "offsets": proposal.counting})


def _settings(proposal: Proposal) -> str:
    """For a shell, and then for YAML. Round brackets mean nothing to a path, and keep YAML from parsing it."""
    settings = [f"offsets={proposal.counting}"] if proposal.counting else []
    for key, value in proposal.paths.items():
        if isinstance(value, str) and _NOT_PLAIN_YAML.match(value):
            value = json.dumps(value) if key == "texts_file" else f"({value})"
        settings.append(f"mapping.{key}={'true' if value is True else value}")
    return " ".join(f"--set {shlex.quote(each)}" for each in settings)


def _advice(read: _Read, options: ReadOptions, best: Proposal, doubts: Sequence[str], refusal: InputError) -> str:
    """It ends in settings only if the files have been read with them."""
    lines = [str(refusal).partition(" Give a `mapping`")[0], "A mapping may read it, but:"]
    lines += [f"  {doubt}" for doubt in doubts[:_SHOWN]]
    remedies: dict[str, str] = {}
    while True:
        try:
            documents = read(options.model_copy(update=remedies))
            break
        except InputError as error:
            lines.append(f"  {str(error).splitlines()[0]}")
            if not (key := next((key for key in _REMEDIES if f"`{key}`" in str(error) and key not in remedies), None)):
                return "\n".join([*lines, "Mend that, or give a `mapping`."])
            remedies[key] = _REMEDIES[key]
    mentions = islice((mention for document in documents for mention in document.mentions or ()), _SHOWN)
    shown = [f"  {quote(mention.label)}  {quote(mention.text)}" for mention in mentions]
    settings = " ".join([_settings(best), *(f"--set {key}={value}" for key, value in remedies.items())])
    return "\n".join([*lines, "The likeliest reads:", *shown, f"If that is right, add: {settings}"])
