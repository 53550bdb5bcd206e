"""Lets MLflow find the artifacts of a store that was moved or copied, before tuner has seen it again.

MLflow records absolute paths. Wherever tuner is installed, its entry point has MLflow ask this function for
the repository of a `file:` address. Outside a store of ours, the answer is MLflow's own.
"""

import re
from pathlib import Path
from typing import Any

from tuner.tracking.connection import ARTIFACTS, DATABASE, artifact_root, sqlite_file

# The folder of a run or of a logged model, and the rest of the address.
_IN_A_STORE = re.compile(rf".*/{ARTIFACTS}/((?:models/m-)?[0-9a-f]{{32}})(/artifacts.*)")


def artifact_repository(artifact_uri: str, tracking_uri: str | None = None, **options: Any) -> Any:
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    database, found = sqlite_file(tracking_uri or mlflow.get_tracking_uri()), _IN_A_STORE.match(artifact_uri)
    if database and found and _is_of_a_store(database) and (database.parent / ARTIFACTS / found[1]).is_dir():
        artifact_uri = f"{artifact_root(database.parent)}/{found[1]}{found[2]}"
    return LocalArtifactRepository(artifact_uri, tracking_uri, **options)


def _is_of_a_store(database: Path) -> bool:
    return database.name == DATABASE and database.with_name("ledger.db").is_file()
