import numpy as np
import pytest

from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.select.borders import Borders


@pytest.mark.parametrize("seed", range(3))
def test_borders_and_their_unions_equal_a_walk_over_the_pixels(seed):
    rng = np.random.default_rng(seed)
    labels, features = rng.integers(5, size=(7, 9)), rng.normal(3, 2, (7, 9, 2))
    features[labels == 0] = np.nan
    groups = rng.permutation([0, 1, 1, 2])
    lengths, steps = np.zeros((3, 3)), np.zeros((3, 3, 2))
    for here in zip(*np.nonzero(labels), strict=True):
        for there in zip(*np.nonzero(labels), strict=True):
            if np.abs(np.subtract(here, there)).sum() == 1 and labels[here] != labels[there]:
                pair = groups[labels[here] - 1], groups[labels[there] - 1]
                lengths[pair] += 1
                steps[pair] += features[here] - features[there]
    borders = Borders.of(labels, Pixels(features), 4).pooled(groups)
    np.testing.assert_array_equal(borders.lengths, lengths)
    np.testing.assert_allclose(borders.steps, steps, atol=1e-4)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_sharpness_is_one_over_the_width_of_a_ramp(width):
    x = np.indices((300, 20))[1]
    ramp = np.clip((x - 9.5) / width + 0.5, 0, 1)
    shifts = np.array([[[0.0], [-1]], [[1], [0]]])
    sharpness = Borders.of(1 + (x > 9), Pixels(ramp[..., None]), 2).sharpness(shifts, shifts)
    np.testing.assert_allclose([sharpness[0, 1], sharpness[1, 0]], 1 / width, atol=0.01)
