"""Ledgers of made-up searches on real tables, so that a report can be checked against a known truth."""

import itertools

import numpy as np

from tuner.core.budget import Budget
from tuner.core.fits import CURVE, Outcome, Trained, digest
from tuner.core.metrics import scores
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.report.page import outline
from tuner.report.statistics import compare
from tuner.report.topics import answer
from tuner.store.ledger import StoredTable
from tuner.store.provenance import provenance
from tuner.store.records import Design, Reported
from tuner.tuning.plan import table_digest

SPACE = {"trees": [10, 20, 40], "rate": [0.01, 0.03, 0.1, 0.3], "depth": [2, 3, 4, None], "idle": [1, 2, 3]}
ALONE = {"default": (0.05, 0.5), "tuned": (0.2, 2.0)}
COMPARED = ALONE | {
    "default_count": (0.06, 0.7),
    "paper": (-0.3, 3.0),
    "default_seed_1": (0.04, 0.5),
    "tuned_seed_1": (0.25, 2.0),
}


def read_table(path, **options):
    return load_table(DataOptions(data=(path,), **options))


def add_search(
    ledger,
    table,
    model="gbdt",
    rows=ALONE,
    space=SPACE,
    hosts=("here",),
    name=None,
    pooling="alone",
    **changes,
):
    """A grid whose best point has the second rate, the first depth and the most trees.

    `rows` gives each role the share of naive's error that it removes on (validation, test), and its time.
    """
    count, *others = space
    settings = {
        "model": model,
        "model_version": "1",
        "space": {"model": model, "parameters": {key: {"values": values} for key, values in space.items()}},
        "count_parameter": count,
        "combinations": int(np.prod([len(values) for values in space.values()])),
        "fits": None,
        "strategy": "grid",
        "seed": 0,
        "parallel": None,
        "table": table_digest(table),
        "rows": "rows",
        "source": table.source,
        "target": table.description["columns"]["target"],
        "horizon_seconds": table.description["horizon_seconds"],
        "input_set": table.input_set,
        "normaliser": table.normaliser,
        "metric": "rmse",
        "uses_future_values": table.uses_future_values,
    }
    design = Design(**settings | changes)
    ledger.add_table(
        design.table,
        StoredTable(table.description, table.recipe.model_dump(mode="json"), table.frame, table.series),
    )
    study = ledger.add_study(
        design, name, provenance() | {"caveat": None, "folds": table.folds, "pooling": pooling}
    )
    ledger.begin_search(study, Budget(), is_repeatable=True)
    generator = np.random.default_rng(int(digest(model, table.input_set), 16))
    winner = {count: space[count][-1]} | {key: space[key][key == others[0]] for key in others}
    reported = {role: _reported(ledger, study, table, role, winner, *each) for role, each in rows.items()}
    best = reported["tuned"].scores[f"val_n{design.metric}"] if rows else 1

    counts = np.array(space[count])
    for number, places in enumerate(itertools.product(*(range(len(space[key])) for key in others))):
        curve = np.zeros(len(counts), CURVE)
        first, second = (*places, 0)[:2]
        excess = 0.05 * abs(first - 1) ** 2 + 0.02 * second + 0.01 * (counts[-1] / counts - 1)
        curve["trees"] = counts
        curve["rmse"] = curve["mae"] = (
            best * table.normaliser / 100 * (1 + excess * generator.uniform(0.9, 1.1))
        )
        curve["seconds"] = counts / counts[-1] * rows.get("tuned", (0, 1))[1] * generator.lognormal(0, 0.4)
        point = {key: space[key][place] for key, place in zip(others, places, strict=True)}
        ledger.add_step(
            study.id,
            digest(study.id, number),
            (point, Outcome(curve, model, hosts[number % len(hosts)])),
            number=number,
            points=[point],
            counts=space[count],
            trees=space[count][-1],
            error=None,
            search_seconds=number + 1.0,
        )
    if rows:
        naive = Reported("naive", {}, scores(table.frame, table.normaliser, table.frame["naive"].to_numpy()))
        ledger.finish_study(study.id, [naive, *reported.values()])
    return ledger.study(study.id)


def findings_of(evidence):
    """The first screen's two, then those of the sections, by headline."""
    differences = compare(evidence)
    opening = answer.of_table(evidence, differences)
    found = [opening.choice, opening.tuning]
    found += [each for section in outline(evidence, differences) for each in section.findings]
    return {each.headline: each for each in found}


def tables_of(section):
    return {table.name: table for each in (section, *section.folded) for table in each.tables}


def _reported(ledger, study, table, role, winner, removed, seconds):
    frame, key = table.frame, digest(study.id, role)
    on_validation, on_test = np.broadcast_to(removed, 2)
    missed = (frame["target"] - frame["naive"]).to_numpy()
    noise = np.random.default_rng(int(digest(study.design.model, role), 16)).normal(
        0, 0.05 * missed.std(), len(frame)
    )
    forecasts = (
        frame["naive"].to_numpy() + np.where(frame["split"] == "test", on_test, on_validation) * missed
    )
    trained = Trained(forecasts + noise, b"", seconds, seconds, study.design.model, "here")
    ledger.add_refit(study.id, key, trained, 0)
    params = (
        winner
        if role.startswith("tuned")
        else {}
        if role == "default" or "seed" in role
        else dict([*winner.items()][:1])
    )
    return Reported(role, params, scores(frame, table.normaliser, trained.forecasts), key)
