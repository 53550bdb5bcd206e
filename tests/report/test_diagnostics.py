import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats
from sklearn import metrics
from statsmodels.api import OLS, add_constant
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.tsa.stattools import adfuller

from tests.farms import make_farm
from tests.report.ledgers import ALONE, COMPARED, add_search, read_table
from tests.store.inline import tune_inline
from tuner.core.fits import CURVE
from tuner.data.folds import problem_of
from tuner.errors import InputError
from tuner.report import diagnostics, statistics
from tuner.report.diagnostics.training import inflation
from tuner.report.gathering import gather
from tuner.store.ledger import Ledger
from tuner.tuning import importance

NAMES = sorted(diagnostics.MODULES)
SPACE = {"trees": [10, 20, 40], "rate": [0.01, 0.1]}
BEST = "gbdt, tuned"


def evidence_of(ledger, table, models=("gbdt",), rows=ALONE, **changes):
    return gather(ledger, [add_search(ledger, table, model, rows, SPACE, **changes) for model in models])


def sections(evidence, *names, **facts):
    each = {"evaluation": {"names": names}, **facts}
    searches = [replace(search, facts=each) for search in evidence.searches]
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        return diagnostics.sections(replace(evidence, searches=searches))


def found(evidence, name, table=0, by="model"):
    (section,) = sections(evidence, name)
    return pd.DataFrame(section.tables[table].records).set_index(by)


def scored_rows(evidence):
    """With the best model's forecasts, and the wind."""
    frame = evidence.table.frame.assign(forecast=evidence.ranking[0].forecasts)
    rows = frame[frame["split"] == "test"].join(evidence.table.series[["wind_speed"]], on="time")
    return rows.astype({"naive": float})


def shown(parts):
    """All that a reader sees."""
    texts = [f"{each.title} {each.text}" for each in parts]
    texts += [table.markdown("") for each in parts for table in each.tables]
    texts += [f"{one.title} {one.note} {one.render('').decode()}" for each in parts for one in each.panels]
    return "\n".join(texts)


@pytest.fixture(scope="module")
def calm_table(table):
    """Some of its targets are exactly zero."""
    return replace(table, frame=table.frame.assign(target=table.frame["target"].where(lambda y: y > 60, 0)))


@pytest.fixture(scope="module")
def evidence(calm_table, tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("store"), create=True) as ledger:
        rows = COMPARED | {"tuned": (0.3, 2.0)}
        first = add_search(ledger, calm_table, "gbdt", rows, SPACE)
        yield gather(ledger, [first, add_search(ledger, calm_table, "lightgbm", ALONE, SPACE)])


def test_an_unknown_name_gets_the_valid_list_without_a_heavy_import():
    diagnostics.check(NAMES)
    with pytest.raises(InputError, match=r"no diagnostic 'vif'. Choose from: bootstrap, .*, wind_rose\.$"):
        diagnostics.check(["metrics", "vif"])
    code = "import sys, tuner.report.diagnostics as d; d.check(['residuals']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "statsmodels", "scipy"} & set(loaded.split())


def test_sections_follow_the_studies_lists(evidence):
    assert diagnostics.sections(evidence) == []
    searches = [
        replace(search, facts={"evaluation": {"names": names}})
        for search, names in zip(evidence.searches, (["seasons", "metrics"], ["metrics"]), strict=True)
    ]
    parts = diagnostics.sections(replace(evidence, searches=searches))
    assert [each.title for each in parts] == ["Seasons", "Metrics"]


