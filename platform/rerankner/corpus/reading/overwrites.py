"""Refuses an output that is one of the inputs, or that a second run would take for one."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from rerankner._errors import InputError, trying_to
from rerankner._files import user_path
from rerankner.corpus.formats import standoff
from rerankner.corpus.formats.span_rows import SPAN_ROWS
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.files import Files, is_archive, is_hidden, open_location, split_glob, split_location
from rerankner.corpus.reading.inputs import is_markdown
from rerankner.corpus.reading.mapping.trees import is_tree
from rerankner.corpus.reading.source import HEAD_BYTES, Notes, Source

_ANY_NAME = "\0"  # which no file has
_TEXT_SOURCE = re.compile(r"""textSource\s*=\s*(["'])(.*?)\1""")


def refuse_overwrite(output: Path, location: str, *, reads_any_name: bool = False) -> None:
    """Reads no file whole. A location that cannot be read is left for the reader to report."""
    output = user_path(output)
    if "://" in location or (output.exists() and not output.is_file()):  # a pipe or a device keeps nothing to lose
        return
    path, _ = split_location(location)
    with trying_to(f"compare {output} with {location}"):
        if _is_same(output, path):
            raise InputError(f"Cannot write {output}: it is the input {path}, which would be lost. Write elsewhere.")
        if is_archive(path):
            return
        try:
            files = open_location(location, Notes())
        except InputError:
            return
        # Names such as page.html are passed over, unless there is nothing else to read or every file is text.
        reads_any_name |= is_markdown(output.name) and any(is_markdown(each.name) for each in files.selected)
        data = [] if reads_any_name else [each for each in files.selected if is_data(each.name)]
        inputs, target = data or files.selected, _real(output)
        for each in inputs if output.exists() else ():
            if _is_same(output, each):
                raise InputError(
                    f"Cannot write {output}: it is the input {each}, which would be lost. Write outside {location}."
                )
        if (is_data(target.name) or not data) and _takes_in(path, target):
            raise _inside(output, location)
        for each in inputs:
            if _is_companion(target, each, files):
                raise InputError(
                    f"Cannot write {output}: a file of that name is read as part of the input {each}. Write elsewhere."
                )


def refuse_texts_file(output: Path, texts_file: str | None) -> None:
    """A mapping's second file is found by its name, in the input's folder or in one beside that."""
    if texts_file and output.exists() and output.name.lower() == PurePosixPath(texts_file).name.lower():
        raise InputError(f"Cannot write {output}: mapping.texts_file names it as an input. Write elsewhere.")


def refuse_folder_in_input(output: Path, location: str) -> None:
    """For an output that is a new or empty folder, to be filled with data."""
    if "://" not in location:
        with trying_to(f"compare {output} with {location}"):
            if _takes_in(split_location(location)[0], _real(user_path(output)) / _ANY_NAME):
                raise _inside(output, location)


def _inside(output: Path, location: str) -> InputError:
    return InputError(
        f"Cannot write {output}: it is inside the input {location}, so a second run would read it. Write elsewhere."
    )


def _real(path: Path | PurePosixPath) -> Path:
    return Path(os.path.realpath(path))


def _is_same(one: Path, other: Path | PurePosixPath) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def _takes_in(location: Path, target: Path) -> bool:
    """Whether a folder or a glob would select the file, once it exists."""
    if location.exists():
        tops = (folder for folder in target.parents if _is_same(folder, location))
        return any(not is_hidden(*target.relative_to(folder).parts) for folder in tops)
    base, pattern = split_glob(location)
    folder, new = split_glob(target)
    for cut, part in enumerate(pattern.parts):
        if _matches(new.parts, pattern.parts[cut:]):
            above = Path(*pattern.parts[: cut + (part == "**")])
            found = glob.iglob(f"{above}/", root_dir=base, recursive=True)  # noqa: PTH207
            if any(_is_same(folder, base / each) for each in found) or (
                set(above.parts) == {"**"} and _is_same(folder, base)
            ):
                return True
    return False


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """As `glob` does: ** is any number of folders, and only a dot matches a leading dot."""
    if not names or not pattern:
        return not names and list(pattern) in ([], ["**"])
    is_open = not names[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return _matches(names, pattern[1:]) or (is_open and _matches(names[1:], pattern))
    fits = names[0] == _ANY_NAME or (is_open and fnmatchcase(names[0], pattern[0]))
    return fits and _matches(names[1:], pattern[1:]) and (len(names) > 1 or len(pattern) == 1)


def _is_companion(target: Path, path: PurePosixPath, files: Files) -> bool:
    for names in _companion_names(target, path, files):
        nearest = files.nearest(path, names)
        if any(_is_same(target, other) for other in nearest):
            return True
        if target.name.lower() in map(str.lower, names):
            has_its_own = any(other.parent == path.parent for other in nearest)
            if _is_same(target.parent, path.parent) or (
                not has_its_own and target.parent.parent in (_real(path.parent).parent, _real(path.parent.parent))
            ):
                return True
    return False


def _companion_names(target: Path, path: PurePosixPath, files: Files) -> Iterator[list[str]]:
    """For each file that a reader may look for on this one's account, the names that it may have."""
    name = path.name.lower()
    if len(files.selected) == 1 and (names := standoff.annotation_names(name)):
        yield names
    if name.endswith(".ann"):
        yield [f"{name.removesuffix('.ann')}.txt"]
    elif name.endswith(".xml"):
        yield [f"{standoff.ace_stem(name)}.sgm"]
    # Some formats name their text inside. A look into each of a million files is worth it only to save a text.
    is_at_risk = name.endswith(".xml") or ".pipe" in name or target.suffix.lower() in standoff.SHARE.text_suffixes
    if is_at_risk and target.exists() and Path(path).is_file():
        yield from _named_inside(target, path, files)


def _named_inside(target: Path, path: PurePosixPath, files: Files) -> Iterator[list[str]]:
    with files.open(path) as file:
        head = Source(path.name, file.read(HEAD_BYTES))
        if standoff.KNOWTATOR.recognises(head):
            stated = _TEXT_SOURCE.search(head.head)
            yield standoff.knowtator_text_names(stated and stated[2], path.name)
        elif SPAN_ROWS.recognises(head) or path.suffix.lower() == ".xlsx":  # any row may name it
            yield [target.name]
        elif standoff.SHARE.recognises(head):
            file.seek(0)
            reports = {line.partition(b"|")[0].decode("utf-8-sig", "replace").strip() for line in file}
            yield from map(standoff.share_text_names, reports | {path.name.partition(".pipe")[0]})
        elif is_tree(head):  # a mapping may take its text from the file of its own name, or from one that it names
            yield [f"{path.stem}.txt"]
            file.seek(0)
            if any(os.fsencode(target.name) in line for line in file):
                yield [target.name]
