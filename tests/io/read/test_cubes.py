"""Cubes in general-purpose containers and in instruments' files."""

import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from warpmix import InputError, read_cube
from warpmix.io.read.cube_maps import read_map
from warpmix.io.sources import source_files

WAVENUMBERS = np.array([1800.0, 1700, 1650, 1400, 1000, 990])


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w", **options) as file:
        file.update(arrays)


def save_matlab_73(path, arrays):
    save_hdf5(path, {name: np.atleast_2d(array).T for name, array in arrays.items()}, userblock_size=512)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


CONTAINERS = {
    "a.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "a.h5": lambda path, arrays: save_hdf5(path, {f"scan/{name}": array for name, array in arrays.items()}),
    "v5.mat": scipy.io.savemat,
    "struct.mat": lambda path, arrays: scipy.io.savemat(path, {"scan": arrays}, do_compression=True),
    "v73.mat": save_matlab_73,
}


@pytest.mark.parametrize("name", CONTAINERS)
class TestContainers:
    @pytest.mark.parametrize("position", [0, 1, 2])
    def test_a_vector_beside_the_cube_marks_its_spectral_axis(self, tmp_path, cube, name, position):
        arrays = {
            "data": np.moveaxis(cube, 2, position),
            "wavenumbers": WAVENUMBERS,
            "photo": np.ones((9, 9)),
        }
        CONTAINERS[name](tmp_path / name, arrays)
        read = read_cube(tmp_path / name)
        assert_array_equal(read, cube)
        assert_array_equal(read["band"], WAVENUMBERS)

    def test_several_candidates_are_listed_and_one_can_be_picked(self, tmp_path, cube, name):
        CONTAINERS[name](tmp_path / name, {"dark": 0 * cube, "raw": cube})
        with pytest.raises(InputError, match=r"dark \(5, 7, 6\), .*raw \(5, 7, 6\).*`variable`"):
            read_cube(tmp_path / name)
        with pytest.raises(InputError, match=r"no array 'row'.*raw"):
            read_cube(tmp_path / name, variable="row")
        assert_array_equal(read_cube(tmp_path / name, variable="raw"), cube)

    def test_a_list_of_spectra_is_placed_by_its_positions(self, tmp_path, cube, name):
        y, x = np.random.default_rng(0).permutation(np.indices(cube.shape[:2]).reshape(2, -1), axis=1)
        CONTAINERS[name](tmp_path / name, {"spectra": cube[y, x], "x": 0.5 * x, "y": 2.0 * y})
        assert_array_equal(read_cube(tmp_path / name), cube)


@pytest.mark.parametrize("name", ["a.h5", "v73.mat", "a.nc"])
def test_a_file_can_be_rewritten_and_read_again(tmp_path, cube, name):
    save = CONTAINERS.get(name, lambda path, arrays: xr.DataArray(arrays["data"]).to_netcdf(path))
    cubes = []
    for values in (cube, 2 * cube):
        save(tmp_path / name, {"data": values})
        cubes.append(read_cube(tmp_path / name))
    assert_array_equal(cubes, [cube, 2 * cube])


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_keeps_odd_values_and_precision(tmp_path, cube, order):
    cube = np.array(cube, float, order=order) + 1e9
    cube[0, 0], cube[1, 1], cube[2, 2], cube[..., 3], cube[3, 3, 1] = np.nan, np.inf, 0, 7, np.nan
    np.save(tmp_path / "a.npy", cube)
    assert_array_equal(read_cube(tmp_path / "a.npy"), cube)


def test_the_key_says_which_axis_is_spectral_and_a_doubtful_guess_is_noted(tmp_path):
    bands_first = np.random.default_rng(0).random((30, 4, 5))
    np.save(tmp_path / "a.npy", bands_first)
    assert "`spectral_axis`" in read_cube(tmp_path / "a.npy").notes
    for stated in ("first", 0):
        assert_array_equal(
            read_cube(tmp_path / "a.npy", spectral_axis=stated), bands_first.transpose(1, 2, 0)
        )
    with pytest.raises(InputError, match="spectral_axis"):
        read_cube(tmp_path / "a.npy", spectral_axis=3)


