"""Random draws: scikit-learn's own row subsample, and the features that a node may use.

NumPy's generator is slow beside the rest of a tree when asked for one number per row, so its
Mersenne Twister (MT19937) is continued here from the same state, in loops that compile to SIMD.
"""

import numpy as np

from tuner.exact.compiling import Array, step
from tuner.exact.simd import WIDTH

WORDS = 624
_LAG = 397
_LARGEST_SEED = 2**31 - 2


@step
def _mix(word: int, following: int, lagged: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (joined >> 1) ^ (0x9908B0DF if joined & 1 else 0)


@step
def _twist(key: Array) -> None:
    for i in range(WORDS - _LAG):
        key[i] = _mix(key[i], key[i + 1], key[i + _LAG])
    for i in range(_LAG - 1):
        key[i + WORDS - _LAG] = _mix(key[i + WORDS - _LAG], key[i + WORDS - _LAG + 1], key[i])
    key[WORDS - 1] = _mix(key[WORDS - 1], key[0], key[_LAG - 1])


@step
def _fill(state: Array, words: Array) -> None:
    """Write the generator's next outputs. `state` is its 624 words followed by its position."""
    while len(words):
        if state[WORDS] == WORDS:
            _twist(state)
            state[WORDS] = 0
        unused = state[state[WORDS] : WORDS]
        count = min(len(unused), len(words))
        for i in range(count):
            word = np.uint32(unused[i] ^ (unused[i] >> 11))
            word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
            word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
            words[i] = word ^ (word >> 18)
        state[WORDS] += count
        words = words[count:]


@step
def draw_bag(state: Array, n_in_bag: int, n_rows: int, bag: Array, words: Array, tickets: Array) -> int:
    """Set the subsample's bits in `bag`, unless it is all rows, and return the tree's seed.

    `words` is scratch space twice as long as `tickets`, whose length is a multiple of simd.WIDTH.
    """
    missing = n_in_bag
    for first in range(0, n_rows if n_in_bag < n_rows else 0, len(tickets)):
        count = min(len(tickets), n_rows - first)
        _fill(state, words[: 2 * count])
        for i in range(count):
            uniform = ((words[2 * i] >> 5) * 2.0**26 + (words[2 * i + 1] >> 6)) / 2.0**53
            tickets[i] = uniform * (n_rows - first - i)
        for start in range(0, count, WIDTH):
            mask = 0
            for bit, ticket in enumerate(tickets[start : min(start + WIDTH, count)]):
                taken = ticket < missing
                mask |= taken << bit
                missing -= taken
            bag[(first + start) // WIDTH] = mask
    while True:
        _fill(state, words[:1])
        seed = words[0] & 0x7FFFFFFF
        if seed <= _LARGEST_SEED:
            return seed


@step
def draw_feature(features: Array, n_drawn: int, state: Array) -> int:
    """Move a random one of the features not yet drawn to `features[n_drawn]`, and return it."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's MMIX
    pick = n_drawn + np.int64(state[0] >> np.uint64(33)) % (len(features) - n_drawn)
    features[n_drawn], features[pick] = features[pick], features[n_drawn]
    return features[n_drawn]
