"""Small synthetic data, and ways to run the real command on it."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter

from tuner.core.fits import Rows
from tuner.core.problem import Fold, Problem
from tuner.families import get_family
from tuner.workers import Job

TUNER = [sys.executable, "-m", "tuner"]


def make_rows(train=1500, inputs=5, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(train + 400, inputs)).astype(np.float32)
    y = 3 * x[:, 0] + np.sin(3 * x[:, 1]) + x[:, 2] * x[:, 3] + generator.normal(size=len(x))
    return Rows(x[:train], y[:train], x[train:], y[train:])


def problem_on(*folds, **others):
    """A problem whose folds have these rows."""
    parts = [(rows.x_train, rows.x_validation) for rows in folds]
    ends = np.cumsum([0, *(len(x) for pair in parts for x in pair)])
    spans = [slice(*pair) for pair in pairwise(ends)]
    stack = pd.concat if isinstance(parts[0][0], pd.DataFrame) else np.concatenate
    x = stack([x for pair in parts for x in pair])
    y = np.concatenate([y for rows in folds for y in (rows.y_train, rows.y_validation)])
    if folds[0].train_weights is not None:
        weights = [each for rows in folds for each in (rows.train_weights, np.ones(len(rows.y_validation)))]
        others["weights"] = np.concatenate(weights)
    return Problem(x, y, tuple(map(Fold, spans[::2], spans[1::2])), folds[0].inputs, **others)


def job_on(model, folds, seed=0, **others):
    return Job(get_family(model), problem_on(*folds, **others), seed)


def make_farm(slots=3000, seed=0):
    generator = np.random.default_rng(seed)
    speed = np.abs(7 + lfilter([1], [1, -0.97], generator.normal(0, 0.7, slots)))
    power = np.clip(2000 * (speed / 12) ** 3, 0, 2000) * generator.uniform(0.8, 1, slots)
    direction = np.cumsum(generator.normal(0, 5, slots)) % 360
    times = pd.date_range("2020-01-01", periods=slots, freq="10min")
    return pd.DataFrame(
        {"time": times, "power": power, "wind speed": speed, "wind direction": direction}
    ).round({"power": 2, "wind speed": 2, "wind direction": 1})


class Project:
    """A folder with a farm's export and a store, as a user has."""

    def __init__(self, folder):
        self.folder, self.store, self.data = folder, folder / "my store", folder / "farm.csv"
        self.environment = {
            name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"
        }
        make_farm().to_csv(self.data, index=False)

    def space(self, model, **parameters):
        path = self.folder / "space.yaml"
        path.write_text(yaml.safe_dump({"model": model, "parameters": parameters}, sort_keys=False))
        return path

    def start(self, *arguments):
        return subprocess.Popen(
            [*TUNER, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0):
        process = self.start(*arguments)
        output, notices = process.communicate(timeout=600)
        assert process.returncode == status, notices
        assert "Traceback" not in notices, notices
        return output, notices

    def tune_arguments(self, *arguments):
        return (
            "tune",
            "--data",
            self.data,
            "--space",
            "space.yaml",
            "--store",
            self.store,
            "--json",
            "--no-report",
            *arguments,
        )

    def tune(self, *arguments):
        output, notices = self.run(*self.tune_arguments(*arguments))
        assert "MLflow is behind" not in notices, notices
        return json.loads(output)

    def trials(self, *study):
        return pd.read_csv(io.StringIO(self.run("trials", *study, "--store", self.store)[0]))

    def count(self, table):
        """Rows in a table of the ledger, also while a search writes it."""
        try:
            with closing(sqlite3.connect(f"file:{self.store / 'ledger.db'}?mode=ro", uri=True)) as ledger:
                return ledger.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        except sqlite3.OperationalError:
            return 0

    def mlflow(self):
        from tuner.tracking.connection import import_mlflow, sqlite_uri

        mlflow = import_mlflow()
        mlflow.set_tracking_uri(sqlite_uri(self.store / "mlflow.db"))
        return mlflow

    def runs(self):
        return self.mlflow().search_runs(search_all_experiments=True)


def wait_for(condition, seconds=180):
    """The limit is only there so that a failure ends."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result
