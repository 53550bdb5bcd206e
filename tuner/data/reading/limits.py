"""How large a file may be."""

from tuner.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000


def check_size(name: str, size: int = 0, cells: int = 0, cell_limit: int = MAX_CELLS) -> None:
    for count, limit, what in ((size, MAX_BYTES, "bytes once unpacked"), (cells, cell_limit, "cells")):
        if count > limit:
            raise InputError(f"{name}: more than {limit:,} {what}, the limit. Export fewer columns or rows.")
