"""MLflow's model registry: each name that `tuner predict` takes, its versions, and the one that is served."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.serving.saved import SavedModel
from tuner.serving.versions import can_forecast, saved_model, served_of, versions_of
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Study
from tuner.store.versions import Version, Versions
from tuner.tracking.client import Client, shortened
from tuner.tracking.logged_model import log_model
from tuner.tracking.runs import blend_run, study_run

SERVED = "served"  # the alias
# On a shared server, other people's versions may stand between ours, so MLflow's numbers can differ.
_NUMBER, _KEY = "tuner.version", "tuner.key"


def registered_name(name: str) -> str:
    """Without the signs that have a meaning in a `models:/` address, a path or a query."""
    return shortened(re.sub(r"[^\w .-]|^[ .]", "_", name))


class Registry:
    """`studies` and `blends` are those that this MLflow takes, by id."""

    def __init__(
        self, ledger: Ledger, client: Client, studies: Mapping[str, Study], blends: Mapping[str, Blend]
    ) -> None:
        self._ledger, self._client, self._api = ledger, client, client.api
        self._studies, self._blends = studies, blends

    def update(self) -> None:
        with self._ledger.lock("registry"), self._client.refusable("to register a model or give it an alias"):
            for name in self._names():
                with suppress(InputError):  # it has no model yet, or a damaged one, which `predict` reports
                    self._register(registered_name(name), versions_of(self._ledger, name))

    def _names(self) -> list[str]:
        """What has no name goes by its id."""
        versions = Versions(self._ledger)
        holders = {(each.source, name) for name in versions.names() for each in versions.of(name)}
        # A study whose name has passed to one of newer data is still a version of that name.
        passed_on = {
            source
            for source, name in holders
            if source in self._studies and name not in (source, self._studies[source].name)
        }
        forecasting = {
            study.id
            for study in self._studies.values()
            if can_forecast(study.design) and not study.design.uses_future_values
        }
        names = [self._studies[each].name or each for each in sorted(forecasting - passed_on)]
        names += [
            blend.name or blend.id for blend in self._blends.values() if blend.studies[0] in forecasting
        ]
        return list(dict.fromkeys(names))

    def _register(self, name: str, versions: list[Version]) -> None:
        if not self._api.search_registered_models(f"name = '{name}'"):
            self._api.create_registered_model(name)
        present = {each.tags.get(_KEY): each for each in self._api.search_model_versions(f"name = '{name}'")}
        numbers = {}  # MLflow's, by ours
        for version in versions:
            if found := present.get(_key(version)) or self._add(name, version):
                numbers[version.number] = str(found.version)
        wanted = numbers.get(served_of(versions).number)
        current = self._api.get_registered_model(name).aliases.get(SERVED)
        # An alias on somebody else's version serves their forecasts, and is not ours to move.
        if wanted and str(current) != wanted and (current is None or str(current) in numbers.values()):
            self._api.set_registered_model_alias(name, SERVED, wanted)

    def _add(self, name: str, version: Version) -> Any:
        """Its model joins the artifacts of the study or the blend that tuned it, once that has a run."""
        if not (source := self._run_of(version.source)):
            return None
        run_id, folder = source.info.run_id, f"versions/{version.number}"
        saved = saved_model(self._ledger, version)
        log_model(self._api, run_id, saved, folder)
        tags = {_NUMBER: str(version.number), _KEY: _key(version)}
        return self._api.create_model_version(
            name, f"runs:/{run_id}/{folder}", run_id, tags, description=_description(version, saved)
        )

    def _run_of(self, source: str) -> Any:
        client = self._client
        if study := self._studies.get(source):
            return client.find_again(client.experiment(study), study_run(study, {}))
        if blend := self._blends.get(source):
            first = blend.mixtures[0]
            experiment = client.experiment(self._studies[first.studies[0]])
            return client.find_again(experiment, blend_run(blend, first, self._studies))
        return None


def _key(version: Version) -> str:
    return digest(version.key, version.created)


def _description(version: Version, saved: SavedModel) -> str:
    origin = "Tuned" if version.parent is None else f"Retrained from version {version.parent}"
    return f"The {saved.card.title}. {origin} on data until {version.data_until:%Y-%m-%d %H:%M} UTC."
