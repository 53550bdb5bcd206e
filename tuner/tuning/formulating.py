"""The first stage of a search on the set `auto`: try formulations with one quick setting of the model."""

import math
from dataclasses import dataclass
from typing import Any

from tuner.data.formulations import MERGED, Candidates, Formulation
from tuner.search.engine import ScoreViews

# A change must lower the error by this share. Less is about what another seed would do.
WORTHWHILE = 0.001


@dataclass(frozen=True)
class Sweep:
    chosen: Formulation
    # Each formulation that was scored: `change` in words, `formulation`, and its validation `error`.
    tried: list[dict[str, Any]]


def sweep(candidates: Candidates, score: ScoreViews) -> Sweep:
    """The start, each single change to it, and then all the worthwhile changes together."""
    start = Formulation.start(candidates)
    changes = {start: "start"} | {each: change for change, each in start.neighbours(candidates)}
    errors = dict(zip(changes, score([each.name for each in changes]), strict=True))
    better = sorted(
        (each for each in changes if errors[each] < errors[start] * (1 - WORTHWHILE)), key=errors.__getitem__
    )
    if (merged := start.merged(better)) not in changes:
        changes[merged] = MERGED
        (errors[merged],) = score([merged.name])
    tried = [
        {"change": change, "formulation": each.name, "error": errors[each]}
        for each, change in changes.items()
        if math.isfinite(errors[each])
    ]
    return Sweep(min([*better[:1], merged], key=errors.__getitem__), tried)
