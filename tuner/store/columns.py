"""Between the ledger's columns and Python's values."""

import json
import sqlite3
from typing import Any

import numpy as np

from tuner.core.budget import Budget
from tuner.core.fits import CURVE, at_counts
from tuner.core.metrics import Metric
from tuner.store.records import Design, Step, Study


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
    counts = tuple(json.loads(row["counts"]))
    reached = tuple(count for count in counts if count <= row["trees"])
    return Step(
        points=tuple(json.loads(row["points"])),
        counts=counts,
        metric=metric,
        scores=at_counts(np.frombuffer(row["curve"] or b"", CURVE), reached),
        reused=bool(row["reused"]),
        **{
            name: row[name]
            for name in (
                "position",
                "key",
                "number",
                "trees",
                "error",
                "engine",
                "host",
                "search_seconds",
                "recorded",
            )
        },
    )
