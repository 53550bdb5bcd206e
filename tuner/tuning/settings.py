"""What an experiment gives a model: its space, and single settings."""

from pathlib import Path

from tuner.core.bundled import SEARCH_SPACES
from tuner.core.fits import Params
from tuner.data.formulations import AUTO
from tuner.data.settings import Experiment
from tuner.errors import InputError
from tuner.families import Family, get_family
from tuner.space import Space, load_space, parse_space

WIDE = "wide"  # in place of a file, names the shipped ranges that suit any table


def is_wide(space: Path | None) -> bool:
    return space == Path(WIDE) and not Path(WIDE).is_file()


def choose_space(model: str | None, file: Path | None, experiment: Experiment) -> Space:
    """The first that there is: the file's, the experiment's, one for this kind of table, the model's."""
    if is_wide(file):
        if not model:
            raise InputError(f"--space {WIDE} has a space for each booster. Name one with --model.")
        file = SEARCH_SPACES / WIDE / f"{get_family(model).name}.yaml"
        if not file.is_file():
            raise InputError(
                f"--space {WIDE}: only the four boosters have such a space, and {model} has none."
            )
    if file or not model:
        return load_space(model, file)
    family = get_family(model)
    if family.name in experiment.spaces:
        try:
            return parse_space({"parameters": experiment.spaces[family.name]}, family)
        except InputError as error:
            raise InputError(f"spaces.{family.name}: {error}") from error
    special = SEARCH_SPACES / ("schedule" if experiment.is_schedule else AUTO) / f"{family.name}.yaml"
    is_meant = experiment.is_schedule or experiment.is_formulated
    return load_space(model, special if is_meant and special.is_file() else None)


def default_setting(family: Family, experiment: Experiment) -> Params:
    """Empty, for the library's own defaults, unless the experiment cannot afford those."""
    params = experiment.defaults.get(family.name)
    return checked_setting(params, family, f"defaults.{family.name}") if params else {}


def checked_setting(params: Params, family: Family, key: str) -> Params:
    try:
        space = parse_space({"parameters": {name: [each] for name, each in params.items()}}, family)
    except InputError as error:
        raise InputError(f"{key}: {error}") from error
    return {name: dimension.at(0) for name, dimension in space.dimensions.items()}
