"""Optuna's tree-structured Parzen estimator."""

from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from tuner.core.fits import Curve, Params
from tuner.core.metrics import Metric
from tuner.space import Candidate, Space
from tuner.space.dimensions import Choices, Dimension
from tuner.strategies._base import Proposal, Strategy

# A proposal's cost grows with the history, so past this size only the best and the latest trials stay.
MAX_HISTORY = 300
# TPE repeats discrete points. After so many tries the proposal is drawn at random.
MAX_TRIES = 3


class Tpe(Strategy):
    learns = True

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        super().__init__(space, seed, metric)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._dimensions = dict(space.axes)
        if space.family.count_parameter and not space.shares_counts:
            self._dimensions[space.family.count_parameter] = Choices(space.counts)
        self._distributions = {name: _distribution(each) for name, each in self._dimensions.items()}
        self._sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
        self._study = optuna.create_study(sampler=self._sampler)
        self._running: dict[str, optuna.Trial] = {}

    def ask(self) -> Proposal | None:
        for _ in range(MAX_TRIES):
            trial = self._study.ask(self._distributions)
            candidate = self._decode(trial.params)
            if self._claim(candidate):
                self._running[candidate.identity] = trial
                return Proposal(candidate)
            self._study.tell(trial, state=TrialState.FAIL)
        drawn = self._draw()
        return Proposal(drawn) if drawn else None

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        candidate = proposal.candidate
        error = self._error(proposal, curve)
        if trial := self._running.pop(candidate.identity, None):
            self._study.tell(trial, error)
        else:
            params = self._encode(candidate)
            self._study.add_trial(
                optuna.create_trial(params=params, distributions=self._distributions, value=error)
            )
        if len(self._study.get_trials(deepcopy=False)) > MAX_HISTORY:
            self._forget()

    def _forget(self) -> None:
        done = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        best = sorted(done, key=lambda trial: trial.values)[: MAX_HISTORY // 4]
        kept = {trial.number: trial for trial in best + done[-MAX_HISTORY // 4 :]}
        self._study = optuna.create_study(sampler=self._sampler)
        self._study.add_trials(kept[number] for number in sorted(kept))
        self._running.clear()

    def _decode(self, params: dict[str, Any]) -> Candidate:
        return self._candidate_at(
            {
                name: each.values[params[name]] if isinstance(each, Choices) else each.at(params[name])
                for name, each in self._dimensions.items()
            }
        )

    def _candidate_at(self, point: dict[str, Any]) -> Candidate:
        count = point.pop(self.space.family.count_parameter or "", self.space.counts[-1])
        return self.space.candidate(point, count)

    def _point(self, candidate: Candidate) -> Params:
        return candidate.points[0] | self.space.family.counted(candidate.counts[-1])

    def _encode(self, candidate: Candidate) -> dict[str, Any]:
        point = self._point(candidate)
        return {
            name: each.index(point[name]) if isinstance(each, Choices) else each.position(point[name])
            for name, each in self._dimensions.items()
        }


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Listed numbers become ranks, so that TPE knows which are neighbours."""
    if not isinstance(dimension, Choices):
        return FloatDistribution(0, 1)
    size = len(dimension.values)
    return IntDistribution(0, size - 1) if dimension.is_ordered else CategoricalDistribution(range(size))


PLUGIN = Tpe