def test_metrics_equal_scikit_learns(evidence):
    table, rows = found(evidence, "metrics"), scored_rows(evidence)
    y, f, naive, normaliser = rows["target"], rows["forecast"], rows["naive"], evidence.design.normaliser
    rmse = metrics.root_mean_squared_error(y, f)
    assert 0 < (y == 0).sum() < len(y)
    assert table.loc[BEST].to_dict() == pytest.approx(
        {
            "rmse": rmse,
            "mse": metrics.mean_squared_error(y, f),
            "mae": metrics.mean_absolute_error(y, f),
            "mbe": y.mean() - f.mean(),
            "pbias": 100 * (1 - f.sum() / y.sum()),
            "nrmse": evidence.ranking[0].row.scores["test_nrmse"],
            "rmse_of_range": 100 * rmse / (y.max() - y.min()),
            "mape": 100 * metrics.mean_absolute_percentage_error(y[y != 0], f[y != 0]),
            "mape_floored": 100 * ((y - f).abs() / y.clip(lower=normaliser / 100)).mean(),
            "smape": 200 * ((y - f).abs() / (y.abs() + f.abs())).mean(),
            "r2": metrics.r2_score(y, f),
            "evs": metrics.explained_variance_score(y, f),
            "r": stats.pearsonr(y, f).statistic,
            "skill": 100 * (1 - rmse / metrics.root_mean_squared_error(y, naive)),
            "train_seconds": 2,
        }
    )
    assert {"gbdt, paper", "lightgbm, default", "naive", "training mean"} <= set(table.index)
    assert not any("seed" in name for name in table.index)
    assert np.isnan(table.loc["training mean", "r"])
    assert f"zero ({(y == 0).sum()} of the {len(y)} test rows)" in shown(sections(evidence, "metrics"))


def test_the_blend_is_among_the_models(evidence):
    blend = replace(evidence.ranking[0], family="", row=replace(evidence.ranking[0].row, role="blend"))
    table = found(replace(evidence, blend=blend), "metrics")
    assert table.loc["blend", "rmse"] == table.loc[BEST, "rmse"]


def test_bootstrap_intervals_agree_with_archs_resamples(evidence):
    row, rows = found(evidence, "bootstrap").loc[BEST], scored_rows(evidence)
    block = statistics.block_length(len(rows), 1)

    def measures(y, f):
        missed = np.abs(y - f)
        mse = np.mean(missed**2)
        return np.array([mse**0.5, missed.mean(), 100 * np.mean(missed[y > 0] / y[y > 0]), 1 - mse / y.var()])

    pair = (rows[name].to_numpy() for name in ("target", "forecast"))
    draws = CircularBlockBootstrap(block, *pair, seed=1).apply(measures, 2000)
    for name, values in zip(["rmse", "mae", "mape", "r2"], draws.T, strict=True):
        low, high = statistics.interval(values, len(rows), block)
        assert [row[f"{name}_low"], row[f"{name}_high"]] == pytest.approx(
            [low, high], abs=0.12 * (high - low)
        )


@pytest.mark.parametrize(("metric", "power"), [("rmse", 2), ("mae", 1)])
def test_pairs_equal_scipys_t_and_a_newey_west_regression(ledger, table, metric, power):
    evidence = evidence_of(ledger, table, metric=metric)
    row = found(evidence, "pairwise", by=["model", "against"]).loc[(BEST, "naive")]
    rows = scored_rows(evidence)
    own, naive = ((rows["target"] - rows[name]).abs().to_numpy() ** power for name in ("forecast", "naive"))
    paired, block = stats.ttest_rel(own, naive), statistics.block_length(len(rows), 1)
    robust = OLS(own - naive, np.ones(len(own))).fit(cov_type="HAC", cov_kwds={"maxlags": block - 1})
    assert row[["t", "t_p", "dm"]].tolist() == pytest.approx([*paired, robust.tvalues[0]], rel=1e-6, abs=0)
    assert row["dm"] < 0
    assert row["t_p"] < row["dm_p"] < 0.05


def test_pairs_are_the_best_against_all_and_like_against_like(evidence):
    pairs = {frozenset(pair) for pair in found(evidence, "pairwise", by=["model", "against"]).index}
    others = found(evidence, "metrics").index[1:]
    assert pairs == {
        *(frozenset([BEST, each]) for each in others),
        frozenset(["gbdt, default", "lightgbm, default"]),
    }


