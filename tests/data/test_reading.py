import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.errors import InputError

POWER = "Power (kW)"


def text(farm, **style):
    return farm.to_csv(index=False, **style)


def in_paris(farm):
    return farm.assign(Time=farm["Time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"))


SPELLINGS = {
    "decimal commas": lambda farm: text(farm, sep=";", decimal=","),
    "tabs": lambda farm: text(farm, sep="\t"),
    "thousands": lambda farm: text(farm, float_format="{:,.2f}".format),
    "day first": lambda farm: text(farm, date_format="%d/%m/%Y %H:%M"),
    "month first": lambda farm: text(farm, date_format="%m/%d/%Y %I:%M %p"),
    "short year": lambda farm: text(farm, date_format="%d.%m.%y %H:%M"),
    "month name": lambda farm: text(farm, date_format="%d-%b-%Y %H:%M:%S"),
    "offsets": lambda farm: text(in_paris(farm)),
    "unsorted": lambda farm: text(farm.sample(frac=1, random_state=0)),
    "repeated rows": lambda farm: text(pd.concat([farm, farm[:300]])),
    "title and total": lambda farm: "\ufeffExport of farm A\n\n" + text(farm) + "\nTotal,1,2,3\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_clean_files_table(load, farm, spelling):
    assert_frame_equal(load(SPELLINGS[spelling](farm)).frame, load(farm).frame)


def test_files_join_into_one_series(load, farm, tmp_path):
    files = (tmp_path / "late.csv.gz", tmp_path / "early.csv")
    farm[500:].to_csv(files[0], index=False)
    farm[:500].to_csv(files[1], index=False, sep=";", decimal=",")
    assert_frame_equal(load_table(DataOptions(data=files)).frame, load(farm).frame)


def test_local_stamps_survive_a_clock_change(load, farm):
    farm["Time"] = pd.date_range("2021-10-28", periods=len(farm), freq="10min")
    local = text(in_paris(farm), date_format="%Y-%m-%d %H:%M")
    assert_frame_equal(load(local, timezone="Europe/Paris").frame, load(farm).frame)


def test_turbines_add_up_unless_one_is_missing(load, farm):
    first = farm.assign(**{"Turbine": "A", "Wind direction": 350})
    second = farm.assign(**{"Turbine": "B", "Wind direction": 30}).drop(100)
    series = load(pd.concat([first, second])).series.reset_index()
    assert series["target"].drop(100).tolist() == (2 * farm[POWER]).drop(100).tolist()
    assert pd.isna(series["target"][100])
    assert series["wind_direction"][0] == pytest.approx(10)
    assert_frame_equal(load(pd.concat([first, second]), turbine="A").frame, load(first).frame)


def test_broken_cells_and_conflicts_are_blanked_with_their_lines(load, farm):
    farm = pd.concat([farm, farm[20:21].assign(**{POWER: 7})], ignore_index=True).astype({POWER: object})
    farm.loc[10, POWER] = "14.5 19"
    table = load(farm)
    assert table.series["target"].iloc[[10, 20]].isna().all()
    assert "farm.csv, line 12)" in " ".join(table.notices)
    assert "farm.csv, lines 22, 1002)" in " ".join(table.notices)


def test_a_row_that_lost_a_cell_is_not_read_shifted(load, farm):
    table = load(text(farm).replace(f",{farm[POWER][10]},", ",", 1))
    assert table.series[["target", "wind_speed"]].iloc[10].isna().all()
    assert table.description["cleaning"]["short_rows"] == 1


FAULTS = {
    "is empty": lambda farm: "",
    "no rows of data": lambda farm: farm[:0],
    "no header": lambda farm: text(farm, header=False),
    "Too few rows": lambda farm: farm[:50],
    "never changes": lambda farm: farm.assign(**{POWER: 5}),
    "several columns could be the wind speed": lambda farm: farm.assign(Speed80m=1),
    "read two ways": lambda farm: text(farm[:100], date_format="%d/%m/%Y %H:%M"),
    "24-hour time": lambda farm: text(farm, date_format="%Y-%m-%d %I:%M"),
    "Check the stamp at farm.csv, line 1002": lambda farm: text(farm) + "1970-01-01 00:00:00,1,2,3\n",
    "line 1002, saw 5": lambda farm: text(farm) + "2021-03-09 00:00:00,1,5,2,3\n",
    "test range has 0 usable rows": lambda farm: farm.assign(**{"Wind speed": farm["Wind speed"][:890]}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused_with_the_cause(load, farm, message):
    with pytest.raises(InputError, match=message):
        load(FAULTS[message](farm))
