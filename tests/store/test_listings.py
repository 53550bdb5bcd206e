"""`tuner trials` and `tuner studies` take short cuts, and must say what the steps say."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tuner.cli.commands.studies import studies
from tuner.cli.console import results
from tuner.core.fits import CURVE, Outcome
from tuner.core.metrics import percent
from tuner.report import trials
from tuner.store.ledger import Ledger
from tuner.store.records import Tally

COUNTS = (10, 20, 40)
VALUES = [None, True, 1, 1.0, -0.0, 1e-7, "", "a,b", 'say "so"', "two\nlines"]


@pytest.fixture
def mixed(recorded):
    """A study with whole, stopped and failed fits, recorded out of order."""
    generator = np.random.default_rng(0)
    with Ledger(recorded.store) as ledger:
        first = ledger.study()
        space = {"parameters": dict.fromkeys(["any", "n_estimators", "depth"])}
        design = replace(first.design, space=space, uses_future_values=True)
        study = ledger.add_study(design, "mixed", first.provenance)
        for number in generator.permutation(60).tolist():
            trees = (0, 5, 20, 30, 40)[number % 5]
            curve = np.zeros(trees, CURVE)
            curve["trees"] = np.arange(1, trees + 1)
            for name in CURVE.names[1:]:
                curve[name] = generator.lognormal(0, 8, trees)
            points = [{"any": VALUES[generator.integers(10)], "depth": n} for n in range(1 + number % 3)]
            fit, error = (({}, Outcome(curve, "engine", "host")), None) if trees else (None, f"No, {number}")
            about = {"number": number, "points": points, "counts": COUNTS, "trees": trees, "error": error}
            ledger.add_step(study.id, str(number), fit, **about, search_seconds=1)
        yield ledger, study, ledger.steps(study.id)


def plain_rows(design, steps):
    for step in sorted(steps, key=lambda step: step.number):
        found = {count: [None] * 5 for count in step.counts if step.error}
        for trees, *errors, seconds, cpu in step.scores.tolist():
            nrmse, nmae, nmbe = (percent(error, design.normaliser) for error in errors)
            found[trees] = [nrmse, round(seconds, 6), nmae, nmbe, round(cpu, 6)]
        about = [step.number, step.reused, step.engine, step.host, step.error, design.caveat]
        for point in step.points:
            yield from ([point["any"], trees, point["depth"], *found[trees], *about] for trees in found)


def test_the_trials_are_those_of_a_plain_loop_and_the_csv_module(mixed, monkeypatch):
    _, study, steps = mixed
    monkeypatch.setattr(trials, "FITS_PER_WRITE", 7)
    header = "any n_estimators depth val_nrmse train_seconds val_nmae val_nmbe cpu_seconds"
    header = f"{header} fit reused engine host error caveat".split()
    rows = list(plain_rows(study.design, steps))
    csv.writer(expected := io.StringIO(), lineterminator="\n").writerows([header, *rows])
    trials.write_trials(study.design, steps, written := io.StringIO())
    assert written.getvalue() == expected.getvalue()
    frame = trials.trials_frame(study.design, steps)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(rows, columns=header), check_exact=True)
    assert list(trials.trials_frame(study.design, [])) == header


def test_the_tally_is_that_of_the_steps(mixed):
    ledger, study, steps = mixed
    failures = tuple(step.error for step in steps if step.error)
    assert ledger.tally(study.id) == Tally(60, 36, sum(step.combinations for step in steps), failures)


def listed(store, capsys, monkeypatch, width, is_terminal):
    monkeypatch.setattr(results, "_width", width)
    monkeypatch.setattr(results, "_force_terminal", is_terminal)
    monkeypatch.setattr(results, "_color_system", None)
    studies(store)
    return capsys.readouterr().out.splitlines()


@pytest.mark.parametrize("width", [60, 80])
def test_a_narrow_terminal_keeps_each_result_on_its_studys_line(blended, capsys, monkeypatch, width):
    lines = listed(blended.store, capsys, monkeypatch, width, is_terminal=True)
    assert max(map(len, lines)) <= width
    for words in ({"2c7c1f199b", "linear", "11.7182", "8.0354"}, {"7d71876516", "11.6620", "7.9967"}):
        assert any(words <= set(line.split()) for line in lines)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_caveat_and_an_unfinished_study_show_at_any_width(mixed, capsys, monkeypatch, is_terminal):
    lines = listed(mixed[0].store, capsys, monkeypatch, 60, is_terminal)
    telling = [line for line in lines if "uses future values" in line or "interrupted" in line]
    assert len(telling) == (2 if is_terminal else 1)
