"""`register` across sizes, spacings, poses and contrasts, in 2-D and 3-D."""

import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from scipy.spatial.transform import Rotation

import warpmix
from warpmix.settings.images import Matching
from warpmix.warp.deformation.flow import flow, least_jacobians
from warpmix.warp.deformation.grids import Lattice, enlarge, flat, local_products, pair, single
from warpmix.warp.deformation.interpolation import cubic, linear
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.criterion import linearise, sample
from warpmix.warp.matching.levels import levels_for
from warpmix.warp.matching.local import CLOSE, FAINT, fit_windows


def volume(values, spacing=(1, 1, 1), units="mm"):
    axes = zip("zyx", spacing, values.shape, strict=True)
    coords = {dim: (dim, step * np.arange(size), {"units": units}) for dim, step, size in axes}
    return xr.DataArray(values, coords, tuple("zyx"))


def smooth_field(shape, length, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(shape), *shape))
    field = ndimage.gaussian_filter(noise, (0, *np.divide(shape, 5)), mode="wrap")
    return length * field / np.linalg.norm(field, axis=0).mean()


def test_interpolation_in_volumes_agrees_with_scipy_and_with_polynomials():
    rng = np.random.default_rng(0)
    values, positions = rng.random((5, 7, 9)), rng.uniform(-2, 10, (3, 700))
    expected = ndimage.map_coordinates(values, positions, order=1, mode="nearest")
    np.testing.assert_allclose(linear(values[None], positions)[0], expected, atol=1e-5)
    padded = np.pad(values, 2, "edge")[None]
    inside = positions.clip(0, np.array([[4], [6], [8]]))
    np.testing.assert_allclose(cubic(values[None], positions), cubic(padded, inside + 2), atol=1e-5)

    def quadratic(z, y, x):
        return z * y - x * x + z

    inside = rng.uniform(1, 3, (3, 50))
    np.testing.assert_allclose(
        cubic(quadratic(*np.indices((5, 7, 9)))[None], inside)[0], quadratic(*inside), atol=1e-4
    )
    np.testing.assert_allclose(cubic(np.ones((1, 2, 3)), rng.uniform(0, 2, (2, 5))), 1, atol=1e-6)


@pytest.mark.parametrize(("pixels", "nodes"), [((13, 40), (4, 7)), ((9, 30, 21), (3, 6, 4))])
def test_sums_around_the_nodes_are_the_transpose_of_enlarging(pixels, nodes):
    lattice = Lattice.spanning(np.array(pixels), nodes)
    fields = flat(np.random.default_rng(0).normal(size=(4, *pixels)))
    hats = enlarge(single(np.eye(np.prod(nodes))), lattice)
    found = local_products(fields[:2], fields[2], fields[3], lattice)
    for a, b in zip(*np.triu_indices(3), strict=True):
        np.testing.assert_allclose(found[pair(a, b)], hats @ (fields[3] * fields[a] * fields[b]), atol=1e-3)


def test_the_gradient_is_exact_in_a_volume_with_thick_slices(known):
    shape, rng = (8, 14, 12), np.random.default_rng(0)
    fixed, moving = (ndimage.gaussian_filter(rng.normal(size=shape), 1.5) for _ in range(2))
    level = levels_for(shape, Matching(detail=3), (2.0, 1.0, 1.0))[0]
    point = single(rng.normal(0, 0.01, (3, *level.basis.size)))
    path = flow(flat(point), level.grid)
    warped = sample(flat(moving[None]), path.moved, level.grid.lattice).warped
    free = np.zeros(path.moved.shape[1], bool)
    force = linearise(single(fixed.ravel()), warped, np.ones(fixed.size, "f4"), path, level.grid, free).force

    def criterion(coefficients):
        positions = np.indices(shape) + Warp(level.basis, coefficients).displacement
        return np.sum((fixed - ndimage.map_coordinates(moving, positions, order=1, mode="nearest")) ** 2)

    steps = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    differences = np.array([criterion(point + step) - criterion(point - step) for step in steps]) / 2e-4
    assert np.linalg.norm(2 * force.ravel() + differences) < 0.01 * np.linalg.norm(differences)


def test_the_jacobian_of_an_affine_map_is_its_determinant():
    matrix = np.random.default_rng(0).normal(0, 0.2, (3, 3))
    least = least_jacobians(flat(np.tensordot(matrix, np.indices((4, 5, 6)), 1)), (4, 5, 6)).reshape(4, 5, 6)
    np.testing.assert_allclose(least[:-1, :-1, :-1], np.linalg.det(np.eye(3) + matrix), rtol=1e-4)


def test_the_local_metric_is_a_regression_in_each_window():
    fixed, values, other = single(np.random.default_rng(0).normal(size=(3, 300)))
    fixed = fixed - values
    windows = Lattice.spanning(np.array((15, 20)), (4, 5))
    hats = enlarge(single(np.eye(20)), windows).astype(float)
    moments = np.array([np.cov(fixed, values, aweights=hat, ddof=0) for hat in hats])
    slopes = moments[:, 0, 1] / (moments[:, 1, 1] + FAINT * np.average(moments[:, 1, 1], weights=hats.sum(1)))
    offsets = (hats @ fixed - slopes * (hats @ values)) / hats.sum(1)
    left = moments[:, 0, 0] - slopes * moments[:, 0, 1]
    left += CLOSE * np.average(left, weights=hats.sum(1))

    def plainly(image):
        return np.sum(hats * (fixed - np.outer(slopes, image) - offsets[:, None]) ** 2 / left[:, None])

    fit = fit_windows(fixed, values, np.ones(300, bool), windows)
    change = fit.weights @ ((fit.target - other) ** 2 - (fit.target - values) ** 2)
    assert change == pytest.approx(plainly(other) - plainly(values), rel=1e-3)


