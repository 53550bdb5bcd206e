"""The commented experiment file that `tuner init` writes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from tuner.data.formulations import AUTO
from tuner.data.settings import Experiment
from tuner.data.table import Table

COMMENT_COLUMN = 46

_INPUTS = """\
# Or declare a set of your own, and name it above.
# sets:
#   mine:
#     - {series: target, lags: 6}
#     - {series: target, difference: 1, lags: 2}
#     - {series: target, rolling: std, window: 6}
#     - {series: wind_direction, lags: 1}
#     - {calendar: time_of_day}
"""
_SEARCH = """\
# models: [gbdt, xgboost, lightgbm, catboost] # what `tuner study` runs
# budget: 10min                               # for each search
"""


def experiment_text(table: Table, folder: Path) -> str:
    """What was recognised or declared is set, and the rest is in comments. Paths start from `folder`."""
    recipe, declared = table.recipe.model_dump(mode="json"), table.experiment.model_dump(mode="json")
    target = recipe["columns"]["target"]
    shares = {key: declared["split"][key] for key in ("train", "validation", "folds")}
    known, zone = table.experiment.known, recipe["timezone"] or "Europe/Paris"
    # What was recognised holds for the first weather model only.
    reading = declared["known"] if table.recipe.other_weather else recipe["known"]
    ahead = reading | {"data": _relative(known.data, folder)} if known else None
    usual_set = table.input_set if table.experiment.needs_declared_set else AUTO
    span = "..".join(declared["span"]) if isinstance(declared["span"], list) else declared["span"]
    split = shares if shares["folds"] > 1 else {}
    if test_from := declared["split"]["test_from"]:
        split = split | {"test_from": test_from}
    outages = table.experiment.outages
    parts = [
        "# Written by `tuner init`. Remove a leading # to use a setting; experiments/README.md has them all.",
        "",
        _line("data", _relative(table.experiment.data, folder), "relative to this file"),
        _line("columns", "", "none does without a column"),
        *(f"  {role}: {_value(header)}" for role, header in recipe["columns"].items()),
        _line("kinds", {target: recipe["kinds"][target]}, "resampling averages power and sums energy"),
        _line("units", recipe["units"] or None, "as read from the headers", {target: "kW"}),
        _line("turbines", declared["turbines"] or None, "by default all", recipe["turbines"] or ["T1", "T2"]),
        _line(
            "capacity",
            declared["capacity"],
            "in the target's unit",
            float(f"{recipe['scale']['normaliser']:.4g}"),
        ),
        _line("decimal", recipe["decimal"], "the decimal mark", "."),
        _line("encoding", declared.get("encoding"), "of text files; by default recognised", "cp1252"),
        "",
        _line("date_format", recipe["date_format"], "in strptime codes"),
        _line("timezone", declared["timezone"], "of stamps without an offset; by default UTC", zone),
        _line(
            "stamps",
            "end" if recipe["stamps"] == "end" else None,
            "whether a stamp is its interval's start or end",
            "start",
        ),
        _line("resample", declared["resample"], f"the data's own step is {recipe['step']}", "1h"),
        _line(
            "horizon",
            span or declared["horizon"],
            "by default one step",
            recipe["horizon"],
        ),
        *_schedule(table.experiment),
        _line(
            "delay",
            declared["delay"] if table.experiment.delay else None,
            "how late data arrives",
            recipe["step"],
        ),
        "",
        _line("status", None, "other values are not scored", {"column": "Status", "normal": ["OK"]}),
        _line(
            "outages", _relative(outages, folder) if outages else None, "stops and curtailment", "stops.csv"
        ),
        _line("cleaning", None, "null turns a rule off", {"low_output": {"share": 0.02, "speed": 6}}),
        _line(
            "known",
            ahead and {key: value for key, value in ahead.items() if value is not None},
            "inputs known in advance",
            {"data": "weather.csv", "lead": "1h"},
        ),
        "",
        _line("set", declared["set"] or usual_set, "auto searches the inputs too; 1 and 2 are fixed"),
        _INPUTS,
        _line("split", split or None, "the rest is the test range", shares),
        "# or by date, {validation_from: 2015-07-01, test_from: 2015-10-01}",
        _line(
            "metric",
            None if declared["metric"] == "nrmse" else declared["metric"],
            "or nmae, or pinball",
            "nrmse",
        ),
        _SEARCH,
    ]
    return "\n".join(parts)


def _schedule(experiment: Experiment) -> list[str]:
    lines = []
    if experiment.issue:
        lines.append(
            _line("issue", [f"{each:%H:%M}" for each in experiment.issue], "when forecasts are made")
        )
    if experiment.site:
        lines.append(_line("site", experiment.site, "the column that names each farm"))
    return lines


def _relative(files: Sequence[Path], folder: Path) -> list[str]:
    return [Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix() for file in files]


def _value(value: object) -> str:
    """JSON is YAML too, and its quoting keeps any header text."""
    return json.dumps(value, ensure_ascii=False)


def _line(key: str, value: object, comment: str, example: object = None) -> str:
    setting = f"# {key}: {_value(example)}" if value is None else f"{key}: {value and _value(value)}"
    return f"{setting:<{COMMENT_COLUMN - 1}} # {comment}"
