"""The bases, the flow and its inverse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.integrate import solve_ivp
from scipy.interpolate import BSpline

from warpmix import InputError
from warpmix.settings.images import ImageSettings, Matching
from warpmix.warp.deformation.basis import Basis, beam_modes, splines
from warpmix.warp.deformation.grids import single
from warpmix.warp.deformation.interpolation import cubic, linear
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.pyramid import halve

PAPER = ImageSettings.parse({"method": "paper"}).matching


def random_warp(shape, matching, amplitude, seed):
    basis = Basis.for_images(shape, matching)
    spread = 1 / np.sqrt(basis.penalty(matching.penalty)[0].reshape(basis.size))
    return Warp(
        basis, amplitude * np.random.default_rng(seed).normal(size=(2, *basis.size)) * spread * basis.used
    )


def test_splines_are_those_of_the_paper():
    x = np.linspace(0, 1, 101)
    knots = [np.linspace(0, 1, 2**j + 3)[i : i + 4] for j in range(3) for i in range(2**j)]
    expected = [np.nan_to_num(BSpline.basis_element(t, extrapolate=False)(x)) for t in knots]
    np.testing.assert_allclose(splines(x), np.transpose(expected), atol=1e-12)
    gram = Basis.for_images((28, 28), PAPER).gram()
    assert gram.shape == (21, 21)
    assert np.linalg.matrix_rank(gram, 1e-10) == 20


def test_beam_modes_are_orthonormal_and_their_penalty_is_their_bending():
    x = (np.arange(4000) + 0.5) / 4000
    modes = beam_modes(x, 12)
    np.testing.assert_allclose(modes.T @ modes / len(x), np.eye(12), atol=0.03)
    slope, curvature = (np.mean((np.diff(modes, k, axis=0) * len(x) ** k) ** 2, axis=0) for k in (1, 2))
    energy = np.add.outer(curvature, curvature) + 2 * np.outer(slope, slope)
    penalty = Basis("beam", (50, 50), (12, 12), (19, 19)).penalty("bending")[0].reshape(12, 12)
    np.testing.assert_allclose(penalty[6:, 6:], energy[6:, 6:], rtol=0.04)


def test_bad_penalties_are_refused():
    with pytest.raises(InputError, match="positive definite"):
        Basis.for_images((28, 28), PAPER).penalty(tuple(map(tuple, -np.eye(21))))
    with pytest.raises(InputError, match="21 rows"):
        Matching.parse({"basis": "splines", "penalty": [[1.0]]})
    with pytest.raises(InputError, match="set both"):
        Matching.parse({"basis": "splines"})


def test_the_flow_solves_the_differential_equation():
    warp = random_warp((96, 80), PAPER, 0.06, seed=1)
    size = np.array([[96], [80]])

    def velocity(_, state):
        y, x = (state.reshape(2, -1) + 0.5) / size
        return (size * np.einsum("pk,ckl,pl->cp", splines(y), warp.coefficients, splines(x))).ravel()

    points = np.mgrid[4:96:8, 4:80:8].reshape(2, -1)
    exact = solve_ivp(velocity, (0, 1), points.ravel(), rtol=1e-7).y[:, -1].reshape(2, -1) - points
    error = np.abs(warp.displacement[:, points[0], points[1]] - exact)
    assert np.abs(exact).max() > 5
    assert error.mean() < 0.06 and error.max() < 0.06 * np.abs(exact).max()
    assert np.abs(Warp(warp.basis, -warp.coefficients).displacement - warp.inverse.displacement).mean() < 0.1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    shape=st.tuples(st.integers(8, 70), st.integers(8, 70)),
    matching=st.sampled_from([Matching(), PAPER]),
    amplitude=st.floats(0, 0.5),
    seed=st.integers(0, 999),
)
def test_warps_never_fold_and_invert(known, shape, matching, amplitude, seed):
    warp = random_warp(shape, matching, amplitude, seed)
    assert known.jacobian(warp.displacement).min() > 0
    points = np.indices(shape).reshape(2, -1).T
    landed = points + warp.displacement.reshape(2, -1).T
    np.testing.assert_allclose(warp.inverse.apply_to_points(points), landed, atol=2e-3)
    np.testing.assert_allclose(warp.apply_to_points(landed), points, atol=0.1)


def test_interpolation_agrees_with_scipy_and_with_polynomials():
    rng = np.random.default_rng(0)
    image, positions = rng.random((13, 17)), rng.uniform(-3, 20, (2, 30, 40))
    expected = ndimage.map_coordinates(image, positions, order=1, mode="nearest")
    np.testing.assert_allclose(linear(image[None], positions)[0], expected, atol=1e-5)

    def quadratic(y, x):
        return y * y - 2 * x * y + x

    inside = rng.uniform(1, 11, (2, 9, 9))
    found = cubic(single(quadratic(*np.indices((13, 17)))[None]), single(inside))[0]
    np.testing.assert_allclose(found, quadratic(*inside), atol=1e-3)


def test_nan_does_not_spread():
    image = np.ones((1, 11, 12), np.float32)
    image[0, 5, 5] = np.nan
    np.testing.assert_array_equal(cubic(image, np.indices((11, 12), np.float32)), image)
    np.testing.assert_array_equal(halve(image, (1, 1)), np.ones((1, 6, 6)))
