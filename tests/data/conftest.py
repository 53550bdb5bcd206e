import numpy as np
import pandas as pd
import pytest

from tuner.data.options import DataOptions
from tuner.data.table import load_table


@pytest.fixture
def farm():
    """A week of a 2,000 kW turbine. No day exceeds 12, so the day and the month could be swapped."""
    rng = np.random.default_rng(0)
    steps = np.arange(1000)
    speed = 8 + 5 * np.sin(steps / 30) + rng.normal(0, 0.3, len(steps))
    return pd.DataFrame(
        {
            "Time": pd.date_range("2021-03-02", periods=len(steps), freq="10min"),
            "Power (kW)": np.minimum(2000, 1.2 * speed**3).round(2),
            "Wind speed": speed.round(2),
            "Wind direction": rng.uniform(0, 360, len(steps)).round(1),
        }
    )


@pytest.fixture
def weather():
    """A model run every 6 hours, each for the next 18. A value tells its run and its hour apart."""
    runs = pd.date_range("2021-03-01", "2021-03-10", freq="6h")
    rows = [
        (issued, issued + pd.Timedelta(hours=hour), 100.0 * run + hour, 10.0 * hour)
        for run, issued in enumerate(runs)
        for hour in range(19)
    ]
    return pd.DataFrame(rows, columns=["issue_time", "valid_time", "wind", "dir"])


@pytest.fixture
def save(tmp_path):
    def save(content, name="farm.csv"):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.fixture
def load(save):
    """The table of a frame or of a file's text, with an optional experiment and inputs known in advance."""

    def load(content, experiment=None, known=None, **options):
        if experiment:
            options["experiment"] = save(experiment, "experiment.yaml")
        if known is not None:
            options["known"] = (save(known, "weather.csv"),)
        return load_table(DataOptions(data=(save(content),), **options))

    return load
