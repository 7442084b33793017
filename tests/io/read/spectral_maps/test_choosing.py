"""One array of several is taken only if the file marks it or it is plainly the spectra."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal

from warpmix import InputError, read_cube


@pytest.fixture
def scene():
    """Smooth, so that a scrambled map shows."""
    rows, columns = np.indices((12, 9))
    return (rows + 0.5 * columns)[..., None] + np.linspace(0, 1, 40)


@pytest.mark.parametrize("order", ["F", "C"])
@pytest.mark.parametrize("sides", [("lines", "cols"), ("nRow", "nCol"), ("H", "W"), None])
def test_a_matrix_beside_its_shape_and_its_abundances(tmp_path, scene, order, sides):
    arrays = {"Y": scene.reshape(-1, 40, order=order).T, "S_GT": scene[..., :5], "M": np.ones((40, 5))}
    arrays |= {"A": np.ones((5, 108)), **dict(zip(sides or (), (12, 9), strict=False))}
    scipy.io.savemat(tmp_path / "a.mat", arrays)
    read = read_cube(tmp_path / "a.mat")
    assert_array_equal(read, scene)
    assert "array Y was read" in read.notes
    assert_array_equal(read_cube(tmp_path / "a.mat", variable="S_GT"), scene[..., :5])


@pytest.mark.parametrize("other", [(12, 9, 3), (50, 60, 3), (3, 12, 9), (12, 9, 6), (108, 5), (108, 40)])
def test_spectra_beside_a_preview_or_derived_maps(tmp_path, scene, other):
    np.savez(tmp_path / "a.npz", other=np.ones(other), spectra=scene)
    read = read_cube(tmp_path / "a.npz")
    assert_array_equal(read, scene)
    assert "spectra was read, and not other" in read.notes


@pytest.mark.parametrize("other", [(12, 9, 30), (6, 5, 40), (2, 9, 40), (30, 30, 8)])
def test_two_cubes_are_refused(tmp_path, scene, other):
    np.savez(tmp_path / "a.npz", other=np.ones(other), spectra=scene)
    with pytest.raises(InputError, match=r"other \(.*spectra \(.*`variable`"):
        read_cube(tmp_path / "a.npz")


@pytest.mark.parametrize("transposes", [False, True])
@pytest.mark.parametrize("has_bands", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "h5"])
def test_a_matrix_given_its_shape(tmp_path, scene, transposes, has_bands, suffix):
    bands = 1800.0 - 4 * np.arange(40)
    matrix = np.random.default_rng(0).random((108, 40)).round(3)
    path = tmp_path / f"a.{suffix}"
    if suffix == "csv":
        table = np.vstack([bands, matrix]) if has_bands else matrix
        np.savetxt(path, table.T if transposes else table, "%g", ",")
    else:
        with h5py.File(path, "w") as file:
            file.update({"data": matrix.T if transposes else matrix} | ({"wn": bands} if has_bands else {}))
    read = read_cube(path, shape=(12, 9))
    assert_array_equal(read, matrix.reshape(scene.shape))
    assert_array_equal(read["band"], bands if has_bands else range(40))
    for shape in (None, (12, 10)):
        with pytest.raises(InputError, match="`shape`"):
            read_cube(path, shape=shape)


def test_nexus_default_leads_to_one_signal(tmp_path, cube):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        for name, values in (("monitor", 0 * cube), ("xrf", cube)):
            file[f"entry/{name}/data"] = values
            file[f"entry/{name}"].attrs["signal"] = "data"
        file.attrs["default"] = "entry"
        file["entry"].attrs["default"] = "xrf"
    assert_array_equal(read_cube(tmp_path / "a.nxs"), cube)


def test_the_fields_of_an_ome_tiff_are_not_bands(tmp_path, cube):
    for name, second in (("fields", np.moveaxis(cube, 2, 0) + 1), ("overview", np.ones((8, 8), "f4"))):
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as file:
            file.write(second, metadata={"Name": "first", "PhysicalSizeX": 9, "PhysicalSizeY": 9})
            file.write(
                np.moveaxis(cube, 2, 0), metadata={"Name": "map", "PhysicalSizeX": 2, "PhysicalSizeY": 2}
            )
    with pytest.raises(InputError, match=r"first .*map .*`variable`"):
        read_cube(tmp_path / "fields.ome.tif")
    for read in (
        read_cube(tmp_path / "fields.ome.tif", variable="map"),
        read_cube(tmp_path / "overview.ome.tif"),
    ):
        assert_array_equal(read, cube)
        assert read["x"][1] == 2
