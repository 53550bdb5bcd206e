"""What is read off a search's trials."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.report.ledgers import add_search
from tuner.report.gathering import gather
from tuner.report.topics import cost as costs
from tuner.report.topics import parameters, tradeoff
from tuner.report.trials import trials_frame


def design(**parameters):
    return SimpleNamespace(space={"parameters": parameters})


@pytest.mark.parametrize("seed", range(5))
def test_the_front_is_every_point_that_none_beats(seed):
    points = pd.DataFrame(
        np.random.default_rng(seed).integers(30, size=(60, 2)) / 2, columns=["seconds", "error"]
    )
    pairs = {tuple(each) for each in points.to_numpy().tolist()}
    unbeaten = [a for a in sorted(pairs) if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in pairs)]
    assert [tuple(each) for each in tradeoff.pareto_front(points).to_numpy().tolist()] == unbeaten


def test_the_cost_plot_shows_the_close_contest_and_many_trials_as_a_density(ledger, table, monkeypatch):
    rows = {"default": (0.1, 1), "tuned": (0.2, 2), "hopeless": (-3, 1)}
    evidence = gather(ledger, [add_search(ledger, table, rows=rows)])
    errors = {role: each.error for role, each in evidence.searches[0].models.items()}
    plot = tradeoff.CostAgainstAccuracy(evidence)
    assert plot.limits[0] < errors["tuned"] < errors["default"] < plot.limits[1] < errors["hopeless"]
    assert "gbdt, hopeless" in plot.panel.note
    assert len(plot.tips()["trials"]) + plot.trials_above == 144
    assert plot.density_panels == []

    monkeypatch.setattr(tradeoff, "MOST_DOTS", 50)
    assert len(plot.tips()["trials"]) <= len(plot.fronts["gbdt"]) < 50
    assert b"QuadContourSet" in plot.panel.render("")
    assert b"<image" in plot.density_panels[0].render("")


def test_the_fits_that_were_needed_are_counted_in_the_order_of_proposal(ledger, table):
    (search,) = gather(ledger, [add_search(ledger, table)]).searches
    # The second rate begins at the thirteenth fit, and has the first depth there.
    expected = {"fits_to_good": 13, "fits_to_close": 13, "fits_to_winner": 13, "fits": 48}
    assert (
        costs.fits_needed(search) == costs.fits_needed(replace(search, steps=search.steps[::-1])) == expected
    )


def test_twenty_fits_give_importances_however_many_values_the_parameters_have():
    generator = np.random.default_rng(0)
    values = pd.DataFrame(generator.uniform(size=(20, 7)), columns=list("abcdefg"))
    trials = values.astype(str).astype("category").assign(error=values["c"], fit=range(20))
    levels = parameters.parameter_levels(design(**{name: {"min": 0, "max": 1} for name in values}), trials)
    shares = parameters.parameter_importances(levels, trials)
    assert shares.index[0] == "c"
    assert shares.iloc[1] < 0.2 * shares["c"]


def test_trials_slices_and_costs_agree_with_the_exported_trials(ledger, table):
    (search,) = gather(ledger, [add_search(ledger, table)]).searches
    exported = trials_frame(search.design, search.steps)
    assert search.trials["error"].tolist() == pytest.approx(exported["val_nrmse"].tolist())
    assert search.trials["rate"].tolist() == exported["rate"].map(str).tolist()
    levels, cost = parameters.parameter_levels(search.design, search.trials), costs.cost(search)
    assert levels["depth"].cat.categories.tolist() == ["2", "3", "4", "None"]
    assert cost.separate == pytest.approx(exported["train_seconds"].sum(), rel=1e-4)
    assert cost.whole_space == pytest.approx(cost.separate)
    assert cost.shared == pytest.approx(exported.groupby("fit")["train_seconds"].max().sum(), rel=1e-4)

    progress = costs.best_so_far(search.trials)
    assert progress.is_monotonic_decreasing
    assert (progress.index[-1], progress.iloc[-1]) == (48, pytest.approx(exported["val_nrmse"].min()))

    importances = parameters.parameter_importances(levels, search.trials)
    assert importances.index[0] == "rate"
    assert importances["idle"] < 0.5
    assert 85 < importances.sum() <= 100


def test_a_parameter_gets_no_credit_for_one_that_it_was_tried_with():
    generator = np.random.default_rng(0)
    cause = generator.uniform(size=300)
    follower = np.where(generator.uniform(size=300) < 0.8, cause > 0.5, cause < 0.5).astype(int)
    trials = pd.DataFrame({"cause": cause, "follower": follower}).astype(str).astype("category")
    trials = trials.assign(error=cause + generator.normal(0, 0.05, 300), fit=range(300))
    levels = parameters.parameter_levels(
        design(cause={"min": 0, "max": 1}, follower={"values": [0, 1]}), trials
    )
    assert levels["cause"].value_counts().tolist() == pytest.approx([50] * 6, abs=2)
    shares = parameters.parameter_importances(levels, trials)
    assert shares["cause"] > 50
    assert shares["follower"] < 1
    assert parameters.parameter_importances(
        {name: each[:15] for name, each in levels.items()}, trials[:15]
    ).empty


def test_only_an_end_of_an_ordered_range_is_an_edge():
    space = design(
        top={"values": [3, 9, 5]},
        inside={"values": [3, 9, 5]},
        pair={"values": [0.5, 1]},
        words={"values": ["a", "b", "c"]},
        bottom={"min": 0, "max": 1, "distribution": "uniform"},
        rate={"min": 0.001, "max": 1, "distribution": "log_uniform_values"},
    )
    winner = {"top": 9, "inside": 5, "pair": 1, "words": "c", "bottom": 0.01, "rate": 0.01}
    assert parameters.edges(space, winner) == {"top": "highest", "bottom": "lowest"}


def test_stopped_fits_do_not_lower_the_estimate_for_the_whole_grid(ledger, table):
    (search,) = gather(ledger, [add_search(ledger, table)]).searches
    stopped = replace(search, steps=[replace(step, scores=step.scores[:1]) for step in search.steps])
    assert costs.cost(stopped).separate < 0.3 * costs.cost(search).separate
    assert costs.cost(stopped).whole_space == pytest.approx(costs.cost(search).separate, rel=0.15)
