"""Between the ledger's columns and Python's values."""

import json
import sqlite3
from functools import lru_cache
from typing import Any

import numpy as np

from tuner.core.budget import Budget
from tuner.core.fits import CURVE, Curve, Outcome, at_counts, curve_type
from tuner.core.metrics import Metric
from tuner.store.records import Design, Step, Study

STEP = (
    "position, steps.key, number, points, counts, coalesce(pooled, curve), scores, trees, steps.error,"
    " reused, engine, host, search_seconds, recorded"
)


def bound(values: dict[str, Any]) -> list[Any]:
    return [json.dumps(each) if isinstance(each, dict | list | tuple) else each for each in values.values()]


def as_study(row: sqlite3.Row) -> Study:
    decoded = {
        "design": Design(**json.loads(row["design"])),
        "provenance": json.loads(row["provenance"]),
        "budget": Budget(**json.loads(row["budget"])),
        "repeatable": bool(row["repeatable"]),
    }
    return Study(**(dict(row) | decoded))


def as_step(row: sqlite3.Row, metric: Metric) -> Step:
    """Of a row with the columns in STEP. They are taken by place, which is quicker for a large study."""
    position, key, number, points, counts, curve, added, trees, error, reused, *rest = row
    listed, reached = listed_and_reached(counts, trees)
    scores = at_counts(np.frombuffer(curve or b"", _stored_type(added)), reached)
    return Step(
        position,
        key,
        number,
        tuple(json.loads(points)),
        listed,
        scores,
        metric,
        trees,
        error,
        bool(reused),
        *rest,
    )


def as_outcome(row: sqlite3.Row) -> Outcome:
    """Of a row of `fits`, joined with `curves`."""
    curve: Curve = np.frombuffer(row["pooled"] or row["curve"], _stored_type(row["scores"]))
    folds = row["folds"] and np.frombuffer(row["folds"], curve.dtype).reshape(-1, len(curve))
    return Outcome(curve, row["engine"], row["host"], row["error"], folds)


@lru_cache
def _stored_type(added: str | None) -> np.dtype[np.void]:
    return curve_type(json.loads(added)) if added else CURVE


@lru_cache(maxsize=1024)
def listed_and_reached(counts: str, trees: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A step's tree counts, and those of them that it scored."""
    listed = tuple(json.loads(counts))
    return listed, tuple(count for count in listed if count <= trees)
