"""A forecast is the backtest's, and says where it came from."""

import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tuner
from tests.serving.exports import (
    DIRECTION,
    GAP,
    POWER,
    REPEATED_HOUR,
    SLOTS,
    SPEED,
    STUCK,
    TIMES,
    make_weather,
    tune,
)
from tuner.core.metrics import errors
from tuner.serving import blocks
from tuner.serving.csv_text import csv_text
from tuner.serving.intervals.quantiles import Intervals, table_conditions
from tuner.store.ledger import Ledger

STEP = pd.Timedelta("10min")
ISSUED = ["time", "forecast", "issue_time", "status", "naive", "model_forecast"]
QUANTILES = ["p10", "p50", "p90"]


def backtest(store, summary, table):
    with Ledger(store) as ledger:
        return pd.Series(ledger.refit(summary.reported["tuned"].refit).forecasts, table.frame["time"])


@pytest.mark.parametrize("model", ["gbdt", "xgboost", "lightgbm", "catboost", "linear", "decision_tree"])
def test_an_exported_model_reproduces_the_recorded_test_error(tmp_path, model):
    table, summary = tune(tmp_path, model)
    folder = tuner.export(None, tmp_path / "model", store=tmp_path / "store")
    loaded = tuner.load(folder)
    recorded = pytest.approx(summary.reported["tuned"].scores["test_nrmse"], rel=1e-12)

    test = table.frame.query("split == 'test'")
    whole = loaded.predict(tmp_path / "farm.csv")
    with patch.object(blocks, "BLOCK_ROWS", 256):
        assert_frame_equal(loaded.predict(tmp_path / "farm.csv"), whole, rtol=1e-12, atol=1e-9)
    forecasts = whole.set_index("time")["model_forecast"][test["time"]]
    assert 100 * errors(test["target"].to_numpy(), forecasts.to_numpy()).rmse / table.normaliser == recorded
    normal = loaded.score(tmp_path / "farm.csv").errors.loc["normal"]
    assert (normal["rows"], normal["nrmse"]) == (len(test), recorded)
    for name in ("pinball", "coverage", "width"):
        assert normal[name] == pytest.approx(summary.interval_scores[f"test_{name}"])
    assert normal["naive_nrmse"] == pytest.approx(summary.reported["naive"].scores["test_nrmse"])

    native = folder / json.loads((folder / "model.json").read_text())["files"][summary.study.id]["file"]
    assert set(folder.iterdir()) == {folder / "model.json", native}
    for content in (path.read_bytes() for path in folder.iterdir()):
        assert not content.startswith(b"\x80")  # as every pickle does
        assert str(tmp_path.parent).encode() not in content


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "horizon: 1h\ndelay: 10min\nknown: {data: weather.csv}",
        "resample: 30min\nsplit: {folds: 2}",
        "resample: 30min\nstamps: end",
        "set: last+lags6+differences+rolling+volatility+turning+clock+curve+turbines",
    ],
)
def test_a_file_cut_at_any_issue_time_gives_the_backtests_forecast(tmp_path, export, settings):
    weather = make_weather()
    weather.to_csv(tmp_path / "weather.csv", index=False)
    table, summary = tune(tmp_path, settings=settings)
    model, recorded = tuner.load(store=tmp_path / "store"), backtest(tmp_path / "store", summary, table)
    recipe, tested = model.card.first_member.recipe, table.frame.query("split == 'test'")["time"]
    whole = model.predict(export, weather if recipe.known else ()).set_index("time", drop=False)
    assert whole["model_forecast"][tested].equals(recorded[tested])

    troubled = [GAP.start - 1, GAP.stop + 1, GAP.stop + 4, STUCK.start + 7, STUCK.stop, STUCK.stop + 2]
    troubled += [REPEATED_HOUR + offset for offset in (2, 5, 6, 8, 12)]
    last_rows = TIMES[[*troubled, *np.random.default_rng(0).integers(150, SLOTS - 10, 14)]]
    statuses = set()
    for slot in whole.index[whole["issue_time"].searchsorted(last_rows + recipe.delay)]:
        issued = whole["issue_time"][slot]
        last = TIMES.get_loc(issued - recipe.delay)
        if last not in export.index:  # nothing in the file would tell that this moment has come
            continue
        export.loc[last - 143 : last].to_csv(tmp_path / "day.csv", index=False)
        known = weather[weather["issue_time"] <= issued] if recipe.known else ()
        latest = model.predict(tmp_path / "day.csv", known).tail(1).set_index("time", drop=False)
        assert_frame_equal(latest[ISSUED], whole.loc[[slot], ISSUED], check_exact=True, check_freq=False)
        if not recipe.resample:  # a day then has all the steps that quantiles draw on
            assert_frame_equal(latest[QUANTILES], whole.loc[[slot], QUANTILES], check_freq=False)
        statuses.add(latest["status"].item())
    assert statuses >= {"model", "fallback"}


