"""Run on the released code: fills a workspace from the jobs in a folder, and writes down all that it answers there."""

import json
import sys
from contextlib import closing, suppress
from pathlib import Path

import surface
from rerankner.backends.cluster import Cluster
from rerankner.backends.store import Draft
from rerankner.inference.app import Limits, create_app
from rerankner.inference.batcher import Batcher
from rerankner.stages.settings import Job
from rerankner.stages.spaces import TrialSettings, _SpaceFile

import rerankner
from rerankner.cli.main import run_command
from rerankner.inference.model import export
from rerankner.reports.summary import as_csv
from rerankner.stages import reporting, train


def interrupt(job, workspace):
    """After one epoch, whose curve has a term that would be lost if that epoch were trained again."""

    def keep(*arguments, real=Draft.keep):
        real(*arguments)
        raise KeyboardInterrupt

    def objective(*arguments, real=train.mle_objective):
        return (terms := real(*arguments)) | {"released": terms["loss"]}

    Draft.keep, train.mle_objective = keep, objective
    with suppress(KeyboardInterrupt):
        rerankner.run(job, workspace=workspace)


def main(folder):
    assert Path(rerankner.__file__).is_relative_to(folder)
    workspace = folder / "workspace"
    Cluster.map = lambda self, prepare, items: (each for each in map(prepare(), items))  # the same files, with no actor
    rerankner.run(*(folder / name / "job.yaml" for name in surface.JOBS), workspace=workspace)
    for name in surface.JOBS:
        export(name, folder / name / "export", workspace)
    interrupt(folder / "interrupted" / "job.yaml", workspace)

    with closing(Batcher(rerankner.load("entities", workspace=workspace), 1)) as worker:
        routes = surface.routes(create_app(worker, Limits(max_bytes=9999, max_documents=9, max_queue=1), None))
    recorded = {
        "commands": surface.commands(),
        "signatures": surface.signatures(),
        "settings": surface.settings(job=Job, space=_SpaceFile, trial=TrialSettings),
        "shipped": surface.shipped(),
        "routes": routes,
        "answers": surface.answers(folder, workspace),
        "report": as_csv(reporting.studies(reporting.Workspace.at(workspace), (), with_text=False)),
    }
    (folder / "recorded.json").write_text(json.dumps(recorded))


run_command(lambda: main(Path(sys.argv[1])))
