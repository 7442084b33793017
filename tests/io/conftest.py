"""Writers of the formats that no library writes, following their published layouts."""

import gzip
import locale
import struct
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def keep_locale():
    """SimpleITK, which writes some of the files, leaves the process in the C locale."""
    before = locale.setlocale(locale.LC_CTYPE)
    yield
    locale.setlocale(locale.LC_CTYPE, before)


@pytest.fixture
def cube():
    """Sides that all differ, and values that every format holds exactly."""
    return np.random.default_rng(0).integers(1, 4000, (5, 7, 6)).astype(np.float32) / 8


@pytest.fixture
def stack():
    return np.random.default_rng(0).integers(0, 256, (5, 12, 10), dtype=np.uint8)


@pytest.fixture(scope="session")
def write():
    return SimpleNamespace(envi=envi, idx=idx, fsm=fsm, wdf=wdf, agilent=agilent, omnic=omnic, table=table)


def envi(path, cube, interleave="bip", dtype="<f4", offset=0, extra="", data_name=None):
    order = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}[interleave]
    code = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12}[dtype[1:]]
    path.write_text(
        f"ENVI\nsamples = {cube.shape[1]}\nlines = {cube.shape[0]}\nbands = {cube.shape[2]}\n"
        f"header offset = {offset}\ndata type = {code}\ninterleave = {interleave}\n"
        f"byte order = {int(dtype[0] == '>')}\n{extra}\n"
    )
    data = path.with_name(data_name) if data_name else path.with_suffix(".img")
    data.write_bytes(b"\xff" * offset + cube.transpose(order).astype(dtype).tobytes())
    return path


def idx(path, array):
    data = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def table(path, cube, separator=","):
    """A row for each pixel, 2.5 apart in x and 4 in y, under the wavenumbers 400.5, 402.5..."""
    rows = [["x", "y", *(400.5 + 2 * np.arange(cube.shape[2]))]]
    rows += [[2.5 * x, 4.0 * y, *cube[y, x]] for y, x in np.ndindex(cube.shape[:2])]
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def fsm(path, cube):
    def block(kind, data):
        return struct.pack("<Hi", kind, len(data)) + data

    def text(string):
        return struct.pack("<H", len(string)) + string

    height, width, n_bands = cube.shape
    geometry = struct.pack(
        "<10d3i", 25, 50, -2, 4000, 4002 - 2 * n_bands, 0, 0, 100, 200, 4000, width, height, n_bands
    )
    labels = b"".join(map(text, (b"Y - micrometers", b"X - micrometers", b"cm-1", b"%T")))
    spectra = b"".join(
        block(5105, spectrum.astype("<f4").tobytes()) for spectrum in cube.reshape(-1, n_bands)
    )
    path.write_bytes(
        b"PEPE".ljust(44) + block(5100, text(b"Image") + geometry + labels) + block(5104, b"..") + spectra
    )
    return path


def wdf(path, cube, n_collected=None):
    """Scanned a column at a time, as StreamLine does."""

    def block(name, data):
        return struct.pack("<4sIQ", name, 0, 16 + len(data)) + data

    x, y = np.indices(cube.shape[1::-1]).reshape(2, -1)
    header = bytearray(496)
    struct.pack_into(
        "<IQQIIII", header, 44, cube.shape[2], len(x), n_collected or len(x), 1, 1, cube.shape[2], 2
    )
    struct.pack_into("<I", header, 136, 6)
    origins = b"".join(
        struct.pack("<II16s", kind, 5, b"") + (1.5 * p).tobytes() for kind, p in ((3, x), (4, y))
    )
    shifts = struct.pack("<II", 19, 1) + (1800 - np.arange(cube.shape[2])).astype("<f4").tobytes()
    path.write_bytes(
        block(b"WDF1", header)
        + block(b"DATA", cube[y, x].astype("<f4").tobytes())
        + block(b"XLST", shifts)
        + block(b"ORGN", struct.pack("<I", 2) + origins)
    )
    return path


def agilent(path, cube, side=4):
    """An image (`.dat`) or a mosaic (`.dmt`) of square tiles."""

    def tile(values):
        return bytes(1020) + values.transpose(2, 0, 1).astype("<f4").tobytes()

    parameters = bytes(2216) + struct.pack("<d4xi4xi", 4.0, 250, cube.shape[2])
    for name in (b"Visible Pixel Size", b"FPA Pixel Size"):
        parameters += name + b"1.00" + bytes(12) + struct.pack("<d", 5.5)
    parameters += b"Rapid Stingray\x20Time Stamp\0noon\0Data\0Data\0"
    if path.suffix == ".dat":
        path.with_suffix(".bsp").write_bytes(parameters)
        path.write_bytes(tile(cube))
        return path
    path.write_bytes(parameters)
    n_rows = cube.shape[0] // side
    for row, column in np.ndindex(n_rows, cube.shape[1] // side):
        values = cube[(n_rows - 1 - row) * side :, column * side :][:side, :side]
        path.with_name(f"{path.stem.upper()}_{column:04}_{row:04}.dmd").write_bytes(tile(values))
    return path


def omnic(path, cube):
    y, x = np.indices(cube.shape[:2]).reshape(2, -1)
    header = bytearray(140)
    struct.pack_into("<IIIff", header, 4, cube.shape[2], 1, 17, 998 + 2 * cube.shape[2], 1000)
    positions = struct.pack("<3H", len(x), 2, 0) + (10 * np.stack([x, y], axis=1)).astype("<f4").tobytes()
    blocks = [(2, 1, bytes(header)), (6, 1, positions)]
    for number, spectrum in enumerate(cube[y, x], start=1):
        blocks += [(0x94, number, bytes(96)), (3, number, spectrum.astype("<f4").tobytes())]
    start = b"Spectral Data File".ljust(0x126, b"\0") + struct.pack("<H8x", len(blocks))
    directory, offset = b"", len(start) + 16 * len(blocks)
    for key, index, data in blocks:
        directory += struct.pack("<HIIIH", key, offset, len(data), index, 0)
        offset += len(data)
    path.write_bytes(start + directory + b"".join(data for _, _, data in blocks))
    return path
