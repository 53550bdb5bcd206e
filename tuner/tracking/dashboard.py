"""Show a study in optuna-dashboard, on loopback. Optuna's state is rebuilt from the ledger, in memory."""

import logging
import socket
import warnings
from datetime import datetime
from socketserver import BaseServer
from typing import Any, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from werkzeug import Request, Response
from werkzeug.exceptions import SecurityError
from werkzeug.sansio.utils import host_is_trusted
from werkzeug.serving import make_server

from tuner.core.formulations import FORMULATION
from tuner.core.metrics import percent
from tuner.errors import TunerError
from tuner.store.records import Design, Step, Study
from tuner.tracking.loopback import HOST

# Whatever the page asks for, the browser stays on our own address.
_OWN_ADDRESS_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


class _Trial(FrozenTrial):
    def __deepcopy__(self, memo: object) -> Self:
        """Only the storage keeps it, and copying would take most of the time to start."""
        return self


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
        trial = _trial(design, step, params, {name: distributions[name] for name in params})
        storage.create_new_trial(0, trial)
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
    errors = zip(step.scores["trees"].tolist(), step.scores[design.metric].tolist(), strict=True)
    curve = {trees: percent(error, design.normaliser) for trees, error in errors}
    return _Trial(
        number=-1,  # this and the id are the storage's to give
        trial_id=-1,
        state=TrialState.COMPLETE if curve else TrialState.FAIL,
        value=min(curve.values(), default=None),
        datetime_start=datetime.fromtimestamp(step.recorded - step.seconds),
        datetime_complete=datetime.fromtimestamp(step.recorded),
        params=params,
        distributions=distributions,
        intermediate_values=curve,
        user_attrs={"fit": step.number, "reused": step.reused, "host": step.host, "error": step.error},
        system_attrs={},
    )


def dashboard_app(study: Study, steps: list[Step]) -> Any:
    try:
        import optuna_dashboard
    except ImportError as error:
        raise TunerError("optuna-dashboard is not installed. Install tuner's 'dashboard' extra.") from error
    dashboard = optuna_dashboard.wsgi(optuna_storage(study, steps))

    @Request.application
    def guarded(request: Request) -> Response:
        # Or any web page could point its own host name at this port and read the study.
        if not host_is_trusted(request.host, [HOST, "localhost"]):
            raise SecurityError
        response = Response.from_app(dashboard, request.environ)
        response.headers["Content-Security-Policy"] = _OWN_ADDRESS_ONLY
        return response

    return guarded


def serve(app: Any, listener: socket.socket) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with make_server(HOST, 0, app, threaded=True, fd=listener.fileno()) as server:
        BaseServer.serve_forever(server)  # werkzeug's own would hide Ctrl-C from the exit status
