"""What a search has tried, and how each trial went.

Its choices depend on which trials had ended when, so they cannot be worked out again. They are kept apart from the
search's own folder, under a name that leaves out the number of trials, so that a longer search goes on from them.
"""

import json
import logging
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from rerankner._errors import check_format_version
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.trial import Point
from rerankner.training.fit import History, curve_of

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)


@dataclass
class TrialRecord:
    number: int
    settings: Point
    key: str = ""  # of its folder
    epochs: int = 1  # the most that it may train for
    state: Literal["running", "finished", "stopped", "failed"] = "running"
    history: History = field(default_factory=list)
    error: str | None = None
    was_found: bool = False  # another job trained it

    @property
    def curve(self) -> list[float]:
        return curve_of(self.history)

    @property
    def f1(self) -> float:
        """The best so far, over all the model's outputs."""
        return max(self.curve, default=0.0) if self.state != "failed" else 0.0


@dataclass(frozen=True)
class TrialLog:
    workspace: Workspace
    key: str

    @property
    def name(self) -> str:
        return f"searches/{self.key}.json"

    def lock(self) -> AbstractContextManager[object]:
        """Only its holder may write."""
        return self.workspace.lock(f"trials-{self.key}")

    def read(self) -> dict[int, TrialRecord]:
        if (content := self.workspace.storage.read(self.name)) is None:
            return {}
        try:
            log = json.loads(content)
            check_format_version(log["format_version"], FORMAT_VERSION, self.name)
            return {each.number: each for each in TypeAdapter(list[TrialRecord]).validate_python(log["trials"])}
        except (KeyError, TypeError, ValueError):
            _log.warning("%s/%s is damaged, so its search starts again.", self.workspace.location, self.name)
            return {}

    def write(self, records: dict[int, TrialRecord]) -> None:
        log = {"format_version": FORMAT_VERSION, "trials": [*map(asdict, records.values())]}
        self.workspace.storage.write(self.name, json.dumps(log).encode())
