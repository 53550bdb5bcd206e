"""What asha decides, without a cluster."""

import numpy as np
import pytest

from tuner.core.fits import CURVE
from tuner.errors import InputError
from tuner.space import parse_space
from tuner.strategies.asha import Asha


def asha(model="lightgbm", **parameters):
    return Asha(parse_space({"model": model, "parameters": parameters}), 0)


def level(proposal, error):
    return np.array([(count, error, 0, 0, 1, 1) for count in proposal.candidate.counts], CURVE)


@pytest.mark.parametrize(
    ("counts", "rungs"),
    [([100, 200, 300, 400, 500, 600], (100, 200, 400)), ([10, 15, 100, 1000], (10, 100)), ([50], ())],
)
def test_rungs_are_listed_counts_from_the_smallest(counts, rungs):
    strategy = asha(n_estimators=counts)
    assert strategy.rungs(strategy.ask().candidate) == rungs


def test_a_family_without_a_curve_is_refused_by_name():
    with pytest.raises(InputError, match="lightgbm gives no curve"):
        asha(n_estimators=[10, 20], boosting_type=["dart"])


def test_a_space_is_used_up_once_across_a_resumption():
    space = {"n_estimators": [10, 20], "boosting_type": ["gbdt", "dart"], "num_leaves": [4, 8, 16]}
    before, after = asha(**space), asha(**space)
    proposals = [before.ask() for _ in range(4)]
    for proposal in proposals:
        after.restore(after.propose(proposal.candidate), level(proposal, 1))
    for proposal in iter(after.ask, None):
        after.tell(proposal, level(proposal, 1))
        proposals.append(proposal)
    assert len({each.candidate.identity for each in proposals}) == len(proposals) == 9


@pytest.mark.parametrize(("error", "decision"), [(1.5, "CONTINUE"), (2.5, "STOP")])
def test_restored_fits_set_the_bar_at_each_rung(error, decision):
    class Trial:
        trial_id = "new"

    space = {"n_estimators": [10, 20, 40], "num_leaves": [4, 8, 16, 32]}
    before, after = asha(**space), asha(**space)
    for earlier in (1, 2, 3):
        proposal = before.ask()
        after.restore(after.propose(proposal.candidate), level(proposal, earlier))
    after.scheduler.on_trial_add(None, Trial)
    assert after.scheduler.on_trial_result(None, Trial, {"trees": 10, "error": error}) == decision
