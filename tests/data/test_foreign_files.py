"""Exports of grid operators, weather services and loggers, and later files that differ from a study's."""

import csv
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from tests.data.test_reading import POWER, TOA5, body, in_paris, text
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe, apply_recipe
from tuner.data.table import load_table
from tuner.errors import InputError

SPEED = "Wind speed"
CHINESE = ["时间", "实际功率(kW)", "风速(m/s)", "风向(°)"]
RUSSIAN = ["Время", "Мощность", "Скорость ветра", "Направление ветра"]
SPANISH = ["Fecha", "Energía", "Velocidad", "Dirección (°)"]


@pytest.fixture
def farm(farm):
    return farm[:400].copy()


def recipe_of(table):
    return Recipe.model_validate(table.recipe)


def targets(prepared):
    return prepared.series["target"].dropna()


def assert_same_targets(table, farm):
    assert targets(table).tolist() == farm[POWER].tolist()
    assert targets(table).index.tz_localize(None).tolist() == farm["Time"].tolist()


@pytest.mark.parametrize(
    ("encoding", "headers"),
    [
        ("gbk", CHINESE),
        ("utf-8", ["Time", "Power \N{GREEK SMALL LETTER SIGMA}", "Speed", "Dir (°)"]),
        ("utf-16", CHINESE),
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("cp1252", SPANISH),
    ],
)
def test_the_encoding_is_recognised(load, farm, encoding, headers):
    table = load(text(farm.set_axis(headers, axis="columns")).encode(encoding))
    assert list(table.description["columns"].values()) == headers
    assert "encoding" not in table.recipe
    assert_same_targets(table, farm)


def test_a_declared_encoding_is_used_and_leaves_utf_8_readable(load, farm, save):
    content = text(farm.rename(columns={POWER: "Güç akşam"}))
    table = load(content.encode("cp1254"), encoding="windows-1254", target="Güç akşam")
    for encoding in ("cp1254", "utf-8"):
        assert_same_targets(apply_recipe(recipe_of(table), [save(content.encode(encoding))]), farm)
    with pytest.raises(InputError, match="--encoding: got 'turkish'"):
        load(farm, encoding="turkish")


@pytest.mark.parametrize(("encoding", "headers"), [("gbk", CHINESE), ("cp1252", SPANISH)])
def test_a_recipe_with_garbled_names_still_reads_its_files(load, farm, weather, save, encoding, headers):
    rows = farm.set_axis(headers, axis="columns").assign(Turbine=headers[1])
    weather = weather.set_axis(["issue_time", "valid_time", headers[2], "dir"], axis="columns")
    data = save(text(rows).encode(encoding), "raw.csv")
    known = save(text(weather).encode(encoding), "raw-weather.csv")
    garbled = [file.read_bytes().decode(errors="replace") for file in (data, known)]
    names = garbled[0].split(",")
    table = load(garbled[0], known=garbled[1], target=names[1], speed=names[2], direction="none")
    assert "\\ufffd" in json.dumps(table.recipe.model_dump(mode="json"))
    inputs = apply_recipe(recipe_of(table), [data], [known]).inputs.loc[table.frame["time"]]
    assert np.allclose(inputs[list(table.inputs)], table.frame[list(table.inputs)])


def test_a_format_is_told_by_content_and_a_zip_holds_one_export(farm, tmp_path, save):
    farm.to_excel(workbook := tmp_path / "farm.xlsx", index=False)
    with zipfile.ZipFile(packed := tmp_path / "farm.zip", "w") as archive:
        archive.writestr("export/farm.csv", text(farm))
        archive.writestr("__MACOSX/export/._farm.csv", "\0")
    for file in (packed, workbook.rename(tmp_path / "book.csv"), save(text(farm, sep="\t"), "text.xls")):
        assert_same_targets(load_table(DataOptions(data=(file,))), farm)
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("other.csv", text(farm))
    with pytest.raises(InputError, match="holds 2 files"):
        load_table(DataOptions(data=(packed,)))


TYPES = {
    "arrow": lambda farm: farm.convert_dtypes(dtype_backend="pyarrow"),
    "arrow index": lambda farm: in_paris(farm).convert_dtypes(dtype_backend="pyarrow").set_index("Time"),
    "arrow text": lambda farm: farm.astype(str).convert_dtypes(dtype_backend="pyarrow"),
    "arrow dictionary": lambda farm: farm.astype(
        {"Turbine": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}
    ),
    "nullable": lambda farm: farm.convert_dtypes(),
    "categorical": lambda farm: farm.astype("category"),
}


