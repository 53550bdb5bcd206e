"""The autocorrelation of a series with gaps. pandas has it too, but reads the series anew for each lag."""

import numpy as np

from tuner.core.metrics import Vector


def autocorrelation(values: Vector, lags: int) -> Vector:
    """Pearson's, at lags from 1, over the pairs that the gaps leave."""
    known = np.isfinite(values).astype(float)
    centred = np.nan_to_num(values - np.nanmean(values))
    spectra = np.fft.rfft([known, centred, centred**2], 2 ** (len(values) + lags).bit_length())

    def sums(earlier: int, later: int) -> Vector:
        """Over pairs, of the product of these powers of the two values."""
        return np.fft.irfft(spectra[earlier].conj() * spectra[later])[1 : lags + 1]

    pairs, first, second = sums(0, 0).round(), sums(1, 0), sums(0, 1)
    spread = (pairs * sums(2, 0) - first**2) * (pairs * sums(0, 2) - second**2)
    return (pairs * sums(1, 1) - first * second) / np.sqrt(
        np.where((pairs > 2) & (spread > 0), spread, np.nan)
    )