@pytest.mark.parametrize(
    "array", [np.ones((4, 5)), np.ones((2, 3, 4, 5)), np.ones((0, 3, 3)), np.ones((3, 3, 3), "c8")]
)
def test_an_array_that_is_no_cube_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy: expected a cube"):
        read_cube(tmp_path / "a.npy")


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("dims", [("y", "x", "energy"), ("energy", "y", "x"), ("time", "x", "energy", "y")])
def test_netcdf_in_any_order_packed_and_with_fill_values(tmp_path, cube, kind, dims):
    cube[2, 3] = np.nan
    coords = {
        "energy": ("energy", WAVENUMBERS, {"units": "eV"}),
        "x": ("x", 3.0 * np.arange(7), {"units": "um"}),
    }
    data = xr.DataArray(cube, coords, ("y", "x", "energy"), "counts", {"units": "photons"})
    data = (data.expand_dims("time") if "time" in dims else data).transpose(*dims)
    packing = {"dtype": "i2", "scale_factor": 0.125, "add_offset": 100.0, "_FillValue": -9999}
    data.to_netcdf(tmp_path / "a.nc", format=kind, encoding={"counts": packing})
    read = read_cube(tmp_path / "a.nc")
    assert_array_equal(read, cube)
    assert (read.units, read["band"].units, read["x"].units, read["x"][1]) == ("photons", "eV", "µm", 3)


def test_netcdf_in_a_group_with_unwritten_values(tmp_path, cube):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for dim, length in zip("abc", cube.shape, strict=True):
            file.createDimension(dim, length)
        file.createGroup("scan").createVariable("data", "f4", tuple("abc"))[:4] = cube[:4]
    cube[4:] = np.nan
    assert_array_equal(read_cube(tmp_path / "a.nc"), cube)


