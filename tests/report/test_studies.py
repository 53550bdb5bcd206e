"""The report of a real `tuner study`: horizons, references, the blend, formulations and intervals."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.farms import make_farm
from tests.report.ledgers import COMPARED, add_search, findings_of, read_table
from tests.store.inline import study_inline
from tuner.errors import InputError
from tuner.report.canvas import colour
from tuner.report.gathering import gather
from tuner.report.publishing import by_horizon, choose, publish
from tuner.report.statistics import compare
from tuner.report.topics import accuracy, formulations, parameters
from tuner.store.blends import Blend
from tuner.store.comparisons import ComparisonRecord
from tuner.store.ledger import Ledger

SMALL = {"trees": [10, 20], "rate": [0.1, 0.2]}


def run_study(folder, name=None, report=False, **experiment):
    spaces = {"lightgbm": {"n_estimators": [20], "learning_rate": [0.05, 0.2], "num_leaves": [4]}}
    experiment = {"data": ["farm.csv"], "models": ["lightgbm"], "seeds": 1, "spaces": spaces} | experiment
    (folder / "mine.yaml").write_text(yaml.safe_dump(experiment))
    return study_inline(folder / "mine.yaml", folder / "store", name=name, report=report)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    make_farm().to_csv(folder / "farm.csv", index=False)
    return run_study(folder, "farm", True, set="auto", horizon="1h,10min", evaluation=["metrics"])


@pytest.fixture
def store(study):
    with Ledger(study.report.parents[2]) as ledger:
        yield ledger


def pages(study):
    return [study.report, study.report.parent / "horizon-1-h" / "report.html"]


def own_words(page):
    """Without the notices, which were written as the data was read."""
    return re.sub(r'(?s)id="table-notices".*?</table>', "", page.read_text())


def read(page, name):
    return pd.read_csv(page.parent / "tables" / f"{name}.csv", index_col=0)


def test_each_horizon_has_a_page_and_the_first_sums_them_up(study):
    first, second = pages(study)
    for page, other, ahead in [(first, second, "10 min ahead"), (second, first, "1 h ahead")]:
        text = page.read_text()
        (link,) = re.findall(r'href="([^"]*\.html)"', text)
        assert (page.parent / link).resolve() == other
        assert ahead in text
        assert ('id="skill-by-horizon"' in text) == (page == first)
        assert text.index("<h2>Intervals") < text.index("<h2>Diagnostics") < text.index("<h2>Parameters")
    with Ledger(first.parents[2]) as ledger:
        for page, mixture in zip((first, second), study.blend.mixtures, strict=True):
            folders = {ledger.facts(each)["report"]["folder"] for each in mixture.studies}
            assert {ledger.store / each for each in folders} == {page.parent}
    assert ",12.0," not in (first.parent / "tables" / "search-costs.csv").read_text()
    summed = read(first, "horizons").query("model == 'blend'")
    own = [read(page, "scores-tuned").loc["blend"] for page in (first, second)]
    assert summed.index.tolist() == ["10 min", "1 h"]
    for column in ("test_nrmse", "test_skill", "test_skill_reference"):
        assert summed[column].tolist() == pytest.approx([each[column] for each in own])


def test_the_blend_and_the_references_are_scored_on_the_exported_forecasts(study):
    for page, mixture in zip(pages(study), study.blend.mixtures, strict=True):
        rows, scores = pd.read_csv(page.with_name("forecasts.csv")), read(page, "scores-tuned")
        weights = read(page, "blend")["weight"]
        blended = sum(weight * rows[f"{name} tuned"] for name, weight in weights.items())
        assert rows["blend"].to_numpy() == pytest.approx(blended.to_numpy(), abs=1e-2)
        assert scores["val_nrmse"]["blend"] == pytest.approx(mixture.scores["val_nrmse"])

        def error(name, split, rows=rows):
            return np.linalg.norm((rows["target"] - rows[name])[rows["split"] == split])

        strongest = min(["naive", "mean", "mix"], key=lambda name: error(name, "validation"))
        for column, other in [("test_skill_reference", strongest), ("test_skill", "naive")]:
            expected = 100 * (1 - error("blend", "test") / error(other, "test"))
            assert scores[column]["blend"] == pytest.approx(expected, abs=1e-3)
        assert read(page, "search-costs")["search_seconds"]["blend"] == pytest.approx(mixture.search_seconds)
        singles = pd.concat(read(page, f"scores-{name}") for name in ("default", "tuned", "other"))
        best_single = singles["val_nrmse"].filter(like=",").idxmin()
        assert read(page, "tests-blend")["against"].tolist() == [best_single]
        assert page.read_text().count("fitted on validation") == (len(weights) > 1)


def test_the_bands_of_level_add_up_to_the_recorded_intervals(study):
    for page in pages(study):
        whole, bands = read(page, "intervals").iloc[0], read(page, "intervals-by-level")
        assert len(bands) > 2
        for column in ("test_pinball", "test_coverage", "test_width"):
            assert np.average(bands[column], weights=bands["rows"]) == pytest.approx(whole[column])


def test_formulations_are_shown_but_kept_out_of_the_parameters(study, store):
    studies = [store.study(each) for each in study.blend.mixtures[0].studies]
    evidence, tried = gather(store, studies), read(study.report, "formulations-tried")
    for search in evidence.searches:
        recorded = np.array([each["error"] for each in search.facts["formulations"]["tried"]])
        expected = 100 * (recorded / recorded[0] - 1)
        assert tried["error_change"][search.name].tolist() == pytest.approx(expected.tolist())
        assert read(study.report, "formulations")["formulation"][search.name] == search.formulation
        assert search.trials["formulation"].nunique() == len(recorded) > 5
        assert set(search.like_trials["formulation"]) == {search.formulation}
        assert 0 < search.models["default"].search_seconds <= search.study.search_seconds
    drawn = [panel.name for each in parameters.section(evidence).folded for panel in each.panels]
    assert any(name.startswith("slices") for name in drawn)
    assert formulations.sections(evidence)[0].findings[0].headline in study.report.read_text()

    (data,) = re.findall(r'id="tips">(.*?)</script>', study.report.read_text())
    tips = {text.splitlines()[0]: text.splitlines()[2:] for _, _, text in json.loads(data)["marks"]}
    for search in evidence.searches:
        params = search.models["tuned"].row.params
        assert set(tips[f"{search.name}, tuned"]) == {f"{key}: {value}" for key, value in params.items()}
    assert "num_leaves: 31" in tips["lightgbm, default"]


def test_a_blend_that_only_validation_favours_is_not_said_to_be_better(study, store):
    evidence = gather(store, [store.study(each) for each in study.blend.mixtures[0].studies], study.blend)
    both = [
        study.blend.mixtures[0].members[0].model_copy(update={"study": each.study.id, "weight": 0.5})
        for each in evidence.searches
    ]
    blend = replace(evidence.blend, error=0, forecasts=evidence.references["mean"].forecasts)
    mixture = evidence.mixture.model_copy(update={"members": both})
    evidence = replace(evidence, blend=blend, mixture=mixture)
    said = findings_of(evidence)
    assert next(iter(said)) == "Take the blend."
    assert said["The blend does not beat the strongest reference on the test range."].is_reservation
    assert said["The blend is worse than the best single model."].is_reservation
    assert "fitted on validation" in said["The blend is worse than the best single model."].detail


def test_the_whole_study_is_chosen_by_default_and_by_its_blend(study, store):
    for names in ([], ["farm"], [study.blend.id]):
        chosen, blend = choose(store, names)
        assert ([each.id for each in chosen], blend.id) == (study.blend.studies, study.blend.id)
    assert choose(store, ["farm-lightgbm-auto-1h"])[1] is None
    store.add_blend(other := Blend(name="other", mixtures=study.blend.mixtures))
    assert (choose(store, [])[1].id, choose(store, ["farm"])[1].id) == (other.id, study.blend.id)
    with pytest.raises(InputError, match="one blend"):
        choose(store, ["farm", "other"])
    store.add_blend(study.blend)


def test_horizons_share_a_report_only_if_one_study_spanned_them(ledger, table, farm):
    later = read_table(farm, horizon="1h")
    earlier = add_search(ledger, later, "xgboost", COMPARED, SMALL)
    studies = [add_search(ledger, each, space=SMALL) for each in (table, later)]
    with pytest.raises(InputError, match=r"cannot be ranked together.*horizon"):
        publish(ledger, studies)
    ledger.add_comparison(ComparisonRecord(None, tuple(each.id for each in studies)))
    chosen, blend = choose(ledger, [])
    assert blend is None
    assert by_horizon(ledger, chosen) == [studies[:1], [earlier, studies[1]]]


def test_defaults_that_the_experiment_changed_are_shown(ledger, table):
    evidence = gather(ledger, [add_search(ledger, table, space=SMALL)])
    (search,) = evidence.searches
    search.models["default"].row.params.update(leaves=7)
    (settings,) = parameters.section(evidence).folded[0].tables
    (record,) = (each for each in settings.records if each["parameter"] == "leaves")
    assert (record["default"], record["tuned"]) == (7, "library's own")
    assert "For gbdt, the experiment sets leaves=7." in accuracy.section(evidence).tables[0].note


def test_a_study_that_recorded_naive_alone_gets_every_reference(ledger, farm):
    study = add_search(ledger, read_table(farm, horizon="1d"), space=SMALL)
    evidence = gather(ledger, [study])
    assert evidence.naive.row.scores == ledger.reported(study.id)["naive"].scores
    assert evidence.reference.error < 0.9 * evidence.naive.error
    differences = compare(evidence)
    assert {each.other for each in differences.reference} == {evidence.reference}
    assert any("Its skill over naive is +" in each.detail for each in findings_of(evidence).values())


def test_shuffled_estimates_by_a_dozen_families_are_never_called_forecasts(ledger, tmp_path):
    make_farm(1500).to_csv(tmp_path / "farm.csv", index=False)
    experiment = {
        "horizon": "0",
        "split": {"train": 0.6, "validation": 0.1, "shuffle": True},
        "sets": {"1": [{"series": "wind_speed"}]},
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(experiment))
    table = read_table(tmp_path / "farm.csv", experiment=tmp_path / "mine.yaml")
    names = (
        "gbdt xgboost lightgbm catboost random_forest extra_trees decision_tree knn svr elastic_net lstm gru"
    )
    studies = [
        add_search(
            ledger, table, name, {"default": (0, 1), "tuned": (number / 40, 2)}, {"n": [5], "a": [1, 1]}
        )
        for number, name in enumerate(names.split())
    ]
    evidence = gather(ledger, studies)
    assert len({colour(evidence, each) for each in evidence.searches}) == 12
    page = publish(ledger, studies)
    text = own_words(page)
    assert "The split is shuffled" in text
    assert re.findall(r"(?i).{20}(?<!not )forecast.{20}", text) == []
    assert page.with_name("estimates.csv").is_file()


def test_a_few_monthly_temperatures_are_shown_in_their_own_terms(tmp_path):
    months = pd.date_range("2010-01-01", periods=180, freq="MS")
    warmth = 24 + 5 * np.sin(months.month * np.pi / 6) + np.random.default_rng(0).normal(0, 0.5, 180)
    pd.DataFrame({"time": months, "temperature": warmth}).to_csv(tmp_path / "farm.csv", index=False)
    experiment = {"columns": {"target": "temperature"}, "seasonal_naive": "12mo", "models": ["linear"]}
    sets = {"1": [{"series": "target", "lags": 12}]}
    text = own_words(run_study(tmp_path, report=True, sets=sets, set="1", **experiment).report)
    for expected in (
        "Lag, months",
        "1 month ahead",
        "months of forecasts",
        "Naive is the value 12mo earlier",
        "too few",
    ):
        assert expected in text
    assert re.findall(r"(?i).{20}(?:\btree|wind speed|[ >+-]nan[ <]|Target, %).{20}", text) == []
