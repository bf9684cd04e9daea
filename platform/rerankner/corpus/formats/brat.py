"""brat's standoff: X.txt with the text, and X.ann with lines such as `T1 ⇥ ADR 0 4;15 18 ⇥ left arm`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise

from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import OURS, Document, Mention, Value
from rerankner.corpus.facts import attributes_in
from rerankner.corpus.formats.format import Capacity, Format
from rerankner.corpus.reading.annotations import Annotation, place_mentions, quotations_fit
from rerankner.corpus.reading.facts import DANGLING, UNREADABLE, Link, details_of, holds_concepts, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_MENTION = re.compile(r"T\S*\s+(\S+)\s+([0-9]{1,12} +[0-9]{1,12}(?: *; *[0-9]{1,12} +[0-9]{1,12})*)(?:[ \t](.*))?")
_FACT = re.compile(r"(?:[EARM]\S*[0-9]\S*|\*)\s+\S|N\S*[0-9]\S*\s+Reference\s")
_NO_DATABASE = f"{OURS}:"  # brat needs one before each id

_Line = tuple[int, list[str]]  # its number and its words


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    stem = source.file_name.rpartition(".")[0]
    text = source.companion(f"{stem}.txt").text
    ids: list[str] = []
    annotations: list[Annotation] = []
    facts: list[_Line] = []
    for number, line in source.lines():
        if mention := _MENTION.fullmatch(line):
            spans = [(int(start), int(end)) for start, end in map(str.split, mention[2].split(";"))]
            annotations.append(Annotation(number, mention[1], spans, (mention[3] or "").strip() or None))
            ids.append(line.split(maxsplit=1)[0])
        elif _FACT.match(line):
            facts.append((number, line.split()))
        elif not line.strip() or line.startswith("#"):
            continue
        elif annotations and (last := annotations[-1]).quoted and _goes_on(text, last, line):
            if quotations_fit(text, [last]) and options.offsets != "quoted":
                source.note(number, "Lines that quote the text after their mention's offsets, passed over")
            else:
                annotations[-1] = last._replace(quoted=f"{last.quoted} {line}")
        else:
            raise source.unexpected(number, "a line such as 'T1<tab>Label 0 4<tab>text'", line)

    features, links = _facts(source, facts, {id: id for id in ids} | _triggers(source, facts, ids))
    annotations = [
        each._replace(details=details_of(features[id])) if id in features else each
        for id, each in zip(ids, annotations, strict=True)
    ]
    document = Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))
    yield linked(source, document, ids, links)


def _goes_on(text: str, annotation: Annotation, line: str) -> bool:
    """Some converters quote a mention with its line ends."""
    start, end = annotation.spans[0][0], annotation.spans[-1][1]
    return line.strip() in text[start : end + len(line) + 2].partition("\n")[2]


def _triggers(source: Source, facts: Sequence[_Line], ids: Sequence[str]) -> dict[str, str]:
    """By their events' ids. Whatever is said of an event is said of its trigger."""
    triggers, unused, known = {}, set(ids), set(ids)
    for number, (id, *words) in facts:
        if id.startswith("E") and (trigger := _target(words[0])) in known:
            source.note(number, "Events that share their trigger with another, merged with it", trigger not in unused)
            unused.discard(trigger)
            triggers[id] = trigger
    return triggers


def _facts(
    source: Source, facts: Sequence[_Line], mention_of: Mapping[str, str]
) -> tuple[Mapping[str, list[tuple[str, Value]]], list[Link]]:
    features: dict[str, list[tuple[str, Value]]] = defaultdict(list)
    links: list[Link] = []

    def link(label: str, head: str, tail: str) -> None:
        links.append(Link(number, label, mention_of.get(_target(head)), mention_of.get(_target(tail))))

    for number, (id, *words) in facts:
        match id[0], words:
            case "N" | "A" | "M", [_, target, *_] if target not in mention_of:
                source.note(number, DANGLING)
            case "N", [_, target, concept, *_]:
                features[mention_of[target]].append(("concept", concept.removeprefix(_NO_DATABASE)))
            case "A" | "M", [name, target, *value]:
                features[mention_of[target]].append((name, " ".join(value) or True))
            case "R", [label, first, second, *_]:
                link(label, *((second, first) if first.startswith("Arg2:") else (first, second)))
            case "E", [trigger, *arguments] if ":" in trigger:
                for argument in arguments:  # brat numbers a role that recurs: Theme, Theme2
                    link(argument.rpartition(":")[0].rstrip("0123456789"), trigger, argument)
            case "*", [label, *members] if len(members) > 1:
                for head, tail in pairwise(members):
                    link(label, head, tail)
            case _:
                source.note(number, UNREADABLE)
    return features, links


def _target(argument: str) -> str:
    return argument.rpartition(":")[2]


def annotation_lines(document: Document) -> Iterator[str]:
    mentions, numbers = document.mentions or (), count(1)
    ids = {mention: f"T{number}" for number, mention in enumerate(mentions, start=1)}
    for mention, id in ids.items():
        spans = ";".join(f"{start} {end}" for start, end in mention.spans)
        quoted = re.sub(r"\s", " ", mention.text)
        yield f"{id}\t{mention.label} {spans}\t{quoted}\n"
        for concept in () if mention.concepts is None else mention.concepts or ["NIL"]:
            yield f"N{next(numbers)}\tReference {id} {_NO_DATABASE * (':' not in concept)}{concept}\t{quoted}\n"
    for number, (mention, name, value) in enumerate(attributes_in(document), start=1):
        yield f"A{number}\t{name} {ids[mention]}{'' if value is True else f' {value}'}\n"
    for number, relation in enumerate(document.relations or (), start=1):
        if relation.head is not None and relation.tail is not None:
            head, tail = ids[mentions[relation.head]], ids[mentions[relation.tail]]
            yield f"R{number}\t{relation.label} Arg1:{head} Arg2:{tail}\n"


def _is_word(text: str) -> bool:
    return text.split() == [text]


def _obstacle(mention: Mention) -> str | None:
    return None if _is_word(mention.label) else "their label has a space (see `rename`)"


BRAT = Format("brat", lambda source: source.file_name.lower().endswith(".ann"), read, (".txt",), has_flags=True)
BRAT_CAPACITY = Capacity(
    obstacle=_obstacle,
    concepts=lambda ids: all(_is_word(id) and listed_ids([id]) == (id,) for id in ids),
    attribute=lambda name, value: _is_word(name) and _is_word(str(value)) and not holds_concepts(name),
    relation=lambda relation: relation.head is not None and _is_word(relation.label),
)