def test_regimes_and_seasons_split_the_test_rows(ledger, tmp_path):
    farm = make_farm(2000).assign(time=pd.date_range("2001-01-01", periods=2000, freq="D"))
    farm.loc[1900, "wind speed"], farm.loc[1901, "wind speed"], farm.loc[1902, "wind speed"] = 3, 8, None
    farm.to_csv(tmp_path / "daily.csv", index=False)
    evidence = evidence_of(ledger, read_table(tmp_path / "daily.csv", timezone="Asia/Tokyo"))
    rows = scored_rows(evidence)
    speed, month = rows["wind_speed"], rows["time"].dt.tz_convert("Asia/Tokyo").dt.month
    for kind, label, chosen in [
        ("regime", "3 to 8 m/s", speed.between(3, 8)),
        ("regime", "over 8 m/s", speed > 8),
        ("regime", "wind unknown", speed.isna()),
        ("season", "Dec to Feb", month.isin([12, 1, 2])),
        ("season", "Mar to May", month.isin([3, 4, 5])),
    ]:
        table = found(evidence, f"{kind}s", by=["model", kind]).xs(BEST)
        assert table["rows"].sum() == len(rows)
        expected = metrics.root_mean_squared_error(rows["target"][chosen], rows["forecast"][chosen])
        assert table.loc[label, ["rows", "rmse"]].tolist() == pytest.approx([chosen.sum(), expected])
    (means,) = sections(evidence, "means")
    assert [table.name for table in means.tables] == ["monthly-means"]


def test_residual_tests_equal_the_libraries(evidence):
    rows = scored_rows(evidence)
    missed = rows["target"] - rows["forecast"]
    shape, tests = (found(evidence, "residuals", table).loc[BEST] for table in (0, 1))
    lagged = pd.concat([(missed**2).shift(lag) for lag in range(11)], axis="columns").dropna().to_numpy()
    engle = len(lagged) * OLS(lagged[:, 0], add_constant(lagged[:, 1:])).fit().rsquared
    expected = {
        **{f"ljung_box_{lags}": acorr_ljungbox(missed, [lags]).iloc[0] for lags in (10, 20, 30)},
        "jarque_bera": stats.jarque_bera(missed),
        "shapiro_wilk": stats.shapiro(missed),
        "adf": adfuller(missed, 8, autolag=None, result_object=False)[:2],
        "arch": (engle, stats.chi2.sf(engle, 10)),
    }
    for name, pair in expected.items():
        assert tests[[name, f"{name}_p"]].tolist() == pytest.approx([*pair], rel=1e-5, abs=0), name
    assert shape["kurtosis"] == pytest.approx(stats.kurtosis(missed) + 3)
    assert shape["agreement_high"] == pytest.approx(missed.mean() + 1.96 * missed.std())


def test_decomposition_finds_a_bias_and_a_stretch(evidence):
    search, y = evidence.searches[0], evidence.table.frame["target"].to_numpy()
    mean = y[evidence.test.index].mean()
    made = {"default": y + 5, "paper": mean + 2 * (y - mean)}
    models = search.models | {role: replace(search.models[role], forecasts=made[role]) for role in made}
    table = found(replace(evidence, searches=[replace(search, models=models)]), "decomposition")
    shares = table[["bias", "spread", "random"]]
    assert shares.loc["gbdt, default"].tolist() == pytest.approx([100, 0, 0], abs=1e-6)
    assert shares.loc["gbdt, paper"].tolist() == pytest.approx([0, 100, 0], abs=1e-6)
    actual, forecast = (scored_rows(evidence)[name] for name in ("target", "forecast"))
    unexplained = 2 * actual.std(ddof=0) * forecast.std(ddof=0) * (1 - actual.corr(forecast))
    assert table.loc[BEST, "random"] * table.loc[BEST, "mse"] / 100 == pytest.approx(unexplained)


def test_inflation_equals_statsmodels_beside_constant_and_dependent_inputs():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(500, 4)) @ generator.normal(size=(4, 4))
    expected = [variance_inflation_factor(add_constant(x), column + 1) for column in range(4)]
    assert inflation(x) == pytest.approx(expected)
    awkward = np.column_stack([x, np.full(500, 0.1), x[:, 0] - 2 * x[:, 1]])
    assert inflation(awkward) == pytest.approx([np.inf, np.inf, *expected[2:], np.nan, np.inf], nan_ok=True)


def test_collinearity_is_of_the_best_searchs_own_inputs(ledger, farm, table):
    smaller = read_table(farm, input_set="2")
    studies = [
        add_search(ledger, smaller, space=SPACE),
        add_search(ledger, table, rows=ALONE | {"tuned": (0.5, 1)}, space=SPACE),
    ]
    factors = found(gather(ledger, studies), "collinearity", by="input")["vif"]
    assert set(factors.index) == set(table.inputs)
    assert set(factors.index[np.isinf(factors)]) == {"SEG(T-1)", "EG(T-1)", "EG(T-2)", "EG(T-3)"}


