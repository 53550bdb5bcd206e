"""From `SearchCV`'s parameter `strategy` to one of our strategies."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from tuner.core.fits import Curve
from tuner.core.options import MAX_SEED
from tuner.errors import InputError
from tuner.search.cv.training import FIRST_FOLD, LOSS
from tuner.space import Candidate, Space
from tuner.strategies import Proposal, Strategy, get_strategy
from tuner.strategies.auto import Auto
from tuner.strategies.tpe import Tpe


def make_strategy(wanted: Any, space: Space, random_state: int | None) -> Strategy:
    seed = int(np.random.default_rng().integers(MAX_SEED) if random_state is None else random_state)
    if isinstance(wanted, str):
        kind = get_strategy(wanted)
        return (_FirstFoldAuto if kind is Auto else kind)(space, seed, LOSS)
    if not hasattr(wanted, "sample_independent"):
        raise InputError(f"strategy must be the name of one, or an Optuna sampler, not {wanted!r}.")
    strategy = Tpe(space, seed, LOSS)
    strategy.sampler = clone(wanted, safe=False)  # fitting may not change a parameter
    return strategy


class _FirstFoldAuto(Auto):
    """The first fold alone decides when a fit stops, so a bar is turned into what that fold scored there."""

    name = "auto"

    def __init__(self, space: Space, seed: int, metric: str) -> None:
        super().__init__(space, seed, metric)
        self._on_first_fold: dict[float, float] = {}

    def propose(self, candidate: Candidate) -> Proposal:
        proposal = super().propose(candidate)
        if stop := proposal.stop:
            return replace(proposal, stop=replace(stop, bar=self._on_first_fold.get(stop.bar, math.inf)))
        return proposal

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        if curve is not None:
            self._on_first_fold.update(curve[[LOSS, FIRST_FOLD]].tolist())
        super().tell(replace(proposal, stop=None), curve)  # it has no checkpoints to guess an outlook from
