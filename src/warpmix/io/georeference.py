"""Where a map lies on Earth, read and written by GDAL through rasterio (the extra `geo`).

It travels in the attributes `geometry.GEOREFERENCING`: GDAL's six numbers, the coordinate system as WKT,
and ENVI's `map info` as the source gave it.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np

from warpmix.io.formats.envi import read_header
from warpmix.io.formats.file_array import Axis
from warpmix.io.units import METRES, plain

_ENVI_ENTRIES = {
    "map_info": "map info",
    "coordinate_system": "coordinate system string",
    "projection_info": "projection info",
}
_ONE_PIXEL = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\nbyte order = 0\n"


def is_installed() -> bool:
    return find_spec("rasterio") is not None


class Georeference(NamedTuple):
    transform: Any
    """An `affine.Affine`, from (column, row) of a pixel's corner to (east, north)."""
    system: Any
    """A `rasterio.CRS`, or None."""

    @classmethod
    def from_file(cls, path: Path, driver: str) -> Self | None:
        with _gdal() as rasterio, rasterio.open(path.absolute(), driver=driver) as raster:
            return (
                None if raster.transform.is_identity and not raster.crs else cls(raster.transform, raster.crs)
            )

    @classmethod
    def from_attrs(cls, attrs: Mapping[str, Any]) -> Self | None:
        """From our own attributes, or from those of an ENVI header."""
        system = attrs.get("coordinate_system", "")
        if "geotransform" in attrs:
            with _gdal() as rasterio:
                return cls(rasterio.Affine.from_gdal(*attrs["geotransform"]), _system(system))
        if "map_info" not in attrs:
            return None
        with TemporaryDirectory() as folder:  # GDAL is stricter than we are about a header's name and text.
            lines = [
                f"{entry} = {{{attrs[key]}}}\n" for key, entry in _ENVI_ENTRIES.items() if attrs.get(key)
            ]
            Path(folder, "map.hdr").write_text(_ONE_PIXEL + "".join(lines), encoding="utf-8")
            Path(folder, "map.img").write_bytes(bytes(2))
            place = cls.from_file(Path(folder, "map.img"), "ENVI")
        return place._replace(system=_system(system)) if place and system.startswith("EPSG:") else place

    @classmethod
    def from_netcdf(cls, path: Path, variable: str, system: str, y: Axis, x: Axis) -> Self | None:
        """From the centres of the pixels. Without WKT, GDAL reads CF's parameters of the projection."""
        with _gdal() as rasterio:
            crs = _system(system)
            if not crs:
                with (
                    suppress(rasterio.RasterioIOError),
                    rasterio.open(f'NETCDF:"{path}":{variable}') as raster,
                ):
                    crs = raster.crs
            if not (crs and _is_even(y.values) and _is_even(x.values)):
                return None
            metres = crs.units_factor[1]
            scale = 1 if crs.is_geographic else METRES.get(plain(x.units), metres) / metres
            scale = 1 if np.isclose(scale, 1, rtol=1e-5) else scale  # Surveyors' feet are called feet too.
            east, north = (scale * np.asarray(axis.values, float) for axis in (x, y))
            width, height = ((values[-1] - values[0]) / (len(values) - 1) for values in (east, north))
            return cls(rasterio.Affine(width, 0, east[0] - width / 2, 0, height, north[0] - height / 2), crs)

    def attrs(self) -> dict[str, Any]:
        system = self.system.to_wkt() if self.system else ""
        return {"geotransform": np.array(self.transform.to_gdal()), "coordinate_system": system}

    def axes(self, height: int, width: int) -> tuple[Axis, Axis]:
        """The pixels' centres, in metres or degrees. Turned or sheared pixels keep their area."""
        is_geographic = self.system and self.system.is_geographic
        scale = self.system.units_factor[1] if self.system and not is_geographic else 1
        units = "degree" if is_geographic else "m"
        t = self.transform
        across = np.copysign(np.hypot(t.a, t.d), t.a)
        y = t.f + t.determinant / across * (np.arange(height) + 0.5)
        x = t.c + across * (np.arange(width) + 0.5)
        return Axis("y", scale * y, units), Axis("x", scale * x, units)

    def add_to_tiff(self, path: Path) -> None:
        with _gdal() as rasterio, rasterio.open(path.absolute(), "r+", driver="GTiff") as raster:
            raster.transform = self.transform
            if self.system:
                raster.crs = self.system

    def envi_entries(self) -> dict[str, str]:
        """None at all for a map that ENVI's header cannot describe, such as a sheared one."""
        with TemporaryDirectory() as folder, _gdal() as rasterio, rasterio.Env(GDAL_PAM_ENABLED=False):
            path = Path(folder, "map.img")
            rasterio.open(path, "w", "ENVI", 2, 2, 1, self.system, self.transform, "uint8").close()
            header = read_header(path.with_suffix(".hdr"))
            again = self.from_file(path, "ENVI")
        if not (again and np.allclose(again.transform, self.transform, rtol=1e-9, atol=1e-12)):
            return {}
        if self.system and self.system.units_factor[1] != METRES["ft"]:  # It would override surveyors' feet.
            header["map info"] = header["map info"].replace(", units=Feet", "")
        return {entry: header[entry] for entry in _ENVI_ENTRIES.values() if entry in header}


def envi_entries(attrs: Mapping[str, Any]) -> dict[str, str]:
    """The lines of an ENVI header that place a map. A source's own `map info` needs no library."""
    own = {
        entry: attrs[key] for key, entry in _ENVI_ENTRIES.items() if attrs.get(key) and "map_info" in attrs
    }
    place = Georeference.from_attrs(attrs) if is_installed() else None
    if place is None or not (entries := place.envi_entries()):
        return own
    return entries | ({"map info": own["map info"]} if own else {})


@contextmanager
def _gdal() -> Iterator[Any]:
    import rasterio

    unplaced = rasterio.errors.NotGeoreferencedWarning
    with rasterio.Env(), warnings.catch_warnings(action="ignore", category=unplaced):
        yield rasterio


def _system(text: str) -> Any:
    """Only WKT or an EPSG code: GDAL would take other text for the name of a file to open."""
    with _gdal() as rasterio, suppress(ValueError):
        is_code = text.startswith("EPSG:")
        return rasterio.CRS.from_epsg(int(text[5:])) if is_code else rasterio.CRS.from_wkt(text)
    return None


def _is_even(values: Any) -> bool:
    """To a tenth of a step, since positions are often stored in single precision."""
    if values is None or len(values) < 2:
        return False
    even = np.linspace(values[0], values[-1], len(values))
    return np.abs(values - even).max() < 0.1 * abs(even[1] - even[0])