def test_a_formulated_model_falls_back_until_its_windows_are_full(tmp_path, export):
    table, summary = tune(tmp_path, settings="set: linear+lags3+rolling+turbines")
    model, recorded = tuner.load(store=tmp_path / "store"), backtest(tmp_path / "store", summary, table)
    history = model.card.first_member.recipe.history
    found = model.predict(export.loc[1600:1700]).set_index("time")
    assert list(found["status"][: history + 1]) == ["none", *["fallback"] * (history - 1), "model"]
    made = (
        found["model_forecast"].dropna().filter(recorded.index, axis="index")[3:]
    )  # gaps are bridged by then
    assert len(made) > 50
    assert made.equals(recorded[made.index])


def test_forecasts_stay_in_range_and_the_models_own_do_not(tmp_path, export):
    table, _ = tune(tmp_path, "linear")
    found = tuner.load(store=tmp_path / "store").predict(export).query("status == 'model'")
    low, high = 0, np.maximum(table.normaliser, found["naive"])
    assert (found["model_forecast"] > high).any() or (found["model_forecast"] < low).any()
    assert found["forecast"].equals(found["model_forecast"].clip(low, high))
    assert all(found[name].between(low, high).all() for name in QUANTILES)


def test_quantiles_are_the_studys_and_never_cross(study, export):
    levels, table, store = [0.025, 0.1, 0.5, 0.51, 0.99], study.table, study.folder / "store"
    found = study.model.predict(export, quantiles=np.array(levels[::-1])).set_index("time")
    names = ["p2.5", "p10", "p50", "p51", "p99"]
    assert list(found)[-7:] == ["model_forecast", *names, "last_measured"]
    assert set(found["status"]) >= {"model", "stale", "stopped", "fallback", "none"}
    assert all(found[name].isna().equals(found["status"] == "none") for name in names)
    assert not (found[names].diff(axis="columns") < 0).any(axis=None)
    assert (found["p50"] <= found["forecast"])[found["status"] == "stopped"].all()
    assert found["forecast"].between(found["p10"], found["p99"])[found["status"] == "fallback"].all()

    with Ledger(store) as ledger:
        stored = ledger.intervals(study.summary.study.id, study.summary.reported["tuned"])["intervals"]
    now = table_conditions(table.frame, table.series, study.model.card.first_member.recipe)
    expected = Intervals(**stored).quantiles(backtest(store, study.summary, table).to_numpy(), now, levels)
    rows = found.loc[table.frame["time"]]
    is_model = (rows["status"] == "model").to_numpy()
    assert np.array_equal(rows[names][is_model], expected[is_model])
    assert list(study.model.predict(export.loc[:20]))[-4:-1] == QUANTILES
    assert list(study.model.predict(export.loc[:20], quantiles=[]))[-2] == "model_forecast"


@pytest.mark.parametrize("quantiles", [[0], [1], [10, 90], [np.nan], [0.5, 0.5], [""], ["half"], 0.5, "0.5"])
def test_bad_quantiles_are_refused(study, quantiles):
    with pytest.raises(tuner.InputError, match="above 0 and below 1"):
        study.model.predict("unread.csv", quantiles=quantiles)


