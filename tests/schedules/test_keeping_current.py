"""A schedule takes outages, outlasts a missing run, refuses other units and is retrained."""

import shutil

import pandas as pd
import pytest

import tuner
from tests.schedules.conftest import CAPACITIES

AT = "2024-03-29T10:00"


def by_site(forecasts, column="forecast"):
    return forecasts.pivot(index="time", columns="site", values=column)


def test_a_sites_planned_stop_is_taken_from_it_and_from_the_total(portfolio):
    plan = pd.DataFrame({"farm": ["hill"], "from": ["2024-03-30 06:00"], "until": ["2024-03-30 12:00"]})
    usual, found = portfolio.predict(at=AT), portfolio.predict(at=AT, outages=plan)
    touched = found[found["status"] == "outage"]
    assert set(touched["site"]) == {"hill", "total"}
    assert (touched["time"].min(), touched["time"].nunique()) == (pd.Timestamp("2024-03-30 05:00Z"), 6)
    assert (touched.query("site == 'hill'")[["forecast", "p90"]] == 0).all(axis=None)
    assert found.drop(touched.index).equals(usual.drop(touched.index))
    sites = by_site(found)
    assert list(sites.pop("total")) == pytest.approx(list(sites.sum(axis="columns")))


def test_a_day_without_any_run_gets_the_usual_output(portfolio, caplog):
    early = portfolio.runs.query("run < '2024-03-20T00:00Z'")
    found = portfolio.predict(runs=early, at=AT)
    assert set(found["status"]) == {"fallback"}
    assert "no weather run" in caplog.text
    sites = by_site(found)
    assert list(sites.pop("total")) == pytest.approx(list(sites.sum(axis="columns")))
    for site, capacity in CAPACITIES.items():
        assert by_site(found, "p90")[site].min() - by_site(found, "p10")[site].max() > capacity / 2


def test_other_units_are_refused(portfolio):
    output = portfolio.power.select_dtypes("float").columns[0]
    for factor in (1e-3, 1e3):
        with pytest.raises(tuner.InputError, match=f"'{output}' is not in the unit"):
            portfolio.predict(portfolio.power.assign(**{output: factor * portfolio.power[output]}), at=AT)
    winds = portfolio.runs.filter(regex="^(u|v|wind_speed)").select_dtypes("float")
    with pytest.raises(tuner.InputError, match=r"is not in the unit.*3\.\d times"):
        portfolio.predict(runs=portfolio.runs.assign(**3.6 * winds), at=AT)


def test_newer_data_makes_a_version(portfolio, tmp_path):
    store = shutil.copytree(portfolio.store, tmp_path / "store")
    period = pd.Timedelta(days=20)
    power, runs = (
        each.assign(**{name: pd.to_datetime(each[name]) + period for name in each.filter(["run", "time"])})
        for each in (portfolio.power, portfolio.runs)
    )
    done = tuner.retrain("tomorrow", power, runs, store=store)
    assert (done.version, done.promoted) == (2, True)
    assert done.rating["rmse"] == pytest.approx(done.rating["served_rmse"], rel=0.3)
    assert set(tuner.load("tomorrow", store=store).predict(power, runs, at="latest")["status"]) == {"model"}
