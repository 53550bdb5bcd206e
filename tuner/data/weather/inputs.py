"""The inputs that are built from weather runs, each in a group that a formulation can take or leave.

Stored models rely on these definitions: give a changed input a new name. A row that has any wind has every
input, since what is unknown is estimated from what is known.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.data.durations import spell
from tuner.data.fields import Duration
from tuner.data.settings import Settings
from tuner.data.weather.runs import Wanted, WeatherRuns, column_inputs, microseconds
from tuner.data.weather.winds import Wind

# In hours, or in steps where those are longer.
_EARLIER = (-1, -2, -3, -4, -5, -6, -9, -12, -15, -18, -21, -24)
_LATER = (1, 2, 3, 4, 5, 6, 9, 12)
CURVE = "curve(T)"  # the power curve on the main wind, as a share of capacity
_CALM = 0.1  # keeps ratios of speeds finite
STANDARD_PRESSURE = 101_325  # Pa
_GAS_CONSTANT = 287.05  # of dry air, J/(kg K)
_STANDARD_DENSITY = 1.225  # kg/m³

Parts = dict[str, np.ndarray]  # of one wind: `speed`, and perhaps `u`, `v`, `run_lead` and `run_change`


class Input(NamedTuple):
    group: str | None  # None: every formulation has it
    name: str
    values: np.ndarray


class Air(Settings):
    """The inputs that give the air's density, with what turns them into kelvin and pascal."""

    temperature: str
    to_kelvin: tuple[float, float]  # factor and offset
    pressure: str | None
    to_pascal: float


class WeatherInputs(Settings):
    """What the inputs need to know of a study's training range."""

    winds: tuple[Wind, ...]  # the first is the main wind, which the target follows best
    spacing: Duration  # between neighbouring times
    runs_overlap: bool = False
    # By input of a column that is no wind: its slope and intercept on the main wind, for when it is blank.
    estimates: dict[str, tuple[float, float]] = {}
    air: Air | None = None
    curves: dict[str, tuple[tuple[float, float], ...]] = {}  # by site: speeds, each with a share of capacity
    other_sites: dict[str, tuple[str, ...]] = {}  # by site, the most alike first

    @property
    def reach(self) -> tuple[timedelta, timedelta]:
        """How far before and after its time a row reads the weather."""
        return -_EARLIER[-1] * self.spacing, _LATER[-1] * self.spacing

    def curve(self, site: str, speed: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(speed, *np.array(self.curves[site]).T))

    def winds_at(self, weather: Sequence[WeatherRuns], wanted: Wanted) -> list[Parts]:
        """Of one site. Where a wind is unknown the next best stands in, scaled to its typical speed."""
        found = given_winds(self.winds, weather, wanted)
        filled = [dict(parts) for parts in found]
        for wind, own in zip(self.winds, filled, strict=True):
            for other, theirs in zip(self.winds, found, strict=True):
                if other is wind:
                    continue
                for part in own.keys() & theirs.keys():
                    scale = 1 if part == "run_lead" else wind.typical / other.typical
                    own[part] = _or_else(own[part], theirs[part] * scale)
        return filled

    def other_columns(self, weather: Sequence[WeatherRuns], wanted: Wanted) -> dict[str, np.ndarray]:
        """The columns that are part of no wind, as inputs."""
        rest = []
        for model, runs in enumerate(weather):
            used = [header for wind in self.winds if wind.model == model for header in wind.headers]
            rest.append(replace(runs, values=runs.values.drop(columns=used)))
        return {name: values for inputs in column_inputs(rest, wanted) for name, values in inputs.items()}


def given_winds(winds: Sequence[Wind], weather: Sequence[WeatherRuns], wanted: Wanted) -> list[Parts]:
    """As their own models give them."""
    found: list[Parts] = [{} for _ in winds]
    for model, runs in enumerate(weather):
        values = {
            (number, part): column
            for number, wind in enumerate(winds)
            if wind.model == model
            for part, column in _by_row(wind, runs).items()
        }
        for (number, part), column in runs.at(wanted, values).items():
            found[number][part] = column
    return found


