"""Show studies in optuna-dashboard. Optuna's state is rebuilt from the ledger, in memory."""

import json
import re
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from werkzeug import Request, Response

from tuner.core.metrics import percent
from tuner.data.formulations import FORMULATION
from tuner.errors import TunerError
from tuner.store.ledger import Ledger
from tuner.store.records import Design, Step, Study
from tuner.tracking.runs import ranking_metrics

NOTE = "dashboard:"  # how optuna-dashboard's keys begin, and so the names of the facts that keep them
_TRIAL_OF_NOTE = re.compile(rf"(?<=^{NOTE})\w+(?=:note)")


class _Trial(FrozenTrial):
    def __deepcopy__(self, memo: object) -> Self:
        """Only the storage keeps it, and copying would take most of the time to start."""
        return self


class LedgerStorage(optuna.storages.InMemoryStorage):
    """A trial per fit, at its best tree count, with the other counts as intermediate values.

    The dashboard keeps notes as attributes of a study, with a trial's id in their keys. Ids change as studies
    grow, so the ledger has the fit's key in that place.
    """

    def __init__(self, ledger: Ledger, studies: list[Study]) -> None:
        super().__init__()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._store: Path = ledger.store
        self._ledger_ids = [study.id for study in studies]
        self._fit_keys: dict[str, str] = {}  # by trial id
        for number, study in enumerate(studies):
            shown = optuna.create_study(storage=self, study_name=study.title, direction="minimize")
            shown.set_user_attr("task", study.design.task)
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                shown.set_metric_names([ranking_metrics(study.design)[0]])
            steps = sorted(ledger.steps(study.id), key=lambda step: step.number)
            ids = {
                step.key: str(self.create_new_trial(number, trial))
                for step, trial in zip(steps, _trials(study.design, steps), strict=True)
            }
            self._fit_keys |= {trial: key for key, trial in ids.items()}
            for name, fact in ledger.facts(study.id).items():
                if name.startswith(NOTE):
                    super().set_study_system_attr(number, _renamed(name, ids), fact["value"])

    def set_study_system_attr(self, study_id: int, key: str, value: Any) -> None:
        if key.startswith(NOTE):
            with Ledger(self._store) as ledger:
                ledger.set_fact(self._ledger_ids[study_id], _renamed(key, self._fit_keys), {"value": value})
        super().set_study_system_attr(study_id, key, value)


def _renamed(key: str, names: dict[str, str]) -> str:
    return _TRIAL_OF_NOTE.sub(lambda trial: names[trial[0]], key)


def _trials(design: Design, steps: list[Step]) -> list[FrozenTrial]:
    """A parameter that never varied is only an attribute: the dashboard would give it an importance."""
    settings = [step.best_params(design) if len(step.scores) else step.points[0] for step in steps]
    written = dict(design.space["parameters"])
    written[FORMULATION] = {
        "values": [setting[FORMULATION] for setting in settings if FORMULATION in setting]
    }
    distributions = {}
    for name, dimension in written.items():
        tried = [setting[name] for setting in settings if name in setting]
        if any(value != tried[0] for value in tried):
            distributions[name] = _distribution(dimension, tried)
    return [
        _trial(design, step, setting, distributions) for step, setting in zip(steps, settings, strict=True)
    ]


def _distribution(written: dict[str, Any], tried: list[Any]) -> BaseDistribution:
    values = [*(written.get("values") or (written["min"], written["max"])), *tried]
    kinds = {type(value) for value in values}
    if not kinds <= {int, float}:
        return CategoricalDistribution(list(dict.fromkeys(values)))
    numeric = IntDistribution if kinds == {int} else FloatDistribution
    return numeric(min(values), max(values), log="log" in written.get("distribution", ""))


def _trial(
    design: Design, step: Step, setting: dict[str, Any], distributions: dict[str, BaseDistribution]
) -> FrozenTrial:
    errors = zip(step.scores["trees"].tolist(), step.scores[design.metric].tolist(), strict=True)
    curve = {trees: percent(error, design.normaliser) for trees, error in errors}
    params = {name: value for name, value in setting.items() if name in distributions}
    constants = {name: value for name, value in setting.items() if name not in distributions}
    about = {"fit": step.number, "reused": step.reused, "host": step.host, "error": step.error}
    return _Trial(
        number=-1,  # this and the id are the storage's to give
        trial_id=-1,
        state=TrialState.COMPLETE if curve else TrialState.FAIL,
        value=min(curve.values(), default=None),
        datetime_start=datetime.fromtimestamp(step.recorded - step.seconds),
        datetime_complete=datetime.fromtimestamp(step.recorded),
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=curve,
        user_attrs=about | constants,
        system_attrs={},
    )


def dashboard_app(ledger: Ledger, studies: list[Study]) -> Any:
    try:
        import optuna_dashboard
    except ImportError as error:
        raise TunerError("optuna-dashboard is not installed. Install tuner's 'dashboard' extra.") from error
    dashboard = optuna_dashboard.wsgi(LedgerStorage(ledger, studies))

    @Request.application
    def only_notes_change(request: Request) -> Response:
        if request.method in ("GET", "HEAD") or request.path.endswith("/note"):
            return Response.from_app(dashboard, request.environ)
        reason = "This page shows tuner's ledger, so only notes can be changed here."
        return Response(json.dumps({"reason": reason}), 403, mimetype="application/json")

    return only_notes_change
