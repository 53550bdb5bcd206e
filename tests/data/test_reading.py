import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.options import DataOptions
from tuner.data.reading import limits
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.table import load_table
from tuner.errors import InputError

POWER = "Power (kW)"


def text(farm, **style):
    return farm.to_csv(index=False, **style)


def body(farm, **style):
    return text(farm, header=False, **style)


def in_paris(farm):
    return farm.assign(Time=farm["Time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"))


def in_parts(farm, **formats):
    parts = {header: farm["Time"].dt.strftime(spelling) for header, spelling in formats.items()}
    return text(farm.drop(columns="Time").assign(**parts))


def day_ends_at_24(farm):
    stamps = farm["Time"].dt.strftime("%d.%m.%Y %H:%M")
    ends = (farm["Time"] - pd.Timedelta("1D")).dt.strftime("%d.%m.%Y 24:00")
    return text(farm.assign(Time=stamps.mask(stamps.str.endswith(" 00:00"), ends)))


TOA5 = (
    '"TOA5","mast","CR1000","E7000","Std","CPU:m.CR1","sig","Ten"\n"TIMESTAMP","P_Avg","WS_Avg","WD"\n'
    '"TS","kW","meters/second","Deg"\n"","Avg","Avg","WVc"\n'
)
GREENBYTE = (
    "# This file was exported, with care, for you, by the portal, today.\n#\n# Turbine: {}\n"
    "# Time zone: UTC\n#\n# Date and time,Power (kW),Wind speed (m/s),Wind direction (°),"
    '"Wind speed, Standard deviation (m/s)"\n'
)

