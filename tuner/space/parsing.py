"""Read a space file, refusing every mistake that can be seen before training."""

import math
import re
from pathlib import Path
from typing import Any

from tuner.core.bundled import SEARCH_SPACES
from tuner.core.documents import read_yaml
from tuner.core.fits import Value, identity
from tuner.errors import InputError, suggestion
from tuner.families import Family, get_family
from tuner.families._base import RESERVED, ImpossiblePairing
from tuner.families._kinds import ANYTHING, SIGNS, Kind
from tuner.space.dimensions import Choices, Dimension, Interval, tidy
from tuner.space.folding import Space

MAX_VALUES = 10_000
_LARGEST_EXPONENT = 20

_DISTRIBUTIONS = ("int_uniform", "uniform", "q_uniform", "log_uniform_values", "q_log_uniform_values")
# W&B gives the ends of these as natural logarithms.
_OF_EXPONENTS = {"log_uniform": "log_uniform_values", "q_log_uniform": "q_log_uniform_values"}
_DIMENSION_KEYS = ["value", "values", "min", "max", "distribution", "q"]
# W&B's ways to search, each with our nearest strategy.
_METHODS = {"grid": "grid", "random": "random", "bayes": "auto"}
# These tell W&B how to launch and label a sweep's runs.
_LAUNCH_KEYS = ["program", "command", "name", "description", "project", "entity"]
_FORMS = "Write a list such as [1, 2], {value: 1}, {values: [1, 2]} or {min: 1, max: 2}."


def load_space(model: str | None, path: Path | None = None) -> Space:
    """The space in `path`, or else the one shipped for `model`."""
    family = get_family(model) if model else None
    if path is None:
        if family is None:
            raise InputError("Name a model with --model, or a space file with --space.")
        path = SEARCH_SPACES / f"{family.name}.yaml"
        if not path.is_file():
            raise InputError(f"{family.name} comes with no search space. Write one and name it with --space.")
    document = read_yaml(path)
    try:
        return parse_space(document, family)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def wide_space(family: Family) -> Space:
    """A booster's continuous space for any table."""
    return load_space(family.name, SEARCH_SPACES / "wide" / f"{family.name}.yaml")


def parse_space(document: dict[Any, Any], family: Family | None = None) -> Space:
    _refuse_unknown_keys(document, ["model", "parameters", "method", "metric", *_LAUNCH_KEYS])
    if "model" in document:
        declared = get_family(str(document["model"]))
        if family and declared is not family:
            raise InputError(f"model: this space is for {declared.name}, but --model is {family.name}.")
        family = declared
    if family is None:
        raise InputError("model: missing. Add a line such as 'model: lightgbm'.")
    parameters = document.get("parameters")
    if not isinstance(parameters, dict) or not parameters:
        raise InputError("parameters: missing or empty. Under it, add lines such as 'learning_rate: [0.1]'.")

    dimensions = {}
    for key, written in parameters.items():
        try:
            name = _our_name(key, family)
            if name in dimensions:
                raise InputError(f"{name} is already given, under another name. Keep one.")
            dimensions[name] = _dimension(written, family.parameters[name], name == family.count_parameter)
        except InputError as error:
            raise InputError(f"parameters.{key}: {error}") from error
    try:
        return Space(family, dimensions, _strategy(document.get("method")), _metric(document.get("metric")))
    except ImpossiblePairing as error:
        raise InputError(f"parameters: {error}.") from error


def _refuse_unknown_keys(mapping: dict[Any, Any], known: list[str]) -> None:
    for key in mapping:
        if key not in known:
            raise InputError(f"unknown key '{key}'. {suggestion(key, known)}")


def _strategy(method: Any) -> str | None:
    if method is None:
        return None
    if str(method) not in _METHODS:
        raise InputError(f"method: '{method}' is unknown. Choose from: {', '.join(_METHODS)}.")
    return _METHODS[method]


def _metric(metric: Any) -> str | None:
    """W&B names whatever a script logs, such as val_mae. Our errors are recognised in such a name."""
    name = metric.get("name") if isinstance(metric, dict) else metric
    words = set(re.findall(r"[a-z0-9]+", str(name).lower()))
    if words & {"mae", "nmae", "l1"}:
        return "mae"
    if words & {"rmse", "nrmse", "mse", "l2", "r2"}:
        return "rmse"
    return None


def _our_name(key: Any, family: Family) -> str:
    name = family.aliases.get(key, key)
    if name in family.parameters:
        return name
    if name in RESERVED:
        raise InputError(f"remove it: {RESERVED[name]}.")
    raise InputError(f"not a tunable parameter of {family.name}. {suggestion(name, family.parameters)}")


def parse_dimension(written: dict[str, Any]) -> Dimension:
    """Of a parameter that no family knows. It takes whole numbers if both ends of its range are whole."""
    return _dimension(written, ANYTHING, is_count=False)


