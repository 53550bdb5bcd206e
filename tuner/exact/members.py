"""Which training rows, in the subsample or not, lie in each waiting node.

Rows are kept in groups of 64 neighbours, as a bit mask that one comparison splits. Neighbours in a time
series are alike and late trees split off few rows, so most groups stay together most of the way down.
"""

from typing import NamedTuple

import numpy as np

from tuner.exact.compiling import Array, step
from tuner.exact.simd import WIDTH, above, count_ones, lowest_one, store_eight

_ONE, _WIDTH, _ALL = np.uint64(1), np.uint64(WIDTH), np.uint64(2**WIDTH - 1)
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
# [byte]: the positions of its set bits, one per byte.
_POSITIONS = np.argsort(-_BITS, kind="stable").astype(np.uint8).view(np.uint64).ravel()


class Members(NamedTuple):
    bag: Array  # [group]: the rows in the subsample
    masks: Array  # [level, group]: the node's rows, and all zeros on a level where none waits
    groups: Array  # [level, i]: the groups that have any of them, in rising order
    counts: Array  # [level]: how many such groups there are


@step
def fill_root(members: Members, n_rows: int) -> None:
    members.counts[0] = len(members.bag)
    for group in range(len(members.bag)):
        members.groups[0, group], members.masks[0, group] = group, _ALL
    members.masks[0, -1] >>= np.uint64(-n_rows % WIDTH)


@step
def divide(members: Members, level: int, values: Array, threshold: float, left_stays: bool) -> None:
    """Move one side of a split to the next level."""
    # The largest float32 that goes left: a midpoint may round up to the value on its right.
    limit = np.float32(threshold)
    if limit > threshold:
        limit = np.nextafter(limit, np.float32(-np.inf))
    flip = np.uint64(0) if left_stays else _ALL
    masks, groups = members.masks[level], members.groups[level]
    next_masks, next_groups = members.masks[level + 1], members.groups[level + 1]
    n_staying = n_moving = np.uint64(0)
    for i in range(members.counts[level]):
        group = groups[i]
        moving = masks[group] & (above(values, group * _WIDTH, limit) ^ flip)
        staying = masks[group] ^ moving
        masks[group], next_masks[group] = staying, moving
        # An empty group is overwritten by the next, which saves a branch.
        groups[n_staying] = next_groups[n_moving] = group
        n_staying += np.uint64(staying != 0)
        n_moving += np.uint64(moving != 0)
    members.counts[level], members.counts[level + 1] = n_staying, n_moving


@step
def list_sampled(members: Members, level: int, rows: Array) -> int:
    """Write the node's rows that are in the subsample to `rows`, in rising order, and count them."""
    count = np.uint64(0)
    for group in members.groups[level, : members.counts[level]]:
        mask = members.masks[level, group] & members.bag[group]
        # Writing eight at a time takes no branch, but needs room to spare.
        if count + _WIDTH <= np.uint64(len(rows)):
            for shift in range(0, WIDTH, 8):
                byte = np.uint8(mask >> np.uint64(shift))
                store_eight(rows, count, _POSITIONS[byte], group * WIDTH + shift)
                count += count_ones(byte)
            continue
        while mask:
            rows[count] = group * _WIDTH + lowest_one(mask)
            count, mask = count + _ONE, mask & (mask - _ONE)
    return int(np.int64(count))


@step
def is_sampled(masks: Array, bag: Array, row: np.uint32) -> np.uint64:
    """1 if a row is in the subsample and in the node with these masks, and otherwise 0."""
    group = row // _WIDTH
    return (masks[group] & bag[group]) >> (row % _WIDTH) & _ONE


@step
def settle(members: Members, level: int, value: float, predictions: Array) -> None:
    """Give a leaf's rows its value, and free its level."""
    for group in members.groups[level, : members.counts[level]]:
        mask, members.masks[level, group] = members.masks[level, group], 0
        outputs = predictions[group * WIDTH : (group + 1) * WIDTH]
        if mask == _ALL:  # the common case, which compiles to SIMD
            for i in range(len(outputs)):
                outputs[i] += value
            continue
        while mask:
            outputs[lowest_one(mask)] += value
            mask &= mask - _ONE
