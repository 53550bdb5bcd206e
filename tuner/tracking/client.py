"""The few things that the mirror asks of MLflow's public client."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tuner.store.ledger import Ledger
from tuner.store.records import Study
from tuner.tracking import connection, database
from tuner.tracking.runs import Run, ranking_metrics
from tuner.tracking.views import view_tags

ANALYZE_EVERY = 500
LONGEST_NAME = 250  # of a run, an experiment or a model, on a server whose database checks it
LONGEST_NAME_IN_SQLITE = 500
_IDENTITY = ("tuner.role", "tuner.study", "tuner.blend", "tuner.backtest")
PASSING_FAULTS = ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")


def dedicate_process() -> None:
    """Make MLflow quicker, by settings that hold for the whole process."""
    gc.disable()  # nearly half of the import's time would go on looking for garbage that is not there
    connection.import_mlflow()
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

    gc.freeze()
    gc.enable()
    gc.set_threshold(20_000)


class Client:
    """For the server that the user named, or else the store's own database. `api` is MLflow's client."""

    def __init__(self, ledger: Ledger, notice: Callable[[str], None] = lambda _: None) -> None:
        self._ledger, self._mlflow = ledger, connection.import_mlflow()
        server = connection.named_server(ledger.store)
        self._is_local, self._fact = server is None, connection.server_fact(ledger.store)
        if server:
            self.api = self._mlflow.MlflowClient(server)
        else:  # with its own registry, whatever MLFLOW_REGISTRY_URI says
            uri = database.open_database(ledger, notice)
            self.api = self._mlflow.MlflowClient(uri, uri)
        self.runs_created = 0

    def takes(self, study: Study) -> bool:
        """A server gets only the studies that were run with it."""
        return self._is_local or self._fact in self._ledger.facts(study.id)

    def experiment(self, study: Study) -> str:
        """The id of the one that the user chose, or else of the task's: only its runs can be ranked together.

        One that was deleted is restored, since no other can take its name.
        """
        chosen = self._ledger.facts(study.id).get(self._fact, {})
        with self._ledger.lock("mlflow"):
            if "experiment_id" in chosen:
                found = self.api.get_experiment(chosen["experiment_id"])
            else:
                found = self._experiment_named(chosen.get("experiment_name", study.design.task))
            if found.lifecycle_stage != "active":
                self.api.restore_experiment(found.experiment_id)
        for name, value in view_tags(found.experiment_id, *ranking_metrics(study.design)).items():
            if name not in found.tags:
                with suppress(connection.Refused), self.refusable("a view"):  # runs can do without
                    self.api.set_experiment_tag(found.experiment_id, name, value)
        return found.experiment_id

    def _experiment_named(self, name: str) -> Any:
        with self.refusable("the experiment's name, which MLFLOW_EXPERIMENT_NAME can set"):
            # SQLite takes a longer name than other databases do, so a store may already hold it whole.
            for spelling in dict.fromkeys([shortened(name, LONGEST_NAME_IN_SQLITE), shortened(name)]):
                if found := self.api.get_experiment_by_name(spelling):
                    return found
            location = connection.artifact_root(self._ledger.store) if self._is_local else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self.api.get_experiment(self.api.create_experiment(shortened(name), location, tags))

    @contextmanager
    def refusable(self, what: str) -> Iterator[None]:
        """For what only some servers take."""
        try:
            yield
        except self._mlflow.MlflowException as error:
            if self._is_local or error.error_code in (*PASSING_FAULTS, "UNAUTHENTICATED"):
                raise
            raise connection.Refused(f"the server refused {what} ({error.error_code})") from error

    def find(self, experiment: str, *conditions: str, deleted_too: bool = False) -> list[Any]:
        views = self._mlflow.entities.ViewType
        query = [experiment], " and ".join(conditions), views.ALL if deleted_too else views.ACTIVE_ONLY
        page = self.api.search_runs(*query)
        runs = list(page)
        while page.token:
            page = self.api.search_runs(*query, page_token=page.token)
            runs += page
        return runs

    def only(self, twins: list[Any]) -> Any:
        """A request that timed out may still have made a run. Keep the one that was written to."""
        twins = sorted(twins, key=lambda twin: (bool(twin.data.params), is_active(twin)))
        for twin in twins[:-1]:
            if is_active(twin) and not twin.data.params:
                self.api.delete_run(twin.info.run_id)
        return twins[-1] if twins else None

    def find_again(self, experiment: str, run: Run) -> Any:
        """The run that was made for a study, a blend or a backtest. If it was deleted, it is restored.

        Its start must match too: on a shared server, another store may hold a study with the same id.
        """
        conditions = [f"tags.`{tag}` = '{run.tags[tag]}'" for tag in _IDENTITY if tag in run.tags]
        conditions.append(f"attributes.start_time = {milliseconds(run.started)}")
        found = self.only(self.find(experiment, *conditions, deleted_too=True))
        if found and not is_active(found):  # a new run in its place would have its children copied twice
            self.api.restore_run(found.info.run_id)
        return found

    def create(self, experiment: str, run: Run, parent: str | None = None) -> str:
        tags = run.tags | ({"mlflow.parentRunId": parent} if parent else {})
        created = self.api.create_run(experiment, milliseconds(run.started), tags, shortened(run.name))
        self.runs_created += 1
        if self.runs_created % ANALYZE_EVERY == 0:
            self.analyze()
        return created.info.run_id

    def log(self, run_id: str, run: Run) -> None:
        entities, moment = self._mlflow.entities, milliseconds(run.ended)
        metrics = [entities.Metric(name, value, moment, step) for name, value, step in run.metrics]
        params = [entities.Param(name, str(value)) for name, value in run.params.items()]
        tags = [entities.RunTag(name, value) for name, value in run.changing_tags.items()]
        self.api.log_batch(run_id, metrics, params, tags, synchronous=True)

    def complete(self, run_id: str, run: Run) -> None:
        self.log(run_id, run)
        self.api.set_terminated(run_id, "FAILED" if run.failed else "FINISHED", milliseconds(run.ended))

    def analyze(self) -> None:
        if self._is_local:
            database.analyze(self._ledger.store)


def shortened(name: str, longest: int = LONGEST_NAME) -> str:
    """A name may hold the user's header, which has any length. Different names stay different."""
    if len(name) <= longest:
        return name
    return f"{name[:100]}...{name[-100:]} {hashlib.sha256(name.encode()).hexdigest()[:10]}"


def is_active(run: Any) -> bool:
    return run.info.lifecycle_stage == "active"


def milliseconds(seconds: float) -> int:
    return int(1000 * seconds)
