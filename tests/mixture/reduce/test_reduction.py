import numpy as np
import pytest
import xarray as xr
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from warpmix import lazy
from warpmix.mixture.reduce.features import apply_reduction, reduce_cube
from warpmix.settings.cubes import Reduction


def prepared(cube):
    return xr.Dataset(
        {"spectra": (("y", "x", "band"), cube), "valid": (("y", "x"), np.isfinite(cube[..., 0]))}
    )


def reduced(cube, seed=0, **settings):
    return reduce_cube(prepared(cube), Reduction(**settings), seed)


def test_pca_agrees_with_scikit_learn(make_scene):
    cube, _ = make_scene(k=4)
    model = reduced(cube, kind="pca", n_components=3)
    ours = model["loadings"].values @ model["view_axes"].values
    theirs = PCA(3).fit(cube.reshape(-1, 40).astype(float)).components_
    np.testing.assert_allclose(np.abs(theirs @ ours / np.linalg.norm(ours, axis=0)), np.eye(3), atol=1e-4)


@pytest.mark.parametrize("kind", ["mnf", "pca"])
@pytest.mark.parametrize("k", [1, 3, 6])
def test_the_dimension_is_the_rank_of_the_signal(make_scene, kind, k):
    cube, _ = make_scene(k=k, shape=(40, 50))
    assert reduced(cube, kind=kind).sizes["component"] == max(1, k - 1)


def test_mnf_puts_a_coherent_signal_before_louder_noise(make_scene):
    cube, labels = make_scene(k=2, noise=0.1)
    cube += np.random.default_rng(1).normal(0, 2, (*labels.shape, 1)) * np.linspace(0, 1, 40)
    first = {kind: reduced(cube, kind=kind)["features"].values[..., 0] for kind in ("mnf", "pca")}
    assert abs(np.corrcoef(first["mnf"].ravel(), labels.ravel())[0, 1]) > 0.99
    assert abs(np.corrcoef(first["pca"].ravel(), labels.ravel())[0, 1]) < 0.3


def test_a_narrow_band_of_a_rare_material_is_kept(make_scene):
    cube, _ = make_scene(k=2, bands=160)
    cube[5:11, 5:11, 77] += 2
    loadings = reduced(cube)["loadings"].values
    assert subspace_angles(loadings, np.eye(160)[:, [77]])[0] < 0.6


def test_the_projection_follows_its_seed(make_scene):
    cube, _ = make_scene()
    first, again, other = (reduced(cube, seed, kind="projection")["loadings"].values for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first.T @ first, np.eye(10), atol=1e-12)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("kind", ["shape", "mnf", "pca", "projection"])
def test_blocks_of_rows_and_a_saved_reduction_give_the_same_features(make_scene, monkeypatch, kind):
    cube, _ = make_scene(k=4)
    cube[7:9, 4:20], cube[14, 3] = np.nan, 90
    whole = reduced(cube, kind=kind)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 5 * cube[0].size)
    tolerance = 0.02 * whole["features"].std().item()
    assert abs(reduced(cube, kind=kind)["features"].diff("x") - whole["features"].diff("x")).max() < tolerance
    np.testing.assert_allclose(
        apply_reduction(prepared(cube), whole)["features"], whole["features"], atol=1e-3
    )
    np.testing.assert_array_equal(whole["features"].isnull().any("component"), np.isnan(cube[..., 0]))


def test_hot_pixels_are_replaced_but_a_known_speck_a_fibre_and_a_texture_are_not(make_scene):
    cube, _ = make_scene(k=1, shape=(70, 70))
    fibre, texture, hot = cube.copy(), cube.copy(), cube.copy()
    fibre[range(20), range(20), :9] += 9
    texture[::5, ::5, :9] += 9
    hot[3, 3], hot[30:32, 40:42] = 1e4, 50
    speck, _ = make_scene(k=2, noise=0.05)
    speck[4, 4] = speck[4, -1]
    assert reduced(speck).attrs["notes"] == ""
    assert reduced(fibre).attrs["notes"] == reduced(texture).attrs["notes"] == ""
    assert reduced(hot).attrs["notes"].endswith(": 5.")
    assert abs(reduced(hot, kind="mnf")["features"]).max() < 6
    assert abs(reduced(hot, kind="mnf", replace_outliers=False)["features"]).max() > 20
