"""What `mlflow.pyfunc.load_model` calls for a model that tuner logged."""

from pathlib import Path
from typing import Any

import pandas as pd

from tuner.serving.forecaster import Forecaster
from tuner.serving.saved import SavedModel

KNOWN = "known."  # before the headers of inputs known in advance


class Forecasts(pd.DataFrame):
    """MLflow's server writes its JSON from `to_dict`, and JSON has null where pandas has NaN."""

    def to_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.astype(object).where(self.notna(), None).to_dict(*arguments, **options)


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self._forecaster = Forecaster(SavedModel.read(folder))

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """MLflow passes one frame, so inputs known in advance are further rows under headers of their own."""
        is_known = rows.columns.str.startswith(KNOWN)
        if not is_known.any():
            return Forecasts(self._forecaster.predict(rows))
        known = rows.loc[:, is_known].rename(columns=lambda header: header.removeprefix(KNOWN))
        return Forecasts(self._forecaster.predict(_unstacked(rows.loc[:, ~is_known]), _unstacked(known)))


def _unstacked(part: pd.DataFrame) -> pd.DataFrame:
    """The other part's rows left gaps, which turned whole numbers such as turbines' into fractions."""
    return part.dropna(how="all").convert_dtypes(convert_string=False, convert_floating=False)


def _load_pyfunc(folder: str) -> ServedModel:
    return ServedModel(Path(folder))
