"""Templates of posed, stained, mixed and many-channel sets; atlases; rounds that jobs share."""

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy import ndimage
from skimage.data import shepp_logan_phantom
from skimage.transform import resize

from warpmix import InputError, TemplateEstimator, Warps
from warpmix.settings.images import ImageSettings, Simulation
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.choice import Residual
from warpmix.warp.simulation import simulate
from warpmix.warp.template.atlas import match_to_template
from warpmix.warp.template.direct_mean import compute_direct_mean
from warpmix.warp.template.refinement import estimate_template
from warpmix.warp.template.shared_rounds import average_shares, joined_shares, match_share

INNER = np.s_[..., 8:-8, 8:-8]


def test_the_metric_and_the_stiffness_follow_the_data(known):
    common = known.scene((96, 96))
    unlike = TemplateEstimator().fit([common + 0.8 * known.scene((96, 96), seed) for seed in range(1, 9)])
    assert unlike.result_["metric"] == "local" and unlike.result_["stiffness"] > 2
    assert known.rms(unlike.displacements_) < 1.5
    noisy = TemplateEstimator().fit(known.group(noise=60)[0]).result_
    assert noisy["metric"] == "squares" and noisy["stiffness"] == 1


@pytest.mark.parametrize("seed", [0, 1, 8])
def test_large_warps_of_one_image_are_matched_as_they_lie(seed):
    phantom = xr.DataArray(255 * resize(shepp_logan_phantom(), (128, 128))[None], dims=("image", "y", "x"))
    images = simulate(phantom, Simulation(amplitude=0.08), seed)["images"]
    start = compute_direct_mean(images, ImageSettings())
    assert start["metric"] == "squares"
    assert (start["pose"].values == np.eye(3)).all()


def test_errors_of_interpolation_and_of_noise_add_up():
    assert Residual(structure=0.004, persistence=0.12).excess < 1
    assert Residual(structure=0.004, persistence=0.9).excess > 1
    assert Residual(structure=0.04, persistence=0.12).excess > 1


def test_poses_do_not_change_the_template_of_images_that_lie_alike(known):
    images = known.group(noise=20)[0]
    posed = TemplateEstimator().fit(images)
    lying = TemplateEstimator(pose={"search": False}).fit(images)
    np.testing.assert_array_equal(posed.template_, lying.template_)
    assert not np.allclose(posed.result_["pose"], lying.result_["pose"])


def test_negatives_join_the_template(known):
    images, truth, _ = known.group(noise=3)
    images[:4] = 255 - images[:4]
    fit = TemplateEstimator().fit(images)
    assert known.rms((fit.template_ - truth)[INNER]) < 3
    np.testing.assert_allclose(fit.gains_, [-1] * 4 + [1] * 6, atol=0.05)


def test_other_channels_are_carried_in_their_own_units(known):
    images = known.group(6, noise=2)[0]
    levels = np.array([0, 0, 0, 0, 500, 100])
    both = np.stack([np.ones_like(images) * levels[:, None, None], images], axis=-1)
    named = xr.DataArray(both, {"channel": ["gfp", "dapi"]}, ("image", "y", "x", "channel"))
    fit = TemplateEstimator(align_on="dapi").fit(named)
    np.testing.assert_allclose(fit.displacements_, TemplateEstimator().fit(images).displacements_, atol=1e-3)
    assert fit.template_[8:-8, 8:-8, 0].mean() == pytest.approx(100, rel=0.05)
    with pytest.raises(InputError, match="one of gfp, dapi"):
        TemplateEstimator(align_on=2).fit(named)


def test_position_angle_and_size_go_to_the_pose(known):
    scene = known.scene((80, 80)) * (np.hypot(*np.indices((80, 80)) - 39.5) < 28)
    angles, scales = np.radians([0, 5, -4, 100, -3]), np.array([1, 1.1, 0.9, 1.04, 0.97])
    turns = np.transpose(
        [[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]] * scales, (2, 0, 1)
    )
    images = [ndimage.affine_transform(scene, turn, 39.5 - turn.sum(1) * 39.5) for turn in turns]
    for transform in ("deformable", "similarity"):
        fit = TemplateEstimator(matching={"transform": transform}).fit(images)
        undone = turns @ fit.warps_.poses[:, :2, :2]
        np.testing.assert_allclose(undone - undone[0], 0, atol=0.01)
        assert max(known.rms(warp.flow.displacement[:, 20:60, 20:60]) for warp in fit.warps_) < 0.15
    assert not fit.warps_.coefficients.any()


def test_two_kinds_of_thing_are_named_and_one_kind_is_not(known):
    first, second = (known.group(count, noise=5, seed=seed)[0] for count, seed in ((8, 0), (6, 1)))
    mixed = TemplateEstimator().fit([*first, *second]).result_
    assert mixed["kind"].values.tolist() == [1] * 8 + [2] * 6
    assert "two kinds of thing: 6 of 14 images (8, 9," in mixed.attrs["notes"]
    alone = TemplateEstimator().fit(first).result_
    assert not alone["kind"].any() and not alone.attrs["notes"]


def test_images_match_onto_any_picture(known):
    images, truth, _ = known.group(4, noise=2)
    atlas = 255 - ndimage.zoom(truth, 1.5, order=1)
    result = match_to_template(images, atlas, ImageSettings())
    np.testing.assert_allclose(result["template"], atlas, atol=1e-3)
    aligned = Warps.from_dataset(result).apply(images)
    assert aligned.shape == (4, 96, 96) and known.rms((255 - aligned - atlas)[..., 16:-16, 16:-16]) < 4


@pytest.mark.parametrize("n_shares", [2, 5])
def test_shared_rounds_give_the_result_of_one_job(known, n_shares):
    images, settings = known.group(6, noise=5)[0], ImageSettings()
    start = last = compute_direct_mean(images, settings)
    for _ in range(settings.template.rounds):
        shares = [match_share(images, last, settings, 1 + share, n_shares) for share in range(n_shares)]
        last = average_shares(images, last, joined_shares(shares), settings)
    xr.testing.assert_identical(last, estimate_template(images, start, settings))


def test_the_estimator_reads_a_folder_and_takes_any_random_state(known, tmp_path):
    images = known.group(4, shape=(24, 24))[0].clip(0, 255).astype("u1")
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    fit = TemplateEstimator().fit(tmp_path)
    np.testing.assert_array_equal(fit.template_, TemplateEstimator().fit(images).template_)
    assert fit.transform(str(tmp_path)).dims == ("image", "y", "x")
    np.testing.assert_array_equal(*(fit.sample(2, np.random.RandomState(1)) for _ in range(2)))
    assert not np.array_equal(fit.sample(1, None), fit.sample(1, None))


def test_poses_do_not_scale_the_template_where_a_fixed_border_holds_the_specimen(known):
    scene = known.scene((96, 96)) * (np.hypot(*np.indices((96, 96)) - 47.5) < 40)
    basis = Basis("beam", (96, 96), (8, 8), (33, 33))
    positions = np.linspace(0, 1, 50)
    bump = np.linalg.pinv(basis.functions(0, positions)) @ np.sin(np.pi * positions) ** 2
    pushes = 0.07 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    images = [Warp(basis, np.multiply.outer(push, np.outer(bump, bump))).apply(scene, 0) for push in pushes]
    posed, lying = (
        TemplateEstimator(pose={"search": search}).fit(images).template_ for search in (True, False)
    )
    assert known.rms(posed - scene) < 1.3 * known.rms(lying - scene)
