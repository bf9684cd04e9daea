"""Typed inputs, and the folder that they name."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Generic

from rerankner._settings import IGNORED, Strict
from rerankner.backends.workspace.folders import Folder, Summary, Workspace

INLINE = "inline"  # marks an input whose entries go into the fingerprint under their own names


class Inputs(Generic[Summary]):
    """The base of a dataclass that holds all that a result depends on. The code that makes it is given nothing else."""

    kind: ClassVar[str]
    revision: ClassVar[int]  # raise it whenever a change to the code alters what the same inputs give
    summary_type: ClassVar[Any]

    def folder(self, workspace: Workspace) -> Folder[Summary]:
        return replace(workspace.folder(self.kind, self.revision, **as_data(self)), summary_type=self.summary_type)


def as_data(value: Any) -> Any:
    """What a fingerprint takes of a value. Anything with a `checksum` is known by that."""
    if hasattr(value, "checksum"):
        return value.checksum
    if isinstance(value, Strict):
        return value.model_dump()
    if is_dataclass(value):
        data: dict[str, Any] = {}
        for field in fields(value):
            marks, given = getattr(field.type, "__metadata__", ()), getattr(value, field.name)
            if IGNORED not in marks:
                data |= as_data(given) if INLINE in marks else {field.name: as_data(given)}
        return data
    if isinstance(value, Mapping):
        return {key: as_data(each) for key, each in value.items()}
    return [as_data(each) for each in value] if isinstance(value, list | tuple) else value
