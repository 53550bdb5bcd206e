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
def load(tmp_path):
    """The table of a frame or of a file's text, with an optional experiment file."""

    def load(content, experiment=None, **options):
        file = tmp_path / "farm.csv"
        file.write_text(content if isinstance(content, str) else content.to_csv(index=False), "utf-8")
        if experiment:
            options["experiment"] = tmp_path / "experiment.yaml"
            options["experiment"].write_text(experiment)
        return load_table(DataOptions(data=(file,), **options))

    return load
