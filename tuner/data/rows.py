"""Which slots become rows of the table, and whether every range is left with enough."""

import numpy as np
import pandas as pd

from tuner.data.formulations import Candidates
from tuner.data.inputs.terms import carried_forward, sources_of
from tuner.data.learning import Learned
from tuner.data.log import Log, listed
from tuner.data.reading.limits import MAX_CELLS
from tuner.data.reading.roles import OPTIONS
from tuner.data.recipe import has_inputs, inputs_of
from tuner.data.schedule import schedule_rows, sometimes_unmeasured
from tuner.data.split import HELD_OUT, MIN_RANGE_ROWS, RANGES, fold_numbers
from tuner.data.weather.runs import column_inputs
from tuner.errors import InputError

MOST_WITHOUT_WEATHER = 0.1  # of a schedule's rows, before the cause is looked for


def usable_rows(learned: Learned, log: Log) -> tuple[pd.DataFrame, Candidates]:
    """In order of time: `time`, `split`, `target`, `naive` and the inputs. Also which are candidates."""
    recipe, series = learned.recipe, learned.series[""]
    split = pd.Series(learned.ranges.range_of(series.index), series.index)
    widest = max((sum(term.lags for term in terms) for terms in learned.sets.values()), default=0)
    if len(series) * widest > MAX_CELLS:
        raise InputError(
            f"The table would have over {MAX_CELLS:,} cells, the limit. Use fewer lags, or --resample."
        )
    inputs, candidates = inputs_of(series, recipe, learned.weather)
    if len(inputs.columns) == 1:
        raise InputError(
            f"Set {recipe.input_set} needs a series that the data lacks. Name it with --speed or --direction."
        )
    # A row needs the inputs of every set, so that all sets are scored on the same rows.
    complete = inputs.notna().all(axis="columns")
    for terms in (terms for name, terms in learned.sets.items() if name != recipe.input_set):
        complete &= has_inputs(series, recipe, terms)
    values = series[list(learned.sensors)]
    filled = carried_forward(values, recipe.cleaning.carry_forward_steps)
    gaps_filled = (filled.count() - values.count()).drop(list(recipe.fleet_series), errors="ignore")
    log.counts["carried_forward"] = int(gaps_filled.sum())
    scored = series["target"].notna() & ~series["low_output"] & ~series["abnormal"]
    log.record("held_out", scored & (split == HELD_OUT))
    scored &= split != HELD_OUT
    log.record("incomplete_inputs", scored & ~complete)
    # A range's last targets become known only after the next range's first forecast is issued.
    too_late = (split != split.shift(1 - recipe.steps_back, fill_value="test")) & (not recipe.split.shuffle)
    log.record("between_ranges", scored & complete & too_late)
    kept = scored & complete & ~too_late
    needed = {"target", *(source for terms in learned.sets.values() for source in sources_of(*terms))}
    sources = values.loc[:, values.columns.isin(needed)].join(inputs.filter(regex=r"^known_.*\(T\)$"))
    for name in RANGES:
        _check_range(name, int(kept[split == name].sum()), sources[split == name], learned, log)
    frame = pd.DataFrame({"split": split, "target": series["target"]}).join(inputs)
    frame = frame[kept].reset_index()
    names = frame["split"].cat
    return frame.assign(split=names.categories.take(names.codes)), candidates  # far quicker than astype(str)


def scheduled_rows(learned: Learned, folds: int, log: Log) -> tuple[pd.DataFrame, Candidates]:
    """The `schedule_rows` that have weather, with `split` and `fold`. Only test rows may lack a target."""
    schedule, built = learned.recipe.schedule, learned.recipe.weather_inputs
    assert schedule
    assert schedule.first_test_issue
    assert built
    issue_times = schedule.issue_times_of(learned.weather, learned.series)
    start = min(series.index[0] for series in learned.series.values()) - schedule.longest_lead
    wanted = schedule.wanted(issue_times[issue_times >= start], averaged=learned.recipe.averages_weather)
    rows, candidates = schedule_rows(schedule, built, learned.series, learned.weather, wanted)
    is_test = rows["issue_time"] >= schedule.first_test_issue
    is_late = ~is_test & (rows["time"] > schedule.last_training_time)
    has_target, has_weather = rows["target"].notna(), rows["naive"].notna()
    log.record("no_weather", has_target & ~has_weather)
    if (has_target & ~has_weather).sum() > MOST_WITHOUT_WEATHER * has_target.sum():
        runs = learned.weather[built.winds[0].model]
        log.warn(f"Much of the schedule has no weather, and so no forecast. {runs.why_missing(wanted)}")
    log.record("between_ranges", has_target & has_weather & is_late)
    split = np.select([is_test, is_late], ["test", HELD_OUT], "train")
    kept = has_weather & (has_target | is_test)
    for name in ("train", "test"):
        if (count := (kept & has_target & (split == name)).sum()) < folds * MIN_RANGE_ROWS:
            raise InputError(
                f"The {name} range has {count} rows with both weather and a target, and needs "
                f"{folds * MIN_RANGE_ROWS}. Supply both for a longer period, or move --test-from."
            )
    numbers = fold_numbers(rows["issue_time"][kept], schedule.first_test_issue, folds)
    rows = rows[kept].reset_index(drop=True)
    place = rows.columns.get_loc("target")
    ranges = pd.DataFrame({"split": split[kept], "fold": numbers})
    rows = pd.concat([rows.iloc[:, :place], ranges, rows.iloc[:, place:]], axis="columns")
    return sometimes_unmeasured(rows, split[kept] != "test"), candidates


def _check_range(name: str, rows: int, sources: pd.DataFrame, learned: Learned, log: Log) -> None:
    """Name each source that is dead in the range, and refuse a range that has too few rows."""
    counts, faults = sources.count(), []
    for source, count in counts.items():
        header = learned.sensors[source].header if source in learned.sensors else source
        if source == "target":
            fix = f"Name another column with {OPTIONS[source]}."
        elif source in OPTIONS:
            fix = f"Name another column with {OPTIONS[source]}, or give none."
        else:
            fix = "Leave it out of the inputs, or supply it for that period."
        if count == 0 or count < counts["target"] / 2:
            extent = "throughout" if count < MIN_RANGE_ROWS else "in most of"
            if source in learned.sensors:
                faults.append(f"'{header}' is dead (missing or stuck) {extent} the {name} range. {fix}")
            else:
                faults.append(_lack_of_weather(source, f"{extent} the {name} range", sources.index, learned))
        elif count > 1 and sources[source].min() == sources[source].max():
            log.say(f"'{header}' never changes in the {name} range.")
    faults = list(dict.fromkeys(faults))
    if rows >= MIN_RANGE_ROWS:
        log.notices += faults
        return
    flags = learned.series[""].loc[sources.index, ["low_output", "abnormal"]].sum()
    cause = " ".join(faults) or (
        f"Of its {len(sources):,} steps, {counts['target']:,} have a target, "
        f"{flags['low_output']:,} low output and {flags['abnormal']:,} an abnormal status. "
        "Export more data, shorten --horizon, or use fewer lags."
    )
    raise InputError(f"The {name} range has {rows} usable rows and needs {MIN_RANGE_ROWS}. {cause}")


def _lack_of_weather(name: str, where: str, slots: pd.DatetimeIndex, learned: Learned) -> str:
    wanted = learned.recipe.wanted(slots)
    by_model = zip(learned.weather, column_inputs(learned.weather, wanted), strict=True)
    runs = next(runs for runs, inputs in by_model if name in inputs)
    return f"No run gives {listed(runs.known.columns)} in time {where}. {runs.why_missing(wanted)}"
