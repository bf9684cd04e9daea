"""From offsets that fit to a whole mapping, with every reason to doubt it."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from rerankner.corpus.document import Span
from rerankner.corpus.formats.review import verdict_on
from rerankner.corpus.formats.tags import are_marked, are_syntax, are_tags
from rerankner.corpus.reading.facts import holds_concepts
from rerankner.corpus.reading.mapping import names
from rerankner.corpus.reading.mapping.candidates import Candidate, has_named_offsets, is_conventional, word_lists
from rerankner.corpus.reading.mapping.names import is_named, name_of
from rerankner.corpus.reading.mapping.reader import numbers_in
from rerankner.corpus.reading.mapping.survey import Level
from rerankner.corpus.reading.mapping.trees import KEY

ENOUGH = 5  # mentions, for whole words to be more than chance where no name and no quotation bears them out


@dataclass
class Proposal:
    level: Level  # of the mentions
    paths: dict[str, Any]
    result: Hashable  # the same for two mappings that read the same
    doubts: list[str]
    counting: str | None = None
    share: float = 1  # of the mentions that fit
    spans: Sequence[tuple[Span, ...]] = ()
    texts: Sequence[str] = ()  # of the first few mentions
    counts_words: bool = False
    is_vouched_for: bool = True  # by quotations, or by the names of its offsets' keys
    oddity: tuple[int, float] = (0, 0)  # of its keys, and of its mentions
    unread: Sequence[str] = ()  # paths to what the mapping leaves out

    @property
    def is_predicted(self) -> bool:
        return any(
            names.PREDICTED.search(self.paths.get(key, "")) for key in ("documents", "answers", "mentions", "tags")
        )


def of_tags(level: Level) -> Iterator[Proposal]:
    """For things that have a list of words, and a tag for each."""
    lists = dict(word_lists(level))
    counts = {path: Counter(tag for tags in column.values() for tag in tags) for path, column in lists.items()}
    tagged = [path for path, tags in counts.items() if _are_word_tags(tags) and not are_syntax(tags)]
    for tags in tagged[:4]:
        sizes = [*map(len, lists[tags].values())]
        paired = [path for path in lists if path not in tagged and [*map(len, lists[path].values())] == sizes]
        named = [path for path in paired if is_named(path, names.WORDS)]
        for words in (named or paired)[:4]:
            paths = {"documents": level.path_from(None), "text": words, "tags": tags}
            doubts = [] if named else [f"nothing says that {words} are the words"]
            yield Proposal(level, _stated(paths), (words, tags, level), doubts)


def _are_word_tags(values: Counter[str]) -> bool:
    return "O" in values and are_marked(values) and are_tags(values)


def of_offsets(candidate: Candidate, in_xml: bool) -> Proposal | None:
    """None if its mentions have no labels, as a text's tokens and sentences do not."""
    level, documents, items = candidate.level, candidate.texts.level, candidate.items
    if not (labels := _labels(candidate)):
        return None
    label, values = next(iter(labels.items()))
    if names.LAYOUT.fullmatch(name_of(level.path)) and _label_rank(label, values) < 2:
        return None
    paths: dict[str, Any] = {"documents": documents.path_from(None), "id": _own_id(documents, level)}
    paths |= candidate.texts.paths | {"mentions": level.path_from(documents), **candidate.paths, "label": label}
    doubts = [*_about_offsets(candidate), *_about_labels(labels)]
    if "start" in paths and not all(item in level.columns[paths["start"]] for item in items):
        if not is_named(paths["start"], names.GOOGLES_START) or "0" in map(str, level.columns[paths["start"]].values()):
            doubts.append(f"some mentions have no {paths['start']}, which is taken for 0")
        paths["start"] = f"not_null({paths['start']},`0`)"
    if isinstance(values[0], int):
        paths["label"] = f"to_string({label})"

    kept = []
    if paths["mentions"] and (level.is_gathered or len(level.columns[candidate.offset_paths[-1]]) < len(level.owners)):
        kept.append(candidate.offset_paths[-1])
        doubts += [] if in_xml and level.is_gathered else [f"not all under {paths['mentions']} may be mentions"]
    if layout := sorted({str(value) for value in values if names.LAYOUT.fullmatch(str(value))}):
        if all(value in layout for value in values):
            return None
        kept += [f"{label}!='{value}'" for value in layout]
        doubts.append(f"{' and '.join(layout)} may not be entities")
    doubts += _about_groups(candidate, paths)
    if kept and paths["mentions"]:
        paths["mentions"] += f"|[?{'&&'.join(kept)}]"

    paths |= _details(candidate, label)
    used = {*candidate.paths.values(), *paths.values(), KEY}
    unread = [path for path in level.columns if path not in used and not names.ATTRIBUTES.match(path)]
    unread = [path for path in unread if not is_named(path, names.NO_LABEL) and any(level.columns[path].values())]
    unread += [each.path for each in level.children.values() if not each.is_gathered]
    if "relations" not in paths:
        unread += [each.path for each in documents.children.values() if is_named(each.path, names.RELATIONS)]
    owners = level.owners_in(documents, items)
    texts = [content if isinstance(content := candidate.texts.contents.get(each), str) else each for each in owners]
    result = hash((*texts, *candidate.spans, *map(str, values)))
    return Proposal(
        level=level,
        paths=_stated(paths),
        result=result,
        doubts=doubts,
        counting=candidate.counting,
        share=candidate.share,
        spans=candidate.spans,
        texts=candidate.found[:ENOUGH],
        counts_words=candidate.counts_words,
        is_vouched_for="quote" in paths or "spans" in paths or is_conventional(candidate.paths),
        oddity=(candidate.surprises, _oddity(candidate.found)),
        unread=unread,
    )


