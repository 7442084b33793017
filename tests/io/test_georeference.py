"""GDAL must put an exported map where it puts the source."""

import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import CRS, Affine

from warpmix import read_cube
from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.results import open_result, write_result
from warpmix.io.sources import source_files

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

NORTH_UP = Affine(30, 0, 500000, 0, -20, 4100000)
ALBERS = "+proj=aea +lat_1=29.5 +lat_2=45.5 +lat_0=23 +lon_0=-96 +datum=WGS84"
PLACES = {
    "utm": ("EPSG:32611", NORTH_UP, 600),
    "no code": (ALBERS, NORTH_UP, 600),
    "feet": ("EPSG:2263", NORTH_UP, 600 * 0.3048006**2),
    "km": (f"{ALBERS} +units=km", Affine(3, 0, 500, 0, -2, 1000), 6e6),
    "turned": ("EPSG:32733", Affine.translation(5e5, 4e6) @ Affine.rotation(30) @ Affine.scale(20, -20), 400),
    "sheared": ("EPSG:32611", Affine(30, 8, 500000, 0, -20, 4100000), 600),
    "south up": ("EPSG:32611", Affine(30, 0, 500000, 0, 20, 4100000), 600),
    "degrees": ("EPSG:4326", Affine(0.1, 0, -44, 0, -0.1, -22), 0.01),
}


def save(path, cube, system, transform, driver="GTiff", **options):
    height, width, count = cube.shape
    with rasterio.open(
        path, "w", driver, width, height, count, system, transform, "float32", **options
    ) as file:
        file.write(np.moveaxis(cube, 2, 0))
    return path


def export(cube, folder):
    """Through the store, as in the workflow."""
    labels = np.arange(cube[..., 0].size).reshape(cube.shape[:2]) % 2 + 1
    variables = {
        "labels": (("y", "x"), labels),
        "posterior": (("y", "x", "class"), 1.0 * (labels[..., None] == [1, 2])),
    }
    write_result(xr.Dataset(variables, {"y": cube["y"], "x": cube["x"]}, cube.attrs), folder / "result.nc")
    export_segmentation(open_result(folder / "result.nc"), folder)


def corners(path):
    with rasterio.open(path) as file:
        points = np.transpose([file.transform * (x, y) for x in (0, file.width) for y in (0, file.height)])
        return np.array(rasterio.warp.transform(file.crs, "EPSG:4326", *points))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("driver", "name"), [("GTiff", "a.tif"), ("ENVI", "a.img")])
def test_exports_lie_where_the_source_does(tmp_path, cube, place, driver, name):
    system, transform, area = PLACES[place]
    if (place, driver) == ("sheared", "ENVI"):
        pytest.skip("ENVI has no shear")
    read = read_cube(save(tmp_path / name, cube, system, transform, driver))
    assert_array_equal(read, cube)
    assert_allclose(abs(np.diff(read["x"])[0] * np.diff(read["y"])[0]), area, rtol=1e-5)
    assert read["x"].units == ("degree" if place == "degrees" else "m")
    export(read, tmp_path)
    for exported in ("labels.tif", "posterior.tif", "labels.img")[: 2 if place == "sheared" else 3]:
        assert_allclose(corners(tmp_path / exported), corners(tmp_path / name), atol=1e-7, rtol=0)
    assert ("map info" in (tmp_path / "labels.hdr").read_text()) == (place != "sheared")


@pytest.mark.parametrize("has_wkt", [True, False])
def test_netcdf_of_gdal_with_an_array_for_each_band(tmp_path, has_wkt):
    cube = np.random.default_rng(0).random((5, 7, 12), np.float32)
    rasterio.shutil.copy(save(tmp_path / "a.tif", cube, ALBERS, NORTH_UP), tmp_path / "a.nc", "netCDF")
    if not has_wkt:
        data = xr.load_dataset(tmp_path / "a.nc")
        mapping = data[data["Band1"].grid_mapping]
        mapping.attrs = {k: v for k, v in mapping.attrs.items() if k not in ("crs_wkt", "spatial_ref")}
        data.to_netcdf(tmp_path / "a.nc")
    read = read_cube(tmp_path / "a.nc")
    assert_array_equal(read, cube[::-1])
    export(read, tmp_path)
    assert_allclose(corners(tmp_path / "labels.tif")[:, [1, 0, 3, 2]], corners(tmp_path / "a.tif"), atol=1e-7)


def test_netcdf_in_kilometres_on_a_system_in_metres(tmp_path, cube):
    coords = {
        "y": ("y", 4099.99 - 0.02 * np.arange(5), {"units": "km"}),
        "x": ("x", 500.015 + 0.03 * np.arange(7), {"units": "km"}),
        "crs": ((), 0, {"crs_wkt": CRS.from_epsg(32611).to_wkt()}),
    }
    xr.DataArray(cube, coords, ("y", "x", "band"), "data", {"grid_mapping": "crs"}).to_netcdf(
        tmp_path / "a.nc"
    )
    export(read_cube(tmp_path / "a.nc"), tmp_path)
    expected = corners(save(tmp_path / "a.tif", cube, "EPSG:32611", NORTH_UP))
    assert_allclose(corners(tmp_path / "labels.tif"), expected, atol=1e-7, rtol=0)


def test_a_world_file_and_an_outside_mask_are_read_and_listed(tmp_path, cube):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = save(tmp_path / "a.tif", cube, "EPSG:32611", NORTH_UP, profile="BASELINE", tfw=True)
        with rasterio.open(path, "r+") as file:
            file.write_mask(cube[..., 0] > 99)
    assert sorted(source_files(path)) == sorted(tmp_path.iterdir())
    read = read_cube(path)
    assert_array_equal(read, np.where(cube[..., :1] > 99, cube, np.nan))
    export(read, tmp_path)
    assert_allclose(corners(tmp_path / "labels.tif"), corners(path), atol=1e-7, rtol=0)


def test_map_info_reaches_envi_without_the_extra_and_geotiff_once_it_is_there(
    tmp_path, write, cube, monkeypatch
):
    line = "map info = {UTM, 1.5, 2.5, 440720, 3751320, 20, 20, 33, South, WGS-84, rotation=30}"
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rasterio", None)
        read = read_cube(write.envi(tmp_path / "a.hdr", cube, extra=line))
        export(read, tmp_path / "without")
        assert "warpmix[geo]" in read.notes
    assert line in (tmp_path / "without/labels.hdr").read_text()
    assert_array_equal(tifffile.imread(tmp_path / "without/labels.tif")[0, :2], [1, 2])
    export(read, tmp_path)
    assert_allclose(corners(tmp_path / "labels.tif"), corners(tmp_path / "a.img"), atol=1e-7, rtol=0)
