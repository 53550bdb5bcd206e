"""The report as it is written, and as a browser shows it."""

import csv
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.farms import make_farm
from tests.report.ledgers import COMPARED, add_search, read_table
from tuner.report.canvas import Panel
from tuner.report.publishing import publish
from tuner.store.ledger import Ledger

COLUMN = "=cmd|' /C calc'!A0 <img src=x onerror=alert(1)></script> $\\oops$ {{7*7}} 风"
FILE = '@SUM(1) "><svg onload=alert(2)> [a](b).csv'
HOST = "</script><b id=injected>"

# The labels that a figure's frame cuts off, or that run into each other.
UNREADABLE = """drawings => drawings.flatMap(drawing => {
    const frame = drawing.getBoundingClientRect();
    const texts = [...drawing.querySelectorAll("text")];
    const boxes = texts.map(text => text.getBoundingClientRect());
    const isCut = a => Math.max(frame.left - a.left, a.right - frame.right,
                                frame.top - a.top, a.bottom - frame.bottom) > 3;
    const collide = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > -2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return texts.filter((_, n) => isCut(boxes[n]) || boxes.slice(0, n).some(box => collide(box, boxes[n])))
        .map(text => text.textContent);
})"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Of a replication with hostile names: two models, two input sets and two hosts."""
    folder = tmp_path_factory.mktemp("study")
    farm = make_farm().rename(columns={"power": COLUMN})
    farm.loc[500:520, COLUMN] = 1e9
    farm.to_csv(folder / FILE, index=False)
    with Ledger(folder / "store", create=True) as ledger:
        studies = []
        for model, input_set, seconds in [("gbdt", "1", 2), ("xgboost", "2", 9)]:
            table = read_table(folder / FILE, target=COLUMN, input_set=input_set)
            table.description["uses_future_values"] = True
            rows = COMPARED | {"tuned": (0.4 / seconds, seconds)}
            studies.append(add_search(ledger, table, model, rows, hosts=("here", HOST)))
        page = publish(ledger, studies)
        assert {ledger.store / ledger.facts(each.id)["report"]["folder"] for each in studies} == {page.parent}
    return page


def test_every_file_says_that_it_uses_future_values(page):
    files = [each for each in page.parent.rglob("*.*") if each.suffix not in (".png", ".pdf")]
    assert {each.suffix for each in files} == {".html", ".csv", ".md", ".svg"}
    assert [each.name for each in files if "uses future values" not in each.read_text()] == []


