"""The criterion (5.1), its gradient (5.3), the optimisers and `register`."""

import numpy as np
import pytest
from scipy import ndimage

import warpmix
from warpmix.settings.images import ImageSettings
from warpmix.warp.deformation.flow import flow
from warpmix.warp.deformation.grids import flat, single
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.coarse_to_fine import match_pairs
from warpmix.warp.matching.criterion import linearise, penalise, sample
from warpmix.warp.matching.levels import levels_for

ROOT = np.random.default_rng(0).normal(size=(21, 21))
GIVEN = (ROOT @ ROOT.T / 21 + np.eye(21)).tolist()


def matching_of(method, **options):
    return ImageSettings.parse({"method": method, "matching": options}).matching


def plain_criterion(fixed, moving, basis, coefficients, gamma, lambda1):
    positions = np.indices(fixed.shape) + Warp(basis, coefficients).displacement
    warped = ndimage.map_coordinates(moving, positions, order=1, mode="nearest")
    used = coefficients[:, basis.used]
    return np.sum((fixed - warped) ** 2) + lambda1 * np.einsum("ck,kl,cl->", used, gamma, used)


def gamma_of(basis, penalty):
    if penalty == "bending":
        return np.diag(basis.penalty(penalty)[0])
    if penalty == "gram":
        return np.linalg.pinv(basis.gram(), 1e-10)
    return np.eye(21) if penalty == "identity" else np.array(penalty)


PENALTIES = [("default", "bending"), ("paper", "identity"), ("paper", "gram"), ("paper", GIVEN)]


@pytest.mark.parametrize(("method", "penalty"), PENALTIES)
def test_the_gradient_is_exact(known, method, penalty):
    shape, rng = (30, 26), np.random.default_rng(0)
    fixed, moving = (ndimage.gaussian_filter(known.scene(shape, seed), 1) / 255 for seed in (0, 1))
    level = levels_for(shape, matching_of(method, penalty=penalty))[0]
    basis, gamma = level.basis, gamma_of(level.basis, penalty)
    point = single(rng.normal(0, 0.04 if method == "paper" else 0.004, (2, *basis.size)) * basis.used)
    lambda1 = 20 / np.trace(gamma) * len(gamma)

    path = flow(flat(point), level.grid)
    warped = sample(flat(moving[None]), path.moved, level.grid.lattice).warped
    weights = np.ones(fixed.size, np.float32)
    force = linearise(
        single(fixed.ravel()), warped, weights, path, level.grid, np.zeros(path.moved.shape[1], bool)
    ).force
    gradient = 2 * (lambda1 * penalise(flat(point), level.penalty) - force).reshape(point.shape) * basis.used

    differences = np.zeros(point.shape)
    for index in map(tuple, np.argwhere(np.stack([basis.used] * 2))):
        step = np.zeros(point.shape)
        step[index] = 3e-5
        up, down = (plain_criterion(fixed, moving, basis, point + s, gamma, lambda1) for s in (step, -step))
        differences[index] = (up - down) / 6e-5
    assert np.linalg.norm(gradient - differences) < 0.005 * np.linalg.norm(differences)


@pytest.mark.parametrize(("method", "penalty"), PENALTIES[1:])
def test_the_reported_criterion_is_the_published_one(known, method, penalty):
    images = known.group(2, shape=(28, 28))[0] / 255
    matching = matching_of(method, penalty=penalty, lambda1=0.5)
    found, basis = match_pairs(images, images, [[0, 1]], matching), levels_for((28, 28), matching)[0].basis
    expected = plain_criterion(*images, basis, found.coefficients[0], gamma_of(basis, penalty), 0.5)
    assert found.criterion[0] == pytest.approx(expected, rel=1e-3)
    assert found.criterion[0] < 0.9 * np.sum((images[0] - images[1]) ** 2)


def test_gauss_newton_ends_at_least_as_low_as_gradient_descent(known):
    images = known.group(24, noise=5, shape=(28, 28))[0] / 255
    pairs = [(i, (i + 3) % 24) for i in range(24)]
    plain = {"pyramid": False, "tolerance": 1e-5}
    descent = match_pairs(
        images, images, pairs, matching_of("paper", optimiser="gradient", max_steps=200, **plain)
    )
    newton = match_pairs(images, images, pairs, matching_of("paper", max_steps=30, **plain))
    start = np.mean([np.sum((images[i] - images[j]) ** 2) for i, j in pairs])
    assert newton.criterion.mean() <= 1.001 * descent.criterion.mean() < 0.7 * start