@pytest.mark.parametrize("types", TYPES)
def test_any_type_of_column_gives_the_plain_table(load, farm, tmp_path, types):
    farm = farm.assign(Turbine="A", **{SPEED: farm[SPEED].drop(50)})
    plain, typed = load(farm), TYPES[types](farm)
    typed.to_parquet(file := tmp_path / "farm.parquet")
    assert_frame_equal(load_table(DataOptions(data=(file,))).frame, plain.frame)
    assert_frame_equal(*(apply_recipe(recipe_of(plain), [each]).inputs for each in (typed, farm)))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_points_that_may_mark_thousands_are_asked_about_and_the_answer_lasts(load, farm, save, separator):
    farm[POWER] = farm[POWER].round() + 1000

    def german(rows):
        return text(rows.iloc[:, :2], sep=separator, float_format="{:,.0f}".format).replace(",", ".")

    with pytest.raises(InputError, match="may mark decimals or thousands"):
        load(german(farm))
    recipe = recipe_of(load(german(farm), decimal=","))
    farm.loc[390:, POWER] = np.arange(900.0, 910)
    assert_same_targets(apply_recipe(recipe, [save(german(farm))]), farm)


@pytest.mark.parametrize("header", ["ws3_lag1", "wind speed change (m/s)", "wd_sum", "rain_anomaly"])
def test_a_column_is_not_cleaned_for_its_name(load, farm, header):
    own = farm.assign(**{header: (farm[SPEED] ** 3 - 300).round().mask(farm.index < 100, 5)})
    table = load(own, f"sets: {{1: [{{column: {header}}}]}}", speed=SPEED, direction="Wind direction")
    for series in (table.series, apply_recipe(recipe_of(table), [own]).series):
        assert series[f"column:{header}"].dropna().tolist() == own[header].tolist()


@pytest.mark.parametrize(("header", "declared"), [("WS2 (m/s)", ""), ("WS2", "kinds: {WS2: speed}")])
def test_a_unit_or_a_declared_kind_has_a_column_cleaned(load, farm, header, declared):
    own = farm.assign(**{header: farm[SPEED].mask(farm.index == 9, 80)})
    table = load(own, f"sets: {{1: [{{column: {header}}}]}}\n{declared}", speed=SPEED)
    assert table.description["cleaning"]["out_of_range"] == 1


def test_a_loggers_stamps_end_their_interval_and_its_codes_are_blanked(load, farm):
    farm = pd.concat([farm, farm.assign(Time=farm["Time"] + pd.Timedelta("4000min"))], ignore_index=True)
    farm.loc[[100, 200], POWER] = [-7999, -2147483648]
    table = load(TOA5 + body(farm), resample="20min")
    assert table.series["target"]["2021-03-02 00:20"] == pytest.approx(farm[POWER][1:3].mean())
    assert table.description["cleaning"]["missing_codes"] == 2
    assert load(TOA5 + body(farm), "stamps: start", resample="20min").recipe.stamps == "start"


def test_a_code_after_a_like_value_is_a_value_once_the_series_has_passed_it(load, farm):
    farm[POWER] = 5 * farm[POWER].round() + 2000
    too_soon, like = farm.index[farm[POWER].between(8000, 9900)][[0, -1]] + 1
    low = farm.index[farm[POWER] < 3000][0] + 1
    farm.loc[[too_soon, like, like + 1, low], POWER] = 9999
    series = load(farm[::-1]).series["target"]
    assert series.iloc[[too_soon, like, like + 1, low]].notna().tolist() == [False, True, False, False]


@pytest.fixture
def autumn(farm):
    """Hourly, across the night when Europe's clocks go back."""
    return farm.assign(Time=pd.date_range("2021-10-24 23:00", periods=len(farm), freq="h"))


@pytest.mark.parametrize("options", [{}, {"timezone": "America/Denver"}])
def test_a_zone_after_an_interval_is_used(load, autumn, options):
    local = in_paris(autumn)["Time"].dt.tz_localize(None)
    start, end = ((local + pd.Timedelta(hours=hours)).dt.strftime("%d.%m.%Y %H:%M") for hours in (0, 1))
    assert_same_targets(load(autumn.assign(Time=start + " - " + end + " (CET/CEST)"), **options), autumn)