def _by_row(wind: Wind, runs: WeatherRuns) -> Parts:
    parts = wind.parts(runs.values)
    is_blank, times = np.isnan(parts["speed"]), microseconds(runs.keys["time"])
    hours = (times - microseconds(runs.keys["issued"])) / 3.6e9
    change = pd.Series(parts["speed"][~is_blank]).groupby(times[~is_blank]).diff().fillna(0)
    parts["run_lead"] = np.where(is_blank, np.nan, hours)
    parts["run_change"] = np.full(len(times), np.nan)
    parts["run_change"][~is_blank] = change
    return parts


def _or_else(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)


class _Around:
    """The times around those wanted. The rows of one issue time share most, so each is looked up once."""

    def __init__(self, wanted: Wanted, spacing: timedelta) -> None:
        issue_codes, issue_times = pd.factorize(wanted.issue_times)
        leads = microseconds(wanted.times) - microseconds(wanted.issue_times)
        shifts = {k: k * spacing // timedelta(microseconds=1) for k in (0, *_EARLIER, *_LATER)}
        window = np.unique(np.add.outer(np.unique(leads), list(shifts.values())))
        repeated = issue_times.repeat(len(window))
        times = repeated + np.tile(window, len(issue_times)).astype("timedelta64[us]")
        self.wanted = Wanted(repeated, times, wanted.interval)
        first = issue_codes * len(window)
        self.places = {k: first + np.searchsorted(window, leads + shift) for k, shift in shifts.items()}

    def by_offset(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """Beyond the runs' ends, the last known value repeats."""
        found = {0: values[self.places[0]]}
        for side in (_EARLIER, _LATER):
            nearer = found[0]
            for offset in side:
                nearer = found[offset] = _or_else(values[self.places[offset]], nearer)
        return found


def weather_inputs(
    built: WeatherInputs, weather: Mapping[str, Sequence[WeatherRuns]], wanted: Wanted
) -> dict[str, list[Input]]:
    """By site. The first input is the power curve's value, and NaN where a row has no wind."""
    around = _Around(wanted, built.spacing)
    inputs, shown = {}, {}
    for site, runs in weather.items():
        winds = built.winds_at(runs, around.wanted)
        own = _OwnWeather(built, around, winds)
        columns = built.other_columns(runs, wanted)
        inputs[site] = [_as_float32(each) for each in own.inputs(site, columns)]
        shown[site] = [_as_float32(each) for each in own.shown_to_others()]
    if any(built.other_sites.values()):
        shares = [own[0].values for own in inputs.values()]
        with np.errstate(invalid="ignore"):
            mean_share = sum(map(np.nan_to_num, shares)) / sum(~np.isnan(each) for each in shares)
        portfolio = _as_float32(Input("sites", "all_sites_curve(T)", np.asarray(mean_share)))
        for site, others in built.other_sites.items():
            inputs[site].append(portfolio)
            for number, other in enumerate(others, start=1):
                for own_input, (group, name, values) in zip(shown[site], shown[other], strict=True):
                    is_whole = not np.isnan(values).any()
                    filled = values if is_whole else _or_else(values, own_input.values)
                    inputs[site].append(Input(group, f"site{number}_{name}", filled))
    return inputs


def _as_float32(each: Input) -> Input:
    return each._replace(values=np.asarray(each.values, np.float32))


def _mean(values: Mapping[int, np.ndarray], first: int, last: int) -> np.ndarray:
    chosen = [values[offset] for offset in sorted(values) if first <= offset <= last]
    return np.asarray(sum(chosen) / len(chosen))


class _OwnWeather:
    """The inputs that one site's own weather gives."""

    def __init__(self, built: WeatherInputs, around: _Around, winds: list[Parts]) -> None:
        self._built, self._codes = built, _codes(built.winds)
        self._now = [{part: values[around.places[0]] for part, values in wind.items()} for wind in winds]
        self._speeds = [around.by_offset(wind["speed"]) for wind in winds]
        self._components = {part: around.by_offset(winds[0][part]) for part in "uv" if part in winds[0]}

    def inputs(self, site: str, columns: dict[str, np.ndarray]) -> Iterator[Input]:
        built, main, code = self._built, self._now[0], self._codes[0]
        yield Input(None, CURVE, built.curve(site, main["speed"]))
        yield from self._at_the_time()
        filled = {
            name: _or_else(columns[name], slope * main["speed"] + intercept)
            for name, (slope, intercept) in built.estimates.items()
        }
        yield from (Input("weather", name, values) for name, values in filled.items())
        if built.air:
            density = _density(built.air, filled)
            yield Input("density", "air_density(T)", density)
            yield Input(
                "density", f"{code}_corrected(T)", main["speed"] * np.cbrt(density / _STANDARD_DENSITY)
            )
        yield from self._at_neighbouring_times()
        yield Input("runs" if built.runs_overlap else None, "run_lead(T)", main["run_lead"])
        if built.runs_overlap:
            yield Input("runs", f"{code}_run_change(T)", main["run_change"])

    def shown_to_others(self) -> Iterator[Input]:
        code = self._codes[0]
        for other_code, now in zip(self._codes[:2], self._now, strict=False):
            yield Input("sites", f"{other_code}(T)", now["speed"])
        for part, values in self._components.items():
            yield Input("sites", f"{code}_{part}(T)", values[0])
        for offset in (-3, 3):
            mean = _mean(self._speeds[0], offset - 1, offset + 1)
            yield Input("fronts", f"{code}_mean3{self._at(offset)}", mean)

    def _at_the_time(self) -> Iterator[Input]:
        """The group `weather` has what the files hold themselves."""
        main_wind, main = self._built.winds[0], self._now[0]
        for wind, code, now in zip(self._built.winds, self._codes, self._now, strict=True):
            yield Input("wind" if wind.components else "weather", f"{code}(T)", now["speed"])
            if wind.has_direction and (wind is main_wind or wind.model != main_wind.model):
                comes_from = np.arctan2(-now["u"], -now["v"])
                for suffix, part in (("sin", np.sin), ("cos", np.cos)):
                    group = "wind" if wind.components else "weather"
                    yield Input(group, f"{code}_direction_{suffix}(T)", part(comes_from))
                for component in "uv":
                    yield Input(
                        "weather" if wind.components else "wind", f"{code}_{component}(T)", now[component]
                    )
            if wind is main_wind:
                continue
            # Between two heights these are the shear and the veer; between two models, their disagreement.
            yield Input("wind", f"{code}_shear(T)", np.log((main["speed"] + _CALM) / (now["speed"] + _CALM)))
            if wind.has_direction and main_wind.has_direction:
                across = main["u"] * now["v"] - main["v"] * now["u"]
                along = main["u"] * now["u"] + main["v"] * now["v"]
                yield Input("wind", f"{code}_veer(T)", np.arctan2(across, along))

    def _at_neighbouring_times(self) -> Iterator[Input]:
        code, speed = self._codes[0], self._speeds[0]
        found = {f"{code}{self._at(k)}": speed[k] for k in (-6, -4, -3, -2, -1, 1, 2, 3, 4, 6)}
        found |= {f"{code}_mean{2 * k + 1}(T)": _mean(speed, -k, k) for k in (1, 3, 6)}
        middle = _mean(speed, -3, 3)
        found[f"{code}_std7(T)"] = np.sqrt(_mean({k: (speed[k] - middle) ** 2 for k in range(-3, 4)}, -3, 3))
        found[f"{code}_trend(T)"] = speed[1] - speed[-1]
        found[f"{code}_long_before(T)"] = _mean(speed, -12, -9)
        found[f"{code}_long_after(T)"] = _mean(speed, 9, 12)
        for part, values in self._components.items():
            found |= {f"{code}_{part}{self._at(k)}": values[k] for k in (-3, 3)}
            found[f"{code}_{part}_past_day(T)"] = _mean({k: values[k] for k in range(-24, 0, 3)}, -24, 0)
        for other_code, other in zip(self._codes[1:], self._speeds[1:], strict=True):
            found |= {f"{other_code}{self._at(k)}": other[k] for k in (-2, 2)}
            found[f"{other_code}_mean5(T)"] = _mean(other, -2, 2)
        return (Input("hours", name, values) for name, values in found.items())

    def _at(self, offset: int) -> str:
        return f"(T{'+' if offset > 0 else '-'}{spell(abs(offset) * self._built.spacing)})"


def _codes(winds: Sequence[Wind]) -> list[str]:
    codes: list[str] = []
    for number, wind in enumerate(winds, start=1):
        code = f"wind{wind.height or ''}"
        codes.append(f"{code}_{number}" if code in codes else code)
    return codes


def _density(air: Air, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    factor, offset = air.to_kelvin
    pressure = columns[air.pressure] * air.to_pascal if air.pressure else STANDARD_PRESSURE
    return np.asarray(pressure / (_GAS_CONSTANT * (columns[air.temperature] * factor + offset)))
