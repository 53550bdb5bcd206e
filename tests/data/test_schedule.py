import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from experiments.make_portfolio import make_portfolio
from tuner.cli.main import app
from tuner.data.formulations import Formulation, groups_of
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.split import week_folds
from tuner.data.table import load_table
from tuner.data.template import experiment_text
from tuner.errors import InputError

HOUR = pd.Timedelta("1h")
ISSUE = pd.Timestamp("2024-02-08 09:00Z")  # 10:00 in Berlin, in the test range
OPTIONS = {
    "site": "farm",
    "issue": "10:00",
    "horizon": "next-day",
    "timezone": "Europe/Berlin",
    "known_delay": "6h",
    "test_from": "2024-02-05",
}
POWER, RUNS = make_portfolio(days=42)


def table_of(folder, power=POWER, runs=(RUNS,), **options):
    files = [folder / f"{number}.parquet" for number in range(len(runs) + 1)]
    for file, frame in zip(files, (power, *runs), strict=True):
        frame.to_parquet(file)
    return load_table(DataOptions(data=tuple(files[:1]), known=tuple(files[1:]), **OPTIONS | options))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return table_of(tmp_path_factory.mktemp("portfolio"))


def issued(table, at=ISSUE):
    rows = table.frame[table.frame["issue_time"] == at].reset_index(drop=True)
    return rows.drop(columns=["split", "fold", "target", "measured"])


def served(table, data=(POWER,), known=(RUNS,), at=ISSUE):
    recipe = Recipe.model_validate_json(table.recipe.model_dump_json())
    return apply_recipe(recipe, data, known, at=at).inputs.drop(columns=["target", "measured"])


def test_a_row_holds_its_sites_target_and_the_newest_run_that_had_arrived(table):
    frame = table.frame
    assert list(frame)[:5] == ["site", "issue_time", "time", "split", "fold"]
    assert frame.equals(frame.sort_values(["issue_time", "site", "time"]))
    assert frame[list(table.inputs)].notna().all(axis=None)
    rows = frame.merge(POWER, left_on=["site", "time"], right_on=["farm", "time"])
    assert rows["target"].equals(rows["power_mw"])
    run = RUNS.assign(issue_time=RUNS["run"] + 9 * HOUR, site=RUNS["farm"])
    rows = frame.merge(run, on=["site", "issue_time", "time"])
    assert len(rows) == len(frame)
    np.testing.assert_allclose(rows["wind100(T)"], np.hypot(rows["u100"], rows["v100"]), rtol=1e-6)
    np.testing.assert_allclose(rows["wind100_u(T)"], rows["u100"], rtol=1e-6)
    last = POWER[POWER["time"] == ISSUE].set_index("farm")["power_mw"]
    assert issued(table).groupby("site")["persistence"].first().equals(last)


def test_neighbouring_hours_other_sites_and_the_run_before_are_what_their_names_say(table):
    speed = pd.Series(np.hypot(RUNS["u100"], RUNS["v100"]).array, pd.MultiIndex.from_frame(RUNS.iloc[:, :3]))
    run, time = ISSUE - 9 * HOUR, ISSUE + 24 * HOUR
    row = issued(table).set_index(["site", "time"]).loc["hill", time]
    own, other = speed["hill"][run], table.recipe.weather_inputs.other_sites["hill"][0]
    expected = {
        "wind100(T+4h)": own[time + 4 * HOUR],
        "wind100_mean7(T)": own[time - 3 * HOUR : time + 3 * HOUR].mean(),
        "wind100_std7(T)": own[time - 3 * HOUR : time + 3 * HOUR].std(ddof=0),
        "wind100_run_change(T)": own[time] - speed["hill", run - 12 * HOUR, time],
        "site1_wind100(T)": speed[other, run, time],
        "lead": 24,
        "run_lead(T)": 33,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"horizon": "2h..48h", "resample": "2h", "delay": "3h"}])
