from dataclasses import dataclass
from typing import Annotated

from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Inputs, Workspace
from rerankner.config.job import Candidates


@dataclass(frozen=True)
class Stage(Inputs):
    kind, revision, summary_type = "stage", 1, dict

    settings: Annotated[Candidates, INLINE]
    title: Annotated[str, IGNORED]


def test_a_fingerprint_takes_every_input_that_is_not_marked_as_ignored(tmp_path):
    workspace = Workspace.at(tmp_path)
    stages = [Stage(Candidates(), "a"), Stage(Candidates(), "b"), Stage(Candidates(folds=2), "a")]
    expected = workspace.folder("stage", 1, beams=5, shard_size=256, folds=None)
    assert [stage.folder(workspace) == expected for stage in stages] == [True, True, False]
