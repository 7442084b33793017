"""A search over all shifts, for textures and crops, whose moments do not tell where the subject is."""

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.similarity import homogeneous, size_of
from warpmix.warp.pose.thumbnails import SIDES


def best_shifts(
    whole: Specimen, part: Specimen, poses: np.ndarray, level: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pose with the shift that correlates best at `level` of `whole`, and that correlation.

    The poses lead from the unit coordinates of `whole` to those of `part`, and have one size, of about 1
    or more. `part` is read at the level whose pixels then match.
    """
    from scipy import fft

    ndim = whole.ndim
    ball = ball_of(ndim, level)
    side = SIDES[ndim][level]
    size = max(float(size_of(poses[0, :-1, :-1])), 1.0)
    part_level = int(np.abs(np.log(np.array(SIDES[ndim]) * size / side)).argmin())
    # A frame fills 0.7 of its thumbnail, so this leaves room for half of the part to hang over its edge.
    padded = (max(fft.next_fast_len(round(side * (0.75 + 0.7 / size)), real=True), side),) * ndim
    axes = tuple(range(-ndim, 0))

    def spectra(specimen: Specimen, own_level: int, poses: np.ndarray) -> np.ndarray:
        features = specimen.features[own_level]
        reader = ball._replace(shape=ball_of(ndim, own_level).shape)
        values = np.zeros((len(poses), len(features), side**ndim), np.float32)
        values[..., ball.pixels] = [sample(features, pose, reader) for pose in poses]
        return fft.rfftn(values.reshape(*values.shape[:2], *ball.shape), padded, axes)

    target = spectra(whole, level, np.eye(ndim + 1)[None]).conj()
    correlations = fft.irfftn(spectra(part, part_level, poses) * target, padded, axes)
    scores = (np.abs(correlations[:, 0]) + correlations[:, 1]).reshape(len(poses), -1) / 2
    peaks = np.transpose(np.unravel_index(scores.argmax(1), padded))
    pixels = (peaks + padded[0] // 2) % padded[0] - padded[0] // 2
    shifts = homogeneous(np.tile(np.eye(ndim), (len(poses), 1, 1)), pixels * 2 / side)
    return poses @ shifts, scores.max(1)