def test_changing_everything_later_changes_nothing(tmp_path, options):
    before = table_of(tmp_path, **options)
    rng, arrived = np.random.default_rng(0), ISSUE - pd.Timedelta(options.get("delay", 0))
    power = POWER.assign(power_mw=POWER["power_mw"].where(POWER["time"] <= arrived, rng.random(len(POWER))))
    runs = RUNS.copy()
    runs.loc[runs["run"] + 6 * HOUR > ISSUE, "u100":] *= -2
    after = table_of(tmp_path, power, [runs], **options)
    assert after.recipe == before.recipe
    assert_frame_equal(after.frame.query("split == 'train'"), before.frame.query("split == 'train'"))
    assert_frame_equal(issued(after), issued(before), check_exact=True)
    assert not issued(after, ISSUE + 24 * HOUR).equals(issued(before, ISSUE + 24 * HOUR))
    recent = RUNS[RUNS["run"].between(ISSUE - 72 * HOUR, ISSUE - 6 * HOUR)]
    day = POWER[POWER["time"].between(ISSUE - 48 * HOUR, arrived)]
    assert_frame_equal(served(before, [day], [recent]), issued(before), check_exact=True)


def test_training_ends_where_the_first_test_forecast_begins(table, tmp_path):
    frame, first = table.frame, pd.Timestamp("2024-02-05 09:00Z")
    assert frame.query("split == 'test'")["issue_time"].min() == first
    assert frame.query("split == 'train'")["time"].max() == first
    assert frame.query("split == 'held out'")["time"].min() == first + HOUR
    assert frame.query("split == 'test'")["target"].isna().any()
    doubled = POWER.assign(power_mw=POWER["power_mw"].where(POWER["time"] <= first, POWER["power_mw"] / 2))
    assert table_of(tmp_path, doubled).recipe == table.recipe


def test_folds_score_each_training_row_once_and_never_train_on_its_time(tmp_path):
    frame = table_of(tmp_path, horizon="1h..48h", issue="00:00,12:00").frame
    training = (frame["split"] == "train").to_numpy()
    folds = week_folds(frame, training)
    assert len(folds) == 3
    assert sorted(np.concatenate([scored for _, scored in folds])) == list(np.flatnonzero(training))
    for train, scored in folds:
        assert training[train].all()
        assert len(train) > training.sum() / 3
        assert not set(frame["time"][train]) & set(frame["time"][scored])
    assert frame["issue_time"][frame["fold"].diff() != 0][1:].diff().dropna().eq(7 * 24 * HOUR).all()


@pytest.mark.parametrize(("day", "hours"), [("2024-03-30", 23), ("2024-06-01", 24), ("2024-10-26", 25)])
@pytest.mark.parametrize("stamps", ["start", "end"])
def test_the_next_day_is_a_local_one(table, day, hours, stamps):
    schedule = table.recipe.schedule.model_copy(update={"stamps": stamps})
    issue = schedule.next_issue(pd.Timestamp(day, tz="UTC"))
    times = schedule.wanted(pd.DatetimeIndex([issue])).times.tz_convert("Europe/Berlin")
    assert issue.tz_convert("Europe/Berlin").hour == 10
    assert (len(times), times[0].hour) == (hours, 0 if stamps == "start" else 1)


def test_the_weather_alone_gives_the_whole_schedule(table, tmp_path):
    whole, measured = issued(table), [name for name in table.inputs if "latest" in name or "recent" in name]
    (empty := tmp_path / "empty.csv").write_text("farm,time,power_mw\n")
    (blank := tmp_path / "blank.csv").touch()
    for data in ([], [empty], [blank], [POWER[POWER["time"] < "2024-01-05"]]):
        rows = served(table, data)
        assert_frame_equal(*(each.drop(columns=[*measured, "persistence"]) for each in (rows, whole)))
        assert rows["latest_output"].equals(rows["curve(T)"])
    training = table.frame.query("split == 'train'")
    assert training["latest_age"].eq(rows["latest_age"][0]).mean() == pytest.approx(0.2, abs=0.03)
    lacking = served(table, [POWER[POWER["farm"] != "hill"]])
    assert_frame_equal(lacking.query("site != 'hill'"), whole.query("site != 'hill'"))
    assert_frame_equal(lacking.query("site == 'hill'")[measured], rows.query("site == 'hill'")[measured])


