"""The model that a base starts from."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from rerankner._files import copy_folder
from rerankner.backends.workspace.folders import Draft, Part, Workspace
from rerankner.stages.training.fit import MODEL


@dataclass(frozen=True)
class Parent:
    reference: str  # name/version, or a folder
    checksum: str  # by which a fingerprint knows it
    open: Callable[[], AbstractContextManager[tuple[str, Path]]] = field(compare=False)

    def stored_in(self, workspace: Workspace) -> Part:
        """Where any worker can read it."""

        def copy(draft: Draft) -> None:
            with self.open() as (_, folder):
                copy_folder(folder, draft.path / MODEL)

        return workspace.folder("parent", 1, files=self.checksum).build(copy).part(MODEL)
