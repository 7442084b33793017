"""The M step of every structure, against a general optimiser on the same parametrisation."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.optimize import minimize

from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.gaussians import Moments
from warpmix.settings.cubes import StructureName

K, D = 2, 3
NAMES = get_args(StructureName)
rng = np.random.default_rng(0)
KNOWN = {
    "means": rng.normal(size=(K, D)),
    "volume": np.array([0.7, 2.0]),
    "shape": np.array([[2.0, 0.25, 2.0], [1.0, 4.0, 0.25]]),
    "basis": np.linalg.qr(rng.normal(size=(K, D, D)))[0],
}


def random_moments(seed, rank=30):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(K, D, rank)) * rng.uniform(0.5, 2, (K, D, 1))
    roots = (np.eye(D) + 0.3 * rng.normal(size=(K, D, D))) @ roots
    return Moments(np.array([25.0, 40.0]), 0.5 * rng.normal(size=(K, D)), roots @ roots.mT)


def misfit(moments, means, covariances):
    shifts = moments.means - means
    scatters = moments.scatters + np.einsum("k,ki,kj->kij", moments.counts, shifts, shifts)
    traces = np.einsum("kii", np.linalg.solve(covariances, scatters))
    return moments.counts @ np.linalg.slogdet(covariances)[1] + traces.sum()


def from_vector(structure, vector):
    """Means and covariances from free numbers, and how many of those were used."""
    numbers = iter(vector)

    def part(name, size, build):
        rule = getattr(structure, name)
        if rule == "K":
            return structure.known[name]
        rows = [[next(numbers) for _ in range(size)] for _ in range({"I": 0, "E": 1, "V": K}[rule])]
        return np.array([build(row) for row in np.broadcast_to(rows or np.zeros(size), (K, size))])

    means = part("means", D, np.array)
    volumes = part("volume", 1, lambda v: np.exp(v[0]))
    shapes = part("shape", D - 1, lambda v: np.exp([*v, -v.sum()]))
    bases = part("basis", 3, lambda v: expm(np.cross(np.eye(3), v)))
    assert next(numbers, None) is None
    return means, np.einsum("k,kij,kj,klj->kil", volumes, bases, shapes, bases)


def with_known(name, *parts, means="V"):
    rules = dict(zip(("volume", "shape", "basis"), name, strict=True), means=means) | dict.fromkeys(
        parts, "K"
    )
    return Structure(**rules, known={part: KNOWN[part] for part in parts})


STRUCTURES = (
    [Structure.named(name) for name in NAMES]
    + [with_known(name, part) for name in ("EEE", "VVV") for part in KNOWN]
    + [with_known(name, means="E") for name in ("VII", "VEE", "VVV")]
    + [with_known("VVE", "volume", "shape"), with_known("VVV", "means", "shape", "basis")]
)


@pytest.mark.parametrize("structure", STRUCTURES, ids=lambda s: s.means + s.volume + s.shape + s.basis)
def test_the_m_step_is_the_optimum_of_a_model_of_the_stated_dimension(structure):
    moments = random_moments(1)
    found = structure.maximise(moments, 1e-9, None, tol=1e-13)
    starts = np.random.default_rng(2).normal(0, 0.3, (2, structure.dimension(K, D)))
    best = min(
        minimize(lambda v: misfit(moments, *from_vector(structure, v)), v, tol=1e-3).fun for v in starts
    )
    assert misfit(moments, found.means, found.covariances) == pytest.approx(best, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(NAMES), st.integers(0, 1000), st.integers(1, 4), st.sampled_from([1e-6, 1e-2, 10]))
def test_no_eigenvalue_is_below_the_floor(name, seed, rank, floor):
    found = Structure.named(name).maximise(random_moments(seed, rank), floor, None, tol=1e-6)
    assert np.linalg.eigvalsh(found.covariances).min() > 0.999 * floor
