"""What each MLflow run says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tuner.core.metrics import Errors, percent, score_name
from tuner.data.references import REFERENCES
from tuner.store.backtests import BacktestRecord
from tuner.store.blends import Blend, Mixture
from tuner.store.records import GIVEN, Design, Reported, Step, Study


@dataclass(frozen=True)
class Run:
    """Metrics are (name, value, step). `tags` are set with the run itself, so they can identify it."""

    name: str
    started: float
    ended: float
    tags: dict[str, str]
    params: dict[str, Any]
    metrics: list[tuple[str, float, int]]
    changing_tags: dict[str, str] = field(default_factory=dict)
    failed: bool = False


def ranking_metrics(design: Design) -> tuple[str, str]:
    """The names of the error that the search minimised, and of the same error on the test range."""
    return f"val_{score_name(design.metric)}", f"test_{score_name(design.metric)}"


def study_run(study: Study, reported: dict[str, Reported]) -> Run:
    design, provenance = study.design, study.provenance
    tags = _tags(study, role="study")
    tags |= {f"version.{name}": version for name, version in provenance["versions"].items()}
    tags |= {f"hardware.{name}": str(value) for name, value in provenance["hardware"].items()}
    if provenance["git_commit"]:
        tags["mlflow.source.git.commit"] = provenance["git_commit"]
    if provenance["caveat"]:
        tags["mlflow.note.content"] = provenance["caveat"]
    params = {
        **_params(design),
        "strategy": design.strategy,
        "parallel": design.parallel,
        **_task(design),
        "data_hash": design.table,
        "normaliser": design.normaliser,
        "space_combinations": design.combinations,
        "space_fits": design.fits,
    }
    metrics = {}
    if reported:
        metrics = {**_measures(reported["tuned"]), "study_seconds": study.seconds}
        compared = {"val_nrmse", "test_nrmse", *ranking_metrics(design)}
        for role in reported.keys() & {*REFERENCES, "default"}:
            metrics |= {
                f"{role}/{name}": reported[role].scores[name]
                for name in compared & reported[role].scores.keys()
            }
    changing = {"tuner.repeatable": str(study.repeatable).lower()}
    ended = study.finished or study.created
    return Run(_name(study), study.created, ended, tags, params, _once(metrics), changing)


def step_run(study: Study, step: Step) -> Run:
    """MLflow's table shows a metric's last step, so the best count has plain names and the curve its own."""
    design = study.design
    tags = _tags(study, role="fit", position=f"{step.position:012d}", reused=str(step.reused).lower())
    tags |= {"tuner.engine": step.engine or "", "tuner.host": step.host or ""}
    name = _name(study, f"fit {step.number}")
    if step.error:
        tags["tuner.error"] = step.error[:1000]
        return Run(
            name, step.recorded, step.recorded, tags, _params(design) | step.points[0], [], failed=True
        )

    def measures(row: Any, *errors: str) -> dict[str, float]:
        found = {f"val_{score_name(name)}": percent(row[name], design.normaliser) for name in errors}
        found = {name: value for name, value in found.items() if not math.isnan(value)}
        return found | {"train_seconds": float(row["seconds"])}

    best = step.best
    size = {"cpu_seconds": float(best["cpu"]), "trees": float(best["trees"])}
    metrics = _once(measures(best, *Errors._fields, design.metric) | size)
    for row in step.scores:
        curves = measures(row, "rmse", design.metric)
        metrics += [(f"curve/{name}", value, int(row["trees"])) for name, value in curves.items()]
    started = step.recorded - step.seconds
    return Run(name, started, step.recorded, tags, _params(design) | step.best_params(design), metrics)


def reported_run(study: Study, row: Reported) -> Run:
    design, ended = study.design, study.finished or study.created
    tags = _tags(study, role=row.role, refit=row.refit or "", engine=row.engine or "", host=row.host or "")
    started = ended - (row.train_seconds or 0)
    return Run(
        _name(study, row.role),
        started,
        ended,
        tags,
        _params(design) | row.params,
        _once(_measures(row)),
    )


def blend_run(blend: Blend, mixture: Mixture, studies: Mapping[str, Study]) -> Run:
    """At one horizon. `studies` are by id."""
    own = [studies[study] for study in mixture.studies]
    params = {"model": "blend", **_task(own[0].design), "normaliser": own[0].design.normaliser}
    members = sorted(mixture.members, key=lambda member: -member.weight)
    for number, member in enumerate(members, 1):
        study = studies[member.study]
        about = {"study": study.id, "weight": member.weight, **_params(study.design)}
        params |= {f"member_{number}.{name}": value for name, value in about.items()}
    shares = [f"- {member.weight:.0%} of {_name(studies[member.study], 'tuned')}" for member in members]
    cost = {
        "train_seconds": mixture.train_seconds,
        "cpu_seconds": sum(member.row.cpu_seconds or 0 for member in mixture.members),
        "search_seconds": mixture.search_seconds,
    }
    return Run(
        f"blend ({blend.name or blend.id})",
        min(study.created for study in own),
        max(study.finished or study.created for study in own),
        {"tuner.model": "blend", "tuner.role": "blend", "tuner.blend": blend.id},
        params,
        _once(mixture.scores | cost),
        {"mlflow.note.content": "\n".join(shares)},
    )


def backtest_run(backtest: BacktestRecord, study: Study) -> Run:
    """Each month is a step of the `monthly_` metrics. The scores of each site are in the run's artifacts."""
    metrics: dict[str, float] = {}
    for part, prefix in [("sites", "backtest"), ("total", "backtest_total")]:
        scores = dict(backtest.scores[part] or {})
        for reference, own in scores.pop("references", {}).items():
            scores[f"skill_against_{reference}"] = own["skill"]
        metrics |= {f"{prefix}_{name}": value for name, value in scores.items() if isinstance(value, float)}
    months = enumerate(backtest.scores["by_month"].values(), 1)
    monthly = [(f"monthly_{name}", value, step) for step, own in months for name, value in own.items()]
    return Run(
        f"backtest ({backtest.name or backtest.model})",
        backtest.finished,
        backtest.finished,
        {"tuner.role": "backtest", "tuner.backtest": backtest.id},
        {"of": backtest.model, "retrain": backtest.retrain or "never", **_task(study.design)},
        _once(metrics) + monthly,
    )


def _task(design: Design) -> dict[str, Any]:
    return {"data": design.source, "target": design.target, "horizon_seconds": design.horizon_seconds}


def _name(study: Study, *what: str) -> str:
    """Such as "lightgbm set 1 tuned (mine)". MLflow's table cuts off the end of a long name."""
    words = [study.design.model]
    if study.design.input_set != GIVEN:
        words.append(f"set {study.design.input_set}")
    return " ".join([*words, *what, f"({study.name or study.id})"])


def _tags(study: Study, **tags: str) -> dict[str, str]:
    common = {"model": study.design.model, "study": study.id}
    return {f"tuner.{name}": value for name, value in (common | tags).items()}


def _params(design: Design) -> dict[str, Any]:
    return {"model": design.model, "set": design.input_set, "seed": design.seed}


def _measures(row: Reported) -> dict[str, float]:
    if row.refit is None:
        return row.scores
    return row.scores | {"train_seconds": row.train_seconds or 0, "cpu_seconds": row.cpu_seconds or 0}


def _once(metrics: dict[str, float]) -> list[tuple[str, float, int]]:
    return [(name, value, 0) for name, value in metrics.items()]
