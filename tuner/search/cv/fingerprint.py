"""A hash of a search's data and code, by which a store finds its fits again."""

import sys
from types import CodeType, FunctionType
from typing import Any

from joblib.hashing import NumpyHasher
from scipy import sparse


def fingerprint(*parts: Any) -> str:
    return str(_Hasher().hash(parts))


class _Hasher(NumpyHasher):
    """Pickle knows a function or class by its name alone, which stays the same when a user edits it."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self._described: set[int] = set()

    def save(self, obj: Any) -> None:
        if isinstance(obj, FunctionType | type):
            obj = self._describe(obj)
        elif isinstance(obj, CodeType):
            obj = (obj.co_code, obj.co_consts, obj.co_names)
        elif sparse.issparse(obj):
            rows = obj.tocsr()
            obj = (obj.format, obj.shape, rows.data, rows.indices, rows.indptr)
        elif hasattr(obj, "iloc") and hasattr(obj, "dtypes"):
            obj = _contents(obj)
        super().save(obj)

    def _describe(self, code: Any) -> tuple[Any, ...]:
        """A library's by its version, and the user's own by what it does."""
        name, package = f"{code.__module__}.{code.__qualname__}", str(code.__module__).partition(".")[0]
        module = sys.modules.get(package)
        is_installed = (
            "-packages" in str(getattr(module, "__file__", "")) or package in sys.stdlib_module_names
        )
        if is_installed or package == "tuner" or id(code) in self._described:
            return name, str(getattr(module, "__version__", ""))
        self._described.add(id(code))
        if isinstance(code, type):
            members = (getattr(each, "fget", getattr(each, "__func__", each)) for each in vars(code).values())
            return name, code.__bases__, [each for each in members if isinstance(each, FunctionType)]
        used = (code.__globals__.get(each) for each in code.__code__.co_names)
        constants = [each for each in used if isinstance(each, int | float | str | FunctionType)]
        captured = [cell.cell_contents for cell in code.__closure__ or ()]
        return name, code.__code__, code.__defaults__, code.__kwdefaults__, captured, constants


def _contents(frame: Any) -> tuple[Any, ...]:
    """How pandas lays a frame out in memory depends on how it was made."""
    from pandas.util import hash_pandas_object

    table = frame.to_frame() if frame.ndim == 1 else frame
    kinds = [(str(each), list(getattr(each, "categories", ()))) for each in table.dtypes]
    return frame.ndim, list(table.columns), kinds, hash_pandas_object(table).to_numpy()
