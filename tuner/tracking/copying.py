"""Copy the ledger into MLflow: a parent run per study, and a child per fit and per reported model.
A blend has a run at each of its horizons.

The mirror keeps no state of its own. It finds its place from the tags of the runs that exist, and every
write can be repeated, so it may be killed at any moment.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from filelock import FileLock, Timeout

from tuner.core.fits import digest
from tuner.serving.saved import SavedModel
from tuner.serving.versions import can_forecast
from tuner.store.backtests import BacktestRecord, Backtests
from tuner.store.blends import Blend, Mixture
from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study
from tuner.tracking.client import Client, is_active, milliseconds
from tuner.tracking.logged_model import log_model
from tuner.tracking.registry import Registry
from tuner.tracking.runs import backtest_run, blend_run, reported_run, step_run, study_run

_ENDED = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED", "running": "KILLED"}
MIRRORED = "tuner.mirrored"  # a digest of all that a run was last brought up to date with
_RESTARTED = "tuner.restarted"
_IS_FIT = "tags.`tuner.role` = 'fit'"


def mirror_lock(ledger: Ledger, study: str) -> FileLock:
    return ledger.lock(f"{study}.mirror")


def catch_up(ledger: Ledger, client: Client, should_go_on: Callable[[], bool] = lambda: True) -> None:
    """Mirror what earlier commands left undone."""
    studies = {study.id: study for study in ledger.studies() if client.takes(study)}
    for study in reversed(studies.values()):  # the latest is the one that the user waits for
        if should_go_on():
            with suppress(Timeout), mirror_lock(ledger, study.id).acquire(blocking=False):
                Mirror(ledger, client, study, should_go_on).update()
    blends = {blend.id: blend for blend in ledger.blends() if studies.keys() >= set(blend.studies)}
    for blend in blends.values():
        if should_go_on():
            with suppress(Timeout), mirror_lock(ledger, blend.id).acquire(blocking=False):
                for mixture in blend.mixtures:
                    _add_blend(ledger, client, blend, mixture, studies)
    for backtest in Backtests(ledger).all():
        if should_go_on() and studies.keys() >= set(backtest.studies):
            with suppress(Timeout), mirror_lock(ledger, backtest.id).acquire(blocking=False):
                _add_backtest(ledger, client, backtest, studies[backtest.studies[0]])
    if should_go_on():
        Registry(ledger, client, studies, blends).update()


def _add_backtest(ledger: Ledger, client: Client, backtest: BacktestRecord, study: Study) -> None:
    """`study` is one of its model's members."""
    experiment, run = client.experiment(study), backtest_run(backtest, study)
    found = client.find_again(experiment, run)
    if found and MIRRORED in found.data.tags:
        return
    run_id = found.info.run_id if found else client.create(experiment, run)
    client.api.log_dict(run_id, backtest.scores, "scores.json")
    _log_report(client, run_id, ledger, ledger.facts(study.id).get("report"))
    client.complete(run_id, run)
    client.api.set_tag(run_id, MIRRORED, backtest.id)


def _add_blend(
    ledger: Ledger, client: Client, blend: Blend, mixture: Mixture, studies: Mapping[str, Study]
) -> None:
    """The run of one horizon, with that horizon's model and page of the report."""
    first, run = studies[mixture.studies[0]], blend_run(blend, mixture, studies)
    experiment, report = client.experiment(first), ledger.facts(first.id).get("report")
    found = client.find_again(experiment, run)
    if found and found.data.tags.get(MIRRORED) == digest(report):
        return
    run_id = found.info.run_id if found else client.create(experiment, run)
    if can_forecast(first.design):
        at_horizon = blend.model_copy(update={"mixtures": (mixture,)})
        log_model(client.api, run_id, SavedModel.of_blend(ledger, at_horizon))
    _log_report(client, run_id, ledger, report)
    client.complete(run_id, run)
    client.api.set_tag(run_id, MIRRORED, digest(report))


def _log_report(client: Client, run_id: str, ledger: Ledger, report: dict[str, Any] | None) -> None:
    if report and (folder := ledger.store / report["folder"]).is_dir():
        client.api.log_artifacts(run_id, str(folder), "report")


