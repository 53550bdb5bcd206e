import numpy as np
import pandas as pd
import pytest

from tuner.errors import InputError

POWER, SPEED, DIRECTION = "Power (kW)", "Wind speed", "Wind direction"


def blanks(table, series):
    return np.flatnonzero(table.series[series].isna()).tolist()


def unscored(table):
    return sorted(set(range(6, len(table.series))) - set(table.series.index.get_indexer(table.frame["time"])))


@pytest.mark.parametrize(
    ("column", "series", "value", "kept"),
    [(POWER, "target", 812.5, 6), (SPEED, "wind_speed", 7.0, 6), (DIRECTION, "wind_direction", 200.5, 36)],
)
def test_a_stuck_sensor_is_blanked_from_the_moment_it_can_be_detected(
    load, farm, column, series, value, kept
):
    farm.loc[200:259, column] = value
    table = load(farm)
    assert blanks(table, series) == list(range(200 + kept, 260))
    assert table.description["cleaning"]["stuck"] == 60 - kept
    assert not blanks(load(farm, "cleaning: {stuck: null}"), series)


def test_calms_and_plateaus_are_not_stuck(load, farm):
    farm.loc[100:300, [POWER, SPEED, DIRECTION]] = [-3.0, 0.4, 90.0]
    farm.loc[400:600, POWER] = 2000
    farm.loc[400:600, SPEED] += 12
    assert load(farm).description["cleaning"]["stuck"] == 0


def test_full_output_through_a_calm_is_stuck(load, farm):
    farm.loc[100:500, POWER] = 1950
    farm.loc[100:500, SPEED] = np.linspace(4, 1, 401)
    table = load(farm)
    assert blanks(table, "target") == list(range(106, 501))
    assert table.recipe.scale.wind_power


def test_a_solar_plant_may_stay_at_its_limit_in_a_calm(load, farm):
    farm[POWER] = (2200 * np.sin(np.arange(len(farm)) * np.pi / 72)).clip(0, 2000)
    farm[SPEED] /= 4
    assert load(farm).description["cleaning"]["stuck"] == 0


def test_a_coarse_sensor_may_repeat_itself(load, farm):
    assert load(farm.round({SPEED: 0})).description["cleaning"]["stuck"] == 0


def test_an_anemometer_that_reads_calm_for_days_is_dead_and_is_named(load, farm):
    farm.loc[550:, SPEED] = 0
    with pytest.raises(InputError, match=r"'Wind speed' is dead .* throughout the test range.*--speed"):
        load(farm)
    assert "WS(T-1)" not in load(farm, speed="none").inputs


def test_one_stuck_turbine_makes_the_total_missing(load, farm):
    other = farm.assign(Turbine="B")
    other.loc[200:209, POWER] = 812.5
    assert blanks(load(pd.concat([farm.assign(Turbine="A"), other])), "target") == [206, 207, 208, 209]


@pytest.mark.parametrize("value", [np.nan, 180])
def test_a_sensor_that_is_dead_in_training_is_named_and_left_out(load, farm, value):
    farm.loc[:850, DIRECTION] = value
    table = load(farm)
    assert table.inputs == load(farm.drop(columns=DIRECTION)).inputs
    assert "'Wind direction' is dead throughout the train range" in " ".join(table.notices)


def test_further_columns_are_cleaned_by_their_kind(load, farm):
    farm = farm.assign(Temp=farm[SPEED], Rain=farm[SPEED], Pitch=farm[SPEED], Pressure=1000)
    farm.loc[10, ["Temp", "Rain", "Pitch"]] = [-273.2, -9.8, 400]
    terms = ", ".join(f"{{column: {name}}}" for name in ("Temp", "Rain", "Pitch", "Pressure"))
    table = load(
        farm, f"kinds: {{Rain: rainfall}}\nsets: {{1: [{terms}]}}\ncleaning: {{ranges: {{Pitch: [-5, 95]}}}}"
    )
    assert [blanks(table, f"column:{name}") for name in ("Temp", "Rain", "Pitch")] == [[10]] * 3
    assert "'Pressure' never changes in the train range." in table.notices


