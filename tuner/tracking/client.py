"""The few things that the mirror asks of MLflow's public client."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tuner.store.ledger import Ledger
from tuner.tracking import connection, database
from tuner.tracking.runs import Run

ANALYZE_EVERY = 500
LONGEST_RUN_NAME = 250  # on a server whose database checks it


def dedicate_process() -> None:
    """Make MLflow quicker, by settings that hold for the whole process."""
    gc.disable()  # nearly half of the import's time would go on looking for garbage that is not there
    connection.import_mlflow()
    if connection.named_server() is None:
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

        database.commit_without_waiting()
    gc.freeze()
    gc.enable()
    gc.set_threshold(20_000)


class Client:
    """For the server that the user named, or else the store's own database. `api` is MLflow's client."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._mlflow = connection.import_mlflow()
        # As a server, it would keep its artifacts in the working folder, where the store loses them.
        if connection.is_named(ledger.store / connection.DATABASE):
            del os.environ["MLFLOW_TRACKING_URI"]
        self._is_local = connection.named_server() is None
        self._uri = connection.named_server() or database.open_database(ledger)
        self.api = self._mlflow.MlflowClient(self._uri)
        self.runs_created = 0

    def experiment(self, task: str) -> str:
        """Its id. One that was deleted is restored, since no other can take its name."""
        name = connection.experiment_name(task)
        with self._ledger.lock("mlflow"):
            found = self.api.get_experiment_by_name(name)
            if found is None:
                location = connection.artifact_root(self._ledger.store) if self._is_local else None
                tags = {"mlflow.experimentKind": "custom_model_development"}
                return self.api.create_experiment(name, location, tags)
            if found.lifecycle_stage != "active":
                self.api.restore_experiment(found.experiment_id)
            return found.experiment_id

    def find(self, experiment: str, *conditions: str, deleted_too: bool = False) -> list[Any]:
        views = self._mlflow.entities.ViewType
        query = [experiment], " and ".join(conditions), views.ALL if deleted_too else views.ACTIVE_ONLY
        runs = list(page := self.api.search_runs(*query))
        while page.token:
            runs += (page := self.api.search_runs(*query, page_token=page.token))
        return runs

    def only(self, twins: list[Any]) -> Any:
        """A request that timed out may still have made a run. Keep the one that was written to."""
        twins = sorted(twins, key=lambda twin: (bool(twin.data.params), is_active(twin)))
        for twin in twins[:-1]:
            if is_active(twin) and not twin.data.params:
                self.api.delete_run(twin.info.run_id)
        return twins[-1] if twins else None

    def create(self, experiment: str, run: Run, parent: str | None = None) -> str:
        tags = run.tags | ({"mlflow.parentRunId": parent} if parent else {})
        created = self.api.create_run(
            experiment, milliseconds(run.started), tags, run.name[:LONGEST_RUN_NAME]
        )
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

    @contextmanager
    def inside(self, run_id: str) -> Iterator[None]:
        """For what MLflow can log only to its active run. The run ends with the block."""
        self._mlflow.set_tracking_uri(self._uri)
        try:
            with self._mlflow.start_run(run_id):
                yield
        finally:
            if self._is_local:  # setting it also set MLFLOW_TRACKING_URI, as if the user had named a server
                self._mlflow.set_tracking_uri(None)

    def analyze(self) -> None:
        if self._is_local:
            database.analyze(self._ledger.store)


def is_active(run: Any) -> bool:
    return run.info.lifecycle_stage == "active"


def milliseconds(seconds: float) -> int:
    return int(1000 * seconds)
