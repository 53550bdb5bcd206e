"""One forecast from a day of history: from the command line, and from Python once the model is loaded."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

from tuner import load
from tuner.core.bundled import EXPERIMENTS
from tuner.core.fits import Refit
from tuner.data.folds import problem_of
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe
from tuner.data.table import Table, load_table
from tuner.families import get_family
from tuner.serving.card import Card, HorizonCard, MemberCard
from tuner.serving.saved import SavedModel
from tuner.workers import Job
from tuner.workers.training import Trainer

DAY = 144


def export(table: Table, model: str, trees: int, folder: Path) -> None:
    """Without a search, which would only choose the parameters."""
    family = get_family(model)
    assert family.count_parameter
    params = {**family.starts[0], family.count_parameter: trees}
    trained = Trainer(Job(family, problem_of(table))).refit(Refit(params, 0))
    member = MemberCard(
        study="benchmark",
        name=None,
        model=model,
        params=params,
        seed=0,
        versions={},
        seen_from=table.description["start"],
        seen_until=table.description["end"],
        inputs=table.inputs,
        recipe=Recipe.model_validate(table.recipe),
    )
    horizon = HorizonCard(weights={member.study: 1}, study_scores={})
    card = Card(study=member.study, name=None, members={member.study: member}, horizons=(horizon,))
    SavedModel(card, {member.study: trained.model}).write(folder)


def seconds(job: Callable[[], object], repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        taken.append(time.perf_counter() - began)
    return median(taken)


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def main(quick: bool) -> None:
    trees, commands, calls = (50, 1, 5) if quick else (1000, 5, 50)
    farm = pd.read_parquet(EXPERIMENTS / "la-haute-borne.parquet")
    day = farm.tail(DAY)
    print(f"Models of {trees:,} trees, and a day of the bundled farm. Medians.\n")
    print(
        "| Model | Command (s) | Library import alone (s) | Ratio | Python, file (ms) | Python, frame (ms) |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        farm.tail(50 * DAY).to_parquet(folder / "farm.parquet")
        day.to_csv(file := folder / "day.csv", index=False)
        experiment = EXPERIMENTS / "la-haute-borne.yaml"
        table = load_table(DataOptions(data=(folder / "farm.parquet",), experiment=experiment))
        for model in ("catboost", "gbdt", "lightgbm", "xgboost"):
            export(table, model, trees, folder / model)
            forecaster, library = load(folder / model), "sklearn.ensemble" if model == "gbdt" else model
            assert forecaster.predict(day)["status"].iloc[-1] == "model"
            command = seconds(
                partial(python, "-m", "tuner", "predict", folder / model, "--data", file), commands
            )
            importing = seconds(partial(python, "-c", f"import pandas, {library}"), commands)
            from_file, from_frame = (
                1000 * seconds(partial(forecaster.predict, each), calls) for each in (file, day)
            )
            started = f"{command:.2f} | {importing:.2f} | {command / importing:.2f}"
            print(f"| {model} | {started} | {from_file:.0f} | {from_frame:.0f} |", flush=True)
