"""How an experiment file combines with the defaults and the options, and what is said of its mistakes."""

from collections import defaultdict
from dataclasses import fields
from datetime import timedelta
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from tuner.core.bundled import EXPERIMENTS
from tuner.core.documents import read_yaml
from tuner.data.fields import NEXT_DAY, is_span
from tuner.data.formulations import AUTO, WEATHER, Formulation
from tuner.data.options import DataOptions
from tuner.data.settings import Experiment, Term
from tuner.errors import InputError, suggestion

# Folds exist to span seasons, which a tenth of the data does not. The test range stays where it was.
SPLIT_WITH_FOLDS = {"train": 0.5, "validation": 0.4}
# These three blend well. CatBoost's own 1,000 trees, for each site and fold, would outlast the whole search.
SCHEDULE_DEFAULTS = {"models": ("lightgbm", "catboost", "mlp"), "defaults": {"catboost": {"iterations": 100}}}

# The key that each option sets, where it has another name.
_OTHER_KEYS = {
    "input_set": "set",
    "time": "columns.time",
    "target": "columns.target",
    "speed": "columns.wind_speed",
    "direction": "columns.wind_direction",
    "turbine_column": "columns.turbine",
    "turbine": "turbines",
    "folds": "split.folds",
    "known": "known.data",
    "known_lead": "known.lead",
    "known_delay": "known.delay",
    "known_timezone": "known.timezone",
    "table": "data",
    "test_from": "split.test_from",
}
_KEYS = {
    field.name: _OTHER_KEYS.get(field.name, field.name)
    for field in fields(DataOptions)
    if field.name != "experiment"
}


def load_experiment(options: DataOptions) -> Experiment:
    """The defaults, then the bundled farm if no data is named, then the user's file, then the options."""
    own = _read(located(options.experiment)) if options.experiment else {}
    given = {
        name: value for name, value in vars(options).items() if name in _KEYS and value not in (None, ())
    }
    layers = [own, *(_nested(_KEYS[name], value) for name, value in given.items())]
    stated = reduce(_merged, layers)
    if "data" not in stated:
        layers.insert(0, _read(EXPERIMENTS / "la-haute-borne.yaml"))
    split = stated.get("split")
    if isinstance(split, dict) and set(split) - {"test_from"} == {"folds"} and split["folds"] != 1:
        layers.append({"split": SPLIT_WITH_FOLDS})
    declared = _read(EXPERIMENTS / "default.yaml")
    for layer in layers:
        if _changes_target(declared, layer):  # these two describe the target that was declared with them
            declared |= {"capacity": None, "wind_power": None}
        declared = _merged(declared, layer)
    if isinstance(declared["sets"], dict):
        declared["sets"] = {name: terms for name, terms in declared["sets"].items() if terms is not None}
    declared |= _horizon_keys(declared.pop("horizon", None)) | {"asked_as": options.experiment}
    if options.horizon:
        declared["scenarios"] = ()
    try:
        experiment = Experiment.model_validate(declared)
    except ValidationError as error:
        raise InputError(_explain(error, list(given), options.experiment)) from error
    if experiment.is_schedule:
        unstated = {key: value for key, value in SCHEDULE_DEFAULTS.items() if key not in stated}
        experiment = _as_schedule(experiment.model_copy(update=unstated))
    elif experiment.pooling != "alone":
        raise InputError(
            "--pooling is for the sites of a schedule. Give --site and --issue, or leave it out."
        )
    elif experiment.metric == "pinball":
        raise InputError(
            "--metric pinball tunes the quantiles of a schedule. Give --issue, or another metric."
        )
    for name in filter(None, [experiment.set, *(each.set for each in experiment.scenarios)]):
        _check_set(name, experiment)
    return experiment


def _horizon_keys(horizon: object) -> dict[str, object]:
    """What users write as `horizon` is one time, several, or a schedule's span."""
    if is_span(horizon):
        return {"span": horizon}
    listed = horizon.split(",") if isinstance(horizon, str) else horizon
    if not isinstance(listed, list) or not listed:
        return {"horizon": horizon}
    return {"horizons": listed} if len(listed) > 1 else {"horizon": listed[0]}


def by_horizon(experiment: Experiment) -> list[list[Experiment]]:
    """An experiment for each table that a comparison searches, grouped by horizon with the shortest first."""
    sets = [experiment.set] if experiment.set else list(experiment.sets) or [experiment.input_set]
    pairs: list[tuple[str, timedelta | None]] = [
        (each.set, each.horizon) for each in experiment.scenarios if each.set in sets or not experiment.set
    ]
    pairs = pairs or list(product(sets, experiment.horizons or [experiment.horizon]))
    groups = defaultdict(list)
    for name, horizon in sorted(dict.fromkeys(pairs), key=lambda pair: pair[1] or timedelta(0)):
        groups[horizon].append(
            experiment.model_copy(update={"set": name, "horizon": horizon, "horizons": ()})
        )
    return list(groups.values())