def test_the_cost_plot_is_also_a_pdf_with_fonts_that_journals_take(page):
    content = (page.parent / "figures" / "cost-against-accuracy.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/FontFile2" in content


def test_the_exported_forecasts_give_the_tables_scores(page):
    forecasts = pd.read_csv(page.with_name("forecasts.csv"))
    assert len(forecasts.filter(regex="gbdt|xgboost").columns) == 2 * len(COMPARED)
    scores = pd.read_csv(page.parent / "tables" / "scores-tuned.csv", index_col="model")
    for split, score in [("validation", "val_nrmse"), ("test", "test_nrmse")]:
        rows = forecasts[forecasts["split"] == split]
        tuned, naive = (np.linalg.norm(rows["target"] - rows[name]) for name in ("gbdt set 1 tuned", "naive"))
        assert tuned / naive == pytest.approx(
            scores[score]["gbdt set 1, tuned"] / scores[score]["naive"], 1e-5
        )
    assert [len(pd.read_csv(each)) for each in page.parent.glob("trials/*.csv")] == [144, 144]


def test_people_see_the_deciding_columns_first_and_spreadsheets_keep_their_order(page):
    tables = page.parent / "tables"
    assert "| Model | Validation nRMSE | Test nRMSE | Test skill" in (tables / "scores-tuned.md").read_text()
    assert (tables / "scores-tuned.csv").read_text().startswith("model,train_nrmse,train_nmae,")


def test_a_figure_owes_nothing_to_the_users_own_style():
    panel = Panel("line", "", "", lambda axes: axes.plot([1, 2]))
    with matplotlib.rc_context({"savefig.bbox": "tight", "axes.facecolor": "black", "text.usetex": True}):
        styled = panel.render("")
    assert styled == panel.render("")


def test_matplotlib_says_nothing_about_its_cache(tmp_path):
    (tmp_path / "a file").touch()
    environment = os.environ | {"MPLCONFIGDIR": str(tmp_path / "a file"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", "import tuner.report.publishing as p; p.import_matplotlib_quietly()"]
    assert subprocess.run(command, env=environment, capture_output=True, check=True).stderr == b""


def test_names_stay_text_in_spreadsheets_markdown_and_figures(page):
    cells = set()
    for path in page.parent.rglob("*.csv"):
        cells.update(*csv.reader(path.read_text().splitlines()))
    assert {f"'{COLUMN}", f"'{FILE}"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    markdown = (page.parent / "tables" / "data.md").read_text()
    assert r"=cmd\|' /C calc'!A0 \<img src=x onerror=alert(1)\>" in markdown
    assert r"\[a\](b)" in markdown
    for figure in page.parent.glob("figures/*.svg"):
        assert not [
            each for each in ElementTree.parse(figure).iter() if {"onload", "onerror"} & {*each.attrib}
        ]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=300_000)


@pytest.mark.parametrize("width", [1200, 375])
def test_the_page_works_alone_and_offline(page, browser, tmp_path, width):
    alone = shutil.copy(page, tmp_path / "sent.html")
    tab = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
    tab.set_default_timeout(180_000)
    events = []
    for name in ("console", "pageerror", "dialog"):
        tab.on(name, lambda event: events.append(event))
    tab.on("request", lambda request: request.url.endswith("sent.html") or events.append(request))
    tab.goto(alone.as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

    assert FILE in tab.inner_text("header")
    assert COLUMN in tab.inner_text("h1")
    assert tab.locator("img, [onload], #injected").count() == 0
    assert (
        tab.inner_text(".choice") == "The best on validation is gbdt set 1, tuned, but it uses future values."
    )
    plot = tab.locator("#cost-against-accuracy svg:visible").bounding_box()
    assert plot["y"] + plot["height"] < 900
    assert tab.evaluate("document.documentElement.scrollWidth") <= width

    drawn = tab.locator("figure svg:visible")
    assert drawn.count() == len(list(page.parent.glob("figures/*.svg"))) == 22
    assert drawn.evaluate_all(UNREADABLE) == []

    # Pointing at the drawn mark must find the winner: this ties the hover data to the picture.
    mark = tab.locator("#cost-against-accuracy svg:visible #tuned use").last
    mark.evaluate("each => each.scrollIntoView({block: 'end'})")
    box = mark.bounding_box()
    tab.evaluate("new Promise(requestAnimationFrame)")  # scrolling hides the tip
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    title, result, *settings = tab.inner_text("#tip").splitlines()
    assert (title, settings) == ("gbdt set 1, tuned", ["trees: 40", "rate: 0.03", "depth: 2", "idle: 1"])
    assert result.endswith("2 s on here")
    tip = tab.locator("#tip").bounding_box()
    assert 0 <= tip["x"] <= width - tip["width"]
    assert 0 <= tip["y"] <= 900 - tip["height"]
    assert events == []


def test_a_short_daily_series_without_wind_is_reported_by_its_own_metric(ledger, tmp_path):
    days = pd.date_range("2020-01-01", periods=200, freq="D", tz="UTC")
    pd.DataFrame({"time": days, "load": 100 + make_farm(200)["wind speed"]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    table = read_table(tmp_path / "a.csv", target="load", horizon="2d")
    study = add_search(ledger, table, space={"trees": [5], "rate": [0.1, 0.2]}, metric="mae")
    (own := tmp_path / "out" / "tables" / "own.csv").parent.mkdir(parents=True)
    own.touch()
    text = publish(ledger, [study], tmp_path / "out").read_text()
    assert own.exists()
    times = table.frame["time"][table.frame["split"] != "train"]
    assert pd.read_csv(tmp_path / "out" / "forecasts.csv")["time"].tolist() == [
        *map(pd.Timestamp.isoformat, times)
    ]
    for expected in ("validation nMAE", "too few to test", "Error by level", "Lag, days"):
        assert expected in text
    for absent in ("Wind speed", "validation nRMSE", "future values", "nan ", "nan<"):
        assert absent not in text
    assert "report" not in ledger.facts(study.id)


def test_a_calm_test_range_and_a_space_of_one_point_leave_no_gaps_in_the_page(ledger, tmp_path):
    farm = make_farm()
    farm.loc[2600:, ["power", "wind speed"]] = [0, 1]
    farm.to_csv(tmp_path / "calm.csv", index=False)
    study = add_search(ledger, read_table(tmp_path / "calm.csv"), space={"trees": [5], "rate": [0.1, 0.1]})
    assert ledger.reported(study.id)["naive"].scores["test_nrmse"] == 0
    (own := ledger.store / "reports" / study.id / "tables" / "own.csv").parent.mkdir(parents=True)
    own.touch()
    text = publish(ledger, [study]).read_text()
    assert own.exists()
    assert "the naive forecast is perfect" in text
    assert not re.search(r"[ >+-](nan|inf)[ <]", text)


def test_the_command_rebuilds_what_a_search_ended_with(project):
    project.space("lightgbm", n_estimators=[5], learning_rate={"min": 0.05, "max": 0.3})
    arguments = [each for each in project.tune_arguments("--fits", 1) if each != "--no-report"]
    project.run(*arguments, "--workers", 1)
    (first,) = project.store.glob("reports/*/report.html")
    attached = [each for each in project.store.rglob("report.html") if each != first]
    assert [each.read_bytes() for each in attached] == [first.read_bytes()]

    output, _ = project.run("report", "--store", project.store, "--out", "my report")
    assert (project.folder / output.strip()).read_text() == first.read_text()
    assert (
        "another --out" in project.run("report", "--store", project.store, "--out", "farm.csv", status=2)[1]
    )
