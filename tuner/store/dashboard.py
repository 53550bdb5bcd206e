"""Show a study in optuna-dashboard, on loopback. Optuna's state is rebuilt from the ledger, in memory."""

import socket
import warnings
from datetime import datetime
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from tuner.core.formulations import FORMULATION
from tuner.core.metrics import percent
from tuner.errors import TunerError
from tuner.store.mirror.ui import HOST
from tuner.store.records import Design, Step, Study

# Whatever the page asks for, the browser stays on our own address.
_OWN_ADDRESS_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def optuna_storage(study: Study, steps: list[Step]) -> optuna.storages.BaseStorage:
    """A trial per fit, at its best tree count, with the other counts as intermediate values."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    design, storage = study.design, optuna.storages.InMemoryStorage()
    shown = optuna.create_study(storage=storage, study_name=study.title, direction="minimize")
    shown.set_user_attr("task", design.task)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        shown.set_metric_names([f"val_n{design.metric}"])
    steps = sorted(steps, key=lambda step: step.number)
    settings = [step.best_params(design) if len(step.scores) else step.points[0] for step in steps]
    distributions = {
        name: _distribution(written, [each[name] for each in settings if name in each])
        for name, written in design.space["parameters"].items()
    }
    if formulations := [each[FORMULATION] for each in settings if FORMULATION in each]:
        distributions[FORMULATION] = _distribution({"values": formulations}, [])
    for step, params in zip(steps, settings, strict=True):
        shown.add_trial(_trial(design, step, params, {name: distributions[name] for name in params}))
    return storage


def _distribution(written: dict[str, Any], tried: list[Any]) -> BaseDistribution:
    values = [*(written.get("values") or (written["min"], written["max"])), *tried]
    kinds = {type(value) for value in values}
    if not kinds <= {int, float}:
        return CategoricalDistribution(list(dict.fromkeys(values)))
    numeric = IntDistribution if kinds == {int} else FloatDistribution
    return numeric(min(values), max(values), log="log" in written.get("distribution", ""))


def _trial(
    design: Design, step: Step, params: dict[str, Any], distributions: dict[str, BaseDistribution]
) -> FrozenTrial:
    curve = {int(row["trees"]): percent(row[design.metric], design.normaliser) for row in step.scores}
    trial = optuna.create_trial(
        state=TrialState.COMPLETE if curve else TrialState.FAIL,
        value=min(curve.values(), default=None),
        params=params,
        distributions=distributions,
        intermediate_values=curve,
        user_attrs={"fit": step.number, "reused": step.reused, "host": step.host, "error": step.error},
    )
    trial.datetime_start = datetime.fromtimestamp(step.recorded - step.seconds)
    trial.datetime_complete = datetime.fromtimestamp(step.recorded)
    return trial


def dashboard_app(storage: optuna.storages.BaseStorage) -> Any:
    try:
        import optuna_dashboard
    except ImportError as error:
        raise TunerError("optuna-dashboard is not installed. Install tuner's 'dashboard' extra.") from error
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from uvicorn.middleware.wsgi import WSGIMiddleware  # type: ignore[attr-defined]

    # Other host names are refused, or any web page could point its own at this port and read the study.
    app: Any = WSGIMiddleware(optuna_dashboard.wsgi(storage))
    return TrustedHostMiddleware(app, [HOST, "localhost"])


def serve(app: Any, listener: socket.socket) -> None:
    import uvicorn

    headers = [("Content-Security-Policy", _OWN_ADDRESS_ONLY)]
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", headers=headers)).run([listener])
