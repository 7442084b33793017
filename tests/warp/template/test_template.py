"""The direct mean and the template: their accuracy, and the inputs that users bring."""

import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from warpmix import InputError, TemplateEstimator
from warpmix.settings.images import ImageSettings, Matching, Template
from warpmix.warp.deformation.grids import single
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.levels import levels_for
from warpmix.warp.template.averaging import Alignment, Rules, average
from warpmix.warp.template.denoising import adaptive_shrinkage, denoise, universal_threshold
from warpmix.warp.template.refinement import build_template

INNER = np.s_[..., 6:-6, 6:-6]


def fit(images, **options):
    return TemplateEstimator(**options).fit(images)


def test_the_template_is_far_closer_to_the_truth_than_the_naive_mean(known):
    images, truth, fields = known.group(12, noise=15)
    fitted = fit(images)
    naive, direct, template = (
        known.rms((fitted.result_[name].values - truth)[INNER])
        for name in ("naive_mean", "direct_mean", "template")
    )
    assert template < direct < 0.4 * naive
    assert template < 15 / np.sqrt(12)
    for displacement, true in zip(fitted.displacements_, fields, strict=True):
        round_trip = displacement + [known.warp(component, displacement) for component in true]
        assert known.rms(round_trip[INNER]) < 0.35
        assert known.jacobian(displacement).min() > 0
    assert not fitted.outliers_.any()


@pytest.mark.parametrize("start", ["direct", "naive"])
def test_the_published_rounds_lower_the_criterion(known, start):
    truth, rng = known.scene((32, 32)), np.random.default_rng(0)
    basis = levels_for((32, 32), ImageSettings.parse({"method": "paper"}).matching)[0].basis
    draws = rng.uniform(-0.1, 0.1, (6, 2, 7, 7)) * basis.used
    images = np.array([Warp(basis, a).apply(truth) for a in (*draws, *-draws)])
    fitted = fit(images, method="paper", template={"start": start, "denoising": "none"})
    criterion = fitted.result_["criterion"].values
    assert len(criterion) == 3 and criterion[-1] <= 1.01 * criterion[0]
    assert known.rms(fitted.template_ - truth) < 0.4 * known.rms(images.mean(0) - truth)


def test_the_mean_is_weighted_by_the_jacobian(known):
    level = levels_for((96, 96), ImageSettings.parse({"method": "paper"}).matching)[0]
    coefficients = single(np.random.default_rng(0).uniform(-0.1, 0.1, (2, 2, 7, 7)) * level.basis.used)
    images = single(np.arange(2)[:, None, None, None] * np.ones((96, 96)))
    alignment = Alignment.identity(2, 2)._replace(coefficients=coefficients)
    rules = Rules(np.ones(1, np.float32), inverse=True, crop=False)
    found = average(images.__getitem__, [[slice(2)]], alignment, level.basis, rules).image[0]
    weights = [known.jacobian(Warp(level.basis, a).inverse.displacement) for a in coefficients]
    assert known.rms(found - weights[1] / sum(weights)) < 0.1 * found.std()


def test_the_universal_threshold_is_the_published_one(known):
    noisy = known.scene((128, 128)) + np.random.default_rng(0).normal(0, 10, (128, 128))
    before = pywt.dwt2(noisy + 80 * np.eye(128), "sym4", "periodization")[1][0]
    after = pywt.dwt2(universal_threshold(noisy + 80 * np.eye(128)), "sym4", "periodization")[1][0]
    assert after.any()
    np.testing.assert_allclose(after, pywt.threshold(before, 10 * np.sqrt(2 * np.log(128**2))), atol=4)


@pytest.mark.parametrize("sigma", [1e-3, 2, 10, 40])
def test_adaptive_denoising_helps_at_any_noise(known, sigma):
    truth = known.scene((90, 75))
    noisy = single(truth + np.random.default_rng(0).normal(0, sigma, truth.shape))
    error = known.rms(adaptive_shrinkage(noisy, [sigma, sigma / 2, sigma / 4]) - truth)
    assert error < (1.05 if sigma < 1 else 0.9) * sigma
    assert error < known.rms(universal_threshold(noisy) - truth)


