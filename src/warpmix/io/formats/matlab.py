"""MATLAB files: v7.3, which is HDF5 in column-major order; v5 to v7; and v4.

SciPy's parser of v5 can crash the process on a damaged file, and loads a struct to learn its fields' sizes.
Hence the walk here, after MathWorks' "MAT-File Format". It finds real arrays, also within single structs.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Stored

_HEADER_BYTES = 128
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX = 14
_COMPRESSED = 15
_STRUCT = 2
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=6))
_COMPLEX_FLAG = 0x800
_CHUNK = 2**20
_DAMAGED = "its elements do not add up, so it is damaged or cut short; copy or save it again"


def read_matlab(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if 0 in header[:4]:
            from scipy.io import loadmat

            return [
                Stored.sliced(name, array) for name, array in loadmat(file).items() if hasattr(array, "flat")
            ]
        if header[124:] in (b"\0\2IM", b"\2\0MI"):
            from warpmix.io.formats.hdf5 import read_hdf5

            return [
                array.reversed() for array in read_hdf5(path) if array.attrs.get("MATLAB_class") != "char"
            ]
        order = {b"IM": "<", b"MI": ">"}[header[126:]]
        arrays: list[Stored] = []
        start = _HEADER_BYTES
        end = path.stat().st_size
        while start < end:
            file.seek(start)
            kind, size = struct.unpack(f"{order}II", file.read(8))
            if kind not in (_MATRIX, _COMPRESSED) or start + 8 + size > end:
                raise InputError(_DAMAGED)
            variable = _Variable(path.absolute(), start, order, kind == _COMPRESSED)
            arrays += _arrays(_Stream(file, variable), variable, "")
            start += 8 + size
    return arrays


class _Variable(NamedTuple):
    path: Path
    start: int
    order: str
    is_compressed: bool


class _Stream:
    """The bytes of one variable, read forwards and inflated if need be."""

    def __init__(self, file: IO[bytes], variable: _Variable) -> None:
        file.seek(variable.start + 8 * variable.is_compressed)
        self.file = file
        self.order = variable.order
        self.inflater = zlib.decompressobj() if variable.is_compressed else None
        self.position = 0

    def read(self, count: int) -> bytearray:
        data = bytearray()
        while len(data) < count:
            if not (piece := self._piece(min(count - len(data), _CHUNK))):
                raise InputError(_DAMAGED)
            data += piece
        self.position += count
        return data

    def go_to(self, position: int) -> None:
        if position < self.position:
            raise InputError(_DAMAGED)
        if self.inflater is None:
            self.file.seek(position - self.position, 1)
            self.position = position
        while self.position < position:
            self.read(min(position - self.position, _CHUNK))

    def finish(self) -> None:
        """zlib tests its checksum only at the end."""
        while self._piece(_CHUNK):
            pass

    def tag(self) -> tuple[int, int, int]:
        """The next element's type and size, and where it ends. Up to four bytes share their tag's word."""
        (kind,) = struct.unpack(f"{self.order}I", self.read(4))
        if kind >> 16:
            return kind & 0xFFFF, kind >> 16, self.position + 4
        (size,) = struct.unpack(f"{self.order}I", self.read(4))
        return kind, size, self.position + size + -size % 8

    def element(self, dtype: str) -> np.ndarray:
        """A short one: flags, lengths or names."""
        _, size, end = self.tag()
        if size > _CHUNK:
            raise InputError(_DAMAGED)
        values = np.frombuffer(self.read(size), self.order + dtype)
        self.go_to(end)
        return values

    def _piece(self, most: int) -> bytes:
        if self.inflater is None:
            return self.file.read(most)
        while not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(2**16)
            if piece := self.inflater.decompress(packed, most):
                return piece
            if not packed:
                raise InputError(_DAMAGED)
        return b""


def _arrays(stream: _Stream, variable: _Variable, field: str) -> Iterator[Stored]:
    """The arrays in the matrix element that comes next. A struct's `field` has no name of its own."""
    kind, size, end = stream.tag()
    if kind != _MATRIX:
        raise InputError(_DAMAGED)
    flags = int(stream.element("u4")[0]) if size else 0
    if flags & 0xFF in (_STRUCT, *_CLASSES):
        shape = stream.element("u4").tolist()
        name = field + stream.element("u1").tobytes().decode("latin-1")
        if flags & 0xFF != _STRUCT:
            yield from [_numbers(stream, variable, name, shape, flags)] if name else []
        elif math.prod(shape) == 1:
            (length,) = stream.element("u4")
            for key in stream.element("u1").view(f"S{length}"):
                key = key.partition(b"\0")[0].decode("latin-1")
                yield from _arrays(stream, variable, f"{name}/{key}")
    if field:
        stream.go_to(end)


def _numbers(stream: _Stream, variable: _Variable, name: str, shape: list[int], flags: int) -> Stored:
    """MATLAB may store numbers in a narrower type than their class."""
    kind, size, _ = stream.tag()
    offset = stream.position
    if kind not in _TYPES or size != math.prod(shape) * np.dtype(_TYPES[kind]).itemsize:
        raise InputError(_DAMAGED)
    stored_type = variable.order + _TYPES[kind]

    def load() -> np.ndarray:
        with variable.path.open("rb") as file:
            again = _Stream(file, variable)
            again.go_to(offset)
            values = np.frombuffer(again.read(size), stored_type)
            again.finish()
        return values

    if variable.is_compressed:
        array = Stored.whole(name, shape[::-1], stored_type, load)
    else:
        array = Stored.raw(name, variable.path, variable.start + offset, shape[::-1], stored_type)
    array.dtype = np.dtype(_CLASSES[flags & 0xFF])
    if flags & _COMPLEX_FLAG:
        array.name = f"{name} (complex)"
        array.dtype = np.dtype(complex)
    return array.reversed()
