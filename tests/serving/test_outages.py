"""Past outages are no targets, and planned ones limit a forecast."""

import numpy as np
import pandas as pd
import pytest

import tuner
from tests.serving.exports import REPEATED_HOUR, TIMES, tune

LIMITED = ["forecast", "p10", "p50", "p90"]


@pytest.fixture(scope="module")
def issued(study):
    """An issue time in strong wind, its forecast, and a way to forecast it with outages."""
    export = pd.read_csv(study.folder / "farm.csv")[:600]
    whole = study.model.predict(export).query("status == 'model'")
    at = whole["issue_time"][whole["p10"].idxmax()]

    def predict(**columns):
        period = {"start": at + pd.Timedelta("10min"), "end": at + pd.Timedelta("2h")}
        return study.model.predict(export, at=at, outages=pd.DataFrame([period | columns])).iloc[0]

    return at, study.model.predict(export, at=at).iloc[0][LIMITED].astype(float), predict


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, lambda usual, top: 0 * usual),
        ({"Turbine": 2}, lambda usual, top: usual / 2),
        ({"Turbine": 2, "Available (%)": 50}, lambda usual, top: 0.75 * usual),
        ({"capacity left": "1.5 MW"}, lambda usual, top: usual.clip(upper=1500)),
        ({"capacity_left": 1500}, lambda usual, top: usual.clip(upper=1500)),
        ({"capacity_left": 0.25}, lambda usual, top: usual.clip(upper=top / 4)),
        ({"Limit": "25%"}, lambda usual, top: usual.clip(upper=top / 4)),
    ],
)
def test_a_planned_outage_scales_or_caps_the_forecast_and_its_quantiles(study, issued, columns, expected):
    _, usual, predict = issued
    found = predict(**columns)
    assert usual.min() > 1500
    assert list(found[LIMITED]) == pytest.approx(list(expected(usual, study.table.normaliser)))
    assert found["status"] == "outage"


def test_an_outage_counts_for_its_part_of_a_step_and_only_once(issued):
    at, usual, predict = issued
    assert list(predict(end=at + pd.Timedelta("13min"))[LIMITED]) == pytest.approx(list(0.7 * usual))
    assert list(predict(end=None)[LIMITED]) == [0] * 4
    # The last measurement already lacks that turbine.
    going_on = predict(start=at - pd.Timedelta("1h"), Turbine=1, Limit="99.9%")
    assert going_on["forecast"] == pytest.approx(usual["forecast"])
    for harmless in ({"end": at + pd.Timedelta("10min")}, {"Status": "Warning"}, {"Turbine": 7}):
        assert predict(**harmless)[["status", "forecast"]].tolist() == ["model", usual["forecast"]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"end": TIMES[0]}, "ends before it starts"),
        ({"start": "2021-03-28 02:30", "end": "2021-10-31 05:00"}, "no time that can be placed"),
        ({"capacity": "half"}, "'capacity'"),
        ({"Unavailable capacity": 5}, "capacity that is left"),
    ],
)
def test_a_bad_outage_is_refused(issued, columns, message):
    with pytest.raises(tuner.InputError, match=message):
        issued[2](**columns)


def test_past_outages_are_no_targets(study, tmp_path, export):
    local = TIMES.tz_convert("Europe/Paris")
    periods = [
        (local[start] + pd.Timedelta("3min"), local[start + 20]) for start in (100, REPEATED_HOUR - 17)
    ]
    events = pd.DataFrame(periods, columns=["Timestamp start", "Timestamp end"]).assign(
        Turbine=1, Status="Stop"
    )
    events.to_csv(tmp_path / "events.csv", index=False, date_format="%d/%m/%Y %H:%M")
    table, _ = tune(tmp_path, settings="outages: events.csv")
    out = TIMES[np.r_[100:120, REPEATED_HOUR - 17 : REPEATED_HOUR + 9]]
    assert set(table.frame["time"]) == set(study.table.frame["time"]) - set(out)
    assert table.description["cleaning"]["outages"] == 46

    scored = study.model.score(export, outages=tmp_path / "events.csv").errors["rows"]
    assert scored["normal"] == (table.frame["split"] == "test").sum()
    assert scored["measured"] == study.model.score(export).errors["rows"]["measured"]