def test_a_zone_in_a_header_or_a_comment_is_used(load, autumn):
    local = autumn.assign(Time=in_paris(autumn)["Time"].dt.tz_localize(None))
    assert_same_targets(load(local.rename(columns={"Time": "MTU (CET/CEST)"})), autumn)
    comments = "# Point API, 50.0, 5.0, v1, x\n# Units: Time in Europe/Paris, output in kW, a in b, c in d\n"
    assert_same_targets(load(comments + text(local)), autumn)


@pytest.mark.parametrize(("header", "hours"), [("time_utc+1", 1), ("Time (EST)", -5)])
def test_a_header_may_give_a_fixed_clock(load, farm, header, hours):
    local = farm.assign(Time=farm["Time"] + pd.Timedelta(hours=hours))
    assert_same_targets(load(local.rename(columns={"Time": header})), farm)


def test_a_zone_that_may_be_several_is_not_passed_over(load, farm):
    table = load(farm.rename(columns={"Time": "Time (CST)"}))
    assert "'CST', is not one that is known; --timezone names it." in table.description["warnings"][0]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_a_bar_in_the_name_of_an_area_is_no_separator(load, farm, quoting):
    assert_same_targets(load(text(farm.assign(Area="BZN|FR"), quoting=quoting)), farm)


def test_headers_that_a_guessed_encoding_garbles_lead_to_that_option(load, farm):
    content = text(farm.rename(columns={POWER: "出力(kW)"})).encode("shift_jis")
    with pytest.raises(InputError, match="--encoding"):
        load(content, target="出力(kW)")
    assert_same_targets(load(content, target="出力(kW)", encoding="shift_jis"), farm)


@pytest.mark.parametrize("variables", [1, 4, 6])
def test_a_block_above_the_header_gives_a_weather_files_offset(load, farm, variables):
    hours = pd.date_range("2021-03-01", "2021-03-16", freq="h")
    clean = pd.DataFrame({"time": hours} | {f"v{n}": np.sin(np.arange(361) + n) for n in range(variables)})
    block = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    block += "40.0,-105.0,1600.0,-25200,America/Denver,GMT-7\n\n"
    local = block + text(clean.assign(time=hours - pd.Timedelta("7h")), date_format="%Y-%m-%dT%H:%M")
    assert_frame_equal(*(load(farm, known=each, known_lead="1h").frame for each in (local, clean)))
    assert targets(load(local, target="v0")).index.equals(hours.tz_localize("UTC"))


@pytest.mark.parametrize("start", ["2021-03-25", "2021-10-27 23:00"])
def test_settlement_periods_count_from_local_midnight(load, farm, start):
    farm["Time"] = pd.date_range(start, periods=len(farm), freq="30min")
    days = farm["Time"].dt.tz_localize("UTC").dt.tz_convert("Europe/London").dt.date
    rows = farm.drop(columns="Time").assign(Date=days, Period=days.groupby(days).cumcount() + 1)
    assert_same_targets(load(rows, timezone="Europe/London"), farm)
    with pytest.raises(InputError, match="--timezone Europe/London"):
        load(rows)


def test_wandering_stamps_move_forward_to_one_grid(load, farm):
    stamps = farm["Time"] + pd.to_timedelta(np.random.default_rng(0).integers(-120, 121, len(farm)), "s")
    found = targets(load(farm.assign(Time=stamps)))
    assert found.tolist() == farm[POWER].tolist()
    assert (found.index.tz_localize(None) - stamps).between("0s", "4min10s").all()
    scattered = farm["Time"] + pd.to_timedelta(np.random.default_rng(0).integers(0, 9, len(farm)), "min")
    with pytest.raises(InputError, match="not evenly spaced"):
        load(farm.assign(Time=scattered))


def test_rows_may_be_named_as_r_does(load, farm):
    assert_same_targets(load(farm.to_csv(index_label=False)), farm)