@pytest.mark.parametrize(
    ("usual", "unusual", "rule"),
    [
        ("Running", "Curtailed", "normal: [running]"),
        (0.0, 3.0, "abnormal: [3, 4]"),
        ("ON", "OFF", "normal: ON"),
    ],
)
def test_an_abnormal_status_goes_as_a_target_and_stays_as_an_input(load, farm, usual, unusual, rule):
    farm["State"] = usual
    farm.loc[50:69, ["State", POWER]] = [unusual, 500]
    farm.loc[80, "State"] = None
    table = load(farm, f"status: {{column: State, {rule}}}")
    assert unscored(table) == list(range(50, 70))
    assert table.frame.loc[44, "EG(T-1)"] == 500
    assert table.description["cleaning"]["abnormal_status"] == 20


def test_low_output_goes_as_a_target_and_stays_as_an_input(load, farm):
    farm.loc[50, POWER] = -3
    table = load(farm)
    assert table.description["cleaning"]["low_output"] == 1
    assert unscored(table) == [50]
    assert table.frame.loc[44, "EG(T-1)"] == -3


def test_solar_power_keeps_its_windy_nights(load, farm):
    farm[POWER] = np.maximum(0, 500 * np.sin(np.arange(1000) * 2 * np.pi / 144))
    assert unscored(load(farm)) == []


@pytest.mark.parametrize("value", [9999, 5000, 1e12, -9999, -99.99])
def test_a_spike_or_a_code_does_not_become_the_normaliser(load, farm, value):
    farm.loc[100:130, POWER] = value
    table = load(farm)
    assert table.normaliser == 2000
    assert table.frame[["target", "EG(T-1)"]].stack().between(0, 2000).all()
    assert table.description["cleaning"]["low_output"] == 0


def as_energy(farm, minutes=10):
    times = pd.date_range("2021-03-02", periods=len(farm), freq=f"{minutes}min")
    return farm.assign(**{"Time": times, POWER: farm[POWER] * minutes / 60}).rename(
        columns={POWER: "Energy_kWh"}
    )


@pytest.mark.parametrize(
    ("minutes", "capacity", "likely"),
    [
        (None, "2", "2000"),
        (None, "2000000", "2000"),
        (10, "2000", "333.333"),
        (30, "2000", "1000"),
        (15, "2", "500"),
    ],
)
def test_a_capacity_in_the_wrong_unit_is_refused_with_the_likely_value(load, farm, minutes, capacity, likely):
    with pytest.raises(InputError, match=rf"does not fit.* likely {likely} \("):
        load(as_energy(farm, minutes) if minutes else farm, capacity=capacity)


def test_a_capacity_may_carry_its_own_unit(load, farm):
    assert load(farm, capacity="2.1 MW").normaliser == pytest.approx(2100)
    assert load(as_energy(farm), capacity="2.1MW").normaliser == pytest.approx(350)
    with pytest.raises(InputError, match="gives no unit"):
        load(farm.rename(columns={POWER: "Power"}), capacity="2.1MW")


@pytest.mark.parametrize(("stamps", "first"), [("start", 12), ("end", 7)])
def test_resampling_averages_power_and_sums_energy(load, farm, stamps, first):
    farm.loc[first : first + 5, DIRECTION] = [350, 10, 340, 20, 355, 15]
    settings = f"stamps: {stamps}\nresample: 30min"
    hour = f"2021-03-02 {'02:00' if stamps == 'start' else '01:30'}"
    power, energy = load(farm, settings), load(as_energy(farm), settings, capacity="350")
    assert power.series.loc[hour, "target"] == pytest.approx(farm[POWER][first : first + 3].mean())
    assert power.series.loc[hour, "wind_direction"] == pytest.approx(353.3, abs=0.1)
    assert energy.series.loc[hour, "target"] == pytest.approx(farm[POWER][first : first + 3].sum() / 6)
    assert (power.normaliser, energy.normaliser) == (2000, 1050)


def test_an_interval_with_a_missing_or_impossible_step_is_blank(load, farm):
    farm.loc[40, POWER] = 3000
    table = load(farm.drop(10), resample="30min", capacity="2000")
    assert blanks(table, "target") == [3, 13]
    assert blanks(table, "wind_speed") == [3]
