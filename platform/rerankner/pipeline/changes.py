"""Says why a stage runs again, from how its inputs differ from those that it had in the job's last run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from rerankner._checksums import fingerprint
from rerankner.backends.workspace.folders import Folder, Workspace

# Inputs that are known by a checksum. All others are settings.
_IN_WORDS = {
    **dict.fromkeys(("train", "annotated"), "the training data"),
    "dev": "the dev data",
    "test": "the test data",
    "raw": "the raw text",
    "teacher": "the teacher",
    "backbone": "the backbone's files",
    "parent": "the model that it starts from",
    "candidates": "the candidates",
    "terms": "the terms",
    "vocabulary": "the vocabulary",
    "learned_names": "the training data's concepts",
    "concepts": "the vocabulary's index",
    **dict.fromkeys(("fold_models", "stand_ins", "points"), "the folds' models"),
    **dict.fromkeys(("fold", "places"), "the folds"),
    **dict.fromkeys(("model", "base", "control", "calibrated", "student"), "the model"),
    **dict.fromkeys(("revision", "revisions"), "RerankNER's code"),
}


class LastRun:
    """The folder that each stage had, when a job of this name was last run at this seed."""

    def __init__(self, workspace: Workspace, job: str, seed: int) -> None:
        self._workspace, self._name = workspace, f"latest/{fingerprint([job, seed])}.json"
        self._keys: dict[str, str] = {}
        with suppress(TypeError, ValueError):
            self._keys = dict(json.loads(workspace.storage.read(self._name) or "{}"))
        self._earlier, self._first = dict(self._keys), dict[str, str]()

    def changes(self, folder: Folder[Any]) -> list[str]:
        """Only for the first folder of a kind, since a search has several."""
        if (key := self._earlier.pop(folder.kind, None)) is None:
            return []
        before = Folder[Any](self._workspace, folder.kind, key).stored_inputs()
        return [*dict.fromkeys(_differences(before, json.loads(json.dumps(folder.inputs))))] if before else []

    def remember(self, folder: Folder[Any]) -> None:
        if self._first.setdefault(folder.kind, folder.key) != self._keys.get(folder.kind):
            self._keys[folder.kind] = folder.key
            self._workspace.storage.write(self._name, json.dumps(self._keys).encode())


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if old == new:
            continue
        if name == "settings":  # a space's, as pairs
            old, new = dict(old or ()), dict(new or ())
        if isinstance(old, dict) and isinstance(new, dict) and name not in _IN_WORDS:
            yield from _differences(old, new)
        else:
            yield _IN_WORDS.get(name, f"{name} ({json.dumps(old)} to {json.dumps(new)})")
