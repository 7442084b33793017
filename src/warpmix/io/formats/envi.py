"""ENVI: a text header beside a binary file, in any interleave, byte order and offset.

Spectral Python's header parser fails on a byte-order mark, on Latin-1 and on a remark after a closing
brace, and it splits a coordinate system at its commas. Hence the one pattern here.
"""

import gzip
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.io.companions import envi_pair
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.text import read_text
from warpmix.io.units import split_units

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_INTERLEAVES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}
_ENTRY = re.compile(r"^[ \t]*([^;=\s][^=\n]*)=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)


def read_envi(path: Path) -> list[Stored]:
    header_path, data_path = envi_pair(path)
    header = read_header(header_path)
    shape = [integer(header, key, least=1) for key in ("lines", "samples", "bands")]
    order = _choice(header, "interleave", _INTERLEAVES, "bsq" if shape[2] == 1 else None)
    dtype = data_type(header)
    if any(numbers(header, f"{kind} frame offsets").any() for kind in ("major", "minor")):
        raise InputError("the header's frame offsets are not supported; save the cube again without them")
    offset = integer({"header offset": "0"} | header, "header offset", least=0)
    stored_shape = [shape[axis] for axis in order]
    n_bytes = offset + math.prod(shape) * np.dtype(dtype).itemsize
    notes = []
    if header.get("file compression") == "1" or data_path.suffix.lower() == ".gz":
        array = Stored.whole("", stored_shape, dtype, lambda: _unzipped(data_path, n_bytes, offset, dtype))
    else:
        array = Stored.raw("", data_path, offset, stored_shape, dtype)
        if (spare := data_path.stat().st_size - n_bytes) > 0:
            notes.append(
                f"{data_path.name} is {spare} bytes longer than its header says; they were not read."
            )
    band_title, _, value_title = header.get("z plot titles", "").partition(",")
    attrs: dict[str, Any] = {"units": header.get("data units", value_title.strip())}
    attrs["missing_value"] = numbers(header, "data ignore value")
    if "bbl" in header:
        attrs["bad_bands"] = numbers(header, "bbl", shape[2]) == 0
    if "map info" in header:
        attrs["map_info"] = header["map info"]
        attrs["coordinate_system"] = header.get("coordinate system string", "")
        attrs["projection_info"] = header.get("projection info", "")
        spatial = _map_axes(header["map info"], *shape[:2])
    else:
        spatial = _pixel_axes(header, *shape[:2])
    axes = (*spatial, band_axis(header, band_title, shape[2]))
    array.axes = [axes[axis] for axis in order]
    array.attrs = attrs | {"notes": "\n".join(notes)}
    return [array]


def _unzipped(path: Path, n_bytes: int, offset: int, dtype: str) -> np.ndarray:
    with gzip.open(path) as file:
        data = file.read(n_bytes)
        file.read(1)  # Reaching the end makes gzip test its checksum.
    if len(data) < n_bytes:
        raise InputError(
            f"the header calls for {n_bytes} bytes, but {path.name} unpacks to {len(data)}; copy it again"
        )
    return np.frombuffer(data, dtype, offset=offset)


def read_header(path: Path) -> dict[str, str]:
    text = re.sub(r"(?m)^[ \t]*;.*", "", read_text(path))
    if not text.lstrip().upper().startswith("ENVI"):
        raise InputError(f"{path.name} does not begin with the word ENVI; give an ENVI header")
    header = {}
    for key, braced, bare in _ENTRY.findall(text):
        if bare.startswith("{"):
            raise InputError(f"the brace after `{key.strip()}` is never closed; copy the header again")
        if value := " ".join((braced or bare).split()):
            header[" ".join(key.lower().split())] = value
    return header


def data_type(header: dict[str, str]) -> str:
    byte_order = _choice(header, "byte order", {"0": "<", "1": ">"}, "0")
    return byte_order + _choice(header, "data type", {str(code): kind for code, kind in DATA_TYPES.items()})


def integer(header: dict[str, str], key: str, least: int) -> int:
    value = header.get(key, "")
    if not value.isdecimal() or int(value) < least:
        raise InputError(f"the header's `{key}` is {value or 'missing'}; give a whole number from {least}")
    return int(value)


def _choice(header: dict[str, str], key: str, meanings: dict[str, Any], default: str | None = None) -> Any:
    value = header.get(key, default or "missing").lower()
    if value not in meanings:
        raise InputError(f"the header's `{key}` is {value}; it must be one of {', '.join(meanings)}")
    return meanings[value]


def numbers(header: dict[str, str], key: str, count: int | None = None) -> np.ndarray:
    try:
        values = np.array(header.get(key, "").replace(",", " ").split(), float)
    except ValueError:
        raise InputError(f"the header's `{key}` is not all numbers; correct or remove it") from None
    if count is not None and len(values) != count:
        raise InputError(
            f"the header's `{key}` has {len(values)} values for {count} bands; correct or remove it"
        )
    return values


def band_axis(header: dict[str, str], title: str, n_bands: int) -> Axis:
    if "wavelength" not in header:  # GDAL moves the values into the names: `400.5 Nanometers`.
        named = re.findall(
            r"(?i)([\d.]+) ?(nm|\w+meters|wavenumber|cm-1)\)? ?(?:,|$)", header.get("band names", "")
        )
        if len(named) != n_bands:
            return Axis(spectral=True)
        return Axis("", np.array([value for value, _ in named], float), named[0][1], spectral=True)
    name, units = split_units(title)
    units = header.get("wavelength units", units)
    name = name or ("wavenumber" if units.lower() == "wavenumber" else "wavelength" if units else "")
    return Axis(name, numbers(header, "wavelength", n_bands), units, spectral=True)


def _map_axes(map_info: str, height: int, width: int) -> tuple[Axis, Axis]:
    """Only the size of a pixel, which is all that a laboratory's `Arbitrary` projection means."""
    try:
        _, _, _, _, across, down = map(float, map_info.split(",")[1:7])
    except ValueError:
        raise InputError("`map info` lacks its six numbers; correct or remove that line") from None
    stated = re.findall(r"units ?= ?(\w+)", map_info)
    units = stated[0] if stated else "degree" if map_info.startswith("Geographic") else "m"
    return Axis("y", down * np.arange(height), units), Axis("x", across * np.arange(width), units)


def _pixel_axes(header: dict[str, str], height: int, width: int) -> tuple[Axis, Axis]:
    """ENVI's `pixel size` is in metres unless it says otherwise."""
    match = re.fullmatch(
        r"([\d.eE+-]+) ?, ?([\d.eE+-]+)(?: ?, ?units ?= ?(\w+))?", header.get("pixel size", "")
    )
    if not match:
        return Axis("y"), Axis("x")
    steps = np.array([match[1], match[2]], float)
    units = match[3] or "m"
    if match[3] is None and steps.max() < 1e-3:
        steps = steps * 1e6
        units = "µm"
    return Axis("y", steps[1] * np.arange(height), units), Axis("x", steps[0] * np.arange(width), units)
