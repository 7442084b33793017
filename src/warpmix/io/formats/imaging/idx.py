"""MNIST's IDX files: two zero bytes, a type, the number of axes, their lengths, and big-endian values."""

import math
import struct
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.companions import idx_labels
from warpmix.io.formats.file_array import Stored
from warpmix.io.text import open_bytes

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path) -> list[Stored]:
    """The images, and their labels if MNIST's file of them lies beside."""
    images = _array("images", path)
    if not (labels_path := idx_labels(path)):
        return [images]
    with guards.reading(labels_path):
        labels = _array("labels", labels_path)
        if labels.shape != images.shape[:1]:
            raise InputError(
                f"its shape is {labels.shape} for {images.shape[0]} images; replace or remove it"
            )
        return [images, labels]


def _array(name: str, path: Path) -> Stored:
    with open_bytes(path) as file:
        zeros, code, ndim = struct.unpack(">HBB", file.read(4))
        if zeros or code not in _TYPES:
            raise InputError("it does not begin as an IDX file does; if it is gzipped, end its name in .gz")
        shape = struct.unpack(f">{ndim}I", file.read(4 * ndim))
        dtype = np.dtype(_TYPES[code])
        guards.VALUES_AT_ONCE.check(math.prod(shape))
        data = file.read(needed := math.prod(shape) * dtype.itemsize)
        file.read(1)  # Reaching the end makes gzip test its checksum.
    if len(data) < needed:
        raise InputError(
            f"the header calls for {needed} bytes of values, but {len(data)} follow; copy it again"
        )
    return Stored.sliced(name, np.frombuffer(data, dtype).reshape(shape))
