"""What the gradient-boosting families share, above all the reading of a user's own estimator."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tuner.core.fits import Params, Rows
from tuner.families._base import Family, ImpossiblePairing
from tuner.families._kinds import Kind, read_signs

# These change only what a library prints or writes.
_REPORTING = {
    *("verbose", "verbosity", "silent", "logging_level", "allow_writing_files", "train_dir"),
    *("importance_type", "metric", "eval_metric", "custom_metric", "metric_period"),
}


class Booster(Family):
    is_boosted = True
    takes_weights = True
    predicts_in_blocks = True

    # What a user's estimator may have beside `parameters`. Each leaves a shorter run the start of a longer
    # one, makes no inert parameter act, and is part of `binning` if prepared data depends on it.
    fixed_parameters: ClassVar[Mapping[str, Kind]] = {}
    # Names that a space accepts, but that the library's estimator ignores or overrides.
    ignored_aliases: ClassVar[frozenset[str]] = frozenset()
    # The seed's parameter, with the value that trains as an unseeded estimator does.
    unseeded: ClassVar[Params] = {"random_state": 0}
    # What the library wants its monotone constraints in.
    signs_type: ClassVar[type] = list

    def params_of(self, estimator: Any) -> Params | None:
        """The parameters for which `estimator` gives this very model, with its tree count and seed.

        None if sharing its fits is not known to be exact, or if the library would refuse it.
        """
        if isinstance(getattr(estimator, "random_state", None), np.random.RandomState | np.random.Generator):
            return None  # each fit would draw its own seed
        kinds = {**self.parameters, **self.fixed_parameters}
        params: Params = {}
        for written, value in _changed_from_defaults(estimator).items():
            if written in _REPORTING:
                continue
            name = self.aliases.get(written, written)
            if written in self.ignored_aliases or name in params:
                return None
            if name not in kinds or not kinds[name].accepts(value):
                return None
            params[name] = kinds[name].canonical(value)
        try:
            if any(each.is_refused for each in self.inert(params)):
                return None
        except ImpossiblePairing:
            return None
        return self.counted(self.default_count) | self.unseeded | params

    def applicable(self, params: Params) -> Params:
        """Without those that belong to another alternative, and that the library would therefore refuse."""
        refused = {each.name for each in self.inert(params) if each.is_refused}
        return {name: value for name, value in params.items() if name not in refused}

    def with_signs(self, params: Params, rows: Rows | None = None) -> dict[str, Any]:
        """With monotone constraints as the library takes them. Without `rows`, named ones stay a dict."""
        if "monotone_constraints" not in params:
            return dict(params)
        signs = read_signs(str(params["monotone_constraints"]))
        return {**params, "monotone_constraints": self._for_library(signs, rows)}

    def fitted(self, estimator: Any, rows: Rows) -> Any:
        signs = estimator.get_params().get("monotone_constraints")
        if isinstance(signs, dict):
            estimator.set_params(monotone_constraints=self._for_library(signs, rows))
        return super().fitted(estimator, rows)

    def _for_library(self, signs: list[int] | dict[str, int], rows: Rows | None) -> Any:
        if isinstance(signs, list):
            return self.signs_type(signs)
        if rows is None:
            return signs
        columns = list(getattr(rows.x_train, "columns", rows.inputs))
        if unknown := signs.keys() - columns:
            raise ValueError(f"monotone_constraints names {min(unknown)}, which is not an input")
        return self.signs_type(signs.get(name, 0) for name in columns)


def _changed_from_defaults(estimator: Any) -> dict[str, Any]:
    regressor: type = type(estimator)
    defaults = _defaults(regressor)
    given = {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}
    # By their text, which tells 1 from 1.0 and finds NaN equal to itself.
    return {name: value for name, value in given.items() if repr(value) != repr(defaults.get(name))}


@cache
def _defaults(regressor: Any) -> dict[str, Any]:
    return regressor().get_params()


def _plain(value: Any) -> Any:
    """Grids are often made with numpy, whose numbers are not Python's."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return value
