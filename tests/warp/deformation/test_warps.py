"""Saved warps, modes, the simulation and the estimator's interface."""

import pickle

import numpy as np
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from warpmix import InputError, TemplateEstimator, Warps
from warpmix.io.results import open_result, write_result
from warpmix.settings.images import ImageSettings, Simulation
from warpmix.warp import stack
from warpmix.warp.deformation.warps import align_images
from warpmix.warp.simulation import simulate
from warpmix.warp.template.direct_mean import compute_direct_mean
from warpmix.warp.template.refinement import estimate_template

INNER = np.s_[..., 8:-8, 8:-8]


def labelled(images):
    return xr.DataArray(
        np.float32(images), {"image": np.arange(len(images))}, ("image", "y", "x"), attrs={"units": "K"}
    )


@pytest.fixture(scope="module")
def images(known):
    return labelled(known.group(8, noise=2)[0])


@pytest.fixture(scope="module")
def fitted(images):
    return TemplateEstimator().fit(images)


def test_the_stages_give_the_estimators_numbers_through_lazy_files(images, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(stack, "VALUES_KEPT_IN_MEMORY", 0)
    settings = ImageSettings()

    def saved(result, name):
        write_result(result, tmp_path / name)
        return open_result(tmp_path / name)

    lazy = saved(images.to_dataset(name="images"), "images.nc")["images"]
    start = saved(compute_direct_mean(lazy, settings), "start.nc")
    result = saved(estimate_template(lazy, start, settings), "template.nc")
    xr.testing.assert_equal(result, fitted.result_)
    assert result["template"].attrs["units"] == "K"
    np.testing.assert_array_equal(Warps.from_dataset(result)[3].displacement, fitted.displacements_[3])
    np.testing.assert_array_equal(align_images(lazy[2:5], result)[1], fitted.warps_[3].apply(images[3]))


def test_images_labels_and_points_move_alike(known, images, fitted):
    warp, image = fitted.warps_[0], images[0].values
    assert known.rms((warp.apply(image) - known.warp(image, warp.displacement))[INNER]) < 0.6
    assert known.rms((warp.apply(image) - fitted.template_)[INNER]) < 3
    assert known.rms((warp.inverse.apply(fitted.template_) - image)[INNER]) < 3
    labels = np.zeros((64, 64), np.uint8)
    labels[20:25, 40:45] = 7
    moved = warp.apply_to_labels(labels)
    assert moved.dtype == labels.dtype and set(np.unique(moved)) == {0, 7}
    np.testing.assert_allclose(np.argwhere(moved).mean(0), warp.apply_to_points([22, 42]), atol=0.6)
    np.testing.assert_allclose(
        warp.apply_to_points([[np.nan, 3], [22, 42]])[1], warp.apply_to_points([22, 42])
    )
    with pytest.raises(InputError, match="shape"):
        warp.apply(np.zeros((10, 10)))
    with pytest.raises(InputError, match="row, column"):
        warp.apply_to_points([1, 2, 3])


def test_displacements_read_like_an_array(fitted):
    whole = np.asarray(fitted.displacements_)
    assert whole.shape == fitted.displacements_.shape == (8, 2, 64, 64)
    for key in (-1, np.s_[1:5:2], [3, 0], np.s_[:, 1, 5], np.s_[2, :, 4:6], np.s_[..., 3]):
        np.testing.assert_array_equal(fitted.displacements_[key], whole[key])


@pytest.mark.parametrize("field", ["kernels", "basis"])
def test_the_simulation_keeps_its_true_warps(known, images, field):
    settings = Simulation(n_images=4, field=field, noise=6)
    made = simulate(images, settings, seed=1)
    assert made.identical(simulate(images, settings, seed=1))
    assert not made["images"].equals(simulate(images, settings, seed=2)["images"])
    for image, displacement in zip(made["images"].values, made["displacement"].values, strict=True):
        assert known.rms(image - known.warp(images[0].values, displacement)) == pytest.approx(6, rel=0.05)
        assert known.jacobian(displacement).min() > 0
        assert np.abs(displacement[:, 0]).max() < 0.25 * np.abs(displacement).max()


def test_transform_aligns_new_images(known, fitted):
    new = known.warp(known.scene(), known.field((64, 64), np.random.default_rng(5)))[None]
    assert known.rms((fitted.transform(new)[0] - fitted.template_)[INNER]) < 0.15 * known.rms(
        new - fitted.template_
    )
    assert fitted.transform(labelled(new).transpose("x", "image", "y")).dims == ("image", "y", "x")
    cropped = fitted.transform(new[:, 8:, :60])[0]
    assert np.isnan(cropped[:3]).all() and known.rms((cropped - fitted.template_)[14:-8, 8:-12]) < 3


def test_the_estimator_follows_scikit_learns_conventions(images, fitted):
    estimator = clone(TemplateEstimator(method="paper", fill=None).set_params(template={"rounds": 1}))
    assert (estimator.method, estimator.matching, estimator.template) == ("paper", None, {"rounds": 1})
    with pytest.raises(NotFittedError):
        estimator.transform(images)
    flatten = FunctionTransformer(lambda aligned: aligned.reshape(len(aligned), -1))
    assert make_pipeline(estimator, flatten, PCA(2)).fit_transform(images.values).shape == (8, 2)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).transform(images), fitted.transform(images)
    )
    with pytest.raises(InputError, match="rounds"):
        TemplateEstimator(template={"rounds": -1}).fit(images)