def test_shift_equals_scipys_test(evidence):
    frame = evidence.table.frame
    train, test = (frame["target"][frame["split"] == name] for name in ("train", "test"))
    table = found(evidence, "shift", by=["series", "range", "against"])
    expected = stats.ks_2samp(train, test, method="asymp")
    assert table.loc[("target", "train", "test"), ["d", "p"]].tolist() == pytest.approx(
        [*expected], abs=0, rel=1e-9
    )
    assert len(table) == 6


def test_shift_also_compares_the_held_out_months(ledger, tmp_path):
    farm = make_farm(800).assign(time=pd.date_range("2001-01-01", periods=800, freq="D"))
    farm.to_csv(tmp_path / "daily.csv", index=False)
    (tmp_path / "summer.yaml").write_text("split: {train: 0.4, validation: 0.1, held_out_months: [6, 7, 8]}")
    table = read_table(tmp_path / "daily.csv", experiment=tmp_path / "summer.yaml")
    frame, shifts = table.frame, found(evidence_of(ledger, table), "shift", by=["series", "range", "against"])
    train, summer = frame["split"] == "train", frame["time"].dt.month.isin([6, 7, 8])
    expected = stats.ks_2samp(frame["target"][train], frame["target"][summer]).statistic
    assert shifts.loc[("target", "train", "held-out months"), "d"] == pytest.approx(expected)


def test_a_learning_curve_gives_its_best_count_and_where_it_converged(evidence):
    curve = np.zeros(6, CURVE)
    curve["trees"], curve["seconds"] = [1, 2, 5, 10, 25, 40], [1, 2, 3, 4, 5, 6]
    curve["rmse"] = [300, 150, 101.5, 100.9, 100, 103]
    first, second = evidence.searches
    searches = [replace(first, curve=curve), replace(second, curve=curve[:1])]
    (section,) = sections(replace(evidence, searches=searches), "learning_curves")
    (record,) = section.tables[0].records
    wanted = {"trained": 40, "chosen": 40, "best": 25, "lowest": 100, "converged": 10, "converged_seconds": 4}
    assert record.items() >= wanted.items()
    assert "without a curve: lightgbm" in section.text
    assert "does not apply" in sections(replace(evidence, searches=searches[1:]), "learning_curves")[0].text


def test_means_by_hour_wind_and_direction(evidence):
    rows = scored_rows(evidence)
    by_hour, by_speed = (found(evidence, name, by="mean_of") for name in ("means", "power_curve"))
    assert by_hour.loc[BEST, "13"] == pytest.approx(rows["forecast"][rows["time"].dt.hour == 13].mean())
    near_seven = rows["wind_speed"].between(6.5, 7.5, inclusive="left")
    assert by_speed.loc["measured, test rows", "7"] == pytest.approx(rows["target"][near_seven].mean())

    rows = evidence.table.frame.join(evidence.table.series[["wind_speed", "wind_direction"]], on="time")
    north = rows[(rows["wind_direction"] >= 348.75) | (rows["wind_direction"] < 11.25)]
    east = rows[rows["wind_direction"].between(78.75, 101.25)]
    rose, polar = (found(evidence, name, by="direction") for name in ("wind_rose", "polar"))
    assert rose.to_numpy().sum() == pytest.approx(100)
    assert rose.loc["N"].sum() == pytest.approx(100 * len(north) / len(rows))
    fresh = east["wind_speed"].between(6, 8, inclusive="left")
    assert polar.loc["E", "6 to 8"] == pytest.approx(east["target"][fresh].mean())


def test_the_order_of_the_rows_changes_nothing(evidence):
    order = np.random.default_rng(0).permutation(len(evidence.table.frame))
    table = replace(evidence.table, frame=evidence.table.frame.iloc[order].reset_index(drop=True))

    def moved(models):
        return {role: replace(each, forecasts=each.forecasts[order]) for role, each in models.items()}

    searches = [replace(each, models=moved(each.models)) for each in evidence.searches]
    shuffled = replace(evidence, searches=searches, references=moved(evidence.references), table=table)
    before, after = (
        [table.cells for section in sections(each, *NAMES) for table in section.tables]
        for each in (evidence, shuffled)
    )
    assert before == after


