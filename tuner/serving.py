"""What `mlflow.pyfunc.load_model` calls for a model that tuner logged."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tuner.families import get_family
from tuner.metrics import Vector


class ServedModel:
    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "model.json").read_text())
        self._inputs = about["inputs"]
        self._predict = get_family(about["model"]).load((folder / "model.bin").read_bytes())

    def predict(self, table: pd.DataFrame) -> Vector:
        """From the input columns of `tuner inspect --table`."""
        return np.asarray(self._predict(np.ascontiguousarray(table[self._inputs], np.float32)), np.float64)


def _load_pyfunc(folder: str) -> ServedModel:
    return ServedModel(Path(folder))
