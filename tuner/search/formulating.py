"""The first stage of a search on the set `auto`: try formulations with one quick setting of the model."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tuner.core.fits import Curve
from tuner.core.formulations import MERGED, Candidates, Formulation
from tuner.core.metrics import Metric
from tuner.search.books import Books
from tuner.search.loop import Search
from tuner.space import Space
from tuner.strategies import Proposal, Strategy
from tuner.workers import Workers

# A change must lower the error by this share. Less is about what another seed would do.
WORTHWHILE = 0.001


@dataclass(frozen=True)
class Sweep:
    chosen: Formulation
    # Each formulation that was scored: `change` in words, `formulation`, and its validation `error`.
    tried: list[dict[str, Any]]


class _Listed(Strategy):
    """One setting of the model, on each formulation in turn."""

    bar = math.inf

    def __init__(self, space: Space, metric: Metric, names: Sequence[str]) -> None:
        super().__init__(space, 0, metric)
        self._waiting = deque(names)
        self._setting = space.nearest(space.family.starts[0] | space.family.quick_settings)
        self.errors: dict[str | None, float] = {}

    def ask(self) -> Proposal | None:
        if not self._waiting:
            return None
        return replace(self.propose(self._setting), formulation=self._waiting.popleft())

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        self.errors[proposal.formulation] = proposal.error(curve)


def sweep(candidates: Candidates, space: Space, metric: Metric, books: Books, workers: Workers) -> Sweep:
    """The start, each single change to it, and then all the worthwhile changes together."""
    errors: dict[Formulation, float] = {}

    def score(formulations: Sequence[Formulation]) -> None:
        listed = _Listed(space, metric, [each.name for each in formulations])
        search = Search(listed, len(formulations) + 1, books, workers)
        search.run()
        search.tell_the_rest()
        errors.update({each: listed.errors.get(each.name, math.inf) for each in formulations})

    start = Formulation.start(candidates)
    changes = {start: "start"} | {each: change for change, each in start.neighbours(candidates)}
    score(list(changes))
    better = sorted(
        (each for each in changes if errors[each] < errors[start] * (1 - WORTHWHILE)), key=errors.__getitem__
    )
    if (merged := start.merged(better)) not in changes:
        changes[merged] = MERGED
        score([merged])
    tried = [
        {"change": change, "formulation": each.name, "error": errors[each]}
        for each, change in changes.items()
        if math.isfinite(errors[each])
    ]
    return Sweep(min([*better[:1], merged], key=errors.__getitem__), tried)
