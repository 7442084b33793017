"""Jacobians, label maps, blocks of pixels, outlines and variances, in two and three dimensions."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from warpmix import lazy
from warpmix.warp.morphometry.cells import Cells
from warpmix.warp.morphometry.jacobians import local_size, log_jacobian
from warpmix.warp.morphometry.labels import UNSEEN, fuse, labels_at
from warpmix.warp.morphometry.specimen import Outline
from warpmix.warp.morphometry.variance import variance_map

both_dimensions = pytest.mark.parametrize("shape", [(24, 30), (12, 14, 16)])


@both_dimensions
def test_the_jacobian_of_a_known_map_in_any_pose(shape, monkeypatch):
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 500)
    rng = np.random.default_rng(0)
    grid = np.indices(shape, float)
    stretched = grid + 0.01 * grid**2
    truth = np.log(1 + 0.02 * grid).sum(axis=0)
    pose = rng.normal(size=(len(shape),) * 2)
    posed = np.tensordot(pose, stretched, 1)
    inner = (slice(1, -1),) * len(shape)
    assert_allclose(log_jacobian(posed)[inner], truth[inner] + np.linalg.slogdet(pose)[1], atol=1e-5)
    specimen = np.pad(rng.random(shape)[inner] < 0.5, 1)
    assert_allclose(local_size(posed, specimen)[inner], truth[inner] - truth[specimen].mean(), atol=1e-5)


@both_dimensions
def test_a_label_between_pixels_is_that_of_the_nearest(shape):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, shape)
    points = rng.uniform(-3, np.add(shape, 2), (500, len(shape)))
    nearest = ndimage.map_coordinates(labels, points.T, order=0, mode="grid-constant", cval=UNSEEN)
    assert_array_equal(labels_at(labels, points), nearest)


def test_fusion_counts_the_votes_of_the_maps_that_see_a_pixel():
    maps = np.random.default_rng(0).integers(UNSEEN, 3, (5, 400))
    maps[:, 0] = UNSEEN
    fusion = fuse(list(maps))
    assert fusion.labels[0] == 0 and np.isnan(fusion.agreement[0])
    for votes, label, agreement in zip(maps.T.tolist(), *fusion, strict=True):
        if votes := [vote for vote in votes if vote != UNSEEN]:
            assert label == max(votes, key=votes.count)
            assert agreement == pytest.approx(votes.count(label) / len(votes))


def test_cells_are_near_cubes_and_know_their_centres():
    cells = Cells.at_most(1000, (11, 41, 50), np.array([4.0, 1, 1]))
    assert cells.step == (1, 5, 5) and np.prod(cells.counts) <= 1000
    indices = np.stack(np.indices(cells.shape), axis=-1)
    assert_allclose(cells.means(indices), cells.grid())
    assert (np.abs(cells.enlarged(cells.grid()) - indices) < cells.step).all()


@both_dimensions
@pytest.mark.parametrize("contrast", [100, -100])
def test_the_outline_holds_the_specimen_and_not_uneven_light(shape, contrast):
    grid = np.indices(shape)
    radius = np.linalg.norm(grid.T - np.array(shape) / 2, axis=-1).T
    mask = Outline.of(contrast * (radius < 4) + 5.0 * grid[-1], np.ones(len(shape))).mask()
    assert mask[radius < 4].all() and not mask[radius > 6].any()
    assert Outline.of(np.ones(shape), np.ones(len(shape))).mask().all()


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_the_variance_of_what_is_known_on_a_large_offset():
    values = np.random.default_rng(0).normal(1000, 1, (6, 8, 9, 2)).astype(np.float32)
    values[np.random.default_rng(1).random(values.shape) < 0.5] = np.nan
    assert_allclose(variance_map(xr.DataArray(values)), np.nanvar(values, 0, float, ddof=1), atol=1e-3)
