"""An Optuna sampler, by default TPE, on one of our spaces."""

from collections.abc import Container, Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import TrialState

from tuner.core.fits import Value
from tuner.space import Candidate, Space
from tuner.space.dimensions import Choices, Dimension

# A proposal's cost grows with the history, so past this size only the best and the latest trials stay.
MAX_HISTORY = 300
# TPE repeats discrete points. After so many tries it suggests nothing.
MAX_TRIES = 3


class Sampling:
    """A user's sampler may name values, so it gets them as they are. Our own TPE gets ranks and positions."""

    def __init__(self, space: Space, seed: int, sampler: BaseSampler | None = None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._is_ours = space, sampler is None
        distribution = _ranked if self._is_ours else _as_given
        self._distributions = {name: distribution(each) for name, each in space.coordinates.items()}
        self._study = optuna.create_study(sampler=sampler or TPESampler(seed=seed, multivariate=True))
        # A sampler that has run out asks to stop, which Optuna allows only inside its own loop.
        self._study.stop = lambda: None  # type: ignore[method-assign]
        self._running: dict[str, optuna.Trial] = {}

    def suggest(self, taken: Container[str]) -> Iterator[Candidate]:
        """The sampler keeps away from a suggestion until it learns its result."""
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
        if self._is_ours and len(self._study.get_trials(deepcopy=False)) > MAX_HISTORY:
            self._forget()

    def _forget(self) -> None:
        done = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        best = sorted(done, key=lambda trial: trial.values)[: MAX_HISTORY // 4]
        kept = {trial.number: trial for trial in best + done[-MAX_HISTORY // 4 :]}
        self._study = optuna.create_study(sampler=self._study.sampler)
        self._study.add_trials(kept[number] for number in sorted(kept))
        self._running.clear()

    def _decode(self, params: dict[str, Any]) -> Candidate:
        def value(dimension: Dimension, drawn: Any) -> Value:
            if not self._is_ours:
                return dimension.at(dimension.position(drawn))
            return dimension.values[drawn] if isinstance(dimension, Choices) else dimension.at(drawn)

        coordinates = self._space.coordinates.items()
        return self._space.candidate_at({name: value(each, params[name]) for name, each in coordinates})

    def _encode(self, candidate: Candidate) -> dict[str, Any]:
        def drawn(dimension: Dimension, value: Value) -> Any:
            if not self._is_ours:
                return value
            return dimension.index(value) if isinstance(dimension, Choices) else dimension.position(value)

        values = self._space.values_of(candidate)
        return {name: drawn(each, values[name]) for name, each in self._space.coordinates.items()}


def _as_given(dimension: Dimension) -> BaseDistribution:
    if not isinstance(dimension, Choices):
        return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
    values: Any = dimension.values
    if all(type(each) is int for each in values) and len(values) == max(values) - min(values) + 1:
        return IntDistribution(min(values), max(values))
    return CategoricalDistribution(values)


def _ranked(dimension: Dimension) -> BaseDistribution:
    """Listed numbers become ranks, so that TPE knows which are neighbours."""
    if not isinstance(dimension, Choices):
        return FloatDistribution(0, 1)
    size = len(dimension.values)
    return IntDistribution(0, size - 1) if dimension.is_ordered else CategoricalDistribution(range(size))
