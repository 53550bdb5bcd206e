"""Where MLflow's store is, and how to use MLflow without it contacting anyone."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from tuner.errors import TunerError

DATABASE = "mlflow.db"  # in the store
LONGEST_EXPERIMENT_NAME = 500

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


def named_server() -> str | None:
    """May hold a password, so it is never shown or recorded."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def is_named(database: Path) -> bool:
    """Whether MLFLOW_TRACKING_URI leads to this file, as it does after `mlflow.set_tracking_uri`."""
    scheme, _, path = (named_server() or "").partition("?")[0].partition(":///")
    return scheme == "sqlite" and Path(unquote(path)).resolve() == database.resolve()


def server_fact() -> str | None:
    """The name of the fact that marks a study as meant for the named server."""
    from tuner.core.fits import digest

    uri = named_server()
    return uri and f"server {digest(uri.rpartition('@')[2].partition('?')[0].rstrip('/'))}"


def experiment_name(task: str) -> str:
    """MLflow refuses a longer one, and a task holds the user's header."""
    if len(task) <= LONGEST_EXPERIMENT_NAME:
        return task
    return f"{task[:100]}...{task[-100:]} {hashlib.sha256(task.encode()).hexdigest()[:10]}"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path), safe='/ ')}"


def artifact_root(store: Path) -> str:
    return (store / "artifacts").as_uri()


def import_mlflow() -> Any:
    os.environ.update(PRIVATE, MLFLOW_DISABLE_AGENT_HINT="true")
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return mlflow


def explain(error: Exception) -> str:
    """Why the mirror failed. A server's messages can quote credentials, so only their code is given."""
    if isinstance(error, TunerError):  # the ledger's, which the search itself reports
        return "the store cannot be used"
    if named_server():
        code = getattr(error, "error_code", type(error).__name__)
        answer = "did not answer" if code == "INTERNAL_ERROR" else f"could not be used ({code})"
        return f"the server in MLFLOW_TRACKING_URI {answer}"
    return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
