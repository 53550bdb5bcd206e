"""From files to readings: a time, a turbine and the measurements of each line."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tuner.data.cells import read_cells
from tuner.data.experiment import Columns, Preparation
from tuner.data.log import Log, lines
from tuner.data.numbers import parse_numbers
from tuner.data.roles import choose_columns, listed
from tuner.data.times import parse_stamps, to_utc
from tuner.errors import InputError

MEASUREMENTS = ("target", "wind_speed", "wind_direction")


@dataclass(frozen=True)
class Readings:
    rows: pd.DataFrame  # indexed by file and line; `turbine` is empty where the file has no such column
    rows_read: int
    columns: dict[str, str]
    date_format: str
    turbines: tuple[str, ...]


def read_readings(files: tuple[Path, ...], settings: Preparation, log: Log) -> Readings:
    sheets = [read_cells(file, log) for file in files]
    columns = choose_columns(sheets[0], settings.columns)
    log.notices.append(
        "Columns: " + ", ".join(f"{role.replace('_', ' ')} '{name}'" for role, name in columns.items()) + "."
    )
    rows = pd.concat([_by_role(sheet, columns, settings, log) for sheet in sheets])
    rows_read = len(rows) + log.counts["short_rows"]
    # The files' stamps are read together, since a single day cannot tell its day from its month.
    times, date_format = parse_stamps(rows["time"].rename(columns["time"]), settings.date_format, log)
    rows["time"] = to_utc(times, settings.timezone, rows["turbine"], log)
    rows = rows[rows["time"].notna()]
    turbines = _turbines(rows, columns, settings.turbines)
    if turbines:
        rows = rows[rows["turbine"].isin(turbines)]
        log.notices.append(
            f"The target is the total of turbine{'s' * (len(turbines) > 1)} {listed(turbines)}."
        )
    return Readings(rows, rows_read, columns, date_format, tuple(turbines))


def settled(columns: dict[str, str]) -> Columns:
    """Columns that leave nothing to be recognised."""
    return Columns(**{role: columns.get(role, "none") for role in Columns.model_fields})


def _by_role(cells: pd.DataFrame, columns: dict[str, str], settings: Preparation, log: Log) -> pd.DataFrame:
    columns = choose_columns(cells, settled(columns))
    measured = {role: columns[role] for role in MEASUREMENTS if role in columns}
    numbers = parse_numbers(cells[list(dict.fromkeys(measured.values()))], settings.decimal, log)
    rows = pd.DataFrame({role: numbers[header] for role, header in measured.items()})
    rows["time"] = cells[columns["time"]]
    rows["turbine"] = (
        cells[columns["turbine"]].astype(str).fillna("").str.strip() if "turbine" in columns else ""
    )
    return rows


def _turbines(rows: pd.DataFrame, columns: dict[str, str], wanted: tuple[str, ...]) -> list[str]:
    if "turbine" not in columns:
        if wanted:
            raise InputError(
                "--turbine needs a row per turbine, and no column names the turbines. Declare it as "
                "columns.turbine in an experiment file or, if each turbine has its own columns, "
                "choose them with --target and --speed."
            )
        return []
    if (unnamed := rows["turbine"] == "").any():
        raise InputError(f"'{columns['turbine']}' names no turbine ({lines(unnamed)}). Fill it in.")
    present = sorted(rows["turbine"].unique())
    for name in wanted:
        if name not in present:
            raise InputError(f"--turbine: there is no turbine '{name}'. Choose from: {listed(present)}.")
    return sorted(set(wanted)) or present
