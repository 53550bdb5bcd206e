"""What `tuner study` sets beside a winner: named settings, other seeds, the default at its best length."""

import socket
import time
from dataclasses import replace
from typing import Any

from tuner.core.fits import Params, own_params
from tuner.core.options import MAX_SEED
from tuner.store.records import Reported
from tuner.tuning.plan import Plan
from tuner.tuning.refitting import Refitter, formulation_of

# The library that an engine of ours stands in for takes minutes per model, so only its first trees are timed.
REFERENCE_TREES = 3
# Tried for the default, up to the space's largest. Its high learning rate often does best with few trees.
DEFAULT_COUNTS = (10, 20, 30, 50, 100, 200, 400)


def rows_beside(winner: Reported, plan: Plan, refitter: Refitter) -> list[Reported]:
    design, space, family = refitter.study.design, plan.space, plan.space.family
    formulation = formulation_of(winner.params)
    default = formulation | plan.defaults
    named = plan.named_settings or {}
    wanted = {name: (formulation | params, design.seed) for name, params in named.items()}
    for offset in range(1, plan.table.experiment.seeds):
        seed = (design.seed + offset) % (MAX_SEED + 1)
        wanted |= {f"default_seed_{seed}": (default, seed), f"tuned_seed_{seed}": (winner.params, seed)}

    lengths: dict[str, tuple[Params, int]] = {}
    if family.is_boosted:
        most = space.counts[-1]
        for count in [family.default_count, *(each for each in DEFAULT_COUNTS if each < most), most]:
            # Spelt as the default itself where it is that, so that it is not trained again.
            changes = family.counted(count) if count != family.default_count else {}
            lengths[f"default_count_{count}"] = default | changes, design.seed
    rows = refitter.rows(wanted | lengths)
    by_length = sorted(rows[len(wanted) :], key=lambda row: row.scores[f"val_n{design.metric}"])

    _time_reference(plan, refitter, winner)
    return [*rows[: len(wanted)], *(replace(row, role="default_count") for row in by_length[:1])]


def _time_reference(plan: Plan, refitter: Refitter, winner: Reported) -> None:
    family, study = plan.space.family, refitter.study
    if refitter.ledger.facts(study.id).get("reference_time", {}).get("refit") == winner.refit:
        return
    fact: dict[str, Any] = {"refit": winner.refit, "host": socket.gethostname()}
    problem = refitter.validation.problem
    for role, params in [
        ("default", plan.defaults),
        ("tuned", own_params(winner.params)),
    ]:
        trees: Any = params.get(family.count_parameter or "", family.default_count)
        timed = min(trees, REFERENCE_TREES)
        reference = family.reference(params | family.counted(timed), study.design.seed)
        if reference is None:
            return
        fact["library"], estimator = reference
        folds = [problem.rows(fold, problem.view(winner.params)) for fold in problem.folds]
        began = time.perf_counter()
        for rows in folds:
            estimator.fit(rows.x_train, rows.y_train)
        seconds = (time.perf_counter() - began) * trees / timed
        fact[role] = {"seconds": seconds, "timed_trees": timed, "trees": trees}
    refitter.ledger.set_fact(study.id, "reference_time", fact)