def test_an_estimate_is_made_for_the_slots_of_the_file_and_never_overruled(tmp_path, export):
    settings = "horizon: 0\nsets: {1: [{series: wind_speed}]}\nsplit: {shuffle: true}"
    table, summary = tune(tmp_path, settings=settings)
    model, recorded = tuner.load(store=tmp_path / "store"), backtest(tmp_path / "store", summary, table)
    found = model.predict(export).set_index("time")
    assert list(found.index) == list(TIMES)
    assert "stopped" not in set(found["status"])
    assert found["model_forecast"][recorded.index].equals(recorded)
    assert model.card.first_member.seen_until > table.frame.query("split != 'test'")["time"].max()
    assert model.score(export, include_seen=True).errors.loc["normal", "rows"] == len(recorded)


def test_every_slot_has_a_row_a_status_and_an_issue_time(study, export):
    found = study.model.predict(export)
    assert list(found["time"]) == [*TIMES, TIMES[-1] + STEP]
    assert (found["time"] - found["issue_time"] == STEP).all()
    assert found["forecast"].isna().equals(found["status"] == "none")
    assert np.isnan(found["measured"].iloc[-1])

    # An input is carried for 3 steps. After the gap the last value is known before all lags are.
    around_gap = found["status"][GAP.start : GAP.stop + 8]
    assert list(around_gap) == ["model"] + ["stale"] * 3 + ["none"] * 6 + ["fallback"] * 5 + ["model"]
    fallback = found[found["status"] == "fallback"]
    assert fallback["forecast"].equals(fallback["naive"])
    assert found["status"][STUCK.stop] == "fallback"
    assert found["forecast"][STUCK.stop] == pytest.approx(export.loc[STUCK.stop - 1, POWER].sum())


def test_the_csv_is_what_pandas_would_write(study, export, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 512)
    found, rng = study.model.predict(export), np.random.default_rng(0)
    awkward = [0.0, -0.0, 1.0, -7.0, np.nan, np.inf, 1e-4, 9.9e-5, 5e-324, 1e10 - 1, 1e10, 1e16, 1e22]
    found["awkward"] = np.resize(awkward, len(found))
    found["any size"] = rng.normal(size=len(found)) * 10.0 ** rng.integers(-9, 20, len(found))
    found["empty"] = np.nan
    expected = found.to_csv(index=False, lineterminator="\n", date_format="%Y-%m-%dT%H:%M:%S+00:00")
    assert "".join(csv_text(found)).splitlines() == expected.splitlines()


def test_the_reason_for_a_fallback_is_told(study, export, caplog):
    study.model.predict(export.loc[:100].assign(**{DIRECTION: np.nan}))
    assert "last measured value, as these inputs are missing: 'WD_sin(T-1)'" in caplog.text
    assert set(study.model.predict(export.loc[:100].query("Turbine == 1"))["status"]) == {"none"}
    assert "There is no forecast" in caplog.text
    assert [each.levelname for each in caplog.records if "no turbine '2'" in each.message] == ["WARNING"]


@pytest.mark.parametrize("missing", [[], [POWER], [SPEED], [POWER, SPEED]])
def test_a_stopped_farm_is_not_forecast_to_run(study, export, missing):
    day = export.loc[:100].copy()
    day.loc[80:, SPEED] = np.linspace(10, 11, len(day.loc[80:]))
    day.loc[90:, POWER] = 0.0
    day.loc[99:, missing] = np.nan
    latest = study.model.predict(day).iloc[-1]
    assert latest["model_forecast"] > 0.2 * study.table.normaliser
    assert (latest["status"], latest["forecast"]) == ("stopped", 0)