@pytest.mark.parametrize("spelling", ["%b %d, %I:%M %p", "%d.%m. %H:%M", "%j %H:%M"])
def test_a_missing_year_is_named_and_the_advice_works(load, farm, spelling):
    content = text(farm, date_format=spelling)
    with pytest.raises(InputError, match=f"no year.*--date-format '{spelling}'"):
        load(content)
    table = load(content, date_format=spelling)
    assert table.description["start"].startswith("1900-03-02")
    assert "1900 is assumed" in " ".join(table.notices)


def test_an_unusable_layout_is_named(load, farm):
    days = farm.set_index([farm["Time"].dt.date, farm["Time"].dt.time])[POWER].unstack()
    with pytest.raises(InputError, match="a row per day and a column per time of day"):
        load(days.to_csv())
    with pytest.raises(InputError, match="10,000 columns, the limit"):
        load(",".join(f"Anemometer {n}" for n in range(16_000)) + "\n" + ",".join("1" * 16_000))
    with pytest.raises(InputError, match="a month and a day, but no year"):
        load(farm.drop(columns="Time").assign(Month=3, Day=2, Hour=1))


@pytest.mark.parametrize(
    "style",
    [
        {"date_format": "%m/%d/%Y %H:%M"},
        {"date_format": "%m/%d/%Y %I:%M %p"},
        {"date_format": "%d.%m.%y %H:%M", "sep": ";", "decimal": ","},
    ],
)
def test_a_later_file_may_be_spelt_in_another_way(load, farm, save, style):
    recipe = recipe_of(load(text(farm, date_format="%d/%m/%Y %H:%M")))
    assert_same_targets(apply_recipe(recipe, [save(text(farm, **style))]), farm)
    one_day = save(text(farm[:100], date_format="%d/%m/%Y %H:%M"))
    assert_same_targets(apply_recipe(recipe, [one_day]), farm[:100])


def test_the_months_of_a_later_file_are_not_taken_for_days(load, farm, save):
    months = farm[:150].assign(Time=pd.date_range("2010-01-01", periods=150, freq="MS"))
    recipe = recipe_of(load(text(months, date_format="%d/%m/%Y"), date_format="%d/%m/%Y"))
    assert_same_targets(apply_recipe(recipe, [save(text(months[:12], date_format="%d/%m/%Y"))]), months[:12])


@pytest.mark.parametrize("digits", [0, 2])
def test_a_last_line_that_is_cut_inside_a_number_is_left_out(load, farm, save, digits):
    rows = farm[:220][["Time", SPEED, POWER]]
    recipe, whole = recipe_of(load(rows)), text(rows, float_format=f"%.{digits}f").rstrip()
    start, _, last = whole.rpartition(",")
    for ending, count in ((last, 220), ("0", 220), (last[:2], 219)):
        prepared = apply_recipe(recipe, [save(f"{start},{ending}")])
        assert len(targets(prepared)) == count
    assert "line 221: left out" in " ".join(prepared.log.warnings)


def test_turbines_that_a_model_does_not_know_are_named(load, farm):
    recipe = recipe_of(load(pd.concat([farm.assign(Turbine=name) for name in "AB"])))
    prepared = apply_recipe(recipe, [pd.concat([farm.assign(Turbine=name) for name in "ABC"])])
    assert "The rows of 'C' are left out" in " ".join(prepared.log.warnings)


def test_turbine_names_that_look_alike_are_one(load, farm):
    name = "\N{LATIN CAPITAL LETTER E WITH ACUTE}ole 1"
    table = load(farm.assign(Turbine=[name.replace(" ", "\u00a0")] + [name] * 399))
    assert table.recipe.turbines == (name,)
    assert_same_targets(apply_recipe(recipe_of(table), [farm.assign(Turbine="E\u0301ole 1")]), farm)


def test_timezone_overrules_a_header_unless_it_is_a_schedules_clock(load, farm, weather):
    rows = farm.rename(columns={"Time": "Time (UTC)"})
    table = load(rows, timezone="Europe/Paris")
    assert table.description["start"] == "2021-03-01T23:00:00+00:00"
    assert "gives its time zone as UTC, but is read in Europe/Paris" in " ".join(table.notices)
    schedule = "issue: ['06:00', '18:00']\nhorizon: 10min..9h\nsplit: {train: 0.4, validation: 0.3}"
    runs = weather.rename(columns={"wind": "wind_speed"})
    table = load(rows, schedule, runs, timezone="Europe/Paris", known_timezone="UTC")
    assert table.description["start"] == "2021-03-02T00:00:00+00:00"
