"""The networks train as Keras does, share their epochs exactly, and leave Keras alone until it is needed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.farms import job_on
from tuner.core.fits import Fit, Refit, Rows, at_counts
from tuner.core.metrics import errors
from tuner.families import _network_keras, get_family
from tuner.families._network_estimator import lay_out
from tuner.space import parse_space
from tuner.workers.training import Trainer

keras = _network_keras.keras

ROOT = Path(__file__).parents[2]
SEED = 3
INPUTS = ("EG(T-1)", "EG(T-2)", "EG(T-3)", "WS(T-1)", "WS(T-2)", "stuck(T)")
# Each shape takes seconds to compile, so the tests keep to these, and to 16 rows a batch.
SHAPES = {
    "lstm": {"units": 4, "layers": 2, "taper": 0.5, "activation": "relu", "loss": "mae"},
    "gru": {"units": 4, "dropout": 0.2},
    "cnn": {"units": 8, "kernel_size": 2, "dense_units": 4},
}


def make_rows(train):
    """Unscaled, and with a constant column."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(train + 300, len(INPUTS)))
    y = 5000 + 1000 * (x[:, 0] - x[:, 2] + 0.1 * generator.normal(size=len(x)))
    x = np.float32(x * [900, 900, 900, 3, 3, 0] + 7)
    return Rows(x[:train], y[:train], x[train:], y[train:], INPUTS)


# More than one block, and a short last batch.
ROWS = make_rows(_network_keras.TRAINING_BLOCK + 21)


def setting(model, **more):
    return SHAPES[model] | {"batch_size": 16, "learning_rate": 0.01} | more


def fitted(model, rows=ROWS, seed=SEED, **more):
    """As a user would, on the exported table."""
    estimator = get_family(model).estimator(setting(model, **more), seed)
    return estimator.fit(pd.DataFrame(rows.x_train, columns=INPUTS), pd.Series(rows.y_train))


def test_series_end_together_and_a_short_one_repeats_its_oldest_value():
    inputs = ["EG(T-9)", "EG(T-10)", "WS(T-9)", "clock_sin(T)", "EG(T-11)", "WS(T-10)", "SEG(T-9)"]
    assert [[inputs[column] for column in step] for step in lay_out(inputs)] == [
        ["EG(T-11)", "WS(T-10)", "clock_sin(T)", "SEG(T-9)"],
        ["EG(T-10)", "WS(T-10)", "clock_sin(T)", "SEG(T-9)"],
        ["EG(T-9)", "WS(T-9)", "clock_sin(T)", "SEG(T-9)"],
    ]
    assert lay_out(["speed", "WD(T)"]) == ((0, 1),)


@pytest.mark.parametrize("model", SHAPES)
def test_one_fit_answers_each_epoch_count_and_a_saved_model_agrees(model):
    trainer, params = Trainer(job_on(model, (ROWS,), SEED)), setting(model, learning_rate_decay=0.7)
    curve = at_counts(trainer.fit(Fit(params, (1, 3))).curve, (1, 3))
    alone = [fitted(model, **params, epochs=epochs).predict(ROWS.x_validation) for epochs in (1, 3)]
    assert curve["rmse"] == pytest.approx([errors(ROWS.y_validation, each).rmse for each in alone], rel=1e-6)
    assert curve["rmse"][-1] < 0.3 * ROWS.y_validation.std()
    saved = trainer.refit(Refit(params | {"epochs": 3}, SEED, x=ROWS.x_validation[-7:]))
    assert saved.forecasts == pytest.approx(alone[-1][-7:], rel=1e-6)


@pytest.mark.parametrize(
    ("model", "loss", "layers"),
    [
        ("lstm", "mae", lambda: [keras.layers.LSTM(4, "relu", return_sequences=True),
                                 keras.layers.LSTM(2, "relu")]),
        ("cnn", "mse", lambda: [keras.layers.Conv1D(8, 2, padding="causal", activation="relu"),
                                keras.layers.Flatten(), keras.layers.Dense(4, "relu")]),
    ],
)  # fmt: skip
def test_the_compiled_loop_trains_as_keras_does(model, loss, layers):
    rows = make_rows(40)
    ours, generator = fitted(model, rows, epochs=2, learning_rate_decay=0.5), np.random.default_rng(SEED)
    scale = np.where(rows.x_train.std(axis=0) > 0, rows.x_train.std(axis=0), 1)
    x = ((rows.x_train - rows.x_train.mean(axis=0)) / scale)[:, [[2, 4, 5], [1, 4, 5], [0, 3, 5]]]
    y = (rows.y_train - rows.y_train.mean()) / rows.y_train.std()

    theirs = keras.Sequential([keras.Input((3, 3)), *layers(), keras.layers.Dense(1)])
    theirs.set_weights(ours._network().first_state(generator).weights)
    theirs.compile(keras.optimizers.Adam(), loss)
    for rate in (0.01, 0.005):
        theirs.optimizer.learning_rate = rate
        # The last 8 rows twice over have the same mean loss, and spare a compilation.
        order = generator.permutation(40)[np.r_[0:40, 32:40]]
        theirs.fit(x[order], y[order], batch_size=16, shuffle=False, verbose=0)
    for found, expected in zip(ours._weights, theirs.get_weights(), strict=True):
        assert found == pytest.approx(expected, abs=1e-4)


