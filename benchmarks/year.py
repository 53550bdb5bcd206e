"""A simulated year: a forecast every day and retraining every month, with all that goes wrong.

    python -m benchmarks.year [POWER_FILE RUNS_FILE]

Without files it uses the bundled farm, an hour ahead, in local time without offsets. With the files of
GEFCom2014 it uses that schedule. Each job gets only an export of the days before it.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import tuner
from tuner.core.bundled import EXPERIMENTS
from tuner.store.versions import Versions

NAME = "farm"
CHEAPLY: dict[str, Any] = {"strategy": "grid", "workers": 0, "mlflow": False, "report": False}
SPACE = {"n_estimators": [60], "learning_rate": [0.1], "num_leaves": [16], "max_bin": [31]}
DAY = pd.Timedelta(days=1)
LATE_EVERY, VERY_LATE_EVERY, NO_RUN_EVERY = 10, 45, 40  # days
KILLED_IN_MONTH = 3


@dataclass(frozen=True)
class Farm:
    power: pd.DataFrame  # indexed by its times in UTC
    runs: pd.DataFrame | None  # indexed by their issue times
    options: dict[str, Any]
    issue_times: pd.DatetimeIndex
    clock: str  # that the forecasts are written on

    def files(self, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, Any]:
        start, end = start.tz_convert("UTC"), end.tz_convert("UTC")
        known = () if self.runs is None else self.runs.loc[start - 2 * DAY : end].reset_index(drop=True)
        return {"data": self.power.loc[start:end].reset_index(drop=True), "known": known}


def bundled() -> Farm:
    zone, power = "Europe/Paris", pd.read_parquet(EXPERIMENTS / "la-haute-borne.parquet")
    power = power.set_index(pd.to_datetime(power["time"], utc=True).rename(None))
    power["time"] = power.index.tz_convert(zone).strftime("%d/%m/%Y %H:%M")
    options = {"experiment": EXPERIMENTS / "la-haute-borne.yaml", "horizon": "1h", "timezone": zone}
    return Farm(power, None, options, pd.date_range("2015-01-01 10:00", periods=365, tz=zone), zone)


def gefcom(power_file: str, runs_file: str) -> Farm:
    power = pd.read_csv(power_file)
    runs = pd.read_parquet(runs_file) if runs_file.endswith(".parquet") else pd.read_csv(runs_file)
    power, runs = (
        each.set_index(pd.to_datetime(each[time], utc=True).rename(None)).sort_index(kind="stable")
        for each, time in ((power, "time"), (runs, "issue_time"))
    )
    options = {
        "experiment": EXPERIMENTS / "gefcom2014.yaml",
        "test_from": "2012-12-01",
        "input_set": "none+wind+hours",
    }
    return Farm(power, runs, options, pd.date_range("2013-01-01", periods=365, tz="UTC"), "Australia/Sydney")


def retrain_and_die(files: dict[str, Any], store: Path) -> None:
    """At the worst moment: when the new version is half written."""
    with patch.object(Versions, "_serve", lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)):
        tuner.retrain(NAME, **files, store=store)


def retrain(farm: Farm, now: pd.Timestamp, store: Path) -> None:
    files = farm.files(now - 33 * DAY, now)
    drift = tuner.load(NAME, store=store).score(**files).drift
    if now.month == KILLED_IN_MONTH:
        before = tuner.versions(NAME, store=store)
        killed = multiprocessing.get_context("spawn").Process(target=retrain_and_die, args=(files, store))
        killed.start()
        killed.join()
        assert killed.exitcode == -signal.SIGKILL
        assert tuner.versions(NAME, store=store).equals(before)
    began = time.perf_counter()
    done = tuner.retrain(NAME, **files, store=store)
    seconds = time.perf_counter() - began
    ratio = done.rating["rmse"] / done.rating["served_rmse"]
    print(
        f"| {now:%Y-%m-%d} | {done.version} | {done.promoted} | {ratio:.3f} | {seconds:.1f} "
        f"| {megabytes(store):.1f} | {bool(drift)} |",
        flush=True,
    )


def megabytes(store: Path) -> float:
    return sum(path.stat().st_size for path in store.glob("ledger.db*")) / 1e6


def month_of_forecasts(farm: Farm, issue_times: pd.DatetimeIndex, store: Path) -> pd.DataFrame:
    """`is_right` is false where a forecast passes for the model's, and the whole files give another."""
    model = tuner.load(NAME, store=store)
    found = pd.concat((forecast(farm, model, now) for now in issue_times), ignore_index=True)
    whole = farm.files(issue_times[0] - 5 * DAY, issue_times[-1] + 2 * DAY)
    keys = list(found.filter(["site", "issue_time", "time"]))
    later = model.predict(**whole, timezone=farm.clock, quantiles=[]).set_index(keys)
    later = later.reindex(pd.MultiIndex.from_frame(found[keys]))
    is_right = (found["status"] != "model") | np.isclose(found["forecast"], later["forecast"])
    return found.assign(measured=later["measured"].to_numpy(), is_right=is_right)


def forecast(farm: Farm, model: tuner.Forecaster, now: pd.Timestamp) -> pd.DataFrame:
    number = now.day_of_year - 1
    files, mishap = farm.files(now - 3 * DAY, now), "nothing"
    if number % LATE_EVERY == LATE_EVERY - 1 or number % VERY_LATE_EVERY == VERY_LATE_EVERY - 1:
        mishap = "late file"
        late = pd.Timedelta("20min" if number % LATE_EVERY == LATE_EVERY - 1 else "9h")
        files["data"] = farm.files(now - 3 * DAY, now - late)["data"]
    if farm.runs is not None and number % NO_RUN_EVERY == NO_RUN_EVERY // 2:
        mishap, files["known"] = "missing run", farm.files(now - 3 * DAY, now - DAY)["known"]
    found = model.predict(**files, at=now, timezone=farm.clock)
    assert (found["issue_time"] == now).all()
    return found.assign(mishap=mishap)


def main(quick: bool = False, files: tuple[str, ...] = ()) -> None:
    farm = gefcom(*files) if files else bundled()
    issue_times = farm.issue_times[: 35 if quick else None]
    forecasts: list[pd.DataFrame] = []
    with tempfile.TemporaryDirectory() as temporary:
        store, first = Path(temporary), farm.files(farm.power.index[0], issue_times[0])
        tuner.tune("lightgbm", **first, space=SPACE, name=NAME, store=store, **farm.options, **CHEAPLY)
        print(f"The ledger begins with {megabytes(store):.1f} MB, for {len(first['data']):,} rows of data.\n")
        print("| Retrained | Version | Promoted | RMSE over served | Time (s) | Ledger (MB) | Drift before |")
        print("|---|--:|---|--:|--:|--:|---|")
        for month in issue_times.month.unique():
            days = issue_times[issue_times.month == month]
            if forecasts:
                retrain(farm, days[0], store)
            forecasts.append(month_of_forecasts(farm, days, store))
    rows = pd.concat(forecasts)
    rated = rows.dropna(subset=["measured", "forecast"])
    print(
        f"\n{len(issue_times)} days and {len(rows):,} forecasts: {rows['forecast'].isna().sum()} missed, ",
        end="",
    )
    print(f"{(~rows['is_right']).sum()} silently wrong.")
    print(f"P10 to P90 covers {100 * rated['measured'].between(rated['p10'], rated['p90']).mean():.1f} %.")
    for mishap, own in rows.groupby("mishap"):
        print(f"{own['issue_time'].nunique()} days with {mishap}: {dict(Counter(own['status']))}")


if __name__ == "__main__":
    main(files=tuple(sys.argv[1:]))
