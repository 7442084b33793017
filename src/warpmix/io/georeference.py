"""Where a map lies on Earth. It travels as ENVI's `map info` and a coordinate system (WKT or `EPSG:n`)."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Axis

# For each datum as ENVI names it, the EPSG codes of its latitudes and longitudes and of UTM zones 0.
_DATUMS = {
    "WGS-84": (4326, {"North": 32600, "South": 32700}, 60),
    "North America 1983": (4269, {"North": 26900}, 23),
    "North America 1927": (4267, {"North": 26700}, 22),
}
_GEOGRAPHIC = "Geographic Lat/Lon"
_PROJECTION_BY_EPSG = {code: (_GEOGRAPHIC, datum) for datum, (code, _, _) in _DATUMS.items()} | {
    base + zone: ("UTM", str(zone), half, datum)
    for datum, (_, bases, zones) in _DATUMS.items()
    for half, base in bases.items()
    for zone in range(1, zones + 1)
}
_ESRI_CITATION = "ESRI PE String = "


@dataclass(frozen=True)
class Georeference:
    corner: tuple[float, float]
    """Easting and northing of the first pixel's outer corner."""
    pixel: tuple[float, float]
    """Width and height; a positive height means that rows run south."""
    rotation: float = 0.0
    """In degrees, anticlockwise."""
    projection: tuple[str, ...] = ("Arbitrary",)
    """ENVI's name, and what follows the numbers in `map info`."""
    system: str = ""

    @classmethod
    def from_envi(cls, map_info: str, system: str = "") -> Self:
        name, *fields = (field.strip() for field in map_info.strip("{} ").split(","))
        try:
            column, row, east, north, width, height = map(float, fields[:6])
        except ValueError:
            raise InputError("`map info` lacks its six numbers; correct or remove that line") from None
        turned = [field for field in fields if field.lower().startswith("rotation")]
        rotation = float(turned[0].partition("=")[2]) if turned else 0.0
        projection = (name, *(field for field in fields[6:] if field not in turned))
        shift = _matrix((width, height), rotation) @ (column - 1, row - 1)
        return cls((east - shift[0], north - shift[1]), (width, height), rotation, projection, system)

    @classmethod
    def from_geotiff(cls, keys: dict[str, Any]) -> Self | None:
        """From tifffile's `geotiff_tags`."""
        if "ModelTransformation" in keys:
            (a, b, _, east), (c, d, _, north) = np.reshape(keys["ModelTransformation"], (4, 4))[:2]
            pixel = math.hypot(a, c), math.copysign(math.hypot(b, d), b * c - a * d)
            column, row, rotation = 0.0, 0.0, math.degrees(math.atan2(c, a))
        elif "ModelPixelScale" in keys and "ModelTiepoint" in keys:
            column, row, _, east, north = np.ravel(keys["ModelTiepoint"])[:5]
            pixel, rotation = tuple(keys["ModelPixelScale"][:2]), 0.0
        else:
            return None
        inset = 0.5 if keys.get("GTRasterTypeGeoKey") == 2 else 0.0  # The tie point is a pixel's centre.
        shift = _matrix(pixel, rotation) @ (column + inset, row + inset)
        code = int(keys.get("ProjectedCSTypeGeoKey") or keys.get("GeographicTypeGeoKey") or 32767)
        cited = str(keys.get("PCSCitationGeoKey", "")).partition(_ESRI_CITATION)[2]
        system = cited or ("" if code == 32767 else f"EPSG:{code}")
        other = _GEOGRAPHIC if keys.get("GTModelTypeGeoKey") == 2 else "Arbitrary"
        projection = _PROJECTION_BY_EPSG.get(code, (other,))
        return cls((east - shift[0], north - shift[1]), pixel, rotation, projection, system)

    @classmethod
    def from_centres(cls, y: np.ndarray, x: np.ndarray, system: str) -> Self:
        width, height = (x[-1] - x[0]) / (len(x) - 1), (y[0] - y[-1]) / (len(y) - 1)
        other = _GEOGRAPHIC if system.startswith("GEOG") else "Arbitrary"
        projection = _PROJECTION_BY_EPSG.get(_declared_epsg(system) or 0, (other,))
        return cls((x[0] - width / 2, y[0] + height / 2), (width, height), 0.0, projection, system)

    def attrs(self) -> dict[str, str]:
        numbers = (f"{number:.15g}" for number in (1, 1, *self.corner, *self.pixel))
        turned = [f"rotation={self.rotation:.15g}"] if self.rotation else []
        map_info = ", ".join([self.projection[0], *numbers, *self.projection[1:], *turned])
        return {"map_info": map_info, "coordinate_system": self.system}

    def axes(self, height: int, width: int) -> tuple[Axis, Axis]:
        """The pixels' centres, along the map's own axes if it is rotated."""
        stated = [field.partition("=")[2].strip() for field in self.projection if field.startswith("units")]
        units = "degree" if self.projection[0] == _GEOGRAPHIC else (*stated, "m")[0].lower()
        y = self.corner[1] - self.pixel[1] * (np.arange(height) + 0.5)
        return Axis("y", y, units), Axis(
            "x", self.corner[0] + self.pixel[0] * (np.arange(width) + 0.5), units
        )

    def geotiff_tags(self) -> list[tuple[int, str, int, Any, bool]]:
        """As tifffile's `extratags`."""
        tags: dict[int, tuple[str, Any]] = {}
        if self.rotation or self.pixel[1] < 0:
            transformation = np.diag([0.0, 0.0, 0.0, 1.0])
            transformation[:2, :2], transformation[:2, 3] = _matrix(self.pixel, self.rotation), self.corner
            tags[34264] = "d", transformation.ravel().tolist()
        else:
            tags[33550], tags[33922] = ("d", (*self.pixel, 0)), ("d", (0, 0, 0, *self.corner, 0))
        is_geographic = self.projection[0] == _GEOGRAPHIC
        known = (
            code for code, fields in _PROJECTION_BY_EPSG.items() if self.projection[: len(fields)] == fields
        )
        code = _declared_epsg(self.system) or next(known, None)
        keys = [(1024, 0, 1, (2 if is_geographic else 1) if code else 32767), (1025, 0, 1, 1)]
        if code:
            keys.append((2048 if is_geographic else 3072, 0, 1, code))
        elif self.system:
            citation = f"{_ESRI_CITATION}{self.system}|".encode("ascii", "replace")
            keys.append((3073, 34737, len(citation), 0))
            tags[34737] = "s", citation
        tags[34735] = "H", np.ravel([(1, 1, 0, len(keys)), *keys]).tolist()
        return [(tag, kind, len(value), value, True) for tag, (kind, value) in tags.items()]


def _matrix(pixel: tuple[float, ...], rotation: float) -> np.ndarray:
    """Takes (column, row) to (east, north)."""
    cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
    return np.array([[cos, -sin], [sin, cos]]) * (pixel[0], -pixel[1])


def _declared_epsg(system: str) -> int | None:
    match = re.search(r'^EPSG:(\d+)$|"EPSG",\s*"?(\d+)"?\]\]$', system.strip())
    return int(match[1] or match[2]) if match else None
