"""A row per combination that a study scored, or tried and failed to."""

import csv
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import StringIO
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from tuner.core.fits import CURVE, VIEW, Curve, Value, added_columns
from tuner.core.metrics import score_name
from tuner.store.ledger import Ledger
from tuner.store.records import Design, Step, Study

if TYPE_CHECKING:
    import pandas as pd

FITS_PER_WRITE = 1000


class _Column(NamedTuple):
    """A point's rows share most of their values, so these are converted once and then repeated."""

    name: str
    values: list[Any]
    repeats: list[int] | int = 1


def parameter_names(design: Design, steps: list[Step]) -> list[str]:
    own = list(design.space["parameters"])
    return [VIEW, *own] if steps and VIEW in steps[0].points[0] else own


def trials_frame(design: Design, steps: list[Step]) -> "pd.DataFrame":
    import pandas as pd

    columns = _columns(design, parameter_names(design, steps), _curve_type(steps), _as_proposed(steps))
    return pd.DataFrame({name: pd.Series(values).array.repeat(repeats) for name, values, repeats in columns})


def joint_trials_frame(ledger: Ledger, studies: Sequence[Study]) -> "pd.DataFrame":
    """If there are several, each row says which is its own, and lacks the parameters of other models."""
    import pandas as pd

    frames = [trials_frame(study.design, ledger.steps(study.id)) for study in studies]
    if len(frames) == 1:
        return frames[0]
    labelled = []
    for study, frame in zip(studies, frames, strict=True):
        design = study.design
        labels = {"study": study.id, "model": design.model, "set": design.input_set}
        about = pd.DataFrame(labels | {"horizon_seconds": design.horizon_seconds}, frame.index)
        # Whole numbers would turn into fractions beside the gaps.
        labelled.append(about.join(frame.astype(dict.fromkeys(frame.select_dtypes(int), "Int64"))))
    joint = pd.concat(labelled, ignore_index=True)
    results = list(frames[0].loc[:, "val_nrmse":])
    return joint[[*joint.columns.drop(results), *results]]


def write_trials(design: Design, steps: list[Step], file: TextIO) -> None:
    """As the csv module would, which takes twice as long since it spells every cell anew."""
    names, kind, steps = parameter_names(design, steps), _curve_type(steps), _as_proposed(steps)
    file.write(",".join(_cell(column.name) for column in _columns(design, names, kind, [])) + "\n")
    for start in range(0, len(steps), FITS_PER_WRITE):
        cells = [
            np.array(list(map(_cell, values)), object).repeat(repeats).tolist()
            for _, values, repeats in _columns(design, names, kind, steps[start : start + FITS_PER_WRITE])
        ]
        file.write("".join([",".join(row) + "\n" for row in zip(*cells, strict=True)]))


def _as_proposed(steps: list[Step]) -> list[Step]:
    """Those that have rows: a fit that stopped before its first count has none."""
    return sorted((step for step in steps if step.error or len(step.scores)), key=lambda step: step.number)


def _curve_type(steps: list[Step]) -> np.dtype[np.void]:
    return next((step.scores.dtype for step in steps if len(step.scores)), CURVE)


def _columns(
    design: Design, names: list[str], kind: np.dtype[np.void], steps: list[Step]
) -> Iterator[_Column]:
    points = [point for step in steps for point in step.points]
    fits = [step for step in steps for _ in step.points]
    curves = [_blank(step.counts, kind) if step.error else step.scores for step in fits]
    sizes = [len(curve) for curve in curves]
    rows = np.frombuffer(b"".join(curve.tobytes() for curve in curves), kind)  # concatenate is far slower
    failed = np.repeat([bool(step.error) for step in fits], sizes)

    def error(name: str) -> list[float | None]:
        return _unless(failed, 100 * rows[name].astype(float) / design.normaliser)

    def time(name: str) -> list[float | None]:
        return _unless(failed, rows[name].astype(float).round(6))

    for name in names:
        if name == design.count_parameter:
            # A point names it only in a list of grids of which some have no tree count.
            owners = (point for point, size in zip(points, sizes, strict=True) for _ in range(size))
            counts = zip(owners, rows["trees"].tolist(), strict=True)
            yield _Column(name, [point.get(name, count) for point, count in counts])
        else:
            yield _Column(name, [point[name] for point in points], sizes)
    has_errors = design.metric != "loss"  # SearchCV has only its own scorers
    if has_errors:
        yield _Column("val_nrmse", error("rmse"))
    yield _Column("train_seconds", time("seconds"))
    if has_errors:
        yield _Column("val_nmae", error("mae"))
        yield _Column("val_nmbe", error("mbe"))
    for name in added_columns(rows):
        if not name.startswith("_"):
            yield _Column(f"val_{score_name(name)}", error(name))
    yield _Column("cpu_seconds", time("cpu"))
    yield _Column("fit", [step.number for step in fits], sizes)
    for name in ("reused", "engine", "host", "error"):
        yield _Column(name, [getattr(step, name) for step in fits], sizes)
    if design.caveat:
        yield _Column("caveat", [design.caveat], len(rows))


def _blank(counts: tuple[int, ...], kind: np.dtype[np.void]) -> Curve:
    curve = np.zeros(len(counts), kind)
    curve["trees"] = counts
    return curve


def _unless(failed: Any, measures: Any) -> list[float | None]:
    return np.where(failed, np.array(None), measures).tolist()


def _cell(value: Value) -> str:
    if value is None:
        return ""
    return _quoted(value) if isinstance(value, str) else str(value)


@lru_cache
def _quoted(text: str) -> str:
    line = StringIO()
    # Beside a second cell, because an empty one on its own would be quoted.
    csv.writer(line, lineterminator="\n").writerow([text, ""])
    return line.getvalue().removesuffix(",\n")
