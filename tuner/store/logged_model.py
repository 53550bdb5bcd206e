"""Log a study's winner as an MLflow model, from the library's own file."""

import json
import tempfile
from pathlib import Path

from tuner.store.ledger import Ledger
from tuner.store.records import Reported, Study
from tuner.store.tracking import import_mlflow


def log_model(ledger: Ledger, study: Study, row: Reported) -> None:
    """Into the active run. `tuner.serving` reads it back."""
    mlflow, trained = import_mlflow(), ledger.refit(row.refit)
    assert trained is not None
    inputs = ledger.table(study.design.table).description["inputs"]
    columns = [mlflow.types.ColSpec("double", name) for name in inputs]
    signature = mlflow.models.ModelSignature(
        mlflow.types.Schema(columns), mlflow.types.Schema([mlflow.types.ColSpec("double")])
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "model")
        folder.mkdir()
        (folder / "model.bin").write_bytes(trained.model)
        (folder / "model.json").write_text(json.dumps({"model": study.design.model, "inputs": inputs}))
        mlflow.pyfunc.log_model(
            name="model",
            loader_module="tuner.serving",
            data_path=str(folder),
            signature=signature,
            # Named, because MLflow would otherwise load the model in another process to find out.
            pip_requirements=[
                f"{name}=={version}"
                for name, version in study.provenance["versions"].items()
                if name not in ("python", "tuner", "ray")
            ],
        )