@pytest.mark.parametrize("options", [{}, {"optimiser": "gradient", "max_steps": 500, "tolerance": 0}])
def test_the_published_method_recovers_a_warp_of_its_basis(known, options):
    moving, basis = known.scene(), levels_for((64, 64), matching_of("paper"))[0].basis
    true = Warp(basis, np.random.default_rng(0).uniform(-0.06, 0.06, (2, 7, 7)) * basis.used).displacement
    match = warpmix.register(known.warp(moving, true), moving, method="paper", **options)
    assert known.rms(match.displacement - true) < 0.1 * known.rms(true)


@pytest.mark.parametrize("shape", [(16, 16), (45, 131), (128, 128), (600, 500)])
def test_a_known_warp_is_recovered(known, shape):
    moving, true = known.scene(shape), known.field(shape, np.random.default_rng(1))
    fixed = known.warp(moving, true)
    match = warpmix.register(fixed, moving)
    inner = np.s_[..., shape[0] // 8 : -shape[0] // 8, shape[1] // 8 : -shape[1] // 8]
    assert known.rms((match.displacement - true)[inner]) < (0.4 if shape == (16, 16) else 0.15) * known.rms(
        true
    )
    assert known.rms((match.warped - fixed)[inner]) < 0.3 * known.rms(moving - fixed)
    assert known.jacobian(match.displacement).min() > 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shift", "degrees", "scale"), [(0.15, 0, 1), (0, 15, 1), (0, 0, 1.15), (0, 0, 0.85), (-0.1, -10, 1.1)]
)
def test_large_shifts_rotations_and_scalings_are_found(known, seed, shift, degrees, scale):
    world, window = known.scene((160, 160), seed), np.s_[..., 32:128, 32:128]
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    true = np.tensordot([[cos - 1, -sin], [sin, cos - 1]], np.indices(world.shape) - 79.5, 1)
    true[seed % 2] += 96 * shift
    match = warpmix.register(known.warp(world, true)[window], world[window])
    assert known.rms((match.displacement - true[window])[:, 24:72, 24:72]) < 0.3


def test_a_texture_is_matched_across_a_large_shift(known):
    world = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(160, 160)), 1.5)
    views = [world[y : y + 120, x : x + 120] for y, x in ((18, 18), (0, 35), (36, 1), (18, 18))]
    shift = warpmix.register(views[0], views[1]).displacement[:, 60, 60]
    np.testing.assert_allclose(shift, [18, -17], atol=0.1)
    assert known.rms(warpmix.TemplateEstimator().fit(views).template_ - views[0]) < 0.1 * world.std()


def test_gain_offset_and_uneven_light_leave_the_warp_alone(known):
    moving, true = known.scene(), known.field((64, 64), np.random.default_rng(1))
    fixed = known.warp(moving, true)
    plain, relit = (warpmix.register(image, moving) for image in (fixed, 0.02 * fixed - 7))
    np.testing.assert_allclose(relit.displacement, plain.displacement, atol=0.01)
    assert (relit.gain, relit.offset) == pytest.approx((0.02, -7), rel=0.02)
    shaded = warpmix.register(fixed + np.linspace(-30, 30, 64), moving)
    assert known.rms((shaded.displacement - true)[:, 8:-8, 8:-8]) < 0.3


def test_missing_pixels_are_left_out_of_a_match(known):
    rng = np.random.default_rng(1)
    moving, true = known.scene(), known.field((64, 64), rng)
    fixed = known.warp(moving, true)
    fixed[20:30, 20:30] = moving[rng.random((64, 64)) < 0.05] = np.nan
    assert known.rms((warpmix.register(fixed, moving).displacement - true)[:, 8:-8, 8:-8]) < 0.3


def test_stiffness_smooths_the_warp(known):
    fixed, moving = known.scene(seed=1), known.scene(seed=2)
    loose, stiff = (warpmix.register(fixed, moving, stiffness=s, metric="squares") for s in (0.01, 100))
    assert 0 < known.jacobian(loose.displacement).min() < known.jacobian(stiff.displacement).min()
    assert loose.distance < stiff.distance


@pytest.mark.parametrize(
    ("moving", "options", "message"),
    [
        (np.ones((20, 20, 20)), {}, "as a DataArray"),
        (np.full((20, 20), np.nan), {}, "no valid pixel"),
        (np.ones((20, 20), complex), {}, "real numbers"),
        (np.ones((20, 20)), {"stifness": 2}, "did you mean"),
        (np.ones((20, 20)), {"method": "best"}, "method"),
    ],
)
def test_bad_pairs_are_refused(moving, options, message):
    with pytest.raises(warpmix.InputError, match=message):
        warpmix.register(np.ones((20, 20)), moving, **options)
