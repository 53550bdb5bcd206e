"""Every strategy on made-up curves, with the manual's example dropped in as one more."""

import itertools
import math
import shutil
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from tests.store.inline import table_of, tune_inline
from tuner import strategies
from tuner.core.fits import CURVE
from tuner.errors import InputError
from tuner.space import parse_space
from tuner.strategies import Strategy, get_strategy, strategy_names

# As in a search, a result comes only after further proposals.
WINDOW = 3


@pytest.fixture(scope="module", autouse=True)
def example_in_the_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strategies")
    shutil.copy(Path(__file__).with_name("example_strategy.py"), folder / "example.py")
    strategies.__path__.append(str(folder))
    yield
    strategies.__path__.remove(str(folder))


def space_of(**parameters):
    return parse_space({"model": "lightgbm", "parameters": {"n_estimators": [10, 20], **parameters}})


SHIPPED = [name for name in strategy_names() if not get_strategy(name).owns_loop]
NAMES = [*SHIPPED, "example"]
LEARNERS = [*(name for name in SHIPPED if get_strategy(name).learns), "example"]
SMALL = space_of(boosting_type=["gbdt", "dart"], max_depth=[2, 5], num_leaves=[4, 8, 16], subsample=[0.5, 1])
LARGE = space_of(
    learning_rate=[0.001 * 1.5**n for n in range(15)],
    min_child_samples=[2**n for n in range(12)],
    reg_lambda=list(range(10)),
)
RANGES = space_of(learning_rate={"min": 0.001, "max": 0.5, "distribution": "log_uniform_values"})


def error_of(params):
    rate, leaf = params.get("learning_rate", 0.1), params.get("min_child_samples", 20)
    return 1 + math.log(rate / 0.005) ** 2 + math.log(leaf / 4) ** 2 / 4


def play(name, space, fits=None, seed=0, fails=lambda params: False):
    strategy, proposed, untold = get_strategy(name)(space, seed), [], deque()
    for proposal in itertools.islice(iter(strategy.ask, None), fits):
        candidate = proposal.candidate
        curve = np.array(
            [(count, error_of(candidate.params), 0, 0, 1, 1) for count in candidate.counts], CURVE
        )
        untold.append((proposal, None if fails(candidate.params) else curve))
        if len(untold) == WINDOW:
            strategy.tell(*untold.popleft())
        proposed.append(candidate)
    return proposed


@pytest.mark.parametrize("name", NAMES)
def test_a_finite_space_is_used_up_with_every_combination_once(name):
    proposed = play(name, SMALL, fails=lambda params: "boosting_type" in params)
    scored = [
        (str(sorted(p.items())), count) for each in proposed for p in each.points for count in each.counts
    ]
    assert len(proposed) == SMALL.fits == 12
    assert len(scored) == len(set(scored)) == SMALL.combinations == 48


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_decides_the_proposals(name):
    assert play(name, LARGE, 25) == play(name, LARGE, 25) != play(name, LARGE, 25, seed=1)


@pytest.mark.parametrize("name", NAMES)
def test_ranges_are_sampled_or_refused(name):
    if get_strategy(name).exhaustive:
        with pytest.raises(InputError, match="learning_rate is a range"):
            play(name, RANGES)
    else:
        rates = {each.points[0]["learning_rate"] for each in play(name, RANGES, 25)}
        assert len(rates) == 25
        assert all(0.001 <= rate <= 0.5 for rate in rates)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_strategy_that_learns_moves_to_the_good_region(name):
    def typical_late_error(name):
        return np.median([error_of(each.params) for each in play(name, LARGE, 60)[30:]])

    assert typical_late_error(name) < typical_late_error("random") / 2


@pytest.mark.parametrize("name", NAMES)
def test_a_long_search_never_repeats(name):
    assert len({each.identity for each in play(name, LARGE, 350)}) == 350


def test_an_unfinished_grid_is_an_even_sample():
    values = [each.points[0]["reg_lambda"] for each in play("grid", LARGE, 600)]
    assert np.bincount(np.array(values, int)).min() > 40


def test_a_strategy_that_only_repeats_itself_gets_random_fits():
    class Stuck(Strategy):
        def suggest(self):
            return itertools.repeat(self.space.candidate_number(0))

    assert len({each.candidate.identity for each in iter(Stuck(SMALL, 0).ask, None)}) == SMALL.fits


def test_the_example_searches_and_resumes_to_the_same_winner(project):
    table, space = table_of(project.data), {"n_estimators": [5, 10], "num_leaves": {"min": 2, "max": 40}}

    def search(store, fits):
        return tune_inline(table, project.folder / store, space, strategy="example", fits=fits, parallel=2)

    search("resumed", 4)
    resumed, whole = search("resumed", 7), search("whole", 7)
    assert (resumed.fits_run, whole.fits_run) == (3, 7)
    assert resumed.document()["tuned"]["params"] == whole.document()["tuned"]["params"]
