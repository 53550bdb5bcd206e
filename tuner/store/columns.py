"""Between the ledger's columns and Python's values."""

import json
import sqlite3
from functools import lru_cache
from typing import Any

import numpy as np

from tuner.core.budget import Budget
from tuner.core.fits import CURVE, at_counts
from tuner.core.metrics import Metric
from tuner.store.records import Design, Step, Study

STEP = (
    "position, steps.key, number, points, counts, curve, trees, steps.error, reused,"
    " engine, host, search_seconds, recorded"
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
    position, key, number, points, counts, curve, trees, error, reused, *rest = row
    listed, reached = listed_and_reached(counts, trees)
    scores = at_counts(np.frombuffer(curve or b"", CURVE), reached)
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


@lru_cache(maxsize=1024)
def listed_and_reached(counts: str, trees: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A step's tree counts, and those of them that it scored."""
    listed = tuple(json.loads(counts))
    return listed, tuple(count for count in listed if count <= trees)
