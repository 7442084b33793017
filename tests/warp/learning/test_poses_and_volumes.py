"""Clusters and classes of specimens that lie anyhow, of volumes, and of several channels."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from warpmix import InputError, WarpClassifier, WarpKMeans, read_images
from warpmix.settings.classification import Classification
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.evaluation import classify_split

KINDS = np.arange(16) % 2


def letters(kinds, any_angle=True, mirrored=0):
    """An F or a P, each a little different."""
    rng = np.random.default_rng(0)
    images = np.zeros((len(kinds), 40, 40))
    for image, kind, is_mirrored in zip(images, kinds, np.broadcast_to(mirrored, len(kinds)), strict=True):
        right, middle = rng.integers(26, 29), rng.integers(18, 21)
        image[8:32, 13:17] = image[8:12, 13:right] = image[middle : middle + 4, 13 : right - 3] = 1
        image[8 : middle + 4, right - 4 : right] += kind
        letter = ndimage.gaussian_filter(image.clip(0, 1), 0.8)[:, :: -1 if is_mirrored else 1]
        image[:] = ndimage.rotate(letter, rng.uniform(0, 360) * any_angle, reshape=False)
    return images + rng.normal(0, 0.02, images.shape)


def balls_and_shells():
    """Thick slices, shifted at random."""
    coords = {"z": 2.0 * np.arange(8), "y": np.arange(16), "x": np.arange(16)}
    points = np.array(np.meshgrid(*coords.values(), indexing="ij")) - 7.5
    radii = np.linalg.norm(points - np.random.default_rng(0).uniform(-1, 1, (8, 3, 1, 1, 1)), axis=1)
    values = np.exp(
        -((radii - 4 * KINDS[:8, None, None, None]) ** 2) / np.reshape(12 - 9 * KINDS[:8], (8, 1, 1, 1))
    )
    return xr.DataArray(
        values, coords | {"label": ("image", KINDS[:8].astype(str))}, ("image", "z", "y", "x")
    )


def test_clusters_are_of_shape_and_not_of_pose():
    images = letters(KINDS, mirrored=np.arange(16) // 2 % 2)
    fit = WarpKMeans(2).fit(images)
    assert adjusted_rand_score(KINDS, fit.labels_) == 1
    np.testing.assert_array_equal(fit.predict(np.rot90(images, axes=(1, 2))), fit.labels_)
    assert fit.cluster_centers_.std(axis=(1, 2)).min() > 0.9 * images.std(axis=(1, 2)).min()


@pytest.mark.parametrize("cue", ["shape", "hand"])
def test_the_classifier_learns_that_the_angle_means_nothing(cue):
    classes = np.arange(40) % 2
    images = letters(classes) if cue == "shape" else letters(0 * classes, mirrored=classes)
    assert WarpClassifier().fit(images[:8], classes[:8]).score(images[8:], classes[8:]) == 1


def test_the_classifier_tells_a_6_from_the_same_6_upside_down():
    sixes = read_images("example:digits")[3000:3030].values
    images = np.stack([sixes, sixes[:, ::-1, ::-1]], axis=1).reshape(60, 28, 28)
    classes = [6, 9] * 30
    assert WarpClassifier().fit(images[:10], classes[:10]).score(images[10:], classes[10:]) == 1


def test_volumes_are_clustered_and_classified():
    volumes = balls_and_shells()
    fit = WarpKMeans(2).fit(volumes)
    assert adjusted_rand_score(KINDS[:8], fit.labels_) == 1
    assert fit.result_["centre"].dims == ("cluster", "z", "y", "x")
    result = classify_split(volumes, 0, Classification(n_splits=2), ImageSettings())
    assert list(result["method"].values) == ["naive", "svm", "warpmix"]
    assert ((result["predicted"] == volumes["label"]).sum("image") == 4).all()
    with pytest.raises(InputError, match="2-D"):
        WarpClassifier(method="paper").fit(volumes, KINDS[:8])


def test_clusters_follow_the_matched_channel_and_carry_the_others():
    others = np.arange(16) // 8
    values = np.stack([letters(KINDS, any_angle=False), 1000 * letters(others, any_angle=False)], axis=-1)
    images = xr.DataArray(values, {"channel": ["nuclei", "reporter"]}, ("image", "y", "x", "channel"))
    for align_on, truth in ((None, KINDS), ("reporter", others)):
        fit = WarpKMeans(2, align_on=align_on).fit(images)
        assert adjusted_rand_score(truth, fit.labels_) == 1
        np.testing.assert_allclose(fit.cluster_centers_.max(axis=(0, 1, 2)), [1, 1000], rtol=0.1)


def test_the_classifier_sees_a_faint_channel_beside_a_bright_one():
    images = np.stack([1000 * letters(0 * KINDS, False), 1e-3 * letters(KINDS, False)], axis=-1)
    assert WarpClassifier().fit(images[:8], KINDS[:8]).score(images[8:], KINDS[8:]) == 1
