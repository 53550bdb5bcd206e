"""Log a saved model as an MLflow model that takes a raw export, as `tuner predict` does."""

import tempfile
import warnings
from functools import cache
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from tuner.data.reading.stamps import JOIN
from tuner.data.recipe import Recipe
from tuner.families import get_family
from tuner.serving.card import Card
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, quantile_name
from tuner.serving.pyfunc import KNOWN
from tuner.serving.saved import SavedModel
from tuner.store.provenance import DEEP_LIBRARIES
from tuner.tracking.connection import import_mlflow

MODEL = "model"  # the folder among a run's artifacts
OUTPUTS = {
    "time": "datetime",
    "forecast": "double",
    "issue_time": "datetime",
    "status": "string",
    **dict.fromkeys(["measured", "naive", "model_forecast"], "double"),
}


def log_model(api: Any, run_id: str, saved: SavedModel) -> None:
    """As a folder among the run's artifacts, which every version of MLflow's server can keep and register."""
    mlflow = import_mlflow()
    wheel_name, wheel = own_wheel()
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*input example")  # one would put the user's rows in the model
        saved.write(data := Path(temporary, "model"))
        mlflow.pyfunc.save_model(
            folder := Path(temporary, "mlflow"),
            loader_module="tuner.serving.pyfunc",
            data_path=str(data),
            mlflow_model=mlflow.models.Model(artifact_path=MODEL, run_id=run_id),
            signature=_signature(mlflow, saved.card),
            # Named, because MLflow would otherwise load the model in another process to find out.
            pip_requirements=[f"./{wheel_name}", *_libraries(saved.card)],
        )
        (folder / wheel_name).write_bytes(wheel)
        api.log_artifacts(run_id, str(folder), MODEL)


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
    with ZipFile(wheel := BytesIO(), "w", ZIP_DEFLATED) as archive:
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
    headers = dict.fromkeys(header for member in card.members.values() for header in _headers(member.recipe))
    # Of any type, since MLflow refuses whole numbers as doubles, and an export may hold either, or text.
    # None is required, so that it is tuner that says what a missing column means.
    inputs = [types.ColSpec(types.schema.AnyType(), header, required=False) for header in headers]
    outputs = dict(OUTPUTS)
    if card.horizons[0].intervals:
        outputs |= {quantile_name(level): "double" for level in DEFAULT_QUANTILES}
    if card.blend:
        outputs["horizon"] = "string"
    outputs["last_measured"] = "datetime"
    columns = [types.ColSpec(kind, name) for name, kind in outputs.items()]
    return mlflow.models.ModelSignature(types.Schema(inputs), types.Schema(columns))


def _headers(recipe: Recipe) -> list[str]:
    def given(*names: str | None) -> list[str]:
        return [name for name in names if name and name != "none"]

    def times(*names: str | None) -> list[str]:
        return [header for name in given(*names) for header in name.split(JOIN)]

    headers = times(recipe.columns.time) + given(recipe.columns.turbine, *recipe.kinds)
    if recipe.auto:  # even those that are dead, and so have no kind
        headers += recipe.auto.further_columns
    if recipe.status:
        headers.append(recipe.status.column)
    headers = [recipe.habits.spellings.get(header, header) for header in headers]
    if known := recipe.known:
        ahead = (*times(known.time, known.issued), *known.columns)
        headers += [KNOWN + recipe.known_habits.spellings.get(header, header) for header in ahead]
    return headers