def test_a_short_stop_or_a_calm_does_not_overrule_a_forecast_far_ahead(tmp_path, export):
    tune(tmp_path, settings="horizon: 3h")
    model, day = tuner.load(store=tmp_path / "store"), export.loc[:100].copy()

    def latest(idle_from, speed):
        rows = day.copy()
        rows.loc[idle_from:, POWER] = 0.0
        rows.loc[idle_from:, SPEED] = np.linspace(speed, speed + 1, len(rows.loc[idle_from:]))
        return model.predict(rows).iloc[-1]

    assert latest(95, 10)["status"] == "model"
    assert latest(70, 1)["status"] == "model"
    assert latest(70, 10)["status"] == "stopped"


def test_a_day_is_read_as_the_study_was_and_further_turbines_are_left_out(tmp_path, study, export):
    day = export.loc[:143]
    ambiguous = day.assign(Time=np.repeat(pd.date_range("2022-03-02", periods=144, freq=STEP), 2))
    ambiguous = pd.concat([ambiguous, ambiguous.query("Turbine == 1").assign(Turbine=3)])
    ambiguous.to_csv(tmp_path / "day.csv", index=False, date_format="%d/%m/%Y %H:%M")
    found = study.model.predict(tmp_path / "day.csv")
    assert found["time"].iloc[-1] == pd.Timestamp("2022-03-02 23:00Z")
    assert found["forecast"].equals(study.model.predict(day)["forecast"])


def test_months_are_forecast_by_the_calendar(tmp_path):
    months = pd.date_range("2001-01-01", periods=240, freq="MS")
    rain = pd.DataFrame({"Month": months, "Rain": 50 + 40 * np.sin(np.arange(240) / 2)})
    tune(tmp_path, export=rain, settings="columns: {target: Rain}")
    latest = tuner.load(store=tmp_path / "store").predict(rain[:14]).iloc[-1]
    assert (latest["issue_time"], latest["time"]) == tuple(months[13:15].tz_localize("UTC"))
    assert latest["status"] == "model"


def test_exactly_enough_history_gives_a_forecast(study, export):
    assert study.model.predict(export.loc[:5])["status"].iloc[-1] == "model"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.loc[:4], "Too little history: the model needs 6 steps of 10min.*spans 5"),
        (lambda rows: rows.loc[:0], "Too little history"),
        (lambda rows: rows[:0], "no rows of data"),
        (lambda rows: rows.drop(columns=SPEED), "no column 'Wind speed', which the model needs"),
        (lambda rows: rows[rows.index % 3 == 0], "a row every 30min at most.*needs one every 10min"),
        (lambda rows: rows.assign(Time="soon"), r"Cannot read 'soon'(?!.*--).*\. Export this data as"),
        (lambda rows: rows.to_numpy(), "Give data as a DataFrame"),
        (lambda rows: [], "no data"),
    ],
)
def test_data_that_cannot_be_forecast_is_refused(study, export, change, message):
    with pytest.raises(tuner.InputError, match=message):
        study.model.predict(change(export))


def test_the_score_counts_outages_and_slots_without_a_forecast(study, export):
    export.loc[1950:1960, [POWER, SPEED]] = [[0.0, 9 + slot / 100] for slot in range(22)]
    score, found = study.model.score(export), study.model.predict(export)[:-1]
    found = found[found["time"] >= study.table.frame.query("split == 'test'")["time"].min()]
    assert (score.slots, score.slots_seen) == (len(found), SLOTS - len(found))
    assert score.share_forecast == pytest.approx(100 * found["forecast"].notna().mean())
    assert 90 < score.share_forecast < 100
    for column, name in [("forecast", "nrmse"), ("naive", "naive_nrmse")]:
        rmse = ((found["measured"] - found[column]) ** 2).mean() ** 0.5
        assert score.errors.loc["measured", name] == pytest.approx(100 * rmse / study.table.normaliser)
    fallbacks = found.query("status == 'fallback'")["measured"].count()
    assert score.errors["rows"].diff()["measured"] == 11 + fallbacks


def test_what_the_model_has_seen_is_scored_only_on_request(study, export):
    with pytest.raises(tuner.InputError, match=r"nothing new to score.*--include-seen"):
        study.model.score(export.loc[:500])
    assert study.model.score(export.loc[:500], include_seen=True).slots == 501
