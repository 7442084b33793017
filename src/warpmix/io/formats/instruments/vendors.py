"""The files of Renishaw, Agilent, Thermo (OMNIC) and PerkinElmer instruments."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.companions import agilent_files
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.read.spectral_maps.stage_positions import on_grid

_WDF_BLOCK_HEADER = 16
_WDF_BANDS = {
    "RamanShift": ("Raman shift", "cm-1"),
    "Nanometre": ("wavelength", "nm"),
    "ElectronVolt": ("energy", "eV"),
}
_AGILENT_COUNT_OFFSET = 2236
_FSM_HEADER = 44
_FSM_GEOMETRY = 5100
_FSM_SPECTRUM = 5105


def read_renishaw(path: Path) -> Stored:
    """Placed by stage position: the stored order of a StreamLine map is not that of its rows."""
    guards.require("wdf", "vendors")
    from wdf import Wdf, WdfBlockId, WdfDataType

    with Wdf(str(path)) as file:
        _check_wdf_blocks(path)
        count = file.hdr.ncollected
        start = file.find_section(WdfBlockId.DATA)[1] + _WDF_BLOCK_HEADER
        spectra = Stored.raw("", path, start, (count, file.hdr.npoints), "<f4").read()
        origins = [file.origins.get(kind) for kind in (WdfDataType.Spatial_X, WdfDataType.Spatial_Y)]
        if None in origins:
            raise InputError("it has no stage positions, so it is not a map; give a mapping measurement")
        x, y = (Axis("", origin[:count], origin.dataunit.name) for origin in origins)
        shifts = file.xlist()
        name, units = _WDF_BANDS.get(shifts.units.name, ("", shifts.units.name))
        return on_grid(spectra, x, y, Axis(name, list(shifts), units), units=file.hdr.units.name.lower())


def _check_wdf_blocks(path: Path) -> None:
    """The library would walk for ever over a block of length 0."""
    position = 0
    end = path.stat().st_size
    with path.open("rb") as file:
        while position + _WDF_BLOCK_HEADER <= end:
            file.seek(position)
            name, _, size = struct.unpack("<4sIQ", file.read(_WDF_BLOCK_HEADER))
            if not _WDF_BLOCK_HEADER <= size <= end - position or (position == 0 and name != b"WDF1"):
                raise InputError(f"the block at byte {position} is damaged or cut short; copy the file again")
            position += size


def read_agilent(path: Path) -> Stored:
    """One image (`.dat`), or a mosaic (`.dmt`) that is read a row of tiles at a time."""
    guards.require("agilent_format", "vendors")
    from agilent_format import agilentImage, agilentMosaicTiles

    is_mosaic = path.suffix.lower() == ".dmt"
    files = agilent_files(path)
    with files[0 if is_mosaic else 1].open("rb") as file:
        file.seek(_AGILENT_COUNT_OFFSET)
        guards.BANDS.check(int.from_bytes(file.read(4), "little"))
    source = agilentMosaicTiles(path) if is_mosaic else agilentImage(path)
    array = _mosaic(source.tiles, source.info) if is_mosaic else Stored.sliced("", source.data)
    step = source.info["FPA Pixel Size"] * source.info.get("PixelAggregationSize", 1)
    y, x = (Axis(name, step * np.arange(n), "µm") for name, n in zip("yx", array.shape, strict=False))
    array.axes = [y, x, Axis("wavenumber", source.wavenumbers, "cm-1", spectral=True)]
    return array


def _mosaic(tiles: Any, info: dict[str, Any]) -> Stored:
    """Tiles are numbered (column, row) from the top, and their own rows count from the bottom."""
    side = info["fpasize"]
    rows_of_tiles = tiles.T[::-1]
    shape = (side * tiles.shape[1], side * tiles.shape[0], info["Npts"])

    def take(axis: int, part: slice) -> np.ndarray:
        if axis:
            return take(0, slice(0, shape[0]))[(slice(None),) * axis + (part,)]
        strips = []
        for top in range(part.start - part.start % side, part.stop, side):
            within = slice(max(part.start - top, 0), part.stop - top)
            strips.append(np.hstack([load()[within].copy() for load in rows_of_tiles[top // side]]))
        return np.vstack(strips)

    return Stored("", shape, np.dtype("f4"), take, chunks=(side, 1, 1))


def read_omnic(path: Path) -> Stored:
    guards.require("ftir_map", "vendors")
    import ftir_map

    guards.VALUES_AT_ONCE.check(path.stat().st_size // 4)
    source = ftir_map.read_omnic(path)
    band = Axis("wavenumber" if source.axis_unit == "cm-1" else "", source.axis, source.axis_unit)
    units = source.data_kind.replace("_", " ")
    return on_grid(source.spectra, Axis("", source.x, "µm"), Axis("", source.y, "µm"), band, units=units)


def read_perkin_elmer(path: Path) -> Stored:
    """A Spotlight image: one block of geometry, then a block for each spectrum, row by row."""
    guards.VALUES_AT_ONCE.check(path.stat().st_size // 4)
    blocks = list(_fsm_blocks(memoryview(path.read_bytes())))
    geometry = next((bytes(block) for kind, block in blocks if kind == _FSM_GEOMETRY), None)
    if geometry is None:
        raise InputError("it has no block that describes the image; export it again")
    _, geometry = _fsm_text(geometry)
    x_step, y_step, _, first, last, _, _, x0, y0, _, width, height, n_bands = struct.unpack_from(
        "<10d3i", geometry
    )
    labels = []
    rest = geometry[struct.calcsize("<10d3i") :]
    for _ in range(4):
        label, rest = _fsm_text(rest)
        labels.append(label)
    spectra = [block for kind, block in blocks if kind == _FSM_SPECTRUM]
    if min(width, height) < 1 or len(spectra) != width * height or {len(s) for s in spectra} != {4 * n_bands}:
        raise InputError(
            f"the header calls for {height} × {width} spectra of {n_bands} bands, "
            f"but {len(spectra)} blocks follow, or their lengths differ; copy the file again"
        )
    axes = [
        Axis("y", y0 + y_step * np.arange(height), "µm"),
        Axis("x", x0 + x_step * np.arange(width), "µm"),
        Axis("wavenumber", np.linspace(first, last, n_bands), labels[2] or "cm-1", spectral=True),
    ]
    cube = np.frombuffer(b"".join(spectra), "<f4").reshape(height, width, n_bands)
    return Stored.sliced("", cube, axes=axes, attrs={"units": labels[3]})


def _fsm_blocks(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    if data[:4] != b"PEPE":
        raise InputError("it does not begin as a PerkinElmer file does; export it again")
    position = _FSM_HEADER
    while position + 6 <= len(data):
        kind, length = struct.unpack_from("<HI", data, position)
        position += 6 + length
        yield kind, data[position - length : position]


def _fsm_text(data: bytes) -> tuple[str, bytes]:
    """A string after its 16-bit length, and what follows."""
    end = 2 + int.from_bytes(data[:2], "little")
    return data[2:end].decode("latin-1"), data[end:]


READERS = {
    "renishaw": read_renishaw,
    "agilent": read_agilent,
    "omnic": read_omnic,
    "perkin_elmer": read_perkin_elmer,
}
