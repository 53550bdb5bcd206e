"""An export with all that goes wrong on a farm, and studies of it."""

import numpy as np
import pandas as pd

from tests.farms import make_farm
from tests.store.inline import study_inline, tune_inline
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.families import get_family

ZONE, SLOTS = "Europe/Paris", 2000
# The autumn clock change falls in the test range.
TIMES = pd.date_range(end="2021-10-31 18:00", periods=SLOTS, freq="10min", tz="UTC", unit="us")
REPEATED_HOUR = TIMES.get_loc("2021-10-31 00:00")
GAP, STUCK = slice(1830, 1838), slice(1850, 1870)
POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"


def make_export():
    """Indexed by slot. Stamps are local and day first. The training range has stops that end at once."""
    turbines = []
    for number in (1, 2):
        rows = make_farm(SLOTS, seed=3).set_axis(["Time", POWER, SPEED, DIRECTION], axis="columns")
        rows = rows.assign(Time=TIMES.tz_convert(ZONE).strftime("%d/%m/%Y %H:%M"), Turbine=number)
        rows[POWER] = (rows[POWER] * (0.8 + number / 10)).round(2)
        for start in range(20, 1500, 30):
            if rows.loc[start : start + 8, SPEED].min() > 8:
                rows.loc[start : start + 7, POWER] = 0.0
        rows.loc[STUCK, [SPEED, DIRECTION]] = [7.5, 45.0]
        rows.loc[np.random.default_rng(number).choice(SLOTS - 20, 10), POWER] = -9999
        turbines.append(rows.drop(rows.loc[GAP].index))
    return pd.concat(turbines).sort_index(kind="stable")


def make_weather():
    """A run every 6 hours, each for the next 12."""
    runs = pd.date_range(TIMES[0].floor("D"), TIMES[-1], freq="6h")
    rows = [(run, run + pd.Timedelta(hours=hour), hour + run.day / 2) for run in runs for hour in range(13)]
    return pd.DataFrame(rows, columns=["issue_time", "valid_time", "wind"])


def tune(folder, model="lightgbm", *, export=None, settings="", zone=ZONE, name=None, **options):
    """Returns the study's table and its summary. The store is `folder`/store."""
    table, family = (
        load_table(DataOptions(experiment=_experiment(folder, export, settings, zone))),
        get_family(model),
    )
    space = {name: [value] for name, value in family.starts[0].items()}
    if "learning_rate" in family.parameters:
        space = {family.count_parameter: [30], "learning_rate": [0.2, 0.9]}
    return table, tune_inline(table, folder / "store", space, model, name=name, **options)


def blend(folder, settings):
    """A whole study of LightGBM and the linear model, named farm."""
    spaces = {"lightgbm": {"n_estimators": [10], "learning_rate": [0.2]}, "linear": {"alpha": [0.01]}}
    settings += f"\nmodels: [lightgbm]\nseeds: 1\nspaces: {spaces}"
    return study_inline(_experiment(folder, None, settings), folder / "store", name="farm")


def _experiment(folder, export, settings, zone=ZONE):
    (make_export() if export is None else export).to_csv(folder / "farm.csv", index=False)
    (folder / "farm.yaml").write_text(f"data: farm.csv\ntimezone: {zone}\n{settings}")
    return folder / "farm.yaml"
