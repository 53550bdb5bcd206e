"""How MLflow's pages show an experiment: the columns, the order, and a chart of cost against accuracy.

Left to itself, MLflow's table shows no metric. It keeps saved views as tags of the experiment, but opens on
the view that the browser remembers, so `tuner ui` also gives the browser one to remember.
"""

import json
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

VIEW_TAG = "mlflow.sharedViewState."
ALL_RUNS, WITHOUT_FITS = "tuner-runs", "tuner-results"
COST = "train_seconds"
RUN_NAME, MODELS = "attributes.`Run Name`", "attributes.`Models`"


def view_tags(experiment: str, validation: str, test: str) -> dict[str, str]:
    """`validation` and `test` name the metrics by which the experiment's runs are judged."""
    view = _view(validation, test)
    without_fits = view | {"searchFilter": "tags.`tuner.role` != 'fit'"}
    return {
        VIEW_TAG + ALL_RUNS: _saved("All runs by error", view),
        VIEW_TAG + WITHOUT_FITS: _saved("Results without the fits", without_fits),
        "mlflow.note.content": (
            f"Show [all runs by error]({_page(experiment, ALL_RUNS)}), "
            f"or [the results without the fits]({_page(experiment, WITHOUT_FITS)})."
        ),
    }


def _page(experiment: str, view: str) -> str:
    return f"#/experiments/{experiment}/runs?viewStateShareKey={view}&workflowType=machine_learning"


def _view(validation: str, test: str) -> dict[str, Any]:
    columns = [f"metrics.`{name}`" for name in (validation, test, COST)]
    section = {"uuid": "tuner", "name": "Cost against accuracy", "display": True, "isReordered": False}
    chart = {
        "uuid": "tuner-cost",
        "type": "SCATTER",
        "metricSectionId": section["uuid"],
        "xaxis": {"key": COST, "type": "METRIC"},
        "yaxis": {"key": validation, "type": "METRIC"},
        "runsCountToCompare": 100,
        "isGenerated": False,
        "deleted": False,
    }
    return {
        "selectedColumns": [*columns, MODELS],
        "columnOrder": [RUN_NAME, *columns, MODELS],
        "columnWidths": {RUN_NAME: 380} | dict.fromkeys(columns, 130),
        "orderByKey": columns[0],
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section | {"columns": 1}],
        "compareRunCharts": [chart],
        "isAccordionReordered": True,  # or MLflow sorts its own sections of charts above ours
    }


def _saved(name: str, view: dict[str, Any]) -> str:
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(view)})


def browser_defaults(experiments: list[Any]) -> str:
    """A script for MLflow's page. What the user has since changed in that browser is left alone."""
    defaults = {
        "mlflow.workflowType_v1": json.dumps("machine_learning"),
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",  # or a chat takes a quarter of the page
    }
    for experiment in experiments:
        if saved := experiment.tags.get(VIEW_TAG + ALL_RUNS):
            key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment.experiment_id}"]-ReactComponentState'
            defaults[key] = json.loads(saved)["state"]
    # Every store is served at the same address, so a default is set again when it differs from the last one.
    return f"""<script>
        for (const [key, value] of Object.entries({htmlsafe_json_dumps(defaults)})) {{
            if (localStorage.getItem("tuner " + key) !== value) {{
                localStorage.setItem("tuner " + key, value);
                localStorage.setItem(key, value);
            }}
        }}
    </script>"""
