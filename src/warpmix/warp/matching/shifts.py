"""A search over all shifts, for textures and repeated patterns, in which a pyramid has nothing to follow."""

import numpy as np

DECISIVE = 6.0
"""A peak counts if it is this many standard deviations of the correlation high."""


def find_shifts(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """For each pair of images, the whole pixels s with moving(p + s) ≈ fixed(p); NaN if no s stands out.

    It correlates the directions of edges, which neither brightness nor the border can sway.
    """
    spectra = np.fft.fft2(_directions(moving)) * np.fft.fft2(_directions(fixed)).conj()
    scores, shape = np.fft.ifft2(spectra).real.reshape(len(spectra), -1), np.array(spectra.shape[1:])
    peaks = np.transpose(np.divmod(scores.argmax(1), shape[1]))
    is_decisive = scores.max(1) > DECISIVE * scores.std(1)
    return np.where(is_decisive[:, None], (peaks + shape // 2) % shape - shape // 2, np.nan)


def _directions(images: np.ndarray) -> np.ndarray:
    """The gradient as a complex number, of length near 1 at any clear edge."""
    gradient = np.zeros(images.shape, np.complex64)
    gradient.real[:, 1:], gradient.imag[:, :, 1:] = np.diff(images, axis=1), np.diff(images, axis=2)
    gradient[np.isnan(gradient)] = 0
    length = np.abs(gradient)
    return gradient / (length + length.mean((1, 2), keepdims=True) + 1e-12)
