import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from warpmix import InputError
from warpmix.settings.classification import Recipe
from warpmix.warp.learning.descriptors import shape
from warpmix.warp.learning.kernel_ridge import RIDGE, blend_weights, fit_kernel_ridge
from warpmix.warp.learning.matches import with_warped_copies
from warpmix.warp.learning.thumbnails import MOST_PIXELS, fill_gaps, thumbnails
from warpmix.warp.learning.views import deskewed

seeded = settings(derandomize=True, deadline=None, max_examples=15)


def blob(centre=(0, 0), size=1.0, slant=0.0):
    y, x = np.indices((40, 40)) - 19.5 - np.reshape(centre, (2, 1, 1))
    return np.exp(-((y / 7) ** 2 + ((x - slant * y) / 4) ** 2) / size**2).astype(np.float32)


def test_kernel_ridge_and_its_left_out_scores_match_refits_by_scikit_learn():
    rng = np.random.default_rng(0)
    classes = np.arange(15) % 3
    images = rng.normal(size=(15, 8)) + np.eye(3, 8)[classes]
    samples = np.vstack([images, images + rng.normal(0, 0.5, images.shape)]).astype(np.float32)
    targets, others = np.eye(3)[np.tile(classes, 2)], rng.normal(size=(5, 8)).astype(np.float32)
    peer = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=1 / cdist(samples, samples, "sqeuclidean").mean())

    regression, left_out = fit_kernel_ridge(samples, classes, n_centres=30)
    np.testing.assert_allclose(
        regression.opinion(others).scores, peer.fit(samples, targets).predict(others), atol=0.01
    )
    for i in range(15):
        kept = np.arange(30) % 15 != i
        np.testing.assert_allclose(
            left_out.scores[i], peer.fit(samples[kept], targets[kept]).predict(samples[[i]])[0], atol=0.03
        )


def test_the_blend_trusts_the_expert_that_is_right_and_stays_even_without_evidence():
    rng, classes = np.random.default_rng(0), np.arange(90) % 3
    right, random = np.eye(3)[classes] + rng.normal(0, 0.3, (90, 3)), rng.random((90, 3))
    weights = blend_weights(np.stack([random, right]), classes)
    assert weights[1] > 4 * weights[0]
    assert np.ptp(blend_weights(np.stack([random[:3], right[:3]]), classes[:3])) == 0


@seeded
@given(
    st.tuples(st.floats(-5, 5), st.floats(-5, 5)), st.floats(0.8, 1.25), st.floats(-0.5, 0.5), st.booleans()
)
def test_deskewing_removes_shift_size_and_slant_on_any_background(centre, size, slant, dark):
    images = np.stack([blob(), blob(centre, size, slant)])[:, None]
    first, second = deskewed(3 - images if dark else images)
    assert np.abs(first - second).max() < 0.06


def test_shape_tells_directions_apart_and_ignores_brightness_and_contrast():
    y, x = np.indices((28, 28), np.float32) - 13.5
    ramps = np.stack([np.sin(a) * y + np.cos(a) * x for a in np.arange(8) * np.pi / 4]).astype(np.float32)
    strongest = shape(ramps[:, None]).reshape(8, 8, -1).sum(axis=2).argmax(axis=1)
    assert sorted(strongest) == list(range(8))
    image = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    np.testing.assert_allclose(shape(5 * image + 2), shape(image), atol=0.01)


def test_copies_vary_as_classmates_do():
    """Classmates differ by horizontal shifts alone, so the copies move sideways and not up or down."""
    images = np.stack([blob((0, shift)) for shift in (-2, 2, -2, 2)])[:, None]
    samples = with_warped_copies(images, np.array([0, 0, 1, 1]), Recipe(copies=5), seed=0)[:, 0]
    centres = np.array([ndimage.center_of_mass(sample) for sample in samples]).reshape(6, 4, 2)
    np.testing.assert_allclose(np.abs(centres[1:] - centres[0]), np.broadcast_to([0, 2], (5, 4, 2)), atol=0.3)


def test_thumbnails_keep_proportions_colours_and_gaps_which_the_nearest_values_fill():
    images = np.full((2, 300, 150, 3), [10.0, 20, 30])
    images[1, 100:200] = np.nan
    images[1, 0, 0] = np.inf
    small = thumbnails(images)
    assert small[0, 0].size == pytest.approx(MOST_PIXELS[2], rel=0.02)
    assert small.shape[2] / small.shape[3] == pytest.approx(2, rel=0.02)
    assert np.isnan(small[1]).mean() == pytest.approx(1 / 3, abs=0.03)
    np.testing.assert_allclose(fill_gaps(small)[:, 1:].transpose(0, 2, 3, 1) / [10, 20, 30], 1, rtol=1e-4)


def test_an_image_without_a_valid_pixel_is_refused():
    with pytest.raises(InputError, match="image 1 has no valid pixel"):
        thumbnails(np.stack([blob(), np.nan * blob()]))