def test_seeds_rates_and_lengths_differ_but_share_the_code_compiled_beforehand(caplog):
    get_family("gru").compile(setting("gru"), ROWS)
    changes = [
        {},
        {"seed": 4},
        {"learning_rate": 0.02},
        {"learning_rate_decay": 0.5},
        {"rows": make_rows(50)},
    ]
    with _network_keras.jax.log_compiles():
        networks = [fitted("gru", epochs=2, **change) for change in changes]
        assert "Compiling" not in caplog.text
        _network_keras.jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text
    assert len({each.predict(ROWS.x_validation[:1]).item() for each in networks}) == len(changes)


def test_dropout_drops_other_units_at_each_step():
    network = fitted("gru", make_rows(16), epochs=1)._network()
    before = network.first_state(np.random.default_rng(0))
    x, y = np.ones((16, len(INPUTS))), np.ones(16)
    after = network.train(before, 0.01, x, y, 16)
    redrawn = network.train(before._replace(dropout_seeds=after.dropout_seeds), 0.01, x, y, 16)
    assert not np.array_equal(after.optimizer[-1], redrawn.optimizer[-1])


def test_a_diverging_fit_is_the_librarys_error():
    outcome = Trainer(job_on("cnn", (ROWS,), SEED)).fit(Fit(setting("cnn", learning_rate=1e30), (100_000,)))
    assert "diverged in epoch 1; lower learning_rate" in outcome.error


def test_taper_is_inert_with_one_layer():
    space = parse_space({"model": "gru", "parameters": {"layers": [1, 2], "taper": [0.5, 1]}})
    assert (space.combinations, space.fits) == (4, 3)


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_keras_is_imported_late_and_leaves_the_home_and_the_environment_alone(tmp_path):
    code = """
import os, sys
import tuner.cli.main
from tuner.families import family_names, get_family
from tuner.space import load_space
versions = [get_family(name).version for name in family_names()]
load_space("lstm")
assert not {"keras", "jax"} & set(sys.modules)
get_family("lstm").load_library()
assert "keras" in sys.modules and os.environ["KERAS_BACKEND"] == "torch"
assert "matplotlib" not in sys.modules
"""
    finished = python(code, HOME=str(tmp_path), KERAS_BACKEND="torch")
    assert finished.returncode == 0, finished.stderr
    assert not list(tmp_path.iterdir())


def test_without_the_extra_the_message_gives_the_command(tmp_path):
    code = "import sys; sys.modules['keras'] = None; from tuner.cli.main import main; main()"
    finished = python(code, "tune", "--model", "lstm", "--store", tmp_path / "store")
    assert finished.returncode == 2
    assert "pip install --upgrade keras jax" in finished.stderr
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("arguments", "installs"),
    [
        (["tune", "MODEL=catboost"], False),
        (["tune", "MODEL=LSTM"], True),
        (["tune", "SPACE=a space.yaml"], True),
        (["study"], False),
        (["study", "EXPERIMENT=trees.yaml"], False),
        (["study", "EXPERIMENT=shipped.yaml"], True),
    ],
)
def test_make_installs_the_extra_only_where_a_network_is_named(tmp_path, arguments, installs):
    files = {
        "a space.yaml": "model: gru",
        "trees.yaml": "models: [gbdt]  # no lstm",
        "experiments/shipped.yaml": "models: [gbdt, cnn]",
        **dict.fromkeys(["pyproject.toml", "requirements.txt", "requirements-deep.txt"], ""),
        **dict.fromkeys([".venv/bin/python", ".venv/bin/tuner"], '#!/bin/sh\necho "$@"'),
        "Makefile": (ROOT / "Makefile").read_text(),
        ".venv/installed": "",
    }
    for name, text in files.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    alone = {"PATH": os.environ["PATH"]}  # of any make that runs these tests
    made = subprocess.run(["make", *arguments], cwd=tmp_path, env=alone, capture_output=True, text=True)
    assert made.stdout.startswith(arguments[0])
    assert ("-r requirements-deep.txt" in made.stderr) == installs
