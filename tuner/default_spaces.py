"""Which space a model gets when the user names none."""

from tuner.bundled import SEARCH_SPACES
from tuner.data.settings import Experiment
from tuner.errors import InputError
from tuner.families import get_family
from tuner.formulations import AUTO
from tuner.space import Space, load_space, parse_space


def default_space(model: str, experiment: Experiment) -> Space:
    """The experiment's own; or else one that is shipped for the set `auto`; or else the model's."""
    family = get_family(model)
    if family.name in experiment.spaces:
        try:
            return parse_space({"parameters": experiment.spaces[family.name]}, family)
        except InputError as error:
            raise InputError(f"spaces.{family.name}: {error}") from error
    for_auto = SEARCH_SPACES / AUTO / f"{family.name}.yaml"
    return load_space(model, for_auto if experiment.is_formulated and for_auto.is_file() else None)
