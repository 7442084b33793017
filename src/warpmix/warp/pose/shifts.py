"""A search over all shifts, for textures and crops, whose moments do not tell where the subject is."""

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.features import Specimen

LEVEL = 1


def best_shifts(fixed: Specimen, moving: Specimen, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pose in unit coordinates with the shift that correlates best, and that correlation."""
    ndim = fixed.ndim
    ball = ball_of(ndim, LEVEL)
    cube = (ball.side,) * ndim
    # Half a side of padding lets the subjects lie half a side apart before the correlation wraps round.
    padded = (ball.side * 3 // 2,) * ndim
    axes = tuple(range(-ndim, 0))

    def spectrum(specimen: Specimen, pose: np.ndarray) -> np.ndarray:
        values = np.zeros_like(specimen.features[LEVEL])
        values[:, ball.pixels] = sample(specimen.features[LEVEL], pose, ball)
        return values.reshape(-1, *cube)

    target = np.fft.rfftn(spectrum(fixed, np.eye(ndim + 1)), padded, axes).conj()
    spectra = np.fft.rfftn(np.array([spectrum(moving, pose) for pose in poses]), padded, axes)
    intensity, edges = np.fft.irfftn(spectra * target, padded, axes).swapaxes(0, 1)
    scores = (np.abs(intensity) + edges).reshape(len(poses), -1) / 2
    peaks = np.transpose(np.unravel_index(scores.argmax(1), padded))
    shifts = np.tile(np.eye(ndim + 1), (len(poses), 1, 1))
    shifts[:, :-1, -1] = ((peaks + padded[0] // 2) % padded[0] - padded[0] // 2) * 2 / ball.side
    return poses @ shifts, scores.max(1)
