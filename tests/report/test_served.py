"""The errors of the served forecast, and the rows that cleaning left out."""

import numpy as np
import pytest

import tuner
from tests.farms import make_farm
from tests.report.ledgers import findings_of
from tests.store.inline import study_inline, table_of, tune_inline
from tuner.cli.summary import print_summary
from tuner.report.gathering import gather
from tuner.store.ledger import Ledger

TEST_FROM = 2700


def nrmse(rows, normaliser):
    return 100 * np.sqrt(np.mean((rows["measured"] - rows["forecast"]) ** 2)) / normaliser


def test_the_served_errors_are_those_of_predict(tmp_path):
    farm = make_farm()
    farm.loc[2750:2800, ["power", "wind speed"]] = [0, 0.5]  # a calm, in which a linear model goes below zero
    farm.loc[2750:2800, "wind speed"] += np.linspace(0, 1, 51)
    farm.loc[2900:2930, "power"], farm.loc[2900:2930, "wind speed"] = 0, np.linspace(11, 13, 31)  # an outage
    farm.to_csv(tmp_path / "farm.csv", index=False)
    (tmp_path / "mine.yaml").write_text(
        "{data: [farm.csv], set: auto, models: [decision_tree], seeds: 1, "
        "spaces: {decision_tree: {max_depth: [5]}}}"
    )
    compared = study_inline(tmp_path / "mine.yaml", tmp_path / "store")
    served = {key: each.document()["served"] for key, each in compared.studies.items()}
    served[compared.blend.id] = compared.document()["blend"]["horizons"][0]["served"]
    study = next(iter(compared.studies.values())).study
    with Ledger(tmp_path / "store") as ledger:
        frame = ledger.table(study.design.table).frame
    scored = frame.loc[frame["split"] == "test", "time"]

    for name, scores in served.items():
        rows = tuner.load(name, store=tmp_path / "store").predict(farm).iloc[TEST_FROM : len(farm)]
        for part, own in [("normal", rows[rows["time"].isin(scored)]), ("measured", rows)]:
            assert scores[part]["rows"] == len(own)
            assert scores[part]["nrmse"] == pytest.approx(nrmse(own, study.design.normaliser), rel=1e-6)
        assert scores["measured"]["rows"] >= scores["normal"]["rows"] + 31
    linear = next(each for each in compared.studies.values() if each.study.design.model == "linear")
    assert linear.served["normal"]["nrmse"] < linear.reported["tuned"].scores["test_nrmse"]


def test_a_capped_test_range_is_counted_and_scored_whole(tmp_path, capsys):
    farm = make_farm()
    farm.loc[TEST_FROM:, "power"] = farm["power"].clip(upper=round(farm["power"][TEST_FROM:].quantile(0.3)))
    farm.loc[2990, "power"] = -9999
    farm.to_csv(tmp_path / "farm.csv", index=False)
    table = table_of(tmp_path / "farm.csv")
    summary = tune_inline(table, tmp_path, {"alpha": [0.001]}, "linear")
    document = summary.document()
    test = document["ranges"]["test"]
    assert test["measured"] == document["served"]["measured"]["rows"] == 299
    assert test["rows"] + sum(test["left_out"].values()) == 299
    assert test["rows"] == document["served"]["normal"]["rows"] < 250

    print_summary(summary, table)
    said = " ".join(capsys.readouterr().out.split())
    assert f"{test['rows']} of 299 in test" in said
    assert f"on all 299 measured rows it has {document['served']['measured']['nrmse']:.4f} %" in said
    with Ledger(tmp_path) as ledger:
        findings = findings_of(gather(ledger, [summary.study]))
    assert findings[f"Only {test['rows']} of the test range's rows are scored."].is_reservation