class Mirror:
    """Of one study. Its user holds the study's `mirror_lock`, and makes a new one after an error."""

    def __init__(
        self, ledger: Ledger, client: Client, study: Study, should_go_on: Callable[[], bool]
    ) -> None:
        self._ledger, self._client, self._api = ledger, client, client.api
        self._study, self._should_go_on = study, should_go_on
        self._experiment, run = client.experiment(study), study_run(study, {})
        found = client.find_again(self._experiment, run)
        self._parent = found.info.run_id if found else client.create(self._experiment, run)
        # A run that was deleted may have lost its children too.
        self._mirrored = found and is_active(found) and found.data.tags.get(MIRRORED)
        self._restarted = found and found.data.tags.get(_RESTARTED)
        self._is_child = f"tags.`mlflow.parentRunId` = '{self._parent}'"
        self._is_open = False

    def update(self) -> None:
        """Copy what is new, and close the study's run unless the search goes on."""
        study = self._ledger.study(self._study.id)
        reported, facts = self._reported(), self._ledger.facts(study.id)
        report = facts.get("report")
        state = digest(study.status, study.seconds, report, [row.refit for row in reported.values()])
        if state == self._mirrored:
            return
        if not self._is_open:
            self._open(study)
        if "restarted" in facts and digest(facts["restarted"]) != self._restarted:
            self._withdraw_fits(digest(facts["restarted"]))
        if not self._add_steps():
            self._api.set_terminated(self._parent, "KILLED")
        elif study.status != "running" or self._ledger.is_abandoned(study):
            self._add_reported(study, reported)
            self._close(study, reported, report)
            self._api.set_tag(self._parent, MIRRORED, state)
            self._mirrored, self._is_open = state, False

    def _reported(self) -> dict[str, Reported]:
        """The winner has the scores of its intervals too."""
        rows = self._ledger.reported(self._study.id)
        if rows and (rated := self._ledger.intervals(self._study.id, rows["tuned"])):
            rows["tuned"] = replace(rows["tuned"], scores=rows["tuned"].scores | rated["scores"])
        return rows

    def _children(self, *conditions: str) -> list[Any]:
        return self._client.find(self._experiment, self._is_child, *conditions)

    def _open(self, study: Study) -> None:
        self._api.set_tag(self._parent, MIRRORED, "partly")
        self._api.update_run(self._parent, status="RUNNING")
        self._client.log(self._parent, study_run(study, {}))
        self._api.log_dict(self._parent, study.design.space, "space.yaml")
        self._mirrored, self._is_open = None, True

    def _withdraw_fits(self, restarted: str) -> None:
        """The ledger has dropped their steps, and may give their positions to new ones."""
        for run in self._children(_IS_FIT):
            self._api.delete_run(run.info.run_id)
        self._api.set_tag(self._parent, _RESTARTED, restarted)
        self._restarted, self._position = restarted, 0

    @cached_property
    def _position(self) -> int:
        """Of the last step that has a run. Steps go in order, so all before it have one."""
        fits, order = f"{self._is_child} and {_IS_FIT}", ["tags.`tuner.position` DESC"]
        last = self._api.search_runs([self._experiment], fits, order_by=order, max_results=1)
        return int(last[0].data.tags["tuner.position"]) if last else 0

    def _add_steps(self) -> bool:
        """False if told to stop before the end."""
        for step in self._ledger.steps(self._study.id, after=self._position):
            if not self._should_go_on():
                return False
            run = step_run(self._study, step)
            self._client.complete(self._client.create(self._experiment, run, self._parent), run)
            self._position = step.position
        return True

    def _finish_interrupted_steps(self) -> None:
        unfinished = self._children(_IS_FIT, "attributes.status = 'RUNNING'")
        for position in {run.data.tags["tuner.position"] for run in unfinished}:
            kept = self._client.only(self._children(f"tags.`tuner.position` = '{position}'"))
            step = self._ledger.steps(self._study.id, after=int(position) - 1)[0]
            if step.position == int(position):
                self._client.complete(kept.info.run_id, step_run(self._study, step))
            else:  # a longer run of its fit has taken the step's place
                self._api.delete_run(kept.info.run_id)

    def _add_reported(self, study: Study, reported: dict[str, Reported]) -> None:
        twins: dict[tuple[str, str], list[Any]] = {
            (row.role, row.refit): [] for row in reported.values() if row.refit
        }
        for found in self._children("tags.`tuner.refit` != ''", "tags.`tuner.role` != 'superseded'"):
            if (key := (found.data.tags["tuner.role"], found.data.tags["tuner.refit"])) in twins:
                twins[key].append(found)
            else:  # a larger budget found a better one
                self._api.set_terminated(found.info.run_id, end_time=found.info.end_time)
                self._api.set_tag(found.info.run_id, "tuner.role", "superseded")
        for (role, _), existing in twins.items():
            found, run = self._client.only(existing), reported_run(study, reported[role])
            if found and found.info.status == "FINISHED":
                lacks_intervals = reported[role].scores.keys() - found.data.metrics.keys()
                if lacks_intervals:
                    self._client.log(found.info.run_id, run)
                continue
            run_id = found.info.run_id if found else self._client.create(self._experiment, run, self._parent)
            if role == "tuned" and can_forecast(study.design):
                log_model(self._api, run_id, SavedModel.of_study(self._ledger, study, reported[role]))
            self._client.complete(run_id, run)

    def _close(self, study: Study, reported: dict[str, Reported], report: dict[str, Any] | None) -> None:
        self._finish_interrupted_steps()
        self._client.log(self._parent, study_run(study, reported))
        _log_report(self._client, self._parent, self._ledger, report)
        ended = study.finished if study.status == "finished" else None
        self._api.set_terminated(self._parent, _ENDED[study.status], ended and milliseconds(ended))
        self._client.analyze()