def test_noise_that_neighbours_share_is_removed_too():
    white = np.random.default_rng(0).normal(size=(2, 1, 96, 96))
    noise, sample = single(ndimage.gaussian_filter(white, (0, 0, 1, 1)))
    assert denoise(noise, sample, "adaptive").std() < 0.55 * noise.std()
    assert denoise(noise, None, "adaptive").std() > 0.7 * noise.std()


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize(("dtype", "gain", "offset"), [("u2", 257, 0), ("f4", 1e-12, 0), ("f8", 1e9, -3e12)])
def test_any_type_offset_and_scale_give_the_same_template(known, method, dtype, gain, offset):
    images = known.group(6, noise=3, shape=(40, 40))[0].clip(0, 255).astype("u1")
    other = fit((gain * images.astype(float) + offset).astype(dtype), method=method).template_
    assert known.rms((other - offset) / gain - fit(images, method=method).template_) < 0.05


def test_colour_is_matched_in_grey_and_averaged_in_colour(known):
    images, truth, _ = known.group()
    tint, ground = np.array([1, 0.5, -0.3]), np.array([0, 20, 200])
    colour = fit(images[..., None] * tint + ground)
    assert known.rms((colour.template_ - (truth[..., None] * tint + ground))[6:-6, 6:-6]) < 2.5
    assert known.rms(np.asarray(colour.displacements_) - fit(images).displacements_) < 0.1


def test_missing_pixels_are_left_out(known):
    images, truth, _ = known.group()
    images[np.random.default_rng(0).random(images.shape) < 0.1] = np.nan
    images[0, 20:40, 10:30], images[1, 5, 5] = np.nan, np.inf
    fitted = fit(images)
    assert np.isfinite(fitted.template_).all() and np.isfinite(fitted.displacements_).all()
    assert known.rms((fitted.template_ - truth)[INNER]) < 3


def test_a_mask_does_not_grow(known):
    images, truth, _ = known.group()
    mask = np.hypot(*np.indices((64, 64)) - 31.5) > 26
    template = fit(np.ma.array(images, mask=np.broadcast_to(mask, images.shape))).template_
    assert np.isfinite(template[~mask]).all() and np.isnan(template[0, 0])
    assert known.rms((template - truth)[~mask]) < 4


@pytest.mark.parametrize("count", [1, 2, 5])
def test_identical_images_give_that_image_and_no_warp(count):
    image = np.random.default_rng(0).uniform(0, 255, (57, 60))
    fitted = fit([image] * count)
    np.testing.assert_allclose(fitted.template_, image, atol=0.01)
    assert np.abs(fitted.displacements_).max() < 1e-3
    assert fitted.distances_.max() < 1e-3 and np.isnan(fitted.explained_variance_ratio_).all()


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("values", [(0, 0, 0), (7, 7, 7), (1, 2, 6)])
def test_constant_images_give_their_mean(method, values):
    fitted = fit([np.full((20, 24), value) for value in values], method=method)
    np.testing.assert_allclose(fitted.template_, np.mean(values), rtol=1e-4)
    assert np.abs(fitted.displacements_).max() < 1e-3


def test_a_constant_border_keeps_its_value(known):
    images = known.group(6, noise=10, shape=(40, 40))[0] * np.linspace(0.7, 1.3, 6)[:, None, None]
    template = fit(np.pad(images, ((0, 0), (5, 5), (5, 5)), constant_values=33)).template_
    assert (template[:5] == 33).all() and (template[:, -5:] == 33).all()


