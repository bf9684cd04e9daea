"""Saved views for MLflow's interface, whose own tables start with no scores and with every child run folded away."""

import json
from collections.abc import Iterable
from urllib.parse import urlencode

from mlflow.entities import Experiment

_TAG = "mlflow.sharedViewState."
_TRAINING = "workflowType=machine_learning"  # or it opens on its pages for language-model applications


def _view(name: str, stage: str, metrics: list[str], params: list[str], tags: list[str]) -> str:
    """As the interface's own Save button stores one."""
    columns = {"metrics": metrics, "params": params, "tags": tags}
    state = {
        "searchFilter": f"tags.stage = '{stage}'",
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "selectedColumns": [f"{kind}.`{column}`" for kind, names in columns.items() for column in names],
        "runsHiddenMode": "SHOW_ALL",
    }
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})


VIEWS = {
    f"{_TAG}arms": _view(
        "Arms", "scores", ["dev_f1", "test_f1", "test_f1_over_base"], [], ["dataset", "arm", "decoder", "selected"]
    ),
    f"{_TAG}trials": _view(
        "Trials", "trial", ["dev_f1", "dev_f1_over_control"], ["alpha", "margin", "mask_ties"], ["dataset"]
    ),
}


def links(address: str, experiments: Iterable[Experiment]) -> dict[str, str]:
    """Each view across all the datasets, and the registry."""
    ids = sorted(each.experiment_id for each in experiments if VIEWS.keys() <= each.tags.keys())
    # A comparison of one experiment is redirected to its own page, and loses the view on the way.
    if len(ids) == 1:
        table = f"experiments/{ids[0]}/runs?"
    else:
        table = f"compare-experiments/s?{urlencode({'experiments': json.dumps(ids, separators=(',', ':'))})}&"
    keys = [tag.removeprefix(_TAG) for tag in VIEWS if ids]
    pages = {key: f"{table}viewStateShareKey={key}&" for key in keys} | {"models": "models?"}
    return {name: f"{address}/#/{page}{_TRAINING}" for name, page in pages.items()}