def _as_schedule(experiment: Experiment) -> Experiment:
    """With its span, and without the declared sets, which are for fixed horizons."""
    if not experiment.known:
        raise InputError("A schedule is forecast from the weather. Name a weather model's runs with --known.")
    if experiment.set in experiment.sets:
        raise InputError(
            f"--set {experiment.set} is for a fixed horizon. A schedule takes auto or {WEATHER}."
        )
    if experiment.horizons or experiment.is_estimate:
        raise InputError(
            "--horizon: a schedule takes next-day, a span such as 1h..48h, or one positive time."
        )
    split = experiment.split
    unsuited = {
        "split.shuffle": split.shuffle,
        "split.held_out_months": split.held_out_months,
        "split.validation_from": split.validation_from,
        "smoothing": experiment.smoothing,
        "seasonal_naive": experiment.seasonal_naive,
        "scenarios": experiment.scenarios,
    }
    for key, value in unsuited.items():
        if value:
            raise InputError(f"{key} does not apply to a schedule. Remove it.")
    span = experiment.span or (experiment.horizon and (experiment.horizon, experiment.horizon))
    if not experiment.issue and not experiment.horizon:
        raise InputError("Say at which times of day the forecasts are made, as in --issue 10:00.")
    return experiment.model_copy(update={"span": span or NEXT_DAY, "horizon": None, "sets": {}})


def located(path: Path) -> Path:
    """A shipped experiment is found from any folder, as NAME.yaml or experiments/NAME.yaml."""
    shipped = EXPERIMENTS / path.name
    is_meant = str(path.parent) in (".", EXPERIMENTS.name) and shipped.is_file() and not path.exists()
    return shipped if is_meant else path


def _check_set(name: str, experiment: Experiment) -> None:
    if name in (known := [*experiment.sets, AUTO, WEATHER]):
        return
    if "+" not in name:
        raise InputError(f"--set: there is no input set '{name}'. {suggestion(name, known)}")
    has_lags = Formulation.parse(name).depth is not None
    if has_lags and experiment.is_schedule:
        raise InputError(f"--set {name}: a schedule's formulation is 'none' and its groups, without lags.")
    if not has_lags and not experiment.is_schedule:
        raise InputError(f"--set {name}: after the baseline, give lags1, lags3 or lags6.")


def _read(path: Path) -> dict[str, Any]:
    document = read_yaml(path)
    for key, section in (("data", document), ("outages", document), ("known.data", document.get("known"))):
        if isinstance(section, dict) and (own := key.rpartition(".")[2]) in section:
            files = section[own] if isinstance(section[own], list) else [section[own]]
            if not files or not all(isinstance(file, str) for file in files):
                raise InputError(f"{path}: {key}: name a file, or a list of files.")
            section[own] = [path.parent / file for file in files]
    if isinstance(document.get("sets"), dict):
        document["sets"] = {str(name): terms for name, terms in document["sets"].items()}
    return document


def _nested(key: str, value: Any) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _changes_target(declared: dict[str, Any], layer: dict[str, Any]) -> bool:
    before, after = (
        each["columns"].get("target") if isinstance(each.get("columns"), dict) else None
        for each in (declared, layer)
    )
    return bool(before and after) and str(before).casefold() != str(after).casefold()


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes


def _explain(error: ValidationError, given: list[str], file: Path | None) -> str:
    # A misspelt key also makes the right one missing; the misspelling is the one to report.
    fault = min(error.errors(), key=lambda each: each["type"] not in ("extra_forbidden", "invalid_key"))
    path = fault["loc"]
    key = "horizon" if path[:1] in (("horizons",), ("span",)) else ".".join(map(str, path))
    options = [f"--{name}".replace("_", "-") for name in given if _KEYS[name] == key]
    place = options[0] if options else f"{file}: {key}"
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        return f"{place}: unknown key. {suggestion(path[-1], _keys_beside(path))}"
    if key == "known.data":
        return "No file of inputs known in advance is named. Give --known FILE, or known.data."
    if fault["type"] == "missing":
        return f"{place}: missing; add it."
    pairs = "write 'key: value' pairs"
    rule = {"tuple_type": "write a list, in [brackets]", "model_type": pairs, "dict_type": pairs}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ")
    )
    got = "" if isinstance(fault["input"], dict) else f"got {str(fault['input'])[:80]!r}; "
    return f"{place}: {got}{rule[0].lower()}{rule[1:]}."


def _keys_beside(path: tuple[int | str, ...]) -> list[str]:
    model: Any = Experiment
    if path[0] == "sets" and len(path) > 1:
        model, path = Term, path[2:]
    for key in (key for key in path[:-1] if isinstance(key, str)):
        annotation = model.model_fields[key].annotation
        model = (get_args(annotation) or [annotation])[0]
    return [key for key in model.model_fields if key != "asked_as"]