def test_brightness_and_contrast_do_not_change_the_alignment(known):
    images = known.group(6, noise=3)[0]
    gains, offsets = np.array([0.2, 1.8, 1, 0.5, 1.5, 1]), np.array([50, -50, 0, 300, -300, 0])
    plain, varied = fit(images), fit(images * gains[:, None, None] + offsets[:, None, None])
    assert known.rms(np.asarray(varied.displacements_) - plain.displacements_) < 0.01
    assert known.rms(varied.template_ - plain.template_) < 1
    np.testing.assert_allclose(varied.gains_, gains, rtol=0.02)
    np.testing.assert_allclose(varied.offsets_, offsets, atol=4)


@pytest.mark.parametrize("rounds", [2, 30])
def test_shifted_discs_keep_their_centre_and_area(rounds):
    shifts = [(y, x) for y in (-3, 0, 3) for x in (-3, 0, 3)]
    y, x = np.indices((48, 48)) - 23.5
    images = np.array([np.hypot(y - dy, x - dx) < 10 for dy, dx in shifts])
    template = fit(images, template={"rounds": rounds}).template_
    np.testing.assert_allclose(ndimage.center_of_mass(template), 23.5, atol=0.1)
    assert template.sum() == pytest.approx(images[0].sum(), rel=0.02)
    assert np.abs(template - images[4]).sum() < 0.1 * images[4].sum()


@pytest.mark.parametrize("noise", [0, 5])
def test_occlusions_do_not_mark_the_template(known, noise):
    images = known.group(noise=noise)[0]
    clean = fit(images).template_
    images[0, 10:20, 10:20], images[3, 30:42, 25:37], images[6, 45:52, 10:17] = 255, 0, 400
    marks = np.abs(fit(images).template_ - clean)[INNER]
    assert marks.max() < 15 and marks.mean() < 1.5


@pytest.mark.parametrize("kind", ["scene", "noise", "blank"])
def test_a_stray_image_is_found_and_left_out(known, kind):
    images = known.group(noise=5)[0]
    strays = {
        "scene": known.scene(seed=9),
        "noise": np.random.default_rng(0).normal(size=(64, 64)),
        "blank": np.ones((64, 64)),
    }
    fitted = fit([*images, strays[kind]])
    assert np.flatnonzero(fitted.outliers_).tolist() == [10] == [fitted.distances_.argmax()]
    assert known.rms((fitted.template_ - fit(images).template_)[INNER]) < 2
    assert "1 of 11" in fitted.result_.attrs["notes"]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((5, 3, 3), "too small"),
        ((0, 20, 20), "expected 2-D"),
        ((2, 20, 20, 20), "expected 2-D"),
        ((20, 20), "expected 2-D"),
    ],
)
def test_unusable_stacks_are_refused(shape, message):
    with pytest.raises(InputError, match=message):
        fit(np.zeros(shape))


def test_results_do_not_depend_on_the_number_of_threads(known, monkeypatch):
    images = known.group(18, noise=10, shape=(130, 130))[0]
    results = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(fit(images).result_)
    assert results[0].identical(results[1])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    shape=st.tuples(st.integers(1, 5), st.integers(8, 60), st.integers(8, 60)),
    missing=st.sampled_from([0, 0.1, 0.9]),
    sparse=st.booleans(),
    seed=st.integers(0, 999),
)
def test_any_stack_gives_a_template_within_its_range(known, shape, missing, sparse, seed):
    rng = np.random.default_rng(seed)
    images = single(rng.normal(size=shape) * (rng.random(shape) < (0.02 if sparse else 1)))
    images[:, 1:][rng.random(images[:, 1:].shape) < missing] = np.nan
    found = build_template(images, Matching(), Template())
    values = found.mean[np.isfinite(images).any(0)]
    assert np.nanmin(images) <= values.min() <= values.max() <= np.nanmax(images)
    assert np.isfinite(found.distance).all() and np.isfinite(found.coefficients).all()
    assert known.jacobian(Warp(found.basis, found.coefficients[0]).displacement).min() > 0
