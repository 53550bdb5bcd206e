"""The keys under which a study's fits are stored and found."""

from tuner.core.fits import VIEW, Params, Rows, own_params
from tuner.core.problem import Problem, View
from tuner.families import Family
from tuner.space import Space
from tuner.store.records import Design, Step


class FitKeys:
    """A family can revise single fits. Those get new keys, so what was stored for them is never found."""

    def __init__(self, design: Design, problem: Problem, space: Space) -> None:
        self._design, self._problem, self._space = design, problem, space
        self._folds: dict[View, list[Rows]] = {}

    def of(self, params: Params) -> str:
        family = self._space.family
        if type(family).fit_revision is Family.fit_revision:  # which spares a copy of the rows
            return self._design.fit_key(params)
        folds = self._folds_in(self._problem.view(params))
        revision = max(family.fit_revision(own_params(params), rows) for rows in folds)
        return self._design.fit_key(params | {"revision": revision} if revision else params)

    def is_outdated(self, step: Step) -> bool:
        """Whether the step's fit has been revised since it was recorded."""
        point = step.points[0]
        params = self._space.recorded(point, step.counts).params
        if VIEW in point:
            params = params | {VIEW: point[VIEW]}
        return step.key != self.of(params)

    def _folds_in(self, view: View) -> list[Rows]:
        """A view's rows are a copy, so only the latest are kept."""
        if view not in self._folds:
            self._folds = {view: [self._problem.rows(fold, view) for fold in self._problem.folds]}
        return self._folds[view]
