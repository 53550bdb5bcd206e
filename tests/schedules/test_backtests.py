"""A schedule from its study to its forecasts and its backtest."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tuner
from experiments.make_portfolio import CAPACITIES
from tuner.cli.main import app
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.errors import InputError
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.backtesting import latest_backtest
from tuner.serving.schedules.forecasts import ScheduledForecasts
from tuner.store.ledger import Ledger
from tuner.tuning.planning import plan_comparison
from tuner.tuning.reproducing import refit_and_compare
from tuner.tuning.validation import validation_of

BEFORE_CLOCK_CHANGE = "2024-03-30T10:00"
VALUES = ["forecast", "p10", "p50", "p90"]
PERCENTILES = [each / 100 for each in range(1, 100)]


def issued(forecasts, moment):
    return forecasts[forecasts["issue_time"] == pd.Timestamp(moment, tz="Europe/Berlin")].reset_index(
        drop=True
    )


def test_a_forecast_covers_the_local_day_for_each_site_and_the_total(portfolio):
    forecasts = portfolio.predict(at=BEFORE_CLOCK_CHANGE, quantiles=PERCENTILES)
    assert list(forecasts)[:7] == ["site", "issue_time", "time", "forecast", "status", "measured", "p1"]
    assert forecasts.groupby("site").size().to_dict() == dict.fromkeys([*CAPACITIES, "total"], 23)
    assert set(forecasts["status"]) == {"model"}

    quantiles = forecasts.loc[:, "p1":"p99"].to_numpy()
    capacity = forecasts["site"].map(CAPACITIES | {"total": sum(CAPACITIES.values())})
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles[:, 0] >= 0).all()
    assert (quantiles[:, -1] <= capacity).all()

    is_total = forecasts["site"] == "total"
    summed, total = forecasts[~is_total].groupby("time")[VALUES].sum(), forecasts[is_total]
    assert total["forecast"].to_numpy() == pytest.approx(summed["forecast"].to_numpy())
    assert (total["p90"] - total["p10"]).mean() < 0.95 * (summed["p90"] - summed["p10"]).mean()


def test_a_backtest_equals_the_forecasts_made_at_the_time_from_any_files(portfolio):
    moment = pd.Timestamp(BEFORE_CLOCK_CHANGE, tz="Europe/Berlin")
    power, runs = portfolio.power.copy(), portfolio.runs.copy()
    power.loc[power["time"] > moment, "power_mw"] = 1.5
    runs.loc[runs["run"] + pd.Timedelta("6h") > moment, ["u100", "v100"]] *= 0.5
    then = portfolio.predict(power, runs, at=BEFORE_CLOCK_CHANGE)
    replayed = issued(portfolio.backtest().forecasts, BEFORE_CLOCK_CHANGE)
    pd.testing.assert_frame_equal(replayed.drop(columns="measured"), then.drop(columns="measured"), rtol=1e-9)


def test_retraining_uses_only_what_was_known_and_is_not_repeated(portfolio, monkeypatch):
    trained_on, seen = ScheduledForecasts.trained_on, []

    def noting(self, rows, options):
        seen.append((rows["time"].max(), saved := trained_on(self, rows, options)))
        return saved

    monkeypatch.setattr(ScheduledForecasts, "trained_on", noting)
    once, monthly = portfolio.backtest(), portfolio.backtest(retrain="1mo")
    ((last_target, saved),) = seen
    assert last_target == pd.Timestamp("2024-04-01T10:00", tz="Europe/Berlin")
    assert (monthly.scores["periods"], monthly.scores["periods_trained"]) == (2, 1)

    in_march = once.forecasts["issue_time"] < "2024-04-01"
    pd.testing.assert_frame_equal(monthly.forecasts[in_march], once.forecasts[in_march], rtol=1e-9)
    assert not np.allclose(monthly.forecasts["forecast"][~in_march], once.forecasts["forecast"][~in_march])
    then = tuner.Forecaster(saved).predict(portfolio.power, portfolio.runs, at="2024-04-09T10:00")
    assert issued(monthly.forecasts, "2024-04-09T10:00")[VALUES].to_numpy() == pytest.approx(
        then[VALUES].to_numpy()
    )

    again = portfolio.backtest(retrain="1mo")
    assert (len(seen), again.scores["periods_trained"]) == (1, 0)
    pd.testing.assert_frame_equal(again.forecasts, monthly.forecasts)


def test_the_scores_are_those_of_the_rows_and_beat_the_references(portfolio):
    result = portfolio.backtest(quantiles=PERCENTILES)
    rows = result.forecasts.dropna(subset="measured").query("site != 'total'")
    capacity = rows["site"].map(CAPACITIES).to_numpy()[:, None]
    above = (rows[["measured"]].to_numpy() - rows.loc[:, "p1":"p99"].to_numpy()) / capacity
    pinball = np.maximum(above * PERCENTILES, above * (np.array(PERCENTILES) - 1)).mean()
    assert set(rows["measured"]) <= set(portfolio.power["power_mw"])
    sites, total = result.scores["sites"], result.scores["total"]
    assert sites["pinball"] == pytest.approx(100 * pinball)
    assert sites["coverage"] == pytest.approx(100 * rows["measured"].between(rows["p10"], rows["p90"]).mean())
    assert 70 < sites["coverage"] < 90
    assert 70 < total["coverage"] < 92
    assert sites["references"].keys() == {"power_curve", "climatology", "persistence"}
    assert 0 < sites["skill"] < sites["references"]["climatology"]["skill"]


def test_without_measurements_the_weather_gives_the_whole_schedule(portfolio):
    measured = portfolio.predict(at="2024-04-20T10:00")
    unmeasured = portfolio.predict(
        portfolio.power[portfolio.power["time"] < "2024-04-10"], at="2024-04-20T10:00"
    )
    assert set(unmeasured["status"]) == {"model"}
    assert unmeasured["forecast"].to_numpy() == pytest.approx(measured["forecast"].to_numpy(), abs=4)


def test_a_missing_run_gives_a_stale_forecast_and_no_run_a_fallback(portfolio):
    runs = portfolio.runs
    is_missing = (runs["farm"] == "coast") & (runs["run"] == "2024-04-20")
    is_missing |= (runs["farm"] == "hill") & (runs["run"] > "2024-04-15")
    forecasts = portfolio.predict(runs=runs[~is_missing], at="2024-04-20T10:00")
    statuses = forecasts.groupby("site")["status"].agg(set).to_dict()
    assert statuses == {"coast": {"stale"}, "hill": {"fallback"}, "plain": {"model"}, "total": {"fallback"}}
    assert forecasts[VALUES].notna().all(axis=None)


def test_an_exported_folder_forecasts_alike_and_is_scored_on_new_rows_only(portfolio, tmp_path):
    folder = tuner.export("tomorrow", tmp_path / "model", store=portfolio.store)
    exported = tuner.load(folder)
    forecasts = exported.predict(portfolio.power, portfolio.runs, at=BEFORE_CLOCK_CHANGE)
    pd.testing.assert_frame_equal(forecasts, portfolio.predict(at=BEFORE_CLOCK_CHANGE))
    score = exported.score(portfolio.power, portfolio.runs)
    assert score.start >= pd.Timestamp("2024-03-28", tz="UTC")
    assert score.errors.loc["measured", "pinball"] == pytest.approx(
        portfolio.backtest().scores["sites"]["pinball"], rel=0.1
    )


def test_the_trials_equal_their_refits(portfolio):
    with Ledger(portfolio.store) as ledger:
        study = ledger.named("tomorrow")[0]
        checks = refit_and_compare(ledger, study, 1, SearchOptions(workers=0))
        recorded, winner = ledger.steps(study.id)[0].best_error, ledger.reported(study.id)["tuned"]
        assert "inexact" not in ledger.facts(study.id)
    assert [check.agrees for check in checks] == [True] * 5
    assert winner.scores["val_npinball"] == pytest.approx(100 * recorded)


def test_a_report_without_a_backtest_gets_the_one_without_retraining(portfolio):
    expected = portfolio.backtest().scores["sites"]
    with Ledger(portfolio.store) as ledger:
        saved = SavedModel.of_blend(ledger, ledger.blends()[-1])
        assert latest_backtest(ledger, saved).record.periods
        saved.card.schedule.calibration.oldest_run *= 2  # so it is no longer the model that was backtested
        found = latest_backtest(ledger, saved)
    assert not found.record.periods
    assert found.record.scores["sites"]["pinball"] == pytest.approx(expected["pinball"])
    assert found.forecasts["default"].notna().all()


def test_the_command_writes_rows_or_scores(portfolio):
    command = ["backtest", "--store", str(portfolio.store), "--no-report", "--no-mlflow"]
    lines = CliRunner().invoke(app, [*command, "--quantiles", "0.25", "--timezone", "Europe/Berlin"]).stdout
    assert lines.startswith(
        "site,issue_time,time,forecast,status,measured,p25\ncoast,2024-03-28T10:00:00+01:00,2024-03-29T00:00:00+01:00,"
    )
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["name"] == "tomorrow"


@pytest.mark.parametrize("retrain", ["0", "monthly", "7"])
def test_a_period_needs_its_unit(portfolio, retrain):
    with pytest.raises(InputError, match="such as 7d or 1mo"):
        portfolio.backtest(retrain=retrain)


def test_a_fixed_horizon_has_no_backtest(blended):
    with pytest.raises(InputError, match="needs a schedule"):
        tuner.backtest("second", store=blended.store)


def test_a_schedule_can_be_planned_and_fitted_both_alone_and_pooled(portfolio, tmp_path):
    portfolio.power.to_parquet(power := tmp_path / "power.parquet")
    portfolio.runs.to_parquet(runs := tmp_path / "runs.parquet")
    command = f"plan --model linear --site farm --issue 10:00 --known-delay 6h --data {power} --known {runs}"
    assert "the default search" in CliRunner().invoke(app, command.split()).stdout

    asked = DataOptions((power,), known=(runs,), site="farm", issue="10:00", known_delay="6h", pooling="both")
    alone, pooled = plan_comparison(asked, SearchOptions(name="next"), "linear")
    assert (alone.options.name, pooled.options.name) == ("next-linear-auto", "next-linear-auto-pooled")
    assert [len(validation_of(each.table).problem.folds) for each in (alone, pooled)] == [9, 3]
