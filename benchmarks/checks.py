"""What the checks of `tuner predict` cost on ordinary data, and how often they catch another unit.

    python -m benchmarks.checks [FILE[,WEATHER_FILE] ...]

The bundled farm comes first. A weather file is taken as known an hour ahead.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import tuner
from tuner.data.options import DataOptions
from tuner.data.table import Table, load_table
from tuner.errors import InputError
from tuner.serving.likeness import Profile, measurements

SPACE = {"n_estimators": [100], "learning_rate": [0.05], "num_leaves": [16]}
LENGTHS = (36, 144, 1008)  # of the exports, in steps
CHECKED = ("stale", "out_of_range", "drifted")
SLIPS = {"target": (1e-3, 1e3), "wind_speed": (1.944, 3.6), "weather": (3.6,)}


def exports(rows: pd.DataFrame, length: int) -> Iterator[pd.DataFrame]:
    for start in range(0, len(rows) - length, max(length // 2, 36)):
        yield rows.iloc[start : start + length]


def refused(profile: Profile, rows: pd.DataFrame, model: tuner.Forecaster, length: int) -> pd.Series:
    def is_refused(export: pd.DataFrame) -> bool:
        try:
            profile.refuse_other_units(export, model.card.first_member.recipe)
        except InputError:
            return True
        return False

    return pd.Series(map(is_refused, exports(rows, length)))


def measure(table: Table, model: tuner.Forecaster) -> None:
    profile, recipe = model.card.horizons[0].profile, model.card.first_member.recipe
    assert profile
    known = table.experiment.known.data if table.experiment.known else ()
    forecasts = model.predict(table.experiment.data, known, quantiles=[])
    unseen = forecasts[forecasts["time"] >= table.description["ranges"]["validation"]["start"]]
    for name, part in (("all rows", forecasts), ("validation and test", unseen)):
        shares = 100 * part["status"].value_counts(normalize=True).reindex(CHECKED, fill_value=0)
        print(f"  {name}: {shares.sum():.2f} % lose the status model: {shares.round(2).to_dict()}")
    rows = measurements(table.series, table.frame.set_index("time").reindex(table.series.index), recipe)
    verdicts = pd.concat(refused(profile, rows, model, length) for length in LENGTHS)
    print(f"  refused: {verdicts.sum()} of {len(verdicts):,} ordinary exports")
    for name in ["target", *profile.scatter]:
        for factor in SLIPS.get(name, SLIPS["weather"]):
            slipped = rows.tail(10_000).assign(**{name: rows[name] * factor})
            caught = [f"{100 * refused(profile, slipped, model, length).mean():.0f} %" for length in LENGTHS]
            print(f"  {name} times {factor:g}, refused by length of export: {', '.join(caught)}", flush=True)


def main(quick: bool = False, farms: tuple[str, ...] = ()) -> None:
    for farm in ("", *farms):
        files = [Path(name) for name in farm.split(",") if name]
        data, known, lead = tuple(files[:1]), tuple(files[1:]), "1h" if files[1:] else None
        table = load_table(DataOptions(data=data, known=known, known_lead=lead))
        print(table.source)
        with tempfile.TemporaryDirectory() as store:
            cheaply: dict[str, Any] = {"strategy": "grid", "workers": 0, "mlflow": False, "report": False}
            tuner.tune("lightgbm", data, known=known, known_lead=lead, space=SPACE, store=store, **cheaply)
            measure(table, tuner.load(store=store))


if __name__ == "__main__":
    main(farms=tuple(sys.argv[1:]))
