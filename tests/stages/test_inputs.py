from dataclasses import dataclass
from typing import Annotated

from rerankner._settings import IGNORED, Added
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Candidates
from rerankner.stages.inputs import INLINE, Inputs


@dataclass(frozen=True)
class Before(Inputs):
    kind, revision, summary_type = "stage", 1, dict

    settings: Annotated[Candidates, INLINE]
    title: Annotated[str, IGNORED]


@dataclass(frozen=True)
class After(Before):
    rerank: Annotated[bool, Added(released=False)] = True


class LaterCandidates(Candidates):
    folds: Annotated[int, Added(released=0)] = 0


def test_what_is_added_changes_a_fingerprint_only_away_from_its_released_value(tmp_path):
    workspace = Workspace.at(tmp_path)
    released = workspace.folder("stage", 1, beams=5, shard_size=256)
    same = [Before(Candidates(), "a"), Before(LaterCandidates(), "b"), After(Candidates(), "c", rerank=False)]
    others = [Before(Candidates(beams=4), "a"), Before(LaterCandidates(folds=2), "a"), After(Candidates(), "a")]
    assert [inputs.folder(workspace) for inputs in same] == [released] * 3
    assert len({released, *(inputs.folder(workspace) for inputs in others)}) == 4