@pytest.mark.parametrize(("last_run", "last_measurement"), [(-9, -100), (3, 10), (-21, -1)])
def test_the_latest_issue_time_is_the_one_that_the_files_were_fetched_for(table, last_run, last_measurement):
    power = POWER[POWER["time"] <= ISSUE + last_measurement * HOUR]
    rows = served(table, [power], [RUNS[RUNS["run"] <= ISSUE + last_run * HOUR]], "latest")
    assert set(rows["issue_time"]) == {ISSUE}


def test_a_missing_run_falls_back_to_the_one_before(table):
    rows = served(table, known=[RUNS[RUNS["run"] != ISSUE - 9 * HOUR]])
    assert rows["naive"].notna().all()
    assert rows["run_lead(T)"].equals(issued(table)["run_lead(T)"] + 12)
    assert served(table, known=[RUNS[RUNS["run"] < ISSUE - 72 * HOUR]])["naive"].isna().all()


def test_a_model_that_fails_has_a_stand_in(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.5, len(RUNS))
    other = RUNS.iloc[:, :3].assign(
        wind_speed_80m=3.6 * (np.hypot(RUNS["u100"], RUNS["v100"]) + noise).abs(),
        wind_direction_80m=np.degrees(np.arctan2(-RUNS["u100"], -RUNS["v100"])) % 360,
        temperature_2m=15 + noise,
        surface_pressure=1013.25,
    )
    table = table_of(tmp_path, runs=[RUNS, other[other["run"].dt.hour == 0]])
    whole = issued(table)
    assert whole["air_density(T)"].mean() == pytest.approx(1.225, abs=0.005)
    assert whole["wind80_veer(T)"].abs().max() < 1e-5
    assert_frame_equal(served(table, known=[other[other["run"].dt.hour == 0], RUNS]), whole)
    for known in ([RUNS], [other, RUNS[:0]]):
        rows = served(table, known=known)
        for name in ("wind100(T)", "wind80(T)", "wind100_u(T)", "air_density(T)"):
            assert (rows[name] - whole[name]).abs().mean() < 0.25 * whole[name].abs().mean()


def test_later_hours_that_come_less_often_are_interpolated(table, tmp_path):
    lead = (RUNS["time"] - RUNS["run"]) / HOUR
    thinned = table_of(tmp_path, runs=[RUNS[(lead <= 30) | (lead % 3 == 0)]])
    rows, whole = issued(thinned), issued(table)
    assert rows["run_lead(T)"].equals(whole["run_lead(T)"])
    given = whole["wind100_u(T)"].where((whole["run_lead(T)"] <= 30) | (whole["run_lead(T)"] % 3 == 0))
    inner = whole["run_lead(T)"] <= 45
    np.testing.assert_allclose(rows["wind100_u(T)"][inner], given.interpolate()[inner], atol=1e-5)


def test_each_site_is_cleaned_as_if_it_were_alone(tmp_path):
    power = POWER[(POWER["farm"] != "plain") | (POWER["time"] > "2024-01-20")].copy()
    hill = power.index[power["farm"] == "hill"]
    power.loc[hill[100:130], "power_mw"] = 5.0
    power.loc[hill[200], "power_mw"] = 20.0
    late = POWER[(POWER["farm"] == "hill") & (POWER["time"] > "2024-02-04")].assign(farm="new")
    table = table_of(tmp_path, pd.concat([power, late]), capacity="hill=12MW,coast=24")
    alone = table_of(
        tmp_path, power.loc[hill], [RUNS.query("farm == 'hill'").iloc[:, 1:]], site=None, capacity="12"
    )
    assert_frame_equal(
        table.series.query("site == 'hill'").iloc[:, 1:], alone.series.iloc[:, 1:], check_freq=False
    )
    assert alone.series["target"].isna().sum() == 25
    assert "site" not in alone.frame
    assert table.recipe.schedule.capacities == {"coast": 24, "hill": 12, "plain": 18}
    assert table.description["sites"]["plain"]["start"].startswith("2024-01-20")
    assert "'new'" in table.description["warnings"][0]


