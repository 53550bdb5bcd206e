"""Log a saved model as an MLflow model that takes a raw export, as `tuner predict` does."""

import tempfile
import warnings
from functools import cache
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from tuner.families import get_family
from tuner.serving.card import Card
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, quantile_name
from tuner.serving.pyfunc import input_headers
from tuner.serving.saved import SavedModel
from tuner.store.provenance import DEEP_LIBRARIES
from tuner.tracking.connection import import_mlflow

OUTPUT_TYPES = {
    **dict.fromkeys(["time", "issue_time", "last_measured"], "datetime"),
    **dict.fromkeys(["site", "status", "horizon"], "string"),
}


def log_model(api: Any, run_id: str, saved: SavedModel, path: str = "model") -> None:
    """As a folder among the run's artifacts, which every version of MLflow's server can keep and register."""
    mlflow = import_mlflow()
    wheel_name, wheel = own_wheel()
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*input example")  # one would put the user's rows in the model
        data, folder = Path(temporary, "model"), Path(temporary, "mlflow")
        saved.write(data)
        mlflow.pyfunc.save_model(
            folder,
            loader_module="tuner.serving.pyfunc",
            data_path=str(data),
            mlflow_model=mlflow.models.Model(artifact_path=path, run_id=run_id),
            signature=_signature(mlflow, saved.card),
            # Named, because MLflow would otherwise load the model in another process to find out.
            pip_requirements=[f"./{wheel_name}", *_libraries(saved.card)],
        )
        (folder / wheel_name).write_bytes(wheel)
        api.log_artifacts(run_id, str(folder), path)


@cache
def own_wheel() -> tuple[str, bytes]:
    """A wheel of the running code. tuner is on no package index, where its name may be someone else's."""
    installed, package = metadata.distribution("tuner"), Path(__file__).parents[1]
    sources = (path for path in sorted(package.rglob("*")) if path.is_file())
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sources
        if not {"__pycache__", "shipped"} & set(path.relative_to(package).parts)
    }
    about = f"tuner-{installed.version}.dist-info"
    files |= {f"{about}/{name}": (installed.read_text(name) or "").encode() for name in ("METADATA", "WHEEL")}
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in (*files, f"{about}/RECORD")).encode()
    wheel = BytesIO()
    with ZipFile(wheel, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return f"tuner-{installed.version}-py3-none-any.whl", wheel.getvalue()


def _libraries(card: Card) -> list[str]:
    """In the versions that trained the model."""
    unneeded = {"python", "tuner", "ray"}
    if not any("keras" in get_family(member.model).version for member in card.members.values()):
        unneeded.update(DEEP_LIBRARIES)
    versions = card.first_member.versions
    return [f"{name}=={version}" for name, version in versions.items() if name not in unneeded]


def _signature(mlflow: Any, card: Card) -> Any:
    types = mlflow.types
    # Of any type, since MLflow refuses whole numbers as doubles, and an export may hold either, or text.
    # None is required, so that it is tuner that says what a missing column means.
    inputs = [types.ColSpec(types.schema.AnyType(), header, required=False) for header in input_headers(card)]
    outputs = [types.ColSpec(OUTPUT_TYPES.get(name, "double"), name) for name in _outputs(card)]
    return mlflow.models.ModelSignature(types.Schema(inputs), types.Schema(outputs))


def _outputs(card: Card) -> list[str]:
    quantiles = [quantile_name(level) for level in DEFAULT_QUANTILES]
    if card.schedule:
        site = ["site"] if card.first_member.recipe.site else []
        return [*site, "issue_time", "time", "forecast", "status", "measured", *quantiles]
    names = ["time", "forecast", "issue_time", "status", "measured", "naive", "model_forecast"]
    if card.horizons[0].intervals:
        names += quantiles
    if card.blend:
        names.append("horizon")
    return [*names, "last_measured"]
