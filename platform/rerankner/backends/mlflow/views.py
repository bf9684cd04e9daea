"""Saved views for MLflow's interface, whose own tables start with no scores and with every child run folded away."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

if TYPE_CHECKING:  # the stages import this
    from mlflow.entities import Experiment

_TAG = "mlflow.sharedViewState."
_TRAINING = "workflowType=machine_learning"  # or it opens on its pages for language-model applications
_CHARTS, _TABLES = "compareRunsMode=CHART&", "compareRunsMode=ARTIFACT&"


def _view(name: str, runs: str, metrics: list[str], params: Sequence[str], tags: list[str], **more: Any) -> str:
    """As the interface's own Save button stores one."""
    columns = {"metrics": metrics, "params": params, "tags": tags}
    state = {
        "searchFilter": runs,
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "selectedColumns": [f"{kind}.`{column}`" for kind, names in columns.items() for column in names],
        "runsHiddenMode": "SHOW_ALL",
    }
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state | more)})


VIEWS = {
    f"{_TAG}arms": _view(
        "Arms",
        "tags.stage = 'scores'",
        ["dev_f1", "test_f1", "test_f1_over_base"],
        [],
        ["dataset", "arm", "decoder", "selected"],
    ),
    f"{_TAG}trials": _view(
        "Trials",
        "tags.stage = 'trial'",
        ["dev_f1", "dev_f1_over_control"],
        ["alpha", "margin", "mask_ties"],
        ["dataset"],
    ),
}


def search_views(settings: Sequence[str]) -> dict[str, str]:
    """The trials of searches for a base, plotted by these settings and by epoch."""
    charts: dict[str, dict[str, Any]] = {
        "PARALLEL": {"selectedParams": settings, "selectedMetrics": ["dev_f1"], "showAllRuns": False},
        "LINE": {
            "metricKey": "epoch_dev_f1",
            "displayName": "Dev F1 by epoch",
            "xAxisKey": "step",
            "range": {},
            "lineSmoothness": 0,
        },
    }
    shown = {"metricSectionId": "search", "isGenerated": False, "deleted": False}
    view = _view(
        "Search",
        "tags.stage = 'train' and tags.trial != ''",
        ["dev_f1", "epochs"],
        settings,
        ["outcome"],
        compareRunSections=[{"uuid": "search", "name": "Search", "display": True, "columns": 1, "cardHeight": 400}],
        compareRunCharts=[{"type": kind, "uuid": kind, **shown, **chart} for kind, chart in charts.items()],
        globalLineChartConfig={"xAxisKey": "step", "lineSmoothness": 0},  # or a shared view smooths its curves
        isAccordionReordered=True,  # or it would come after MLflow's own section
    )
    return {f"{_TAG}search": view}


def links(address: str, experiments: Sequence["Experiment"]) -> dict[str, str]:
    """Each view across all the datasets that have it, and the registry."""

    def page(view: str, mode: str = "") -> str | None:
        if not (ids := sorted(each.experiment_id for each in experiments if _TAG + view in each.tags)):
            return None
        # A comparison of one experiment is redirected to its own page, and loses the view on the way.
        several = f"compare-experiments/s?{urlencode({'experiments': json.dumps(ids, separators=(',', ':'))})}&"
        return f"{several if ids[1:] else f'experiments/{ids[0]}/runs?'}viewStateShareKey={view}&{mode}"

    pages = {"arms": page("arms"), "trials": page("trials"), "models": "models?"}
    pages |= {"predictions": page("arms", _TABLES), "search": page("search", _CHARTS)}
    return {name: f"{address}/#/{page}{_TRAINING}" for name, page in pages.items() if page}
