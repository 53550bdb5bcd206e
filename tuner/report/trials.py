"""A row per combination that a study scored, or tried and failed to."""

import csv
from collections.abc import Iterator
from typing import Any, TextIO

from tuner.core.formulations import FORMULATION
from tuner.core.metrics import percent
from tuner.store.records import Design, Step

RESULT_COLUMNS = (
    *("val_nrmse", "train_seconds", "val_nmae", "val_nmbe", "cpu_seconds"),
    *("fit", "reused", "engine", "host", "error"),
)


def parameter_names(design: Design, steps: list[Step]) -> list[str]:
    is_formulated = any(FORMULATION in step.points[0] for step in steps[:1])
    return [*[FORMULATION] * is_formulated, *design.space["parameters"]]


def trial_columns(design: Design, steps: list[Step]) -> list[str]:
    return [*parameter_names(design, steps), *RESULT_COLUMNS, *["caveat"] * design.uses_future_values]


def trial_rows(design: Design, steps: list[Step]) -> Iterator[list[Any]]:
    """In the order of proposal. Counts that a stopped fit never reached have no row."""
    names = parameter_names(design, steps)
    for step in sorted(steps, key=lambda step: step.number):
        results: dict[int, list[Any]] = {count: [None] * 5 for count in step.counts if step.error}
        for trees, *found, seconds, cpu in step.scores.tolist():
            nrmse, nmae, nmbe = (percent(error, design.normaliser) for error in found)
            results[trees] = [nrmse, round(seconds, 6), nmae, nmbe, round(cpu, 6)]
        about = [step.number, step.reused, step.engine, step.host, step.error]
        about += [design.caveat] * design.uses_future_values
        for point in step.points:
            for trees, result in results.items():
                values = [trees if name == design.count_parameter else point[name] for name in names]
                yield values + result + about


def write_trials(design: Design, steps: list[Step], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(trial_columns(design, steps))
    writer.writerows(trial_rows(design, steps))
