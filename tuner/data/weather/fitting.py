"""What the weather inputs learn from the training range: the main wind, power curves and like sites."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np

from tuner.data.inputs.scaling import rounded
from tuner.data.log import Log, listed
from tuner.data.reading.headers import words
from tuner.data.weather.inputs import STANDARD_PRESSURE, Air, WeatherInputs, given_winds
from tuner.data.weather.runs import Wanted, WeatherRuns
from tuner.data.weather.winds import Wind, find_winds
from tuner.errors import InputError

MAX_WINDS = 8
MAX_OTHER_SITES = 8
MIN_ROWS = 20  # for a correlation, and for a point of a power curve
CURVE_POINTS = 40
SAMPLE_ROWS = 2000  # by which sites are compared
SAME_WEATHER = 0.9999  # the correlation of two sites in one cell of a weather model's grid
DIGITS = 6
_TEMPERATURE = r"known (air )?(t|temp|temperature|tmp)\b"
_PRESSURE = r"\b(pressure|pres|sp|msl|mslp|prmsl|slp)\b"


def fit_weather_inputs(
    weather: Mapping[str, Sequence[WeatherRuns]],
    wanted: Wanted,
    shares: Mapping[str, np.ndarray],
    step: timedelta,
    log: Log,
) -> WeatherInputs:
    """`shares` are each site's targets for the `wanted` rows, over its capacity; NaN unless for training."""
    winds = _ranked_winds(weather, wanted, shares, log)
    built = WeatherInputs(winds=winds, spacing=max(step, timedelta(hours=1)))
    main = {site: built.winds_at(runs, wanted)[0] for site, runs in weather.items()}
    speeds = {site: np.where(np.isnan(shares[site]), np.nan, main[site]["speed"]) for site in weather}
    for site, speed in speeds.items():
        if np.isfinite(speed).sum() < MIN_ROWS:
            raise InputError(_no_weather(site, weather[site][winds[0].model], wanted))
    columns = [built.other_columns(runs, wanted) for runs in weather.values()]
    speed = np.concatenate(list(speeds.values()))
    lines = {name: _line(speed, np.concatenate([own[name] for own in columns])) for name in columns[0]}
    estimates = {name: line for name, line in lines.items() if line}
    usual = {name: slope * np.nanmean(speed) + intercept for name, (slope, intercept) in estimates.items()}
    learned = {
        "runs_overlap": any(main[site]["run_change"][~np.isnan(speeds[site])].any() for site in weather),
        "estimates": estimates,
        "air": _air(usual),
        "curves": {site: _curve(speeds[site], shares[site]) for site in weather},
        "other_sites": _like_sites({site: parts["speed"] for site, parts in main.items()}),
    }
    return built.model_copy(update=learned)


def _ranked_winds(
    weather: Mapping[str, Sequence[WeatherRuns]], wanted: Wanted, shares: Mapping[str, np.ndarray], log: Log
) -> tuple[Wind, ...]:
    """By how well the target follows them. Where no header names a wind, the best column stands for one."""
    first_site, models = next(iter(weather.items()))
    winds = named = [wind for model, runs in enumerate(models) for wind in find_winds(model, runs.known)]
    if not named:
        winds = [Wind(model=model, speed=h) for model, runs in enumerate(models) for h in runs.known.columns]
    by_site = [[parts["speed"] for parts in given_winds(winds, runs, wanted)] for runs in weather.values()]
    share = np.concatenate([shares[site] for site in weather])
    ranked = []
    for wind, speeds in zip(winds, zip(*by_site, strict=True), strict=True):
        speed = np.concatenate(speeds).astype(float)
        both = ~np.isnan(speed + share)
        if both.sum() >= MIN_ROWS:
            typical = rounded(np.abs(speed[both]).mean(), DIGITS) or 1
            ranked.append(
                (abs(_correlation(speed[both], share[both])), wind.model_copy(update={"typical": typical}))
            )
    if not ranked:
        raise InputError(_no_weather(first_site, models[0], wanted))
    ranked.sort(key=lambda each: -each[0])
    correlation, main = ranked[0]
    what = "The main wind" if named else "No header names a wind, so the main input"
    log.say(f"{what} is {listed(main.headers)}, whose correlation with the target is {correlation:.2f}.")
    return tuple(wind for _, wind in ranked[: MAX_WINDS if named else 1])