def test_one_file_without_sites_serves_them_all(tmp_path):
    table = table_of(tmp_path, runs=[RUNS.query("farm == 'hill'").iloc[:, 1:]], input_set="weather")
    assert groups_of(table.candidates) == {"weather", "wind", "hours", "runs", "clock"}
    assert issued(table).groupby("time")["wind100(T)"].nunique().eq(1).all()
    assert Formulation.parse(table.first_formulation).inputs(table.candidates) == table.inputs


def test_the_table_does_not_widen_with_the_portfolio(tmp_path):
    tables = []
    for count in (10, 14):
        power, runs = make_portfolio(8, dict.fromkeys(map(str, range(count)), 1.0))
        tables.append(table_of(tmp_path, power, [runs.astype({"farm": float})], test_from="2024-01-07"))
    assert tables[0].inputs == tables[1].inputs
    assert list(tables[1].frame["site"].unique()) == [str(number) for number in range(14)]


def test_a_single_horizon_without_issue_times_is_forecast_at_every_step(tmp_path):
    frame = table_of(tmp_path, issue=None, horizon="6h").frame.query("site == 'hill'")
    assert frame["issue_time"].diff()[1:].eq(HOUR).all()
    assert frame["lead"].eq(6).all()


def test_measurements_among_the_weather_are_warned_of(table, tmp_path):
    assert not table.description["warnings"]
    leaky = table_of(tmp_path, runs=[RUNS.merge(POWER, how="left")])
    assert "'known_power_mw(T)' follows the target" in leaky.description["warnings"][0]


def test_an_experiment_file_gives_the_same_table(table, tmp_path):
    text = experiment_text(table, tmp_path)
    for written in (text, text.replace('["10:00"]', "10:00")):
        (file := tmp_path / "experiment.yaml").write_text(written)
        assert_frame_equal(load_table(DataOptions(experiment=file)).frame, table.frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": []}, "--known"),
        ({"issue": None}, "--issue 10:00"),
        ({"issue": "25:00"}, "--issue: got '25:00'; write times of day"),
        ({"horizon": "48h..1h"}, "--horizon: got '48h..1h'; write a span"),
        ({"horizon": "30min..2h"}, "multiple of the data's step, 1h"),
        ({"horizon": "1h,2h"}, "a schedule takes next-day"),
        ({"issue": "10:30", "horizon": "6h"}, "No step of the data lies 6h ahead"),
        ({"horizon": "70h..80h"}, "reaches 54h ahead"),
        ({"input_set": "1"}, "--set 1 is for a fixed horizon"),
        ({"input_set": "last+lags3"}, "without lags"),
        ({"site": "park"}, "no column 'park'. Choose with --site"),
        ({"capacity": "hil=3"}, "no site 'hil'. Did you mean 'hill'"),
        ({"capacity": "hill=3"}, "Site 'hill': A capacity of 3 does not fit"),
        ({"test_from": "2025-01-01"}, "--test-from 2025-01-01: the target is measured from"),
        ({"runs": [RUNS.query("farm != 'hill'")]}, "no rows for the site 'hill'"),
        ({"runs": [RUNS.rename(columns={"farm": "park"})]}, "'park'.*head it 'farm'"),
        ({"power": POWER[(POWER["farm"] != "hill") | (POWER.index % 2 == 0)]}, "need the same steps"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, **options)


def test_a_declared_set_may_still_be_called_weather(load, farm):
    table = load(farm, "sets: {weather: [{series: wind_speed}]}\nset: weather")
    assert table.inputs == ("wind_speed(T-1)",)


def test_inspect_shows_and_writes_a_schedule(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in (("power", POWER), ("runs", RUNS)):
        frame.replace({"farm": {"hill": "=hill"}}).to_parquet(f"{name}.parquet")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    files = ["--data=power.parquet", "--known=runs.parquet", "--table=table.csv"]
    shown = CliRunner().invoke(app, ["inspect", *files, *options]).stdout
    assert "the next day, issued at 10:00 Europe/Berlin" in shown
    written = pd.read_csv("table.csv")
    assert list(written) == ["site", "issue_time", "time", "split", "target", *table.inputs]
    assert set(written["site"]) == {"'=hill", "coast", "plain"}
