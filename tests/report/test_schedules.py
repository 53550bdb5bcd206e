"""The report of a schedule, on a made-up portfolio."""

import numpy as np
import pandas as pd
import pytest
import yaml

import tuner
from experiments.make_portfolio import make_portfolio
from tests.store.inline import study_inline
from tuner.report.topics import schedule

EXPERIMENT = {
    "data": ["power.parquet"],
    "known": {"data": ["runs.parquet"], "delay": "6h"},
    "site": "farm",
    "issue": "10:00",
    "horizon": "1h..6h",
    "set": "weather",
    "split": {"test_from": "2024-01-20"},
    "models": ["decision_tree"],
    "spaces": {"decision_tree": {"max_depth": [3, 5]}},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The report's page, and what predict gives for the test range in shares of the capacity."""
    folder = tmp_path_factory.mktemp("portfolio")
    power, runs = make_portfolio(45, {"north": 10.0, "south": 10.0})
    power.to_parquet(folder / "power.parquet")
    runs.to_parquet(folder / "runs.parquet")
    (folder / "mine.yaml").write_text(yaml.safe_dump(EXPERIMENT | {"capacity": 10}))
    compared = study_inline(folder / "mine.yaml", folder / "store", report=True, name="mine")
    (name,) = compared.studies
    rows = tuner.load(name, store=folder / "store").predict(power, runs)
    rows = rows[rows["issue_time"] >= "2024-01-20"].dropna(subset=["forecast", "measured"])
    shares = rows[["forecast", "measured", "p10", "p90"]].div(
        np.where(rows["site"] == "total", 20, 10), axis=0
    )
    return compared.report, rows.assign(**shares)


def table(page, name, index):
    return pd.read_csv(page.parent / "tables" / f"{name}.csv", index_col=index)


def nrmse(rows):
    return 100 * np.sqrt(np.mean((rows["measured"] - rows["forecast"]) ** 2))


def test_errors_by_lead_month_and_site_are_those_of_predict(study):
    page, rows = study
    sites = rows[rows["site"] != "total"]
    scores = table(page, "scores", "model")
    assert list(scores.index) == ["tuned", "default", "power curve", "climatology", "persistence"]
    assert scores.loc["tuned", ["rows", "test_nrmse"]].tolist() == pytest.approx([len(sites), nrmse(sites)])
    errors = scores["test_nrmse"]
    assert scores["tuned_gain"]["power curve"] == pytest.approx(
        100 * (1 - errors["tuned"] / errors["power curve"])
    )
    assert (
        scores["gain_low"]["climatology"]
        < scores["tuned_gain"]["climatology"]
        < scores["gain_high"]["climatology"]
    )
    for name, own, groups in [
        ("lead", sites, sites["time"] - sites["issue_time"]),
        ("month", sites, sites["issue_time"].dt.month),
        ("site", rows, rows["site"]),
    ]:
        expected = [nrmse(each) for _, each in own.groupby(groups)]
        assert table(page, f"error-by-{name}", 0)["test_nrmse"].tolist() == pytest.approx(expected, rel=1e-5)
        assert (page.parent / "figures" / f"error-by-{name}.svg").is_file()


def test_reliability_counts_the_measurements_below_the_served_quantiles(study):
    page, rows = study
    total, shares = rows[rows["site"] == "total"], table(page, "reliability", ["of", "quantile"])
    for name in ("p10", "p90"):
        below = 100 * (total["measured"].clip(0, 1) < total[name]).mean()
        assert shares.loc[("total", name.upper()), "below"] == pytest.approx(below)
    text = page.read_text()
    assert "--data FILE --known FILE --at now" in text
    assert 'id="fan-chart"' in text


def test_a_ramp_is_foreseen_by_half_its_size_and_never_spans_two_forecasts():
    rows = pd.DataFrame(
        {
            "site": "",
            "issue_time": [0, 0, 0, 0, 0, 1],
            "time": pd.date_range("2024-01-01", periods=6, freq="h"),
            "measured": [0, 0.4, 0.8, 0.8, 0.8, 0],
            "forecast": [0, 0.2, 0.25, 0.25, 0.7, 0],
        }
    )
    (record,) = schedule.ramp_records(schedule.changes_over(pd.Timedelta("1h"), rows))
    expected = {"direction": "up", "ramps": 2, "foreseen": 50, "alarms": 1, "false_alarms": 100}
    assert record.items() >= expected.items()
