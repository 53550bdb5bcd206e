"""The other tuners: their libraries' own searchers, pruners and schedulers, behind one ask and tell.

All train through our family code, so they get the exact engine and shared binning too. As for us, only the
tree counts that the space lists can score.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import optuna

from tuner.core.fits import Fit
from tuner.space import Space
from tuner.space.dimensions import Choices, Dimension

PATIENCE = 30


@dataclass(eq=False)
class Trial:
    fit: Fit
    trial_id: Any
    errors: dict[int, float] = field(default_factory=dict)
    seconds: float = 0
    pruned: bool = False

    @property
    def score(self) -> float:
        return min(self.errors.get(count, math.inf) for count in self.fit.counts)


class Peer(ABC):
    name: str

    def __init__(self, space: Space, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space, self.count = space, space.family.count_parameter
        self.dimensions = {**space.axes, self.count: Choices(space.counts)}

    @abstractmethod
    def ask(self) -> Trial | None:
        """None if it first needs a running trial's result."""

    def stops(self, trial: Trial, trees: int) -> bool:
        """Asked at each scored tree count."""
        return False

    @abstractmethod
    def tell(self, trial: Trial) -> None: ...

    def _trial(self, codes: dict[str, Any], trial_id: Any) -> Trial:
        """From ranks in lists and positions in ranges. Without a tree count, it runs to the largest."""
        point = {
            name: each.values[codes[name]] if isinstance(each, Choices) else each.at(codes[name])
            for name, each in self.dimensions.items()
            if name in codes
        }
        longest = point.pop(self.count, self.space.counts[-1])
        counts = tuple(count for count in self.space.counts if count <= longest)
        return Trial(Fit(self.space.family.effective(point), counts), trial_id)


def _distribution(dimension: Dimension, ranked: bool = True) -> optuna.distributions.BaseDistribution:
    if not isinstance(dimension, Choices):
        return optuna.distributions.FloatDistribution(0, 1)
    if ranked and dimension.is_ordered:
        return optuna.distributions.IntDistribution(0, len(dimension.values) - 1)
    return optuna.distributions.CategoricalDistribution(range(len(dimension.values)))


class CommonOptuna(Peer):
    """TPE with its defaults, lists as categories, and one score per fit."""

    name = "Optuna, common"

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        self._distributions = {name: _distribution(each, False) for name, each in self.dimensions.items()}

    def ask(self) -> Trial:
        asked = self._study.ask(self._distributions)
        fit = self._trial(asked.params, asked).fit
        return Trial(Fit(fit.params, fit.counts[-1:]), asked)

    def tell(self, trial: Trial) -> None:
        self._study.tell(trial.trial_id, trial.score)


class ExpertOptuna(Peer):
    """Multivariate TPE on ranks, tree counts read off one curve, early stopping and median pruning."""

    name = "Optuna, expert"
    pruner: optuna.pruners.BasePruner = optuna.pruners.MedianPruner()

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        self._study = optuna.create_study(sampler=sampler, pruner=self.pruner)
        self._distributions = {name: _distribution(each) for name, each in space.axes.items()}

    def ask(self) -> Trial:
        asked = self._study.ask(self._distributions)
        return self._trial(asked.params, asked)

    def stops(self, trial: Trial, trees: int) -> bool:
        if trees in trial.fit.counts[:-1]:
            trial.trial_id.report(trial.errors[trees], trees)
            trial.pruned = trial.trial_id.should_prune()
        stale = trees - min(trial.errors, key=trial.errors.__getitem__) >= PATIENCE
        return trial.pruned or (stale and trees >= trial.fit.counts[0])

    def tell(self, trial: Trial) -> None:
        if trial.pruned:
            self._study.tell(trial.trial_id, state=optuna.trial.TrialState.PRUNED)
        else:
            self._study.tell(trial.trial_id, trial.score)


class UnprunedOptuna(ExpertOptuna):
    """Pruning tends to cut the low learning rates, so the expert also runs without it."""

    name = "Optuna, expert, unpruned"
    pruner = optuna.pruners.NopPruner()


class Flaml(Peer):
    """CFO from the cheapest corner. It also gets every shorter tree count for nothing."""

    name = "FLAML CFO"

    def __init__(self, space: Space, seed: int) -> None:
        from flaml import CFO, tune

        super().__init__(space, seed)
        domains = {}
        for name, each in self.dimensions.items():
            if not isinstance(each, Choices):
                domains[name] = tune.uniform(0, 1)
            elif (size := len(each.values)) == 1:
                domains[name] = 0
            else:
                domains[name] = tune.randint(0, size) if each.is_ordered else tune.choice(list(range(size)))
        sizes = {self.count, "max_depth", "depth", "num_leaves"} & domains.keys()
        cheapest = {name: 0 for name in sizes if domains[name] != 0}
        self._cfo = CFO("error", "min", domains, cheapest, seed=seed, cost_attr="seconds")
        self._asked: dict[str, dict[str, Any]] = {}

    def ask(self) -> Trial | None:
        trial_id = str(len(self._asked))
        config = self._asked[trial_id] = self._cfo.suggest(trial_id)
        return config and self._trial(config, trial_id)

    def tell(self, trial: Trial) -> None:
        config = self._asked[trial.trial_id]
        result = {"error": trial.score, "seconds": trial.seconds, "config": config}
        result |= {f"config/{name}": value for name, value in config.items()}
        self._cfo.on_trial_result(trial.trial_id, result)
        self._cfo.on_trial_complete(trial.trial_id, result)


class RayTune(Peer):
    """ASHAScheduler with OptunaSearch. No Ray is started, which spares it about 10 s."""

    name = "Ray Tune ASHA"

    def __init__(self, space: Space, seed: int) -> None:
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        super().__init__(space, seed)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        distributions = {name: _distribution(each) for name, each in space.axes.items()}
        self._searcher = OptunaSearch(distributions, "error", "min", sampler=sampler)
        self._scheduler = ASHAScheduler(
            "trees", "error", "min", max_t=space.counts[-1], grace_period=space.counts[0], reduction_factor=2
        )
        self._asked = 0

    def ask(self) -> Trial:
        self._asked += 1
        trial = self._trial(self._searcher.suggest(str(self._asked)), str(self._asked))
        self._scheduler.on_trial_add(None, trial)
        return trial

    def stops(self, trial: Trial, trees: int) -> bool:
        if trees not in trial.fit.counts:
            return False
        return self._scheduler.on_trial_result(None, trial, {"trees": trees, "error": trial.score}) == "STOP"

    def tell(self, trial: Trial) -> None:
        self._searcher.on_trial_complete(trial.trial_id, {"error": trial.score})


PEERS: list[type[Peer]] = [CommonOptuna, ExpertOptuna, UnprunedOptuna, Flaml, RayTune]
