import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from warpmix import InputError, read_cube

WAVELENGTHS = 400 + 2.5 * np.arange(6)


def test_packed_netcdf_coordinates(tmp_path, cube):
    coords = {"wavelength": WAVELENGTHS, "x": ("x", 0.5 * np.arange(7), {"units": "um"})}
    packing = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -1}
    data = xr.DataArray(cube, coords, ("y", "x", "wavelength"))
    data.to_netcdf(tmp_path / "a.nc", encoding=dict.fromkeys(coords, packing))
    (tmp_path / "a.h5").write_bytes((tmp_path / "a.nc").read_bytes())
    for name in ("a.nc", "a.h5"):
        read = read_cube(tmp_path / name)
        assert_allclose([*read["band"], read["x"][1]], [*WAVELENGTHS, 0.5])


@pytest.mark.parametrize("group", [None, "sensor_band_parameters"])
def test_an_auxiliary_coordinate_replaces_the_bands_numbers(tmp_path, cube, group):
    xr.DataArray(np.moveaxis(cube, 2, 0), {"band": range(1, 7)}, ("band", "y", "x")).to_netcdf(
        tmp_path / "a.nc"
    )
    vectors = {"bandwidth": 1 + WAVELENGTHS / 99, "good_wavelengths": np.ones(6), "wavelengths": WAVELENGTHS}
    others = xr.Dataset({name: ("band", values, {"units": "nm"}) for name, values in vectors.items()})
    others.to_netcdf(tmp_path / "a.nc", "a", group=group)
    assert_array_equal(read_cube(tmp_path / "a.nc")["band"], WAVELENGTHS)


def test_netcdf_integers_that_are_unwritten_or_invalid_but_not_bytes(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for dim in "abc":
            file.createDimension(dim, 3)
        file.createVariable("short", "i2", tuple("abc"))[:2] = [5, 6, 7]
        file["short"].valid_max = np.int16(6)
        file.createVariable("byte", "u1", tuple("abc"))[:] = 255
    assert_array_equal(read_cube(tmp_path / "a.nc", variable="short")[1:, 0], [[5, 6, np.nan], [np.nan] * 3])
    assert_array_equal(read_cube(tmp_path / "a.nc", variable="byte"), 255)


def test_a_dimension_scale_in_another_group_under_a_label(tmp_path, cube):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"scan/data": np.moveaxis(cube, 2, 0), "setup/grid": WAVELENGTHS})
        file["scan/data"].dims[0].attach_scale(file["setup/grid"])
        file["scan/data"].dims[0].label = "wavelength"
    read = read_cube(tmp_path / "a.h5")
    assert_array_equal(read, cube)
    assert_array_equal(read["band"], WAVELENGTHS)


@pytest.mark.parametrize("stated", [(400, 412.5), WAVELENGTHS, list(WAVELENGTHS), "v"])
def test_keys_give_the_axis_the_units_and_the_pixel_size(tmp_path, cube, stated):
    np.savez(tmp_path / "a.npz", data=cube, v=WAVELENGTHS, x=np.arange(7) * 9.0)
    keys = {"band_units": "nanometers", "value_units": "%T", "pixel_size": "4 x 2.5um"}
    read = read_cube(tmp_path / "a.npz", band_values=stated, **keys)
    assert_allclose([*read["band"], read["y"][1], read["x"][1]], [*WAVELENGTHS, 4, 2.5])
    assert (read["band"].units, read["x"].units, read.units) == ("nm", "µm", "%T")


@pytest.mark.parametrize(
    "keys",
    [
        {"band_values": (1, 2, 3)},
        {"band_values": (5, 5)},
        {"band_units": "nm"},
        {"shape": (7, 5)},
        {"pixel_size": 3},
    ],
)
def test_a_key_that_does_not_fit_is_named(tmp_path, cube, keys):
    np.save(tmp_path / "a.npy", cube)
    with pytest.raises(InputError, match=next(iter(keys))):
        read_cube(tmp_path / "a.npy", **keys)


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 0, 1), (2, 1, 0)])
def test_vectors_of_positions_tell_the_order_of_the_axes(tmp_path, cube, order):
    np.savez(tmp_path / "a.npz", counts=cube.transpose(order), x=2.0 * np.arange(7), y=3.0 * np.arange(5))
    read = read_cube(tmp_path / "a.npz")
    assert_array_equal(read, cube)
    assert (read["y"][1], read["x"][1]) == (3, 2)


@pytest.mark.parametrize("holder", ["/", "counts"])
def test_wavelengths_and_a_no_data_value_in_attributes(tmp_path, cube, holder):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["counts"] = np.moveaxis(cube, 2, 0)
        file["counts"].attrs["Data_Ignore_Value"] = cube[0, 0, 0]
        file[holder].attrs["Wavelengths"] = 400.0 + np.arange(6)
    read = read_cube(tmp_path / "a.h5")
    assert_array_equal(read, np.where(cube == cube[0, 0, 0], np.nan, cube))
    assert read["band"][1] == 401


def test_a_matrix_whose_rows_are_called_samples(tmp_path, cube):
    y, x = np.indices(cube.shape[:2]).reshape(2, -1)
    positions = {"x": ("sample", x), "y": ("sample", y)}
    xr.DataArray(cube.reshape(-1, 6), positions, ("sample", "wavenumber")).to_netcdf(tmp_path / "a.nc")
    assert_array_equal(read_cube(tmp_path / "a.nc"), cube)
