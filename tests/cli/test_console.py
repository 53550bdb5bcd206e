"""What the command shows while it works, and how it fits a terminal."""

import io
import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pyarrow
import pytest
from rich.console import Console

from tests.farms import TUNER, wait_for
from tests.store.inline import table_of, tune_inline
from tuner.cli import console, main, summary
from tuner.cli.commands.trials import trials
from tuner.data.reading import cells
from tuner.errors import TunerError
from tuner.workers.training import InProcessWorker


def test_a_log_hears_of_each_slow_stage_in_plain_lines(monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(console, "notices", Console(file=log, markup=False, force_interactive=False))
    monkeypatch.setattr(console, "FIRST_LOG_SECONDS", 0)
    with console.working("Reading [my] data") as activity:
        wait_for(lambda: "Reading [my] data: " in log.getvalue())
        activity.begin("Searching")
        activity.details = "3 fits"
        wait_for(lambda: "Searching" in log.getvalue())
    assert not {"\x1b", "\r"} & set(log.getvalue())


@pytest.mark.parametrize("is_terminal", [True, False])
def test_no_figure_is_broken_over_lines_in_a_narrow_window(project, monkeypatch, is_terminal):
    table, shown = table_of(project.data), io.StringIO()
    tuned = tune_inline(table, project.store, {"n_estimators": [5]})
    narrow = Console(file=shown, width=50, force_terminal=is_terminal, color_system=None)
    monkeypatch.setattr(summary, "results", narrow)
    summary.print_summary(tuned, table)
    for row in tuned.reported.values():
        assert f"{row.scores['test_nrmse']:.4f}" in shown.getvalue()
    assert ("Training" in shown.getvalue()) != is_terminal
    assert (max(map(len, shown.getvalue().splitlines())) <= 50) == is_terminal


def test_help_names_every_model_and_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *TUNER[1:], "tune", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in shown.stdout for name in ("catboost", "random_forest", "asha", "Search:"))
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "yaml"}


def test_the_results_still_come_when_nobody_reads_the_notices(project):
    with project.start("inspect", "--data", project.data, "--json") as command:
        command.stderr.close()
        assert json.load(command.stdout)["rows_read"] == 3000
    assert command.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_result_that_a_full_disk_refuses_gets_a_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*TUNER, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot write the results: No space left on device.")


@pytest.mark.parametrize("error", [MemoryError, pyarrow.ArrowMemoryError])
def test_too_little_memory_gets_a_message(project, monkeypatch, capsys, error):
    monkeypatch.setattr(cells, "read_delimited", Mock(side_effect=error))
    monkeypatch.setattr(main, "gc", Mock())
    monkeypatch.setattr(sys, "argv", ["tuner", "inspect", "--data", str(project.data)])
    with pytest.raises(SystemExit, match="1"):
        main.main()
    assert "Error: There is too little memory." in capsys.readouterr().err


def test_the_trials_of_a_study_that_failed_come_with_a_notice(project, monkeypatch, capsys):
    monkeypatch.setattr(InProcessWorker, "submit", Mock(side_effect=TunerError))
    with pytest.raises(TunerError):
        tune_inline(table_of(project.data), project.store, {"n_estimators": [5]})
    trials(store=project.store)
    assert "ended in an error" in capsys.readouterr().err