SPELLINGS = {
    "decimal commas": lambda farm: text(farm, sep=";", decimal=","),
    "tabs": lambda farm: text(farm, sep="\t"),
    "aligned with spaces": lambda farm: "Date Time P WS WD\n " + body(farm).replace(",", "   "),
    "spaces before quotes": lambda farm: text(farm, quoting=1).replace(",", ", "),
    "old Mac line ends": lambda farm: text(farm, lineterminator="\r"),
    "another encoding": lambda farm: text(farm).replace("direction", "direction (°)").encode("cp1252"),
    "thousands": lambda farm: text(farm, float_format="{:,.2f}".format),
    "capitals, reversed": lambda farm: text(farm.iloc[:, ::-1]).upper(),
    "day first": lambda farm: text(farm, date_format="%d/%m/%Y %H:%M"),
    "month first": lambda farm: text(farm, date_format="%m/%d/%Y %I:%M %p"),
    "a. m. and p. m.": lambda farm: (
        text(farm, date_format="%d/%m/%Y %I:%M:%S %p").replace("AM", "a. m.").replace("PM", "p.\u00a0m.")
    ),
    "milliseconds after a comma": lambda farm: text(farm, sep=";", date_format="%d.%m.%Y %H:%M:%S,000"),
    "points in the clock": lambda farm: text(farm, date_format="%Y-%m-%d %H.%M.%S"),
    "short year": lambda farm: text(farm, date_format="%d.%m.%y %H:%M"),
    "month name": lambda farm: text(farm, date_format="%d-%b-%Y %H:%M:%S"),
    "in words": lambda farm: text(farm, date_format="%B %d, %Y %I:%M %p"),
    "odd separators": lambda farm: text(farm, date_format="%Y年%m月%d日_%H%M"),
    "clock first": lambda farm: text(farm, date_format="%H:%M %d/%m/%Y"),
    "a few seconds out": lambda farm: farm.assign(
        Time=farm["Time"] + pd.to_timedelta(farm.index % 3 - 1, "s")
    ),
    "digits alone": lambda farm: text(farm, date_format="%Y%m%d%H%M"),
    "midnight as a date": lambda farm: text(farm, date_format="%d/%m/%Y %H:%M").replace(" 00:00", ""),
    "midnight as 24:00": day_ends_at_24,
    "epoch": lambda farm: text(farm.assign(Time=farm["Time"].dt.as_unit("s").astype("int64"))),
    "spreadsheet days": lambda farm: text(
        farm.assign(Time=((farm["Time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")).round(5))
    ),
    "spreadsheet date, time apart": lambda farm: farm.assign(
        Date=(farm["Time"] - pd.Timestamp("1899-12-30")).dt.days, Time=farm["Time"].dt.time
    ),
    "offsets": lambda farm: text(in_paris(farm)),
    "zone names": lambda farm: text(in_paris(farm), date_format="%Y-%m-%d %H:%M %Z"),
    "date and time": lambda farm: in_parts(farm, Time="%-H:%M", Date="%d/%m/%Y"),
    "date and hhmm": lambda farm: in_parts(farm, Date="%Y%m%d", Time="%H%M"),
    "five columns": lambda farm: in_parts(farm, Year="%Y", Month="%-m", Day="%-d", Hour="%-H", Minute="%-M"),
    "unsorted": lambda farm: text(farm.sample(frac=1, random_state=0)),
    "repeated rows": lambda farm: text(pd.concat([farm, farm[:300]])),
    "files pasted together": lambda farm: text(farm[:500]) + "\n,,,\n" + text(farm[500:]),
    "title and total": lambda farm: "\ufeffExport of farm A\n\n" + text(farm) + "\nTotal,1,2,3\n",
    "accents above the rows": lambda farm: (
        "Parc éolien, 風力\n" + text(farm).replace("direction", "direction (°)")
    ),
    "long preamble": lambda farm: "Channel:\t1\nHeight: 80,5\n" * 200 + text(farm),
    "units row": lambda farm: "Time,Output,V,Wind direction\n-,kW,m/s,deg\n" + body(farm),
    "header on two lines": lambda farm: text(farm.rename(columns={POWER: "Power\n(kW)"})),
    "trailing separators": lambda farm: text(farm[:0]) + body(farm).replace("\n", ",\n"),
    "TOA5": lambda farm: TOA5 + body(farm, quoting=2),
    "Greenbyte": lambda farm: GREENBYTE.format("T1") + body(farm.assign(sd="NaN")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_clean_files_table(load, farm, spelling):
    assert_frame_equal(load(SPELLINGS[spelling](farm)).frame, load(farm).frame)


def test_files_of_any_format_join_into_one_series(load, farm, tmp_path):
    files = [tmp_path / name for name in ("a.csv.gz", "b.tsv", "c.parquet", "d.xlsx")]
    farm[750:].to_csv(files[0], index=False)
    farm[500:750].to_csv(files[1], index=False, sep="\t", decimal=",", date_format="%d.%m.%Y %H:%M")
    farm[250:500].set_index("Time").to_parquet(files[2])
    farm[:250].to_excel(files[3], index=False)
    assert_frame_equal(load_table(DataOptions(data=tuple(files))).frame, load(farm).frame)


def test_a_workbook_may_have_notes_titles_and_a_sheet_per_period(load, farm, tmp_path):
    sheet = farm.assign(Date=farm["Time"].dt.date, Time=farm["Time"].dt.time).astype({POWER: object})
    sheet.loc[3, POWER] = str(farm[POWER][3]).replace(".", ",")
    sheet.loc[605, POWER] = "broken"
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    for title, rows in (("early", sheet[:600]), ("late", sheet[600:])):
        page = book.create_sheet(title)
        for row in [["Farm A"], [], list(sheet), *rows.to_numpy().tolist()]:
            page.append(row)
    book.save(tmp_path / "farm.xlsx")
    table = load_table(DataOptions(data=(tmp_path / "farm.xlsx",)))
    assert_frame_equal(table.frame, load(farm.assign(**{POWER: farm[POWER].drop(605)})).frame)
    assert "sheet late, line 9)" in " ".join(table.notices)


@pytest.mark.parametrize("start", ["2021-03-25", "2021-10-28"])
@pytest.mark.parametrize("order", ["logged", "newest first", "sorted by stamp"])
def test_local_stamps_survive_a_clock_change(load, farm, start, order):
    farm["Time"] = pd.date_range(start, periods=len(farm), freq="10min")
    local = farm.assign(Time=in_paris(farm)["Time"].dt.tz_localize(None))
    rows = {"newest first": local[::-1], "sorted by stamp": local.sort_values("Time", kind="stable")}
    assert_frame_equal(load(rows.get(order, local), timezone="Europe/Paris").frame, load(farm).frame)


def test_shuffled_rows_lose_the_hour_that_cannot_be_placed(load, farm):
    farm["Time"] = pd.date_range("2021-10-28", periods=len(farm), freq="10min")
    local = text(in_paris(farm).sample(frac=1, random_state=0), date_format="%Y-%m-%d %H:%M")
    assert load(local, timezone="Europe/Paris").description["cleaning"]["clock_change"] == 12


def test_a_logger_may_keep_a_fixed_offset(load, farm):
    assert load(farm, timezone="UTC+1").description["start"] == "2021-03-01T23:00:00+00:00"


def test_turbines_add_up_unless_one_is_missing(load, farm):
    first = farm.assign(**{"Turbine": "A", "Wind direction": 350 + farm.index % 2})
    second = farm.assign(**{"Turbine": "B", "Wind direction": 30 + farm.index % 2}).drop(100)
    table = load(pd.concat([first, second]))
    series = table.series.reset_index()
    assert series["target"].drop(100).tolist() == (2 * farm[POWER]).drop(100).tolist()
    assert pd.isna(series["target"][100])
    assert table.description["cleaning"]["incomplete_farm"] == 1
    assert series["wind_direction"][0] == pytest.approx(10)
    assert_frame_equal(load(pd.concat([first, second]), turbine="A").frame, load(first).frame)


def test_a_file_per_turbine_makes_a_farm(farm, save):
    files = tuple(save(GREENBYTE.format(name) + body(farm.assign(sd=1)), f"{name}.csv") for name in "AB")
    assert load_table(DataOptions(data=files)).series["target"].tolist() == (2 * farm[POWER]).tolist()


def test_speeds_are_converted_by_their_units_row(load, farm):
    table = load(
        "Time,Power,Speed,Direction\n,MW,km/h,deg\n"
        + body(farm.assign(**{"Wind speed": farm["Wind speed"] * 3.6}))
    )
    assert table.series["wind_speed"].tolist() == pytest.approx(farm["Wind speed"].tolist())
    assert (table.description["quantity"], table.description["unit"]) == ("power", "MW")


def test_files_in_different_units_are_not_joined(farm, save):
    files = tuple(save(TOA5.replace("kW", unit) + body(farm), f"{unit}.dat") for unit in ("kW", "MW"))
    with pytest.raises(InputError, match="is in MW, not kW"):
        load_table(DataOptions(data=files))


def test_numbers_may_be_typed_as_people_do(load, farm):
    farm = farm.astype({POWER: object})
    farm.loc[:4, POWER] = ["(1.5)", "2.5-", "\u22123.5", "\uff14\uff0e\uff15", "1 234.5"]
    assert load(farm).series["target"].iloc[:5].tolist() == [-1.5, -2.5, -3.5, 4.5, 1234.5]


def test_a_monthly_record_makes_a_table(load, farm):
    farm = farm[:150].assign(Time=pd.date_range("2010-01-31", periods=150, freq="ME"))
    table = load(farm, horizon="2mo", timezone="Europe/Paris")
    row = table.frame.set_index("time").loc["2011-03-01"]
    assert (row["target"], row["naive"]) == (farm[POWER][14], farm[POWER][12])


def test_broken_cells_codes_and_conflicts_are_blanked_with_their_lines(load, farm):
    farm = pd.concat([farm, farm[20:21].assign(**{POWER: 7})], ignore_index=True).astype({POWER: object})
    farm.loc[[10, 12, 30], POWER] = ["14.5 19", "NAN", -99.99]
    table = load("Title\n" + text(farm.assign(Note=["two\nlines"] + [""] * 1000)))
    assert table.series["target"].iloc[[10, 12, 20, 30]].isna().all()
    for place in ("lines 14, 16)", "line 34)", "lines 24, 1004)"):
        assert f"farm.csv, {place}" in " ".join(table.notices)


@pytest.mark.parametrize("damage", [",", ",1,5,"])
def test_a_row_that_lost_or_gained_a_cell_is_not_read_shifted(load, farm, damage):
    table = load(text(farm).replace(f",{farm[POWER][10]},", damage, 1))
    assert table.series[["target", "wind_speed"]].iloc[10].isna().all()
    assert table.description["cleaning"]["ragged_rows"] == 1
    assert "farm.csv, line 12)" in " ".join(table.notices)


FAULTS = {
    "is empty": lambda farm: "",
    "no rows of data": lambda farm: farm[:0],
    "no header": body,
    "found no columns": lambda farm: bytes(100),
    "Too few rows:": lambda farm: farm[:50],
    "Too few rows to tune on": lambda farm: farm[:188],
    "never changes": lambda farm: farm.assign(**{POWER: 5}),
    "(?s)be the target.*--target.*be the wind speed.*--speed": lambda farm: farm.assign(Speed80m=1, Energy=1),
    "does not hold numbers": lambda farm: farm.assign(**{POWER: "high"}),
    "decimals or thousands": lambda farm: farm.iloc[:, :2].assign(**{POWER: "1,234"}),
    "read two ways": lambda farm: text(farm[:100], date_format="%d/%m/%Y %H:%M"),
    "only from 01:00 to 12:50": lambda farm: text(farm, date_format="%Y-%m-%d %I:%M"),
    "--turbine-column": lambda farm: pd.concat(
        [farm.assign(Mill="a"), farm.assign(**{"Mill": "b", POWER: 1})]
    ),
    "Check the stamp at farm.csv, line 1002": lambda farm: text(farm) + "1970-01-01 00:00:00,1,2,3\n",
    "more cells than the 4 headers": lambda farm: text(farm).replace(".", ","),
    "line 992: a quotation mark": lambda farm: (
        text(farm[:990]) + '2022-01-01 00:00:00,1,2,"3\n' + body(farm[990:])
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused_with_the_cause(load, farm, message):
    with pytest.raises(InputError, match=message):
        load(FAULTS[message](farm))


@pytest.mark.parametrize("name", ["farm.xlsx", "farm.parquet", "farm.csv.gz", "farm.zip"])
def test_a_damaged_file_is_refused(farm, tmp_path, name):
    file = tmp_path / name
    {".xlsx": farm.to_excel, ".parquet": farm.to_parquet}.get(file.suffix, farm.to_csv)(file)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        load_table(DataOptions(data=(file,)))


def test_the_size_limit_applies_once_unpacked(farm, save, monkeypatch):
    file = save(gzip.compress(text(farm).encode()), "farm.csv.gz")
    assert load_table(DataOptions(data=(file,))).description["rows_read"] == len(farm)
    monkeypatch.setattr(limits, "MAX_BYTES", file.stat().st_size + 1)
    with pytest.raises(InputError, match="once unpacked, the limit"):
        load_table(DataOptions(data=(file,)))


def test_a_stray_cell_cannot_make_a_workbook_exhaust_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "Time", 1
    book.save(tmp_path / "farm.xlsx")
    with pytest.raises(InputError, match="cells, the limit"):
        load_table(DataOptions(data=(tmp_path / "farm.xlsx",)))


def test_a_day_that_does_not_exist_is_not_rolled_over(load, farm):
    table = load(text(farm, date_format="%d.%m.%Y %H:%M") + "31.02.2021 00:00,1,2,3\n")
    assert table.description["cleaning"]["unreadable_time"] == 1
    assert_frame_equal(table.frame, load(farm).frame)


def test_a_later_header_may_differ_in_its_typography(load, farm):
    recipe = Recipe.model_validate(load(farm).recipe)
    typed = farm.set_axis(["time", "Power\uff08kW\uff09", "wind_speed", "WindDirection"], axis="columns")
    assert_frame_equal(apply_recipe(recipe, [typed]).inputs, apply_recipe(recipe, [farm]).inputs)


def test_a_weather_column_of_negatives_in_brackets_is_an_input(load, farm, weather):
    bracketed = weather.assign(frost=weather["wind"].map("({})".format))
    assert_frame_equal(
        *(load(farm, known=each).frame for each in (bracketed, weather.assign(frost=-weather["wind"])))
    )


def test_each_turbines_stamps_may_wander_in_their_own_way(load, farm):
    def wandering(seed):
        minutes = np.random.default_rng(seed).integers(-2, 2, len(farm))
        return farm.assign(Turbine=f"T{seed}", Time=farm["Time"] + pd.to_timedelta(minutes, "min"))

    table = load(pd.concat([wandering(1), wandering(2)]))
    assert table.series["target"].tolist() == (2 * farm[POWER]).tolist()
    finer = farm.assign(Time=pd.date_range("2021-03-02", periods=len(farm), freq="5min"), Turbine="T1")
    with pytest.raises(InputError, match="not evenly spaced"):
        apply_recipe(Recipe.model_validate(table.recipe), [finer])


def test_a_zone_above_the_header_is_taken_from_its_own_column(load, farm):
    block = "Source,City,State,Time Zone,Elevation,Version\nmodel,-,,-6,12,3\n"
    assert load(block + text(farm)).description["start"] == "2021-03-02T06:00:00+00:00"
    with pytest.raises(InputError, match="different zones"):
        load(block + "model,-,,-7,12,3\n" + text(farm))