def _no_weather(site: str, runs: WeatherRuns, wanted: Wanted) -> str:
    if runs.keys.empty:
        return f"--known has no rows for the site '{site}'. Name each site there as the data does."
    whose = f" of the site '{site}'" if site else ""
    return f"No run arrives in time for the training range{whose}. {runs.why_missing(wanted)}"


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return rounded(np.corrcoef(one, other)[0, 1], DIGITS) if np.ptp(one) and np.ptp(other) else 0.0


def _line(speed: np.ndarray, values: np.ndarray) -> tuple[float, float] | None:
    """None for a column that is blank throughout training."""
    both = ~np.isnan(speed + values)
    if not both.any():
        return None
    x, y = speed[both].astype(float), values[both].astype(float)
    slope = _correlation(x, y) * y.std() / (x.std() or 1)
    return rounded(slope, DIGITS), rounded(y.mean() - slope * x.mean(), DIGITS)


def _air(usual: Mapping[str, float]) -> Air | None:
    """`usual` is each input's mean, which tells its unit."""
    temperature = next((name for name in usual if re.match(_TEMPERATURE, words(name))), None)
    pressure = next((name for name in usual if re.search(_PRESSURE, words(name)) and usual[name] > 0), None)
    if not temperature:
        return None
    if usual[temperature] > 150:
        to_kelvin = (1.0, 0.0)
    elif usual[temperature] > 35 or re.search(r"\b(f|fahrenheit)\b", words(temperature)):
        to_kelvin = (5 / 9, 255.372)
    else:
        to_kelvin = (1.0, 273.15)
    to_pascal = 10 ** round(np.log10(STANDARD_PRESSURE / usual[pressure])) if pressure else 1
    return Air(temperature=temperature, to_kelvin=to_kelvin, pressure=pressure, to_pascal=to_pascal)


def _curve(speed: np.ndarray, share: np.ndarray) -> tuple[tuple[float, float], ...]:
    """The mean output in bins of forecast speed that hold equally many rows."""
    speed, share = speed[~np.isnan(speed)].astype(float), share[~np.isnan(speed)]
    edges = np.quantile(speed, np.linspace(0, 1, min(CURVE_POINTS, len(speed) // MIN_ROWS) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, speed), return_inverse=True)[1]
    speeds, shares = (np.bincount(bins, values) / np.bincount(bins) for values in (speed, share))
    return tuple((rounded(x, DIGITS), rounded(y, DIGITS)) for x, y in zip(speeds, shares, strict=True))


def _like_sites(speeds: Mapping[str, np.ndarray]) -> dict[str, tuple[str, ...]]:
    """For each site equally many others, so that the table's width does not grow with the portfolio."""
    names = list(speeds)
    sample = np.array([speed[:: len(speed) // SAMPLE_ROWS + 1] for speed in speeds.values()], float)
    centred = np.nan_to_num(sample - np.array([[np.nanmean(speed)] for speed in speeds.values()]))
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    alike = (centred @ centred.T).round(DIGITS)
    chosen: dict[str, list[int]] = {}
    for own, name in enumerate(names):
        chosen[name] = [own]
        for other in np.argsort(-alike[own], kind="stable"):
            if other != own and alike[other, chosen[name]].max() < SAME_WEATHER:
                chosen[name].append(other)
            if len(chosen[name]) > MAX_OTHER_SITES:
                break
    count = min(len(each) for each in chosen.values())
    return {name: tuple(names[other] for other in each[1:count]) for name, each in chosen.items()}
