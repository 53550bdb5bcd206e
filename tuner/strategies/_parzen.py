"""Optuna's TPE on one of our spaces."""

from collections.abc import Container, Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from tuner.space import Candidate, Space
from tuner.space.dimensions import Choices, Dimension

# A proposal's cost grows with the history, so past this size only the best and the latest trials stay.
MAX_HISTORY = 300
# TPE repeats discrete points. After so many tries it suggests nothing.
MAX_TRIES = 3


class Parzen:
    def __init__(self, space: Space, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        self._distributions = {name: _distribution(each) for name, each in space.coordinates.items()}
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
        self._running: dict[str, optuna.Trial] = {}

    def suggest(self, taken: Container[str]) -> Iterator[Candidate]:
        """TPE keeps away from a suggestion until it learns its result."""
        for _ in range(MAX_TRIES):
            trial = self._study.ask(self._distributions)
            candidate = self._decode(trial.params)
            if candidate.identity in taken:
                self._study.tell(trial, state=TrialState.FAIL)
            else:
                self._running[candidate.identity] = trial
                yield candidate

    def learn(self, candidate: Candidate, error: float) -> None:
        """In any order, and also of fits that it did not suggest."""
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
        self._study = optuna.create_study(sampler=self._study.sampler)
        self._study.add_trials(kept[number] for number in sorted(kept))
        self._running.clear()

    def _decode(self, params: dict[str, Any]) -> Candidate:
        return self._space.candidate_at(
            {
                name: each.values[params[name]] if isinstance(each, Choices) else each.at(params[name])
                for name, each in self._space.coordinates.items()
            }
        )

    def _encode(self, candidate: Candidate) -> dict[str, Any]:
        values = self._space.values_of(candidate)
        return {
            name: each.index(values[name]) if isinstance(each, Choices) else each.position(values[name])
            for name, each in self._space.coordinates.items()
        }


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Listed numbers become ranks, so that TPE knows which are neighbours."""
    if not isinstance(dimension, Choices):
        return FloatDistribution(0, 1)
    size = len(dimension.values)
    return IntDistribution(0, size - 1) if dimension.is_ordered else CategoricalDistribution(range(size))
