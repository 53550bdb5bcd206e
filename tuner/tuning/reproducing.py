"""Fit a study's models again from its record, and name whatever is no longer as it was."""

import random
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from tuner.core.fits import Params
from tuner.core.metrics import percent
from tuner.core.options import SearchOptions
from tuner.data.experiment import load_experiment
from tuner.data.given import table_for
from tuner.data.options import DataOptions
from tuner.errors import InputError
from tuner.families import get_family
from tuner.store.ledger import Ledger
from tuner.store.provenance import provenance
from tuner.store.records import Study
from tuner.tuning.plan import table_digest
from tuner.tuning.refitting import is_exact
from tuner.tuning.settings import choose_space
from tuner.tuning.validation import stored_validation
from tuner.workers import Job
from tuner.workers.backends import open_workers


@dataclass(frozen=True)
class Check:
    """One score of one model, as recorded and as found now."""

    model: str
    params: Params
    score: str
    recorded: float
    found: float

    @property
    def agrees(self) -> bool:
        return is_exact(self.recorded, self.found)


@dataclass(frozen=True)
class Change:
    """It `matters` if the study's command would now be another study."""

    what: str
    how: str
    matters: bool


def refit_and_compare(ledger: Ledger, study: Study, trials: int, options: SearchOptions) -> list[Check]:
    """On the table that the ledger holds, each estimator on its own."""
    design, reported = study.design, ledger.reported(study.id)
    expected: dict[str, tuple[Params, dict[str, float]]] = {
        role: (
            reported[role].params,
            {name: reported[role].scores[name] for name in ("val_nrmse", "test_nrmse")},
        )
        for role in ("default", "tuned")
        if role in reported
    }
    generator = random.Random(design.seed)
    scored = sorted(
        (step for step in ledger.steps(study.id) if len(step.scores)), key=lambda step: step.number
    )
    for step in generator.sample(scored, min(trials, len(scored))):
        row = step.scores[generator.randrange(len(step.scores))]
        params = design.combination(generator.choice(step.points), int(row["trees"]))
        expected[f"fit {step.number}"] = params, {"val_nrmse": percent(row["rmse"], design.normaliser)}
    if not expected:
        raise InputError(f"Study {study.id} has no result to reproduce.")

    family, settings = get_family(design.model), [(params, design.seed) for params, _ in expected.values()]
    validation = stored_validation(ledger, study)
    checks = []
    with open_workers(Job(family, validation.problem, design.seed), options) as workers:
        results = validation.train(family, settings, workers)
        for (name, (params, recorded)), (trained, _) in zip(expected.items(), results, strict=True):
            found = validation.scores(trained.forecasts)
            checks += [Check(name, params, score, value, found[score]) for score, value in recorded.items()]
    return checks


def changes(study: Study) -> Iterator[Change]:
    design, record = study.design, study.provenance
    if (version := get_family(design.model).version) != design.model_version:
        yield Change("versions", f"{design.model} was {design.model_version} and is {version}", True)
    now = provenance()["versions"]
    for name, then in record["versions"].items():
        if now.get(name) != then:
            yield Change("versions", f"{name} was {then} and is {now.get(name, 'not installed')}", False)

    def asked() -> DataOptions:
        return TypeAdapter(DataOptions).validate_python(record["data_options"])

    def space_differs() -> str | None:
        file = record["space_file"] and Path(record["space_file"])
        then = design.space["parameters"]
        experiment = load_experiment(asked() if record["data_options"] and not file else DataOptions())
        found = choose_space(design.model, file, experiment).document()["parameters"]
        names = [name for name in then | found if then.get(name) != found.get(name)]
        return f"{file or 'the shipped space'} now differs in {', '.join(names)}" if names else None

    def data_differs() -> str | None:
        if record["data_options"] is None:
            raise InputError("it was not read from files")
        table = table_for(asked(), load_experiment(asked()))
        return f"{design.source} now gives another table" if table_digest(table) != design.table else None

    for what, differs in [("space", space_differs), ("data", data_differs)]:
        try:
            with chdir(record["folder"]):  # the recorded paths may be relative
                how = differs()
        except (InputError, OSError) as error:
            yield Change(what, f"cannot be compared with the record: {error}", False)
        else:
            if how:
                yield Change(what, how, True)
