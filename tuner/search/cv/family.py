"""A user's estimator as a family, so that spaces, strategies and the ledger can work with it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from tuner.core.fits import Matrix, Params, Value, identity
from tuner.core.metrics import Vector
from tuner.families import Booster, Family, booster_of
from tuner.space.dimensions import Dimension

# In a list of grids, the value of a parameter that a grid leaves as the estimator has it.
UNSET = "(unset)"
# Tells apart the fits of one point, where a default changes with the tree count. No estimator gets it.
RUN = "(run)"


@dataclass(frozen=True)
class Shared:
    """How a booster's family trains a combination in the estimator's place."""

    booster: Booster
    params: Params  # effective, and without the tree count
    trees: int
    preprocessing: Params  # those of the combination that are for a pipeline's earlier steps
    implied: list[str]  # those of `params` that the booster has filled in, perhaps by the tree count

    @property
    def identity(self) -> str:
        """Equal for combinations that one fit answers."""
        return identity(self.booster.name, self.params, self.preprocessing, self.implied)


class EstimatorFamily(Family):
    """Its parameters have the user's names. A value that is an object is known by a label."""

    distributions = ("scikit-learn",)
    parameters = {}
    default_count = 1
    # Other families fix these for their class. Here they depend on the space.
    count_parameter: str | None = None  # type: ignore[misc]
    is_boosted: bool = False  # type: ignore[misc]
    starts: tuple[Params, ...] = ({},)  # type: ignore[misc]

    def __init__(self, template: Any, may_share: bool = False) -> None:
        self.template = template
        self.objects: dict[tuple[str, str], Any] = {}
        self._is_prefix: dict[str, bool] = {}
        self.may_share = may_share  # not where scoring or fitting needs the estimator itself

    # Values and their labels

    def label(self, name: str, value: Any) -> Value:
        """What stands for a value in the ledger, which holds only numbers and text."""
        plain = value.item() if isinstance(value, np.generic) else value
        is_json = plain is None or (type(plain) in (bool, int, float, str) and plain == plain)
        if is_json and type(value) is not np.float32:  # as a Python float that would have other digits
            return plain
        text = label = re.sub(r" at 0x\w+|\n *", "", repr(value))
        number = 1
        while self.objects.setdefault((name, label), value) is not value:
            number += 1
            label = f"{text} ({number})"
        return label

    def values(self, params: Params) -> dict[str, Any]:
        """What `set_params` takes."""
        return {
            name: self.objects.get((name, label), label) if isinstance(label, str) else label
            for name, label in params.items()
            if label != UNSET and name != RUN
        }

    def estimator(self, params: Params, seed: int = 0) -> Any:
        """As the user made it: with its own seed and threads."""
        return clone(self.template).set_params(**clone(self.values(params), safe=False))

    # Sharing

    @cached_property
    def boosters(self) -> list[Booster]:
        """Of the estimator, and of any that a grid puts into its pipeline."""
        found = (booster_of(last_step(each)) for each in (self.template, *self.objects.values()))
        return list(dict.fromkeys(filter(None, found)))

    def count_among(self, names: Iterable[str]) -> str | None:
        """The first of these parameters that is a booster's tree count."""
        for name in names:
            if any(_own_name(each, name) == each.count_parameter for each in self.boosters):
                return name
        return None

    def shared(self, combination: Params) -> Shared | None:
        """None unless a longer fit of the booster's family is known to begin with this very model."""
        if not (self.may_share and self.boosters):
            return None
        try:
            estimator = self.estimator(combination)
        except (ValueError, TypeError):
            return None  # fitting it on its own raises this again, as GridSearchCV would
        booster = booster_of(last_step(estimator))
        params = booster and booster.params_of(last_step(estimator))
        if not (booster and params):
            return None
        given, params = params, booster.effective(params)
        trees: Any = params.pop(str(booster.count_parameter))
        if not booster.is_prefix(params):
            return None
        own = prefix_of(estimator)
        earlier = {name: value for name, value in combination.items() if not name.startswith((own, RUN))}
        return Shared(booster, params, trees, earlier, sorted(params.keys() - given.keys()))

    def has_own_count(self, params: Params) -> bool:
        """Whether a fit with these parameters is one combination, and not one for each of its tree counts."""
        return self.count_parameter is None or self.count_parameter in params

    def shared_along(self, point: Params, counts: tuple[int, ...]) -> Shared | None:
        """The one fit that answers a point at all these counts, if there is one."""
        if self.has_own_count(point):
            return self.shared(point)
        first, last = (self.shared(point | self.counted(count)) for count in (counts[0], counts[-1]))
        is_one_fit = first and last and first.identity == last.identity and last.trees == counts[-1]
        return last if is_one_fit else None

    # What spaces and strategies ask

    def settle(self, counts: tuple[int, ...], dimensions: Mapping[str, Dimension]) -> None:
        """For a space with these tree counts and dimensions, take over what its booster knows."""
        self._counts = counts
        if len(self.boosters) == 1:
            (booster,) = self.boosters
            ours = {_own_name(booster, name): name for name in dimensions}
            rate = dimensions.get("learning_rate")
            has_rates = rate is None or all(type(each) in (int, float) and each for each in rate.extremes)
            self.is_boosted = has_rates and self.count_parameter is not None
            self.starts = tuple(
                {ours[name]: value for name, value in start.items() if name in ours}
                for start in booster.starts
            )

    @property
    def name(self) -> str:
        booster = booster_of(last_step(self.template))
        return booster.name if booster else type(last_step(self.template)).__name__

    @cached_property
    def version(self) -> str:
        return "; ".join(
            [f"SearchCV on scikit-learn {sklearn.__version__}", *(b.version for b in self.boosters)]
        )

    def is_prefix(self, params: Mapping[str, Any]) -> bool:
        """Strategies ask often, and numbers seldom matter. A worker checks each fit that it gets."""
        choices = identity({name: value for name, value in params.items() if type(value) not in (int, float)})
        if choices not in self._is_prefix:
            # One number that the library refuses must not speak for all the others.
            valid = {name: value for name, value in params.items() if not self._is_refused(name, value)}
            self._is_prefix[choices] = bool(self.shared_along(valid, self._counts))
        return self.count_parameter is None or self._is_prefix[choices]

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        if len(self.boosters) != 1:
            return 1
        (booster,) = self.boosters
        valid = {name: value for name, value in params.items() if not self._is_refused(name, value)}
        own = {_own_name(booster, name): value for name, value in valid.items()}
        return booster.tree_cost({name: own[name] for name in own.keys() & booster.parameters})

    def _is_refused(self, name: str, label: Value) -> bool:
        kinds = (each.parameters.get(_own_name(each, name)) for each in self.boosters)
        value = self.values({name: label}).get(name)
        return any(kind and not kind.accepts(value) for kind in kinds)

    def train(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Its boosters' families train its shared fits, and the estimator the others.")

    def save(self, estimator: Any, path: Path) -> None:
        raise TypeError("A user's estimator is saved by its user.")

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        raise TypeError("A user's estimator is loaded by its user.")


def last_step(estimator: Any) -> Any:
    """Of a pipeline, or else the estimator itself. A subclass of Pipeline may treat its steps differently."""
    return estimator.steps[-1][1] if type(estimator) is Pipeline and estimator.steps else estimator


def prefix_of(estimator: Any) -> str:
    """What the names of its last step's parameters begin with."""
    return f"{estimator.steps[-1][0]}__" if type(estimator) is Pipeline else ""


def _own_name(booster: Booster, name: str) -> str:
    written = name.rpartition("__")[2]
    return booster.aliases.get(written, written)
