"""The stamps of several files on one clock, UTC, whatever the spelling and the zone of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from tuner.data.log import Log, lines
from tuner.data.reading.times import ISO, are_off_utc, parse_stamps, style_of, style_of_format
from tuner.data.zones import zone
from tuner.errors import InputError

BETWEEN_FORMATS = " | "
NO_OFFSET = "The stamps carry no offset and are read as UTC; --timezone changes that."
ORDERLY = 0.9  # the share of rows that must run one way in time


@dataclass(frozen=True)
class Times:
    by_file: list[pd.Series]
    date_format: str
    off_utc: bool  # some stamps carry an offset other than zero
    bare: bool  # some have neither an offset nor a zone, and were taken for UTC


def read_times(
    stamps: Sequence[pd.Series],
    clocks: Sequence[pd.Series],
    date_format: str | None,
    zones: Sequence[str | None],
    log: Log,
    *,
    dates_stay: bool,
    off_utc: bool,
) -> Times:
    """With `dates_stay`, bare dates get no zone. With `off_utc`, bare stamps are not taken for UTC."""
    styles, groups = [style_of(each) for each in stamps], defaultdict(list)
    # Files that need a format are read together, since a single day cannot tell its day from its month.
    for at, style in enumerate(styles):
        groups[style, at if style == ISO else None].append(at)
    formats = date_format.split(BETWEEN_FORMATS) if date_format else []
    declared = {style_of_format(each): each for each in formats}
    if formats and len(set(styles)) == 1:
        declared.setdefault(styles[0], formats[0])
    times, used, bare = {}, set(), False
    for (style, _), group in groups.items():
        joined, clock = (pd.concat([each[at] for at in group]) for each in (stamps, clocks))
        local, found = parse_stamps(joined.rename(stamps[0].name), declared.get(style), log)
        used.add(found)
        _refuse_12_hour_clock(local.rename(stamps[0].name), clock)
        stays = dates_stay and _are_dates(local)
        for at in group:
            own, local = local.iloc[: len(stamps[at])], local.iloc[len(stamps[at]) :]
            bare |= own.dt.tz is None and not stays and not zones[at]
            if bare and off_utc:
                raise InputError(
                    f"{own.index[0][0]}: the stamps in '{stamps[0].name}' carry no offset, while the study's "
                    "did and were not in UTC. Export them with their offset, as in 2021-06-01T12:00+02:00."
                )
            times[at] = _to_utc(own, "UTC" if stays else zones[at], clocks[at], log)
    by_file = [times[at] for at in range(len(stamps))]
    return Times(by_file, BETWEEN_FORMATS.join(sorted(used)), any(map(are_off_utc, stamps)), bare)


def _are_dates(times: pd.Series) -> bool:
    """Days and months are no moments: a zone would make their steps uneven."""
    return bool(times.min() < times.max() and not (times > times.dt.normalize()).any())


def _refuse_12_hour_clock(times: pd.Series, turbines: pd.Series) -> None:
    hours = times.dt.hour
    if times.dt.tz is None and (hours.min(), hours.max()) == (1, 12):
        repeats = pd.DataFrame({"time": times.array, "turbine": turbines.array}).duplicated()
        if repeats.mean() > 0.1:
            raise InputError(
                f"The times in '{times.name}' run only from {times.dropna().dt.time.min():%H:%M} to "
                f"{times.dropna().dt.time.max():%H:%M}, so stamps occur twice: a 12-hour clock without AM "
                f"and PM ({lines(repeats.set_axis(times.index))}). Export again with a 24-hour time."
            )


def _to_utc(times: pd.Series, name: str | None, clocks: pd.Series, log: Log) -> pd.Series:
    """`clocks` tells apart the runs of rows, such as turbines, that each pass a clock change once."""
    if times.dt.tz is None:
        if not name:
            log.say(NO_OFFSET)
        times = _localise(times, zone(name or "UTC"), clocks, log)
    return times.dt.tz_convert("UTC").dt.as_unit("us")


def _localise(times: pd.Series, where: tzinfo | None, clocks: pd.Series, log: Log) -> pd.Series:
    def read(summer: bool) -> pd.Series:
        return times.dt.tz_localize(where, ambiguous=np.full(len(times), summer), nonexistent="NaT")

    local = read(True)
    twice = (local != read(False)) & local.notna()
    if twice.any():
        files = times.index.codes[0]
        summer = times.groupby([files, clocks.to_numpy()]).transform(_first_pass, twice)
        local = local.where(~twice | (summer == 1), read(False).where(summer == 0))
    log.record("clock_change", local.isna() & times.notna())
    return local


def _first_pass(times: pd.Series, twice: pd.Series) -> pd.Series:
    """1 until the clock steps back in autumn, then 0. Each row is judged by those logged before it."""
    moves = times.diff().dropna()
    forward = (moves[moves != pd.Timedelta(0)] > pd.Timedelta(0)).mean()
    if 1 - ORDERLY < forward < ORDERLY:  # shuffled rows cannot be placed
        return pd.Series(np.nan, index=times.index)
    repeated = times[twice.loc[times.index]].iloc[:: -1 if forward < 0.5 else 1]
    night = repeated.dt.year.to_numpy()
    move = repeated.groupby(night).diff()
    second = (move < pd.Timedelta(0)).groupby(night).cummax() | (move == pd.Timedelta(0))
    return (~second).astype(float).reindex(times.index)