def _stated(paths: dict[str, Any]) -> dict[str, Any]:
    return {key: path for key, path in paths.items() if path}


def _oddity(found: Sequence[str]) -> float:
    """Mentions seldom start or end in punctuation, or have a capital on only one of their outer words."""
    ragged = sum(not (text[:1].isalnum() and text[-1:].isalnum()) for text in found)
    uneven = sum(words[0][0].isupper() != words[-1][0].isupper() for words in map(str.split, found) if words)
    return (ragged + uneven) / len(found)


def _own_id(documents: Level, mentions: Level) -> str | None:
    """In a row, `id` is the mention's."""
    for path, column in documents.columns.items():
        is_own = documents is not mentions or name_of(path) not in ("id", "uid", "uuid", "name")
        if path == KEY or (is_own and is_named(path, names.OWN_ID) and "." not in path):
            return path if len(column) == len(documents.owners) else None
    return None


def _about_offsets(candidate: Candidate) -> Iterator[str]:
    paths, columns = candidate.paths, candidate.level.columns
    owners = {*candidate.level.owners_in(candidate.texts.level, candidate.items)}
    size = sum(len(candidate.texts.contents.get(owner, "")) for owner in owners)
    if not candidate.counts_words and 0.9 * size < sum(map(len, candidate.found)):
        yield "the mentions would cover nearly all the text, as its words or its sections do"
    if "quote" in paths:
        return
    if candidate.counts_words or any(is_named(path, names.OF_WORDS) for path in candidate.offset_paths):
        yield "the offsets may count words, and nothing quotes the mentions to show how"
    elif not is_conventional(paths) and has_named_offsets(candidate.level):
        yield "the offsets fit only if their keys do not mean what they say"
    elif not is_conventional(paths) and len(candidate.items) < ENOUGH:
        yield "there are too few mentions to tell by"
    elif not any(" " in str(text) for text in candidate.texts.contents.values()):
        yield "the texts have no spaces, by which to tell whole words"
    for path, column in columns.items():
        is_text = candidate.texts.level is candidate.level and path == candidate.texts.paths.get("text")
        if is_named(path, names.QUOTE) and not is_text and any(_is_label(value) for value in column.values()):
            yield f"the mentions' texts differ from {path}"


