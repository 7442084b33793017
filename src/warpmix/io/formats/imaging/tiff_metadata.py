"""What a TIFF's tags, and the metadata of ImageJ, OME and GDAL, say of a series.

tifffile parses these, but gives a series no coordinates: `TiffPageSeries.coords` is not implemented.
"""

import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from warpmix.geometry import ALPHA, LEAST_SIDE, RGB
from warpmix.io.formats.file_array import Axis, Placement
from warpmix.io.formats.imaging.orientation import Turn
from warpmix.io.units import is_default_density, plain

_NAMES = {"X": "x", "Y": "y", "Z": "z", "T": "time", "C": "channel", "E": "wavelength", "S": "channel"}
_MILLIMETRES = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0}
_COLOURED = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def lies_in_several_files(description: str) -> bool:
    """Whether an OME header names other files, which tifffile would open."""
    return len(set(re.findall(r'<(?:\w+:)?UUID[^>]*FileName="([^"]*)"', description))) > 1


def describe(series: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """The `axes`, `attrs` and `placement` of the `Stored` array of a series."""
    key = series.key
    letters = series.letters
    imagej = series.file.imagej_metadata or {}
    if letters == "CYXS" and "spacing" in imagej and shape[0] >= LEAST_SIDE:
        letters = "ZYXS"  # Unless told otherwise, tifffile calls the slices of an ImageJ stack channels.
    attrs = _value_attrs(series, imagej) | {"is_bare": "Q" in letters, "is_geotiff": key.is_geotiff}
    steps = _steps(series, imagej)
    if length := _MILLIMETRES.get(key.resolutionunit):
        attrs["dots_per_inch"] = series.turn.shape([25.4 / length * density for density in series.densities])
    axes = []
    for letter, length in zip(letters, shape, strict=True):
        step, units = steps.get(letter, (0, ""))
        axes.append(Axis(_NAMES.get(letter, ""), step * np.arange(length) if step > 0 else None, units))
    axes[-1] = replace(axes[-1], values=_sample_names(series)) if letters[-1] == "S" else axes[-1]
    for index, letter in enumerate(letters[:-3]):
        if labels := _page_labels(series, imagej, letter, shape[index]):
            axes[index] = _labelled(axes[index], labels)
    axes[-1] = _gdal_wavelengths(key) or axes[-1]
    return {"axes": axes, "attrs": attrs, "placement": _placement(series)}


def _value_attrs(series: Any, imagej: dict[str, Any]) -> dict[str, Any]:
    key = series.key
    attrs: dict[str, Any] = {"missing_value": [float(v) for v in key.tags.valueof("GDAL_NODATA", "").split()]}
    if key.photometric == PHOTOMETRIC.PALETTE and not series.file.is_imagej:
        attrs["palette"] = (key.colormap.T >> (8 if key.colormap.max() > 255 else 0)).astype("u1")
    if key.photometric == PHOTOMETRIC.MINISWHITE:
        attrs["white_is_zero"] = {"f": 1, "i": -1}.get(key.dtype.kind, 2**key.bitspersample - 1)
    elif imagej.get("cf") == 0:  # A linear calibration, which is also how ImageJ stores signed values.
        attrs |= {"add_offset": imagej.get("c0", 0), "scale_factor": imagej.get("c1", 1)}
    return attrs


def _ome_pixels(series: Any) -> ElementTree.Element | None:
    if not (text := series.file.ome_metadata):
        return None
    images = ElementTree.fromstring(text).findall("{*}Image/{*}Pixels")
    return images[series.index] if series.index < len(images) else None


def _steps(series: Any, imagej: dict[str, Any]) -> dict[str, tuple[float, str]]:
    """The size of a pixel and its units, by the letter of the axis."""
    key = series.key
    if (pixels := _ome_pixels(series)) is not None and pixels.get("PhysicalSizeX"):
        return {
            c: (float(pixels.get(f"PhysicalSize{c}", 0)), pixels.get(f"PhysicalSize{c}Unit", "µm"))
            for c in "ZYX"
        }
    if not min(series.densities) > 0:
        return {}
    down, across = (1 / density for density in series.turn.shape(series.densities))
    units = plain(str(imagej.get("unit", "")))
    if units == "inch" and is_default_density(1 / across):
        return {}
    if units or "spacing" in imagej:
        depth = abs(float(imagej.get("spacing", 0)))
        z_units, y_units = (str(imagej.get(name, units)) for name in ("zunit", "yunit"))
        return {"Z": (depth, z_units), "Y": (down, y_units), "X": (across, units)}
    if key.resolutionunit == RESUNIT.CENTIMETER and not is_default_density(2.54 / across):
        return {"Y": (1e4 * down, "µm"), "X": (1e4 * across, "µm")}
    return {}


def _sample_names(series: Any) -> list[str] | None:
    """tifffile calls any three or four planes RGB and alpha, unless it is told otherwise."""
    key = series.key
    if key.samplesperpixel == 1:
        return None
    colours = list(RGB) if key.photometric in _COLOURED else ["channel 0"]
    if key.is_shaped and key.shaped[0] > len(RGB):
        return None
    kinds = enumerate(key.extrasamples, len(colours))
    extra = [f"channel {number}" if kind == EXTRASAMPLE.UNSPECIFIED else ALPHA for number, kind in kinds]
    return colours + extra


def _gdal_wavelengths(key: Any) -> Axis | None:
    """GDAL keeps those of an ENVI file as each band's metadata."""
    text = key.tags.valueof("GDAL_METADATA", "")
    values = re.findall(r'(?i)<Item name="wavelength" sample="\d+"[^>]*>([\d.]+)<', text)
    units = re.findall(r'(?i)<Item name="wavelength_units"[^>]*>([^<]*)', text) or [""]
    return (
        Axis("wavelength", list(map(float, values)), units[0]) if len(values) == key.samplesperpixel else None
    )


def _page_labels(series: Any, imagej: dict[str, Any], letter: str, length: int) -> list[str] | None:
    """OME's names of channels, or ImageJ's labels of the pages along an axis."""
    pixels = _ome_pixels(series)
    if pixels is not None and letter == "C":
        labels = [channel.get("Name") or _emission(channel) for channel in pixels.findall("{*}Channel")]
    else:
        labels = imagej.get("Labels", [])
        labels = labels[:length] if letter == "C" else labels  # ImageJ's channels vary fastest.
    labels = [str(label).partition("\n")[0].strip() for label in labels]
    return labels if all(labels) and len(set(labels)) == len(labels) == length else None


def _emission(channel: ElementTree.Element) -> str:
    wavelength = channel.get("EmissionWavelength")
    return f"{wavelength} {channel.get('EmissionWavelengthUnit', 'nm')}" if wavelength else ""


def _labelled(axis: Axis, labels: list[str]) -> Axis:
    """Labels that are each a number, perhaps with a unit, are the values of a spectral axis."""
    matches = [match for label in labels if (match := re.fullmatch(r"(\d+\.?\d*) ?(\S*)", label))]
    if len(matches) == len(labels) and (axis.values is None or matches[0][2]):
        return Axis(
            axis.name if axis.name == "channel" else "", [float(m[1]) for m in matches], matches[0][2]
        )
    return replace(axis, values=labels) if axis.name == "channel" else axis


def _placement(series: Any) -> Placement:
    """ITK knows only the resolution tags. It flips as the Orientation tag says, but never transposes."""
    key = series.key
    size = (key.imagelength, key.imagewidth)
    to_stored = series.turn.to_stored(size)
    to_itk = Turn((0, 1), series.turn.directions).to_stored(size) @ to_stored
    length = _MILLIMETRES.get(key.resolutionunit)
    if not (length and "XResolution" in key.tags and min(series.densities) > 0):
        return Placement(to_stored, to_itk, "px")
    down, across = series.densities
    return Placement(to_stored, np.diag([length / down, length / across, 1]) @ to_itk, "mm")