@pytest.mark.parametrize("shape", [(140, 150), (30, 44, 40)])
@pytest.mark.parametrize(
    ("stain", "left"), [(np.positive, 0.3), (np.negative, 0.3), (lambda image: np.cos(image / 50), 0.65)]
)
def test_a_warp_is_recovered_in_any_contrast(known, shape, stain, left):
    moving, true = known.scene(shape), smooth_field(shape, 1.5)
    pair = (known.warp(moving, true), stain(moving))
    match = warpmix.register(*(map(volume, pair) if len(shape) == 3 else pair))
    inner = (slice(None), *[slice(6, -6)] * len(shape))
    assert known.rms((match.displacement - true)[inner]) < left * known.rms(true)
    assert known.jacobian(match.displacement).min() > 0


def test_a_pattern_of_colour_does_not_bend_the_warp(known):
    scene = known.scene((160, 160))
    patches = [np.sign(known.scene((160, 160), seed) - 128) for seed in (1, 2)]
    pair = [scene + 60 * ndimage.gaussian_filter(patch, 5) for patch in patches]
    bent = [known.rms(warpmix.register(*pair, metric=metric).displacement) for metric in ("auto", "squares")]
    assert bent[0] < min(0.7, bent[1] / 3)


def test_a_turned_mirrored_image_of_another_size_is_registered(known):
    fixed = known.scene((150, 130)) * (np.hypot(*(np.indices((150, 130)) - [[[75]], [[65]]])) < 60)
    moving = np.pad(ndimage.zoom(fixed, 2, order=1, grid_mode=True, mode="nearest").T, ((30, 0), (0, 11)))
    match = warpmix.register(fixed, moving)
    points = np.array([[60.0, 40], [100, 80]])
    there = 2 * points[:, ::-1] + [30.5, 0.5]
    np.testing.assert_allclose(match.warp.positions(points), there, atol=0.5)
    np.testing.assert_allclose(match.warp.apply_to_points(there), points, atol=0.25)
    assert match.warped.shape == fixed.shape and match.warp.inverse.apply(fixed).shape == moving.shape
    assert known.rms(match.warped - fixed) < 0.1 * fixed.std()


def test_spacings_are_honoured_and_what_is_not_covered_is_missing(known):
    scene = known.scene((40, 36, 32))
    match = warpmix.register(volume(scene), volume(scene[4:-4:2], (2, 1, 1)))
    np.testing.assert_allclose(match.warp.positions([20, 18, 16]), [8, 18, 16], atol=0.2)
    assert np.isnan(match.warped[:2]).all() and np.isfinite(match.warped[6:-6, 2:-2, 2:-2]).all()
    with pytest.raises(warpmix.InputError, match="one unit"):
        warpmix.register(volume(scene), volume(scene, units="µm"))
    with pytest.raises(warpmix.InputError, match="cannot be matched"):
        warpmix.register(volume(scene), scene[0])


@pytest.mark.parametrize("transform", ["rigid", "similarity", "affine"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_user_can_stop_at_a_linear_map(known, transform, ndim):
    shape = (96, 80) if ndim == 2 else (36, 40, 32)
    turn = Rotation.from_rotvec([0.12, 0, 0] if ndim == 2 else [0.1, -0.05, 0.08]).as_matrix()[-ndim:, -ndim:]
    matrix = turn @ np.diag(
        {"rigid": [1, 1, 1], "similarity": [0.93] * 3, "affine": [1, 1.05, 0.92]}[transform][-ndim:]
    )
    middle = (np.array(shape) - 1) / 2
    moving = known.scene(shape)
    fixed = ndimage.affine_transform(moving, matrix, middle - matrix @ middle + 1.5, cval=np.nan)
    pair = map(volume, (fixed, moving)) if ndim == 3 else (fixed, moving)
    warp = warpmix.register(*pair, transform=transform).warp
    assert not warp.coefficients.any()
    np.testing.assert_allclose(warp.pose[:-1, :-1], matrix, atol=0.005)
    np.testing.assert_allclose(warp.positions(middle), middle + 1.5, atol=0.1)


def test_the_kernels_run_without_the_compiler():
    program = """
import numpy as np, xarray as xr, warpmix
for shape in ((9, 10), (4, 8, 8)):
    blob = np.exp(-sum((axis - side / 2) ** 2 for axis, side in zip(np.indices(shape), shape)) / 8)
    images = xr.DataArray([blob, np.roll(blob, 1, -1)], dims=("image", *"zyx"[-len(shape):]))
    options = {"matching": {"metric": "local", "max_steps": 1, "detail": 2}, "pose": {"search": False}}
    fit = warpmix.TemplateEstimator(**options, template={"rounds": 1}).fit(images)
    assert np.isfinite(fit.template_).all() and np.isfinite(fit.displacements_[0]).all()
"""
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
