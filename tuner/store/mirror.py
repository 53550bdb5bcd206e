"""Copy the ledger into MLflow: a parent run per study, and a child per fit and per reported model.

The mirror keeps no state of its own. It finds its place from the tags of the runs that exist, and every
write can be repeated, so it may be killed at any moment.
"""

import select
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import Timeout

from tuner.fits import digest
from tuner.store import tracking
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study
from tuner.store.runs import Run, reported_run, step_run, study_run

POLL_SECONDS = 0.5
ANALYZE_EVERY = 500
_ENDED = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED", "running": "KILLED"}


class Mirror:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._mlflow = tracking.import_mlflow()
        self._is_local = tracking.named_server() is None
        self._mlflow.set_tracking_uri(tracking.named_server() or tracking.create_local_store(ledger))
        self._client = self._mlflow.MlflowClient()
        self._unanalyzed = 0

    def follow(self, study_id: str, is_live: Callable[[], bool], should_go_on: Callable[[], bool]) -> None:
        """Mirror a study for as long as it is live, then what is left of it, and close its run."""
        with self._ledger.lock(f"{study_id}.mirror"):
            study = self._ledger.study(study_id)
            parent = self._parent(study)
            position = self._resume(study, parent)
            while should_go_on():
                was_live = is_live()
                for step in self._ledger.steps(study.id, after=position):
                    if not should_go_on():
                        break
                    self._add(parent, step_run(study.design, step))
                    position = step.position
                if not was_live:
                    break
                time.sleep(POLL_SECONDS)
            self._close(self._ledger.study(study_id), parent, complete=should_go_on())

    def catch_up(self) -> None:
        """Mirror whatever the studies that no process is running have left undone."""
        for study in self._ledger.studies():
            try:
                with self._ledger.lock(study.id).acquire(blocking=False):
                    found = self._find(self._experiment(study), study=study.id, role="study")
                    if not found or found[0].data.tags.get("tuner.mirrored") != self._state(study):
                        self.follow(study.id, is_live=lambda: False, should_go_on=lambda: True)
            except Timeout:
                continue

    def _state(self, study: Study) -> str:
        """Changes whenever a study records anything."""
        return digest(study.status, study.seconds, self._ledger.facts(study.id))

    def _experiment(self, study: Study) -> str:
        """One per task, since only its runs can be ranked together."""
        name = study.design.task
        with self._ledger.lock("mlflow"):
            found = self._client.get_experiment_by_name(name)
            if found is None:
                location = tracking.artifact_root(self._ledger.store) if self._is_local else None
                tags = {"mlflow.experimentKind": "custom_model_development"}
                return self._client.create_experiment(name, location, tags)
            if found.lifecycle_stage != "active":
                self._client.restore_experiment(found.experiment_id)
            return found.experiment_id

    def _find(
        self, experiment: str, parent: Any = None, order_by: str | None = None, **tags: str
    ) -> list[Any]:
        conditions = [f"tags.`tuner.{name}` = '{value}'" for name, value in tags.items()]
        if parent:
            conditions.append(f"tags.`mlflow.parentRunId` = '{parent.run_id}'")
        ordering = {"order_by": [order_by], "max_results": 1} if order_by else {}
        return self._client.search_runs([experiment], " and ".join(conditions), **ordering)

    def _parent(self, study: Study) -> Any:
        experiment, run = self._experiment(study), study_run(study, {})
        found = self._find(experiment, study=study.id, role="study")
        parent = found[0].info if found else self._create(experiment, run)
        self._client.set_tag(parent.run_id, "tuner.mirrored", "partly")
        self._client.update_run(parent.run_id, status="RUNNING")
        self._log(parent, run)
        self._client.log_dict(parent.run_id, study.design.space, "space.yaml")
        return parent

    def _resume(self, study: Study, parent: Any) -> int:
        """The last mirrored step's position. Steps go one at a time, so only its run can be unfinished."""
        last = self._find(parent.experiment_id, parent, "tags.`tuner.position` DESC", role="fit")
        if not last:
            return 0
        position = int(last[0].data.tags["tuner.position"])
        if last[0].info.status == "RUNNING":
            step = self._ledger.steps(study.id, after=position - 1)[0]
            self._complete(last[0].info, step_run(study.design, step))
        return position

    def _close(self, study: Study, parent: Any, complete: bool) -> None:
        reported = self._ledger.reported(study.id)
        if complete:
            self._add_reported(study, parent, reported)
            self._log(parent, study_run(study, reported))
            if report := self._ledger.facts(study.id).get("report"):
                self._client.log_artifacts(
                    parent.run_id, str(self._ledger.store / report["folder"]), "report"
                )
            self._client.set_tag(parent.run_id, "tuner.mirrored", self._state(study))
        self._client.set_terminated(parent.run_id, _ENDED[study.status] if complete else "KILLED")
        if complete and self._is_local:
            tracking.analyze(self._ledger.store)

    def _add_reported(self, study: Study, parent: Any, reported: dict[str, Reported]) -> None:
        for row in reported.values():
            if row.refit is None:
                continue
            run, current = reported_run(study, row), None
            for found in self._find(parent.experiment_id, parent, role=row.role):
                if found.data.tags["tuner.refit"] == row.refit:
                    current = found.info
                else:  # a larger budget found a better one
                    self._client.set_terminated(found.info.run_id)
                    self._client.set_tag(found.info.run_id, "tuner.role", "superseded")
            if current is None or current.status != "FINISHED":
                current = current or self._create(parent.experiment_id, run, parent)
                if row.role == "tuned":
                    self._log_model(study, row, current)
                self._complete(current, run)

    def _log_model(self, study: Study, row: Reported, run: Any) -> None:
        from tuner.store.logged_model import log_model

        with self._mlflow.start_run(run.run_id):
            log_model(self._ledger, study, row)
            self._log(run, reported_run(study, row))  # before the run can count as finished

    def _add(self, parent: Any, run: Run) -> None:
        self._complete(self._create(parent.experiment_id, run, parent), run)
        self._unanalyzed += 1
        if self._is_local and self._unanalyzed >= ANALYZE_EVERY:
            tracking.analyze(self._ledger.store)
            self._unanalyzed = 0

    def _create(self, experiment: str, run: Run, parent: Any = None) -> Any:
        tags = run.tags | ({"mlflow.parentRunId": parent.run_id} if parent else {})
        return self._client.create_run(experiment, _milliseconds(run.started), tags, run.name).info

    def _log(self, target: Any, run: Run) -> None:
        entities, moment = self._mlflow.entities, _milliseconds(run.ended)
        metrics = [entities.Metric(name, value, moment, step) for name, value, step in run.metrics]
        params = [entities.Param(name, str(value)) for name, value in run.params.items()]
        tags = [entities.RunTag(name, value) for name, value in run.changing_tags.items()]
        self._client.log_batch(target.run_id, metrics, params, tags, synchronous=True)

    def _complete(self, target: Any, run: Run) -> None:
        self._log(target, run)
        self._client.set_terminated(
            target.run_id, "FAILED" if run.failed else "FINISHED", _milliseconds(run.ended)
        )


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


class _Driver:
    """The search's process, heard through standard input: a line when it is done, the end if it is gone."""

    def __init__(self) -> None:
        self._said: str | None = None

    def _listen(self) -> str | None:
        if self._said is None and select.select([sys.stdin], [], [], 0)[0]:
            self._said = sys.stdin.readline()
        return self._said

    def is_searching(self) -> bool:
        return self._listen() is None

    def is_waiting(self) -> bool:
        return self._listen() != ""


def main(store: str, study: str) -> None:
    driver = _Driver()
    try:
        with Ledger(Path(store)) as ledger:
            mirror = Mirror(ledger)
            mirror.follow(study, driver.is_searching, driver.is_waiting)
            if driver.is_waiting():
                mirror.catch_up()
    except Exception as error:
        print(f"{type(error).__name__}: {error}".splitlines()[0])
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
