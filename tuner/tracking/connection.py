"""Where MLflow's store is, and how to use MLflow without it contacting anyone."""

import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from tuner.errors import TunerError

DATABASE = "mlflow.db"  # in the store
ARTIFACTS = "artifacts"  # in the store

# These must be set before MLflow is imported, in every process.
PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # Or a model takes along the working folder's pyproject.toml and uv.lock, whose addresses may hold tokens.
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_LOCK_MODEL_DEPENDENCIES": "false",  # which would ask a package index
}
# A connection plans its queries by the statistics that it found on opening, and the tables grow.
FRESH_CONNECTIONS = {"MLFLOW_SQLALCHEMYSTORE_POOL_RECYCLE": "10"}


def named_server(store: Path) -> str | None:
    """May hold a password, so it is never shown or recorded.

    After `mlflow.set_tracking_uri`, the variable may name the store's own database, which is no server.
    """
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if not uri or sqlite_file(uri) == (store / DATABASE).resolve():
        return None
    return uri


def server_fact(store: Path) -> str:
    """The name of the fact that marks a study as meant for the named server, or for the store's own copy."""
    from tuner.core.fits import digest

    if uri := named_server(store):
        return f"server {digest(uri.rpartition('@')[2].partition('?')[0].rstrip('/'))}"
    return "server none"


def named_experiment(store: Path) -> dict[str, str]:
    """The experiment that the user chose with MLflow's own variables, as the value of a `server_fact`."""
    if name := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return {"experiment_name": name}
    # An id means nothing outside the server that gave it.
    if (experiment := os.environ.get("MLFLOW_EXPERIMENT_ID")) and named_server(store):
        return {"experiment_id": experiment}
    return {}


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/ :')}"


def sqlite_file(uri: str) -> Path | None:
    scheme, _, path = uri.partition("?")[0].partition(":///")
    return Path(unquote(path)).resolve() if scheme == "sqlite" else None


def artifact_root(store: Path) -> str:
    return (store / ARTIFACTS).as_uri()


def import_mlflow() -> Any:
    os.environ.update(PRIVATE, MLFLOW_DISABLE_AGENT_HINT="true")
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return mlflow


class Refused(Exception):
    """The server answered, and will not do what was asked. The message is ours, so it holds no secret."""


def explain(error: Exception, store: Path) -> str:
    """Why the mirror failed. A server's messages can quote credentials, so only their code is given."""
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, TunerError):  # the ledger's, which the search itself reports
        return "the store cannot be used"
    if named_server(store):
        code = getattr(error, "error_code", type(error).__name__)
        answer = "did not answer" if code == "INTERNAL_ERROR" else f"could not be used ({code})"
        return f"the server in MLFLOW_TRACKING_URI {answer}"
    return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
