"""Which studies are reported, and what is said of them."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.farms import make_farm
from tests.report.ledgers import COMPARED, add_search, findings_of, read_table, tables_of
from tuner.core.metrics import skill
from tuner.errors import InputError
from tuner.report.gathering import gather
from tuner.report.publishing import choose
from tuner.report.statistics import compare
from tuner.report.topics import accuracy, cost, significance
from tuner.report.topics.answer import of_table, recommendations
from tuner.report.topics.significance import skill_by_part
from tuner.store.comparisons import ComparisonRecord

SMALL = {"trees": [10, 20], "rate": [0.1, 0.2]}


def evidence_of(ledger, table, metric="rmse", **searches):
    studies = [add_search(ledger, table, name, rows, SMALL, metric=metric) for name, rows in searches.items()]
    return gather(ledger, studies)


def serving(evidence):
    answer = of_table(evidence, compare(evidence))
    return answer.lead, answer.code


def headlines(evidence):
    return list(findings_of(evidence))


def test_the_test_range_decides_no_ranking_and_no_recommendation(ledger, table):
    evidence = evidence_of(
        ledger,
        table,
        careful={"default": ((0.1, 0.9), 1.5), "tuned": ((0.3, -0.5), 9), "tuned_seed_1": (0.6, 0.1)},
        handy={"default": ((0.297, 0), 1), "tuned": ((0.2, 0.8), 0.2)},
        hasty={"default": ((0.05, 0.5), 0.5), "tuned": ((0.1, 0.99), 4)},
    )
    assert {each["need"]: each["model"] for each in recommendations(evidence).records} == {
        "Most accurate": "careful, tuned",
        "Good and quick": "handy, default",
        "Fastest": "hasty, default",  # handy's winner trains faster, but had to be searched for
    }
    ranked = [row["model"] for row in tables_of(accuracy.section(evidence))["scores-tuned"].records]
    assert ranked[:3] == ["careful, tuned", "handy, tuned", "hasty, tuned"]
    assert set(ranked[3:]) == {"naive", "training mean", "mix of naive and mean"}
    assert "The best model does not beat the strongest reference on the test range." in headlines(evidence)


def test_a_search_is_not_cheap_because_another_study_paid_for_its_fits(ledger, table):
    study = add_search(ledger, table, "gbdt", {"default": (0.1, 1), "tuned": (0.3, 0.5)}, SMALL)
    with closing(sqlite3.connect(ledger.path)) as database, database:
        database.execute("UPDATE steps SET reused = 1")
        database.execute("UPDATE studies SET search_seconds = 0")
        database.execute("UPDATE studies SET provenance = json_set(provenance, '$.hardware.cores', 2)")
    training = sum(step.seconds for step in ledger.steps(study.id))
    for workers in (None, 1, 3):  # an older store knows only the cores
        if workers:
            ledger.set_fact(study.id, "workers", {"count": workers})
        evidence = gather(ledger, [ledger.study(study.id)])
        record = recommendations(evidence).records[0]
        assert record["reused_seconds"] == pytest.approx(training / (workers or 2))
        assert record["search_seconds"] is None
    assert "and reused fits worth" in findings_of(evidence)["Tuning paid."].detail


@pytest.mark.parametrize(
    ("default", "tuned", "expected"),
    [
        (0.1, 0.4, ["Take gbdt, tuned.", "Tuning paid.", "The best model beats the strongest reference."]),
        (0.4, 0.1, ["Take gbdt, default.", "Tuning did not pay."]),
        (0.1, (0.4, 0.1), ["Take gbdt, tuned.", "Tuning is not shown to pay."]),
        (-0.4, -0.1, ["Keep the mix of naive and mean.", "Tuning paid."]),
    ],
)
def test_the_answer_comes_in_plain_words(ledger, table, default, tuned, expected):
    evidence = evidence_of(ledger, table, gbdt={"default": (default, 1), "tuned": (tuned, 1)})
    assert headlines(evidence)[: len(expected)] == expected


@pytest.mark.parametrize(("other", "said"), [(0.3, "cannot be told apart"), (0.6, "differ in 1 of 1 pair")])
def test_models_are_told_apart_only_if_they_differ(ledger, table, other, said):
    rows = [{"default": (0, 1), "tuned": (removed, 1)} for removed in (0.3, other)]
    assert f"The tuned models {said}." in headlines(evidence_of(ledger, table, one=rows[0], other=rows[1]))


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_gains_are_those_of_the_recorded_scores(ledger, table, metric):
    evidence = evidence_of(ledger, table, metric, gbdt=COMPARED, xgboost=COMPARED)
    differences = compare(evidence)
    everything = differences.everything
    assert len(everything) == 2 + 8 + 1 + 8 * (evidence.reference is not evidence.naive)
    for each in everything:
        own, other = (model.row.scores[f"test_n{metric}"] for model in (each.model, each.other))
        assert each.low < each.gain < each.high
        assert each.gain == pytest.approx(skill(own, other))
    clearest = min(everything, key=lambda each: each.p_alone)
    assert clearest.p == pytest.approx(len(everything) * clearest.p_alone, rel=1e-9, abs=0)
    winner = evidence.searches[0].models["tuned"]
    assert skill_by_part(evidence, winner) == pytest.approx([20] * 4, abs=2.5)
    spread = tables_of(significance.section(evidence, differences))["seeds"].records[1]
    assert (spread["seeds"], spread[f"val_n{metric}_highest"]) == (2, winner.error)
    assert spread[f"val_n{metric}_lowest"] < winner.error


def test_times_say_where_and_how_they_were_taken(ledger, table):
    study = add_search(ledger, table, space=SMALL, hosts=("here", "there"))
    timed = {"seconds": 50, "timed_trees": 3, "trees": 100}
    fact = {"library": "scikit-learn", "host": "far", "refit": "an earlier winner's"}
    ledger.set_fact(study.id, "reference_time", fact | {"default": timed, "tuned": timed})
    evidence = gather(ledger, [study])
    assert "Times come from 2 hosts." in headlines(evidence)
    assert all("Host" in each.headings for each in accuracy.section(evidence).tables)
    assert tables_of(cost.section(evidence))["reference-times"].cells == [
        ["gbdt, default", "gbdt", "0.5 s", "measured alone", "here"],
        ["gbdt, default", "scikit-learn", "50 s", "extrapolated from the first 3 of 100 trees", "far"],
    ]


def test_the_command_serves_the_best_tuned_model_from_this_store(ledger, table, monkeypatch):
    monkeypatch.chdir(ledger.store.parent)
    study = add_search(ledger, table, space=SMALL, name="my farm")
    assert serving(gather(ledger, [study])) == ("", "tuner predict 'my farm' --data FILE --store store")
    lead, command = serving(evidence_of(ledger, table, xgboost={"default": (0.4, 1), "tuned": (0.2, 1)}))
    assert "xgboost, tuned" in lead
    assert command.split()[2] == ledger.study().id


def test_only_what_counts_against_the_choice_is_a_reservation(ledger, table):
    def reservations(**searches):
        found = findings_of(evidence_of(ledger, table, **searches))
        return [headline for headline, each in found.items() if each.is_reservation]

    assert reservations(sound={"default": (0.1, 1), "tuned": (0.4, 1)}) == []
    assert reservations(lucky={"default": (0.1, 1), "tuned": ((0.4, -0.4), 1)}) == [
        "The best model does not beat the strongest reference on the test range."
    ]


def test_a_difference_that_only_the_adjustment_rules_out_says_so(ledger, table):
    evidence = gather(ledger, [add_search(ledger, table, space=SMALL)])
    differences = compare(evidence)
    for p_alone, explained in [(0.03, True), (0.06, False)]:
        pairs = [replace(differences.tuning[0], p_alone=p_alone, p=2 * p_alone)]
        detail = of_table(evidence, replace(differences, tuning=pairs)).tuning.detail
        assert "cannot be told apart" in detail
        assert ("comparisons are allowed for" in detail) == explained


def test_the_default_is_the_latest_study_or_else_the_latest_search(ledger, table, farm, tmp_path):
    def add(table, model, rows=COMPARED, **changes):
        return add_search(ledger, table, model, rows, SMALL, **changes)

    def chosen(*names):
        return [study.id for study in choose(ledger, names)[0]]

    unfinished = add(table, "catboost", {})
    with pytest.raises(InputError, match="has finished"):
        chosen()
    with pytest.raises(InputError, match="has not finished"):
        gather(ledger, [unfinished])
    add_search(ledger, table, "earlier", space=SMALL)
    alone = add_search(ledger, table, "alone", space=SMALL, name="mine")
    assert chosen() == chosen("mine", alone.id) == [alone.id]

    make_farm(6000, seed=1).to_csv(tmp_path / farm.name, index=False)
    add(read_table(tmp_path / farm.name), "other data of the same name")
    add(replace(table, description=table.description | {"uses_future_values": True}), "replication")
    add(table, "another strategy", strategy="random")
    add(table, "gbdt", model_version="superseded")
    latest = [add(table, "gbdt"), add(read_table(farm, input_set="2"), "gbdt"), add(table, "xgboost")]
    add_search(ledger, table, "later", space=SMALL)
    assert chosen() == [study.id for study in latest]


def test_the_linear_search_of_an_earlier_study_stays_in_the_default_report(ledger, table, farm):
    def run(table):
        pairs = [("linear", "grid"), ("gbdt", "auto")]
        studies = [add_search(ledger, table, model, space=SMALL, strategy=how) for model, how in pairs]
        ledger.add_comparison(ComparisonRecord(None, tuple(each.id for each in studies)))
        return studies

    studies = [*run(table), *run(read_table(farm, input_set="2"))]
    assert choose(ledger, []) == (studies, None)


def test_the_default_report_keeps_a_model_both_alone_and_pooled(ledger, table):
    studies = [add_search(ledger, table, space=SMALL, name=how, pooling=how) for how in ("alone", "pooled")]
    ledger.add_comparison(ComparisonRecord(None, tuple(each.id for each in studies)))
    assert choose(ledger, []) == (studies, None)


def test_no_table_is_read_to_choose_a_study_that_replaces_all_earlier_ones(ledger, table, farm, monkeypatch):
    add_search(ledger, table, rows=COMPARED, space=SMALL, model_version="superseded")
    studies = [add_search(ledger, each, space=SMALL) for each in (table, read_table(farm, input_set="2"))]
    ledger.add_comparison(ComparisonRecord(None, tuple(each.id for each in studies)))
    monkeypatch.setattr(ledger, "table", None)
    assert choose(ledger, []) == (studies, None)


def test_a_shuffled_split_is_noticed_however_large_its_test_range(ledger, farm, tmp_path):
    (tmp_path / "mine.yaml").write_text("split: {train: 0.1, validation: 0.05, shuffle: true}")
    study = add_search(ledger, read_table(farm, experiment=tmp_path / "mine.yaml"), space=SMALL)
    assert any(each.startswith("The split is shuffled") for each in headlines(gather(ledger, [study])))


def test_studies_that_do_not_compare_are_never_ranked_together(ledger, table, farm, tmp_path):
    make_farm(6000, seed=1).to_csv(tmp_path / farm.name, index=False)
    first = add_search(ledger, table, space=SMALL)
    for other, changes, reason in [
        (table, {"uses_future_values": True}, "future values"),
        (table, {"metric": "mae"}, "metric"),
        (read_table(farm, horizon="1h"), {}, "horizon"),
        (read_table(tmp_path / farm.name), {}, "rows"),
    ]:
        with pytest.raises(InputError, match=f"cannot be ranked together.*{reason}"):
            gather(ledger, [first, add_search(ledger, other, space=SMALL, **changes)])
    again = add_search(ledger, table, space=SMALL, name="again")
    assert [each.name for each in gather(ledger, [first, again]).searches] == [
        f"gbdt ({first.id})",
        "gbdt (again)",
    ]