def _dimension(written: Any, kind: Kind, is_count: bool) -> Dimension:
    describes_values = isinstance(written, dict) and not written.keys().isdisjoint(_DIMENSION_KEYS)
    if kind is SIGNS and not describes_values and kind.accepts(written):
        return _choices([written], kind)
    if isinstance(written, list):
        return _choices(written, kind)
    if not isinstance(written, dict):
        raise InputError(f"{'no values' if written is None else f'{written!r} stands alone'}. {_FORMS}")
    _refuse_unknown_keys(written, _DIMENSION_KEYS)
    keys, distribution = written.keys() - {"distribution"}, written.get("distribution")
    if keys == {"value"} and distribution in (None, "constant"):
        return _choices([written["value"]], kind)
    if keys == {"values"} and isinstance(written["values"], list) and distribution in (None, "categorical"):
        return _choices(written["values"], kind)
    if keys - {"q"} == {"min", "max"}:
        return _range(written, kind, is_count)
    raise InputError(f"these keys do not describe a set of values. {_FORMS}")


def _choices(values: list[Any], kind: Kind) -> Choices:
    if not values:
        raise InputError("the list is empty. Give it a value, or remove the parameter.")
    if len(values) > MAX_VALUES:
        raise InputError(f"more than {MAX_VALUES:,} values. Use min and max instead.")
    distinct: dict[str, Any] = {}
    for value in values:
        checked = _checked(value, kind)
        if identity(checked) in distinct:
            raise InputError(f"{value!r} is listed twice. Keep one.")
        distinct[identity(checked)] = checked
    choices = Choices(tuple(distinct.values()))
    return Choices(tuple(sorted(distinct.values()))) if choices.is_ordered else choices


def _checked(value: Any, kind: Kind) -> Value:
    if not kind.accepts(value):
        hint = (
            " YAML reads a bare No as false: put it in quotes."
            if value is False and kind.accepts("No")
            else ""
        )
        raise InputError(f"{value!r} is not allowed. It must be {kind.rule}.{hint}")
    return kind.canonical(value)


def _range(written: dict[str, Any], kind: Kind, is_count: bool) -> Dimension:
    low, high, step = written["min"], written["max"], written.get("q", 1)
    for key, value in [("min", low), ("max", high), ("q", step)]:
        if type(value) not in (int, float) or not abs(value) < 1e38:
            raise InputError(f"{key} is {value!r}. It must be a number.")
    if low >= high or step <= 0:
        raise InputError("min must be below max, and q above 0.")
    if str(written.get("distribution")) in _OF_EXPONENTS:
        return _range_of_exponents(written, kind, is_count)
    whole = type(_checked(low, kind)) is int and type(_checked(high, kind)) is int
    distribution = written.get("distribution", "q_uniform" if "q" in written or whole else "uniform")
    if distribution not in _DISTRIBUTIONS:
        known = ", ".join([*_DISTRIBUTIONS, *_OF_EXPONENTS])
        raise InputError(f"unknown distribution '{distribution}'. Choose from: {known}.")
    log = "log" in distribution
    stepped = distribution.startswith(("q_", "int_")) or (whole and log)
    if "q" in written and not distribution.startswith("q_"):
        raise InputError(f"q needs the distribution q_uniform or q_log_uniform_values, not {distribution}.")
    if log and low <= 0:
        raise InputError(f"min must be above 0 for {distribution}.")
    if not stepped:
        if whole:
            raise InputError(
                "it takes whole numbers. Use the distribution int_uniform or q_log_uniform_values."
            )
        interval = Interval(low, high, log)
    else:
        first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
        if first > last:
            raise InputError(f"no multiple of {step} lies between min and max. Give a smaller q.")
        # One fit scores all its tree counts, so their distribution does not matter.
        if is_count or (not log and last - first < MAX_VALUES):
            if last - first >= MAX_VALUES:
                raise InputError(f"more than {MAX_VALUES:,} tree counts. Add a step, such as 'q: 100'.")
            return _choices([tidy(step * multiple) for multiple in range(first, last + 1)], kind)
        interval = Interval(low, high, log, step if whole else float(step))
    for value in interval.extremes:
        _checked(value, kind)
    return interval


def _range_of_exponents(written: dict[str, Any], kind: Kind, is_count: bool) -> Dimension:
    distribution = _OF_EXPONENTS[written["distribution"]]
    explanation = (
        f"{written['distribution']} runs from exp(min) to exp(max), as in W&B. "
        f"If min and max are the values themselves, write {distribution}."
    )
    # Between 0 and 1 they are far more likely to be values than the logarithms of numbers from 1 to 2.7.
    if (written["min"] > 0 and written["max"] <= 1) or written["max"] > _LARGEST_EXPONENT:
        raise InputError(explanation)
    low, high = (float(f"{math.exp(written[end]):.4g}") for end in ("min", "max"))
    if not kind.accepts(high):  # it takes whole numbers, or the check below refuses it
        low, high = round(low) or low, round(high)
    try:
        return _range(written | {"min": low, "max": high, "distribution": distribution}, kind, is_count)
    except InputError as error:
        raise InputError(f"{error} {explanation}") from error
