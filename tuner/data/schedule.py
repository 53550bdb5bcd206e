"""A schedule: forecasts for each site, issued at set times of day, each for a span of later steps."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal

import numpy as np
import pandas as pd

from tuner.data.cleaning.scale import Scale
from tuner.data.cleaning.stuck import Patience
from tuner.data.durations import spell
from tuner.data.fields import Duration, Span, Wait
from tuner.data.formulations import LEAD, Membership
from tuner.data.inputs.terms import build_inputs
from tuner.data.reading.limits import MAX_CELLS
from tuner.data.settings import Kind, Settings, Term
from tuner.data.weather.inputs import CURVE, Input, WeatherInputs, weather_inputs
from tuner.data.weather.runs import LONGEST_GAP, Wanted, WeatherRuns, counted_within
from tuner.data.zones import zone
from tuner.errors import InputError

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
INSTANT = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FRESH = timedelta(days=1)  # a measurement that had been known for longer counts as absent
RECENT_STEPS = 6
USUAL_WIDTH = 100  # inputs, for the limit on a table's size


class Site(Settings):
    """How one farm's series is cleaned."""

    scale: Scale
    patience: dict[str, Patience]
    series_kinds: dict[str, Kind]
    turbines: tuple[str, ...]


class Schedule(Settings):
    issue: tuple[time, ...]  # on the local clock; without any, a forecast is issued at every step
    span: Span
    timezone: str | None
    step: Duration
    phase: Wait  # of the steps, from midnight UTC
    stamps: Literal["start", "end"]
    wait: Wait  # from a step's stamp until its measurement is known
    sites: dict[str, Site] = {}  # without --site there is one, with an empty name
    capacities: dict[str, float] = {}  # at the table's step
    uses_measurements: bool = False
    knows_seasons: bool = False
    first_test_issue: datetime | None = None

    @property
    def clock(self) -> tzinfo | None:
        return zone(self.timezone or "UTC")

    @property
    def has_sites(self) -> bool:
        return "" not in self.sites

    @property
    def longest_lead(self) -> timedelta:
        """On a day without a clock change."""
        if isinstance(self.span, str):
            return 2 * DAY - timedelta(hours=self.issue[0].hour, minutes=self.issue[0].minute)
        return self.span[1]

    @property
    def in_words(self) -> str:
        if isinstance(self.span, str):
            span = "the next day"
        else:
            span = " to ".join(dict.fromkeys(map(spell, self.span))) + " ahead"
        if not self.issue:
            return f"{span}, issued every {spell(self.step)}"
        times = ", ".join(f"{each:%H:%M}" for each in self.issue)
        return f"{span}, issued at {times} {self.timezone or 'UTC'}"

    @property
    def last_training_time(self) -> pd.Timestamp:
        """The latest stamp whose target is known when the test range's first forecast is issued."""
        return pd.Timestamp(self.first_test_issue).as_unit("us") - self.wait

    def next_issue(self, moment: pd.Timestamp) -> pd.Timestamp:
        """The first issue time from then on."""
        return self.issue_times(moment, moment + 2 * DAY)[0]

    def known_from(self, times: pd.Series) -> pd.Series:
        """When the targets of these times are known."""
        return times + self.wait

    def issue_times(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DatetimeIndex:
        """In UTC, with both ends. A skipped time counts as the next that exists, and a repeated one once."""
        if not self.issue:
            _check_size((end - start) // self.step)
            return pd.date_range(self._next_step(start), end, freq=self.step, unit="us")
        days = pd.date_range((start - DAY).date(), (end + DAY).date(), unit="us")
        local = [days + timedelta(hours=each.hour, minutes=each.minute) for each in self.issue]
        found = self._in_utc(local[0].append(local[1:])).unique().sort_values()
        return found[(found >= start) & (found <= end)]

    def wanted(self, issue_times: pd.DatetimeIndex, *, averaged: bool = False) -> Wanted:
        """Every step of the span of each issue time, in order."""
        if isinstance(self.span, str):
            today = issue_times.tz_convert(self.clock).tz_localize(None).normalize()
            start, end = self._in_utc(today + DAY), self._in_utc(today + 2 * DAY)
            first, last = (start, end - INSTANT) if self.stamps == "start" else (start + INSTANT, end)
        else:
            first, last = issue_times + self.span[0], issue_times + self.span[1]
        first = self._next_step(first)
        counts = np.asarray((last - first) // self.step + 1)
        if len(counts) and not counts.any():
            raise InputError(f"No step of the data lies {self.in_words}. Move --issue, or widen --horizon.")
        _check_size(int(counts.sum()) * max(len(self.sites), 1))
        times = first.repeat(counts) + counted_within(counts) * np.timedelta64(self.step)
        interval = self.step if self.stamps == "start" else -self.step
        return Wanted(issue_times.repeat(counts), times, interval if averaged else timedelta(0))

    def issue_times_of(
        self, weather: Sequence[WeatherRuns], series: Mapping[str, pd.DataFrame]
    ) -> pd.DatetimeIndex:
        """All that these files serve. They end before a further run or measurement was due."""
        filled = [runs for runs in weather if not runs.keys.empty]
        start = min(runs.arrivals.min() for runs in filled)
        ends = [own.index[-1] + self.wait + self.step for own in series.values()]
        for runs in filled:
            newest = runs.arrivals.max()
            ends.append(newest + runs.apart - INSTANT if runs.apart else self.next_issue(newest))
        farthest = max(runs.keys["time"].max() for runs in filled)
        found = self.issue_times(start, min(max(ends), farthest))
        # An issue time counts only if the runs reach its first step.
        last_ones = self.wanted(found[found > farthest - self.longest_lead - DAY])
        reached = last_ones.issue_times[last_ones.times <= farthest]
        return found[~found.isin(last_ones.issue_times) | found.isin(reached)]

    def _next_step(self, moments: pd.DatetimeIndex | pd.Timestamp) -> pd.DatetimeIndex | pd.Timestamp:
        return moments + (EPOCH + self.phase - moments) % self.step

    def _in_utc(self, local: pd.DatetimeIndex) -> pd.DatetimeIndex:
        in_summer = np.ones(len(local), bool)
        zoned = local.tz_localize(self.clock, ambiguous=in_summer, nonexistent="shift_forward")
        return zoned.tz_convert("UTC")


def _check_size(rows: int) -> None:
    if rows * USUAL_WIDTH > MAX_CELLS:
        raise InputError(
            f"The schedule has {rows:,} rows, one for each site, issue time and step, and the limit is "
            f"{MAX_CELLS // USUAL_WIDTH:,}. Give fewer --issue times, a shorter period, or --resample."
        )


def scored_targets(series: pd.DataFrame) -> pd.Series:
    """Those of normal operation."""
    return series["target"].mask(series["low_output"] | series["abnormal"])


def schedule_rows(
    schedule: Schedule,
    built: WeatherInputs,
    series: Mapping[str, pd.DataFrame],
    weather: Sequence[WeatherRuns],
    wanted: Wanted,
) -> tuple[pd.DataFrame, dict[str, Membership]]:
    """A row for each site and wanted forecast, by issue time, site and time. Also each input's group.

    `series` are the cleaned series of the sites that have one. `naive` is NaN where a row has no weather.
    """
    by_site = weather_by_site([_cut(runs, wanted, built, schedule) for runs in weather], list(schedule.sites))
    inputs = weather_inputs(built, by_site, wanted)
    calendar = list(_calendar(schedule, wanted))
    columns: dict[str, list[np.ndarray]] = {}
    for number, (site, capacity) in enumerate(schedule.capacities.items()):
        own = inputs.pop(site)
        curve = own[0].values
        measured = (
            series[site]["target"] if site in series else pd.Series(index=wanted.times[:0], dtype=float)
        )
        scored = scored_targets(series[site]) if site in series else measured
        latest = _Latest(measured.dropna(), wanted, schedule)
        own += calendar
        if len(schedule.sites) > 1:
            own.append(Input(None, "site_number", np.full(len(curve), number)))
        if schedule.uses_measurements:
            own += latest.inputs(built, site, by_site[site], curve)
        values = {
            "target": scored.reindex(wanted.times).to_numpy(),
            "measured": measured.reindex(wanted.times).to_numpy(),
            "naive": curve.astype(float) * capacity,
            "persistence": latest.values,
            "capacity": np.full(len(curve), capacity),
        }
        values |= {each.name: np.asarray(each.values, np.float32) for each in own}
        for name, column in values.items():
            columns.setdefault(name, []).append(column)
    groups = {each.name: Membership(group=each.group, depth=1) for each in own}
    return _in_order(columns, groups, wanted, schedule), groups


def weather_by_site(weather: Sequence[WeatherRuns], sites: Sequence[str]) -> dict[str, list[WeatherRuns]]:
    by_model = [runs.by_site(sites) for runs in weather]
    return {site: [own[site].evenly_stepped() for own in by_model] for site in sites}


def _cut(runs: WeatherRuns, wanted: Wanted, built: WeatherInputs, schedule: Schedule) -> WeatherRuns:
    """To the times that the wanted rows can read, so that one forecast costs little however long the file."""
    before, after = built.reach
    margin = schedule.step + runs.step + LONGEST_GAP
    start = wanted.issue_times.min() - schedule.wait - FRESH - before - margin
    return runs.where(runs.keys["time"].between(start, wanted.times.max() + after + margin))


def _in_order(
    columns: dict[str, list[np.ndarray]], groups: Mapping[str, Membership], wanted: Wanted, schedule: Schedule
) -> pd.DataFrame:
    """`columns` have an array for each site. They are emptied as the frame grows, to save memory."""
    sites, count = list(schedule.sites), len(wanted.times)
    order = np.argsort(np.tile(wanted.issue_times.asi8, len(sites)), kind="stable")
    frame = {"issue_time": wanted.issue_times[order % count], "time": wanted.times[order % count]}
    if schedule.has_sites:
        frame = {"site": pd.array(sites, dtype="str").take(order // count), **frame}
    for name in list(columns):
        frame[name] = np.concatenate(columns.pop(name))[order]
        if name in groups:  # a wind whose direction is blank has no components
            np.nan_to_num(frame[name], copy=False)
    return pd.DataFrame(frame, copy=False)


def _calendar(schedule: Schedule, wanted: Wanted) -> Iterator[Input]:
    yield Input(None, LEAD, np.asarray((wanted.times - wanted.issue_times) / HOUR))
    cycles = {"clock": Term(calendar="time_of_day")} if schedule.step < DAY else {}
    if schedule.knows_seasons:
        cycles["season"] = Term(calendar="day_of_year")
    for group, term in cycles.items():
        inputs = build_inputs(pd.DataFrame(index=wanted.times), (term,), 0, (), schedule.timezone)
        for name, column in inputs.items():
            yield Input(group, name, column.to_numpy())


class _Latest:
    """One site's last measurement at each issue time."""

    def __init__(self, measured: pd.Series, wanted: Wanted, schedule: Schedule) -> None:
        self._measured, self._schedule, self._interval = measured, schedule, wanted.interval
        self._issue_of_row, self._issue_times = pd.factorize(wanted.issue_times)
        known = measured.index.searchsorted(self._issue_times - schedule.wait, side="right")
        self._stamps = measured.index.insert(0, EPOCH)[known]
        self.values = np.append(np.nan, measured.to_numpy())[known][self._issue_of_row]

    def inputs(
        self,
        built: WeatherInputs,
        site: str,
        weather: Sequence[WeatherRuns],
        curve: np.ndarray,
    ) -> list[Input]:
        steps = np.tile(np.arange(RECENT_STEPS), len(self._stamps)) * np.timedelta64(built.spacing)
        recent = Wanted(
            self._issue_times.repeat(RECENT_STEPS), self._stamps.repeat(RECENT_STEPS) - steps, self._interval
        )
        shares = self._measured.reindex(recent.times).to_numpy() / self._schedule.capacities[site]
        surplus = shares - built.curve(site, built.winds_at(weather, recent)[0]["speed"])
        shares, surplus = (each.reshape(-1, RECENT_STEPS)[self._issue_of_row] for each in (shares, surplus))
        age = np.asarray((self._issue_times - self._schedule.wait - self._stamps) / HOUR)[self._issue_of_row]
        is_fresh = age < FRESH / HOUR
        mean_surplus = np.nansum(surplus, axis=1) / np.isfinite(surplus).sum(axis=1).clip(min=1)
        found = {
            "latest_output": shares[:, 0],
            "latest_change": shares[:, 0] - shares[:, 1],
            "latest_above_curve": surplus[:, 0],
            "recent_above_curve": mean_surplus,
            "latest_age": age,
        }
        return [
            Input("measured", name, np.where(is_fresh & ~np.isnan(found[name]), found[name], neutral))
            for name, neutral in _unmeasured(curve).items()
        ]


def _unmeasured(curve: np.ndarray) -> dict[str, np.ndarray | float]:
    """Without a fresh measurement, each of these inputs says nothing beyond the weather."""
    return {
        "latest_output": curve,
        "latest_change": 0,
        "latest_above_curve": 0,
        "recent_above_curve": 0,
        "latest_age": FRESH / HOUR,
    }


def sometimes_unmeasured(rows: pd.DataFrame, for_training: np.ndarray) -> pd.DataFrame:
    """Every fifth day of training is as if no measurement had arrived, so that models learn to do without."""
    chosen = for_training & np.asarray((rows["issue_time"] - EPOCH) // DAY % 5 == 0)
    neutral = _unmeasured(rows[CURVE].to_numpy())
    present = [name for name in neutral if name in rows]
    return rows.assign(
        **{name: np.where(chosen, neutral[name], rows[name]).astype(np.float32) for name in present}
    )
