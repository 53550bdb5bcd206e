"""Work through many rows a block at a time, on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import pyarrow

Result = TypeVar("Result")

# A matrix product rounds its last few rows in another way. So that blocks give what one product would,
# this is a power of two, and the last block takes the rows that are left over.
BLOCK_ROWS = 2**13


def map_blocks(work: Callable[[slice], Result], rows: int) -> list[Result]:
    """What `work` gives for each block, in order. It gains as far as it releases the interpreter's lock."""
    edges = [0, *range(BLOCK_ROWS, rows - BLOCK_ROWS + 1, BLOCK_ROWS), rows]
    with ThreadPoolExecutor(pyarrow.cpu_count()) as threads:
        return list(threads.map(work, (slice(*ends) for ends in pairwise(edges))))
