from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import yaml

import tuner
from experiments.make_portfolio import CAPACITIES, make_portfolio

QUIET = {"workers": 0, "report": False, "mlflow": False}
EXPERIMENT = {
    "site": "farm",
    "capacity": CAPACITIES,
    "timezone": "Europe/Berlin",
    "issue": "10:00",
    "horizon": "next-day",
    "metric": "pinball",
    "set": "none+wind+hours+measured",
    "split": {"test_from": "2024-03-28"},
    "models": ["lightgbm", "linear"],
    "fits": 1,
    "defaults": {"lightgbm": {"n_estimators": 5}},
    "spaces": {"lightgbm": {"n_estimators": [30], "num_leaves": [8], "max_bin": [31]}},
}


@dataclass
class Portfolio:
    """The made-up farms, of which `hill` begins six weeks late, and the blend `tomorrow` that they gave."""

    power: pd.DataFrame
    runs: pd.DataFrame
    store: Path

    def predict(self, power=None, runs=None, **options):
        power, runs = self.power if power is None else power, self.runs if runs is None else runs
        return tuner.load("tomorrow", store=self.store).predict(power, runs, **options)

    def backtest(self, **options):
        return tuner.backtest("tomorrow", store=self.store, **QUIET | options)


@pytest.fixture(scope="package")
def portfolio(tmp_path_factory):
    folder, (power, runs) = tmp_path_factory.mktemp("portfolio"), make_portfolio()
    power = power[(power["farm"] != "hill") | (power["time"] >= "2024-02-12")]
    (experiment := folder / "experiment.yaml").write_text(yaml.safe_dump(EXPERIMENT))
    tuner.study(
        experiment, power, known=runs, known_delay="6h", name="tomorrow", store=folder / "store", **QUIET
    )
    return Portfolio(power, runs, folder / "store")