def _is_label(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(type(each) is str and _is_label(each) for each in value)
    return isinstance(value, str) and 0 < len(value.strip()) <= 200 and not numbers_in(value)


def _labels(candidate: Candidate) -> dict[str, list[Any]]:
    """The paths that could hold them, the likeliest first, each with its values. Of two that agree, only one."""
    level, found = candidate.level, dict[str, list[Any]]()
    taken = {*candidate.paths.values(), *(candidate.texts.paths.values() if candidate.texts.level is level else ())}
    for above in level.below(candidate.texts.level) or [level]:
        owners = level.owners_in(above, candidate.items)
        for own, column in above.columns.items():
            if (path := level.path_to(above, own)) in taken or is_named(own, names.ANNOTATOR):
                continue
            if level.is_gathered and above is not level and "[0]." in own:  # a neighbour's
                continue
            values = [*map(column.get, owners)]
            if is_named(own, names.NO_LABEL) or all(type(value) is int for value in values):
                is_label = is_named(own, names.MAYBE_LABEL) and None not in values
            else:
                is_label = 2 * sum(map(_is_label, values)) > len(values)
            if is_label and (own != KEY or not all(names.GENERIC.fullmatch(str(value)) for value in values)):
                found[path] = values
    distinct: dict[str, list[Any]] = {}
    for path in sorted(found, key=lambda path: (-_label_rank(path, found[path]), path in (KEY, "value"))):
        counts = Counter(map(str, found[path]))
        if _are_word_tags(counts) or are_syntax(counts):
            return {}  # its things are words
        if found[path] not in distinct.values():
            distinct[path] = found[path]
    return distinct


def _label_rank(path: str, values: Sequence[Any]) -> int:
    """3 for a key that is named for labels, 2 for one that may be, 1 for any other, and 0 for unlikely values."""
    if all(names.GENERIC.fullmatch(str(value)) for value in values) or is_named(path, names.NO_LABEL):
        return 0
    if names.PREDICTED.search(path) or holds_concepts(name_of(path)) or names.ATTRIBUTES.match(path):
        return 1
    return 3 if is_named(path, names.LABEL) or path.endswith(KEY) else 2 if is_named(path, names.MAYBE_LABEL) else 1


def _about_labels(labels: dict[str, list[Any]]) -> Iterator[str]:
    (label, values), *others = labels.items()
    rank, kinds = _label_rank(label, values), len({*map(str, values)})
    for other, own in others:
        is_rival = _label_rank(other, own) >= min(rank, 2) or (kinds == 1 and len({*map(str, own)}) > 1)
        if is_rival and not (rank == 3 and holds_concepts(name_of(other))):
            yield f"the label could also be {other}, as in {json.dumps(own[0], ensure_ascii=False)[:40]}"
    look_like_labels = len(values) > 2 and (2 * kinds <= len(values) or all(str(v).isupper() for v in values))
    if not all(map(_is_label, values)) or rank == 0 or (rank < 3 and not look_like_labels):
        yield f"{label} may not be the label"


def _about_groups(candidate: Candidate, paths: dict[str, Any]) -> Iterator[str]:
    """A list between a document and its mentions holds regions, annotators' answers, or mentions in several parts."""
    level, documents, items = candidate.level, candidate.texts.level, candidate.items
    if "open" in _verdicts(level):
        yield "some mentions have not been reviewed"
    if level.path.endswith("[]") and not level.is_gathered:
        yield f"{level.path} may hold several answers for one text"
    for above in level.below(documents)[1:]:
        if any(is_named(path, names.ANNOTATOR) for path in above.columns) and "_parent" not in paths["label"]:
            paths |= {"answers": above.path_from(documents), "mentions": level.path_from(above)}
            return
        if _verdicts(above) - {"done"}:
            yield f"some of {above.path} were thrown out, or have not been reviewed"
        groups: dict[int, list[Span]] = defaultdict(list)
        for owner, spans in zip(level.owners_in(above, items), candidate.spans, strict=True):
            groups[owner] += spans
        if paths["label"].startswith("_parent") and above is level.parent:
            if len(groups) < len(items) and not is_named(level.path, names.OCCURRENCES):
                yield f"several {level.path} of one label may be one mention's fragments"
            continue
        held = [group for group in groups if groups[group]]
        extents = sorted(
            zip(
                above.owners_in(documents, held),
                (min(groups[g]) for g in held),
                (max(groups[g]) for g in held),
                strict=True,
            )
        )
        if any(one[0] == other[0] and other[1] <= one[2] for one, other in pairwise(extents)):
            yield f"{above.path} may hold several answers for one text"


def _verdicts(level: Level) -> set[str]:
    stated = {path: column for path, column in level.columns.items() if is_named(path, names.STATUS)}
    return {verdict_on({path: value})[0] for path, column in stated.items() for value in column.values()}


def _details(candidate: Candidate, label: str) -> dict[str, str | None]:
    columns = [path for path in candidate.level.columns if path != label]
    return {
        "annotator": next((path for path in columns if is_named(path, names.ANNOTATOR)), None),
        "concepts": next((path for path in columns if holds_concepts(name_of(path))), None),
        "attributes": next((found[1] for found in map(names.ATTRIBUTES.match, columns) if found), None),
        **_relations(candidate),
    }


def _relations(candidate: Candidate) -> dict[str, str]:
    """If one list beside the mentions has two keys that name them, and only one of the mentions' keys fits those."""
    level, documents = candidate.level, candidate.texts.level
    lists = [each for each in documents.children.values() if is_named(each.path, names.RELATIONS)]
    if len(lists) != 1 or level is documents:
        return {}
    [links] = lists
    keys = [[path for path in links.columns if is_named(path, each)] for each in (names.HEAD, names.TAIL)]
    labels = [path for path in links.columns if is_named(path, names.LABEL) or name_of(path) == "relation"]
    if [len(each) for each in (*keys, labels)] != [1, 1, 1]:
        return {}
    [head], [tail], [label] = *keys, labels
    ends = {(links.owners[item], str(id)) for path in (head, tail) for item, id in links.columns[path].items()}
    owners = level.owners_in(documents, range(len(level.owners)))
    ids = {path: {(owners[item], str(id)) for item, id in column.items()} for path, column in level.columns.items()}
    ids[""] = {(owner, str(place)) for owner, count in Counter(owners).items() for place in range(count)}
    fitting = [path for path, known in ids.items() if ends <= known]
    if len(fitting := [path for path in fitting if name_of(path) == "id"] or fitting) != 1:
        return {}
    return {"relations": f"{links.path}[].{{label:{label},head:{head},tail:{tail}}}", "mention_id": fitting[0]}