def test_a_cut_classic_netcdf_is_refused(tmp_path, cube):
    xr.DataArray(cube).to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    (tmp_path / "a.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:-8])
    with pytest.raises(InputError, match="damaged"):
        read_cube(tmp_path / "a.nc")


@pytest.mark.parametrize("convention", ["group", "signal", "numbers", "scales"])
def test_nexus_with_the_spectral_axis_first(tmp_path, cube, convention):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["entry/camera/data"] = cube.transpose(2, 0, 1)
        group = file.create_group("entry/plot")
        axes = {"mono": WAVENUMBERS, "sample_y": np.arange(5.0), "sample_x": 2 * np.arange(7.0)}
        group.update(axes, data=file["entry/camera/data"])
        group["mono"].attrs["units"] = np.bytes_("keV")
        if convention == "group":
            file["entry/camera/dark"] = np.zeros((6, 5, 7))
            group.attrs.update(signal="data", axes=list(axes))
        elif convention == "signal":
            group["data"].attrs.update(signal=1, axes=":".join(axes))
        for index, name in enumerate(axes):
            if convention == "numbers":
                group[name].attrs["axis"] = index + 1
            elif convention == "scales":
                group["data"].dims[index].attach_scale(group[name])
    read = read_cube(tmp_path / "a.nxs")
    assert_array_equal(read, cube)
    assert_array_equal(read["band"], WAVENUMBERS)
    assert (read["band"].units, read["x"][1]) == ("keV", 2)


def test_hyperspy_has_the_spectral_axis_that_does_not_navigate(tmp_path, cube):
    with h5py.File(tmp_path / "a.hspy", "w") as file:
        group = file.create_group("Experiments/map")
        group["data"] = cube.transpose(2, 0, 1)
        for index, name in enumerate(("loss", "y", "x")):
            group.create_group(f"axis-{index}").attrs.update(
                name=name, navigate=index > 0, offset=7, scale=2, units="nm"
            )
    read = read_cube(tmp_path / "a.hspy")
    assert_array_equal(read, cube)
    assert_array_equal(read["band"], 7 + 2 * np.arange(6))


TIFFS = {
    "pages": lambda path, c: tifffile.imwrite(path, c.transpose(2, 0, 1)),
    "deflated": lambda path, c: tifffile.imwrite(
        path, c.transpose(2, 0, 1), compression="zlib", tile=(16, 16)
    ),
    "big-endian": lambda path, c: tifffile.imwrite(path, c.transpose(2, 0, 1), byteorder=">", bigtiff=True),
    "imagej": lambda path, c: tifffile.imwrite(path, c.transpose(2, 0, 1), imagej=True, truncate=True),
    "one directory": lambda path, c: tifffile.imwrite(path, c.transpose(2, 0, 1), truncate=True),
    "planes": lambda path, c: tifffile.imwrite(path, c.transpose(2, 0, 1), planarconfig="separate"),
    "samples": lambda path, c: tifffile.imwrite(path, c, planarconfig="contig"),
    "named axes": lambda path, c: tifffile.imwrite(path, c, metadata={"axes": "YXE"}),
    "lzw": lambda path, c: Image.fromarray(c[..., 0]).save(
        path, compression="tiff_lzw", append_images=[Image.fromarray(c[..., band]) for band in range(1, 6)]
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiff(tmp_path, cube, kind):
    TIFFS[kind](tmp_path / "a.tif", cube)
    assert_array_equal(read_cube(tmp_path / "a.tif"), cube)


def test_tiff_with_a_page_for_each_row(tmp_path, cube):
    tifffile.imwrite(tmp_path / "a.tif", cube)
    assert_array_equal(read_cube(tmp_path / "a.tif", spectral_axis="last"), cube)


def test_imagej_gives_pixel_size_and_bands(tmp_path, cube):
    metadata = {"unit": "micron", "Labels": [f"{value} nm" for value in WAVENUMBERS]}
    tifffile.imwrite(
        tmp_path / "a.tif", cube.transpose(2, 0, 1), imagej=True, resolution=(4, 2), metadata=metadata
    )
    read = read_cube(tmp_path / "a.tif")
    assert (read["x"][1], read["y"][1], read["x"].units, read["band"].units) == (0.25, 0.5, "µm", "nm")
    assert_array_equal(read["band"], WAVENUMBERS)


@pytest.mark.parametrize(
    ("writer", "name", "first_bands", "x_step", "units"),
    [
        ("fsm", "a.fsm", [4000, 3998], 25, "%T"),
        ("wdf", "a.wdf", [1800, 1799], 1.5, "counts"),
        ("omnic", "a.map", [1000, 1002], 10, "absorbance"),
        ("agilent", "a.dmt", [1000, 1004], 5.5, ""),
        ("agilent", "a.dat", [1000, 1004], 5.5, ""),
    ],
)
def test_instruments(tmp_path, write, writer, name, first_bands, x_step, units):
    cube = np.random.default_rng(0).random((8, 8 if name == "a.dat" else 12, 5), np.float32)
    read = read_cube(getattr(write, writer)(tmp_path / name, cube))
    assert_array_equal(read, cube)
    assert_allclose([*read["band"][:2], read["x"][1] - read["x"][0]], [*first_bands, x_step])
    assert (read["band"].units, read["x"].units, read.units) == ("cm-1", "µm", units)
    assert sorted(source_files(tmp_path / name)) == sorted(tmp_path.iterdir())


def test_an_interrupted_renishaw_map_keeps_what_was_measured(tmp_path, write, cube):
    read = read_cube(write.wdf(tmp_path / "a.wdf", cube, n_collected=33))
    cube[3:, 6] = np.nan
    assert_array_equal(read, cube)


@pytest.mark.parametrize(
    ("package", "source", "extra"),
    [
        ("wdf", "a.wdf", "vendors"),
        ("ftir_map", "a.map", "vendors"),
        ("agilent_format", "a.dmt", "vendors"),
        ("tensorly", "example:indian_pines", "examples"),
    ],
)
def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch, package, source, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / source).touch()
    with pytest.raises(InputError, match=rf"pip install 'warpmix\[{extra}\]'"):
        read_cube(source)


def test_indian_pines_is_as_its_package_loads_it():
    from tensorly.datasets import load_indian_pines

    theirs, ours = load_indian_pines(), read_cube("example:indian_pines")
    assert_array_equal(ours, theirs.tensor)
    assert_array_equal(ours["band"], theirs.ticks[1])
    assert_array_equal(read_map("example:indian_pines", ours.shape), theirs.ticks[0])


@pytest.mark.parametrize(
    ("source", "cause"),
    [("a.xlsx", "give ENVI"), (".", "not a folder"), ("b.npy", "not exist"), ("example:x", "varnish_8")],
)
def test_other_sources_are_refused(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.xlsx").touch()
    with pytest.raises(InputError, match=cause):
        read_cube(source)


def test_bitshuffle_in_a_new_process_that_loads_only_the_libraries_it_needs(tmp_path, cube):
    import hdf5plugin

    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file.create_dataset("data", data=cube, **hdf5plugin.Bitshuffle())
    script = f"""
import sys, warpmix
print(warpmix.read_cube({str(tmp_path / "a.nxs")!r}).sum().item())
print(*{{"rasterio", "rsciio", "SimpleITK", "tifffile", "nibabel", "scipy.io"}} & set(sys.modules))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed == f"{cube.sum().item()}\n\n"
