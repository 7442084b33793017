import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from warpmix import TemplateEstimator
from warpmix.warp.morphometry.modes import mode_warp
from warpmix.warp.morphometry.specimen import Outline


def shape_of(fields, weights):
    """Fields (image, 2, y, x) less their weighted similarity, which in complex numbers is a + b z."""
    rows, columns = np.indices(weights.shape)
    root = np.sqrt(weights / weights.sum()).reshape(-1, 1)
    design = root * np.c_[np.ones(weights.size), (rows + 1j * columns).ravel()]
    values = root * (fields[:, 0] + 1j * fields[:, 1]).reshape(len(fields), -1).T
    left = values - design @ np.linalg.lstsq(design, values)[0]
    return np.hstack([left.real.T, left.imag.T])


def test_modes_recover_two_planted_deformations(known):
    rng = np.random.default_rng(0)
    y, x = np.indices((64, 64)) / 63 - 0.5
    planted = np.array([[1.5 * np.cos(2 * np.pi * x), 0 * x], [0 * x, 0.75 * np.cos(2 * np.pi * y)]])
    scores = np.linalg.qr(np.c_[np.ones(16), rng.normal(size=(16, 2))]).Q[:, 1:] * np.sqrt(15)
    images = [known.warp(known.scene(), field) for field in np.tensordot(scores, planted, 1)]
    fitted = TemplateEstimator(pose={"search": False}).fit(images)
    assert_allclose(fitted.explained_variance_ratio_[:3], [0.8, 0.2, 0], atol=0.06)
    for k in (0, 1):
        agreement = np.corrcoef(fitted.scores_[:, k], scores[:, k])[0, 1]
        assert abs(agreement) > 0.97
        error = mode_warp(fitted.result_, k + 1, np.sign(agreement)).displacement - planted[k]
        assert np.linalg.norm(shape_of(error[None], np.pad(np.ones((48, 48)), 8))) < 0.2
    samples = fitted.sample(200)
    assert samples.std(0).mean() == pytest.approx(np.std(images, 0).mean(), rel=0.25)
    assert_array_equal(samples[:2], fitted.sample(2))


@pytest.mark.parametrize("count", [6, 60])
def test_modes_agree_with_a_pca_of_the_velocities_on_the_edges(known, count):
    fitted = TemplateEstimator().fit(known.group(count, shape=(16, 16))[0])
    functions = fitted.warps_.basis.functions(0, (np.arange(16) + 0.5) / 16)
    fields = (functions @ fitted.warps_.coefficients @ functions.T)[~fitted.outliers_]
    expected = PCA(3).fit(shape_of(fields, Outline.of(fitted.template_, np.ones(2)).edges))
    assert_allclose(fitted.explained_variance_ratio_[:3], expected.explained_variance_ratio_, atol=0.04)


def test_the_stretch_of_an_affine_map_is_shape(known):
    amounts = np.linspace(-0.08, 0.08, 5)
    stretch = (np.indices((64, 64)) - 31.5) * [[[1]], [[-1]]]
    images = [known.warp(known.scene(), amount * stretch) for amount in amounts]
    fitted = TemplateEstimator(matching={"transform": "affine"}).fit(images)
    agreement = np.corrcoef(fitted.scores_[:, 0], amounts)[0, 1]
    assert abs(agreement) > 0.99
    found = mode_warp(fitted.result_, 1, np.sign(agreement)).displacement
    assert np.ptp(found - amounts.std(ddof=1) * stretch, axis=(1, 2)).max() < 0.5
