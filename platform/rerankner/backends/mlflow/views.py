"""Saved views for MLflow's interface, whose own tables start with no scores and with every child run folded away."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from mlflow.entities import Experiment

_TAG = "mlflow.sharedViewState."
_TRAINING = "workflowType=machine_learning"  # or it opens on its pages for language-model applications
_CHARTS, _TABLES = "compareRunsMode=CHART&", "compareRunsMode=ARTIFACT&"
_RUN_NAME, _LETTER = "attributes.`Run Name`", 8  # in pixels


def _view(name: str, runs: str, metrics: list[str], params: Sequence[str], tags: list[str], **more: Any) -> str:
    """As the interface's own Save button stores one."""
    columns = {"metrics": metrics, "params": params, "tags": tags}
    widths = {f"{kind}.`{each}`": 32 + _LETTER * len(each) for kind, names in columns.items() for each in names}
    state = {
        "searchFilter": runs,
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "selectedColumns": [*widths],
        # At MLflow's own widths, all of a job's runs are cut down to one name. Widths count only beside an order.
        "columnOrder": [_RUN_NAME, *widths],
        "columnWidths": {_RUN_NAME: 40 * _LETTER} | {column: max(width, 100) for column, width in widths.items()},
        "runsHiddenMode": "SHOW_ALL",
    }
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state | more)})


def views(
    experiments: Sequence[Experiment], calibration: Iterable[str] = (), base: Iterable[str] = ()
) -> dict[str, str]:
    """By their tags. They show these searched settings, and those that any of the experiments' views show already."""

    def settings(view: str, new: Iterable[str]) -> list[str]:
        saved = (json.loads(each.tags[_TAG + view]) for each in experiments if _TAG + view in each.tags)
        shown = (name for each in saved for name in re.findall(r"params\.`(.+?)`", each["state"]))
        return [*dict.fromkeys([*shown, *new])]

    found = {
        "arms": _view(
            "Arms",
            "tags.stage = 'scores'",
            ["dev_f1", "test_f1", "test_f1_over_base"],
            [],
            ["dataset", "arm", "decoder", "selected"],
        ),
        "trials": _view(
            "Trials",
            "tags.stage = 'trial'",
            ["dev_f1", "dev_f1_over_control"],
            settings("trials", calibration),
            ["dataset"],
        ),
    }
    if searched := settings("search", base):
        found["search"] = _search_view(searched)
    return {_TAG + name: view for name, view in found.items()}


def _search_view(settings: Sequence[str]) -> str:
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
    return _view(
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


def has_views(experiment: Experiment) -> bool:
    return f"{_TAG}arms" in experiment.tags


def links(address: str, experiments: Sequence[Experiment], with_text: bool = False) -> dict[str, str]:
    """Each view across all the datasets that have it, and the registry. Predictions need a job's text."""

    def page(view: str, mode: str = "") -> str | None:
        if not (ids := sorted(each.experiment_id for each in experiments if _TAG + view in each.tags)):
            return None
        # A comparison of one experiment is redirected to its own page, and loses the view on the way.
        several = f"compare-experiments/s?{urlencode({'experiments': json.dumps(ids, separators=(',', ':'))})}&"
        return f"{several if ids[1:] else f'experiments/{ids[0]}/runs?'}viewStateShareKey={view}&{mode}"

    pages = {"arms": page("arms"), "trials": page("trials"), "models": "models?"}
    pages |= {"predictions": page("arms", _TABLES) if with_text else None, "search": page("search", _CHARTS)}
    return {name: f"{address}/#/{page}{_TRAINING}" for name, page in pages.items() if page}