def test_every_diagnostic_draws_and_calls_an_estimate_an_estimate(ledger, table):
    parts = sections(evidence_of(ledger, table, horizon_seconds=0), *NAMES)
    assert [each.title for each in parts if not each.tables] == ["Permutation importance"]
    assert "forecast" not in shown(parts).lower()


@pytest.mark.parametrize("still", [False, True])
def test_a_short_test_range_without_wind(ledger, tmp_path, still):
    make_farm(240)[["time", "power"]].to_csv(tmp_path / "short.csv", index=False)
    table = read_table(tmp_path / "short.csv")
    frame = table.frame.assign(**{"EG(T-6)": np.float32(1)})
    if still:  # which naive forecasts perfectly
        frame.loc[frame["split"] == "test", ["target", "naive"]] = 0
    evidence = evidence_of(ledger, replace(table, frame=frame))
    assert len(evidence.test) == 24
    parts = dict(zip(NAMES, sections(evidence, *NAMES), strict=True))
    skipped = {name for name, each in parts.items() if each.text.startswith("This does not apply")}
    assert skipped == {"bootstrap", "regimes", "power_curve", "polar", "wind_rose"}
    text = shown(parts.values())
    assert "| EG(T-6) |  | constant |" in text
    assert "Diebold-Mariano needs more than these 24 test rows" in text
    assert "| nan" not in text


def test_a_speed_target_is_its_own_wind(ledger, tmp_path):
    make_farm(600).drop(columns="power").to_csv(tmp_path / "mast.csv", index=False)
    evidence = evidence_of(ledger, read_table(tmp_path / "mast.csv", target="wind speed"))
    regimes = found(evidence, "regimes", by=["model", "regime"]).xs(BEST)
    assert regimes.loc["3 to 8 m/s", "rows"] == evidence.test["target"].between(3, 8).sum()
    applies = [bool(each.tables) for each in sections(evidence, "wind_rose", "polar", "power_curve")]
    assert applies == [True, False, False]


def record(table, store):
    tune_inline(table, store, {"alpha": [0.001]}, "linear")
    with Ledger(store) as ledger:
        study = ledger.study()
        importance.record_importance(
            ledger, study, table, problem_of(table), ledger.reported(study.id)["tuned"]
        )
        return gather(ledger, [study]), ledger.facts(study.id)["importance"]


@pytest.mark.parametrize("input_set", ["2", "last+lags1", "linear+lags1"])
def test_importance_finds_the_series_that_matters_through_any_baseline(farm, tmp_path, input_set):
    table = read_table(farm, input_set=input_set, folds=2)
    evidence, fact = record(table, tmp_path)
    _, start, stop = table.folds[-1]
    forecasts = evidence.searches[0].models["tuned"].forecasts
    stored = metrics.root_mean_squared_error(table.frame["target"][start:stop], forecasts[start:stop])
    assert [fact["rows"], fact["error"]] == pytest.approx([stop - start, stored])
    groups = pd.DataFrame(fact["groups"]).set_index("series")
    assert groups.loc["WD", "inputs"] == 2
    assert abs(groups.loc["WD", "rise"]) < 0.05 * stored
    assert groups.loc["EG", "rise"] > 0.5 * stored

    (section,) = sections(evidence, "importance", importance=fact)
    assert sum(each["share"] for each in section.tables[0].records) == pytest.approx(100)
    assert ">EG</text>" in shown([section])
    (stale,) = sections(evidence, "importance", importance=fact | {"refit": "an earlier winner"})
    assert not stale.tables
    assert "Not recorded for linear" in stale.text


def test_importance_is_bounded_seeded_blind_to_the_test_range_and_done_once(table, tmp_path, monkeypatch):
    monkeypatch.setattr(importance, "MOST_FORECASTS", 1200)
    _, fact = record(table, tmp_path / "one")
    assert fact["rows"] == 100  # of four series, shuffled three times
    frame = table.frame.copy()
    frame.loc[frame["split"] == "test", ["target", *table.inputs]] = 0
    _, blind = record(replace(table, frame=frame), tmp_path / "other")
    assert blind["groups"] == fact["groups"]
    monkeypatch.setattr(importance, "MOST_FORECASTS", 2400)
    assert record(table, tmp_path / "one")[1] == fact
