"""How a CSV column of numbers is headed and shown for people."""

from collections.abc import Callable
from typing import NamedTuple

from tuner.report.statistics.differences import TEST_PARTS
from tuner.report.text import duration

COUNT, PERCENT, RATIO, SIGNED = (each.format for each in ("{:,.0f}", "{:z,.2f}", "{:z.4f}", "{:+z.2f}"))
_RANGES = {"train": "Training", "val": "Validation", "test": "Test"}


def amount(value: float) -> str:
    """Four digits, since a target may be in MW or in W."""
    return f"{value:,.0f}" if abs(value) >= 999.9 else f"{value:z#.4g}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


class Column(NamedTuple):
    heading: str
    show: Callable[[float], str] = amount


COMMON = {
    **{
        f"{prefix}_n{measure}{end}": Column(f"{title} n{measure.upper()}{end.replace('_', ', ')}", RATIO)
        for prefix, title in _RANGES.items()
        for measure in ("rmse", "mae", "mbe")
        for end in ("", "_lowest", "_highest")
    },
    **{
        f"{prefix}_{name}": Column(f"{title} {name}, %", f"{{:.{digits}f}}".format)
        for prefix, title in _RANGES.items()
        for name, digits in [("pinball", 4), ("coverage", 1), ("width", 2)]
    },
    **{f"skill_part_{part}": Column(f"Part {part}", SIGNED) for part in range(1, TEST_PARTS + 1)},
    **{
        name: Column(name.replace("_", " ").capitalize(), COUNT)
        for name in ("seeds", "rows", "count", "fits", "fits_reused", "fits_failed")
    },
    "combinations": Column("Combinations scored", COUNT),
    "test_skill_reference": Column("Test skill, %", SIGNED),
    "test_skill": Column("Over naive, %", SIGNED),
    "weight": Column("Weight", "{:.3f}".format),
    "error_change": Column("Change in error, %", SIGNED),
    "gain": Column("Gain, %", SIGNED),
    "gain_low": Column("95 % from", SIGNED),
    "gain_high": Column("95 % to", SIGNED),
    "p_alone": Column("p alone", p_value),
    "p_holm": Column("p adjusted", p_value),
    "importance": Column("Importance, %", "{:.1f}".format),
    "train_seconds": Column("Training time", duration),
    "search_seconds": Column("Search, wall clock", duration),
    "shared_seconds": Column("Shared fits", duration),
    "separate_seconds": Column("Each alone (estimate)", duration),
    "whole_space_seconds": Column("Whole grid, each alone (estimate)", duration),
}
