"""ENVI spectral libraries: an image of one band, with a spectrum on each line."""

from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.companions import envi_pair
from warpmix.io.formats import envi
from warpmix.io.formats.file_array import Axis, Stored


def read_envi_library(path: Path) -> tuple[list[str], Axis, np.ndarray]:
    """The names, the spectral axis and the spectra (spectrum, band)."""
    header_path, data_path = envi_pair(path)
    header = envi.read_header(header_path)
    if envi.integer(header, "bands", least=1) != 1:
        raise InputError("this is an ENVI image, not a spectral library; give a .sli file or a CSV")
    shape = [envi.integer(header, key, least=1) for key in ("lines", "samples")]
    guards.VALUES_AT_ONCE.check(shape[0] * shape[1])
    offset = envi.integer({"header offset": "0"} | header, "header offset", least=0)
    values = Stored.raw("", data_path, offset, shape, envi.data_type(header)).read().astype(float)
    values[np.isin(values, envi.numbers(header, "data ignore value"))] = np.nan
    if "bbl" in header:
        values[:, envi.numbers(header, "bbl", shape[1]) == 0] = np.nan
    names = [name.strip() for name in header.get("spectra names", "," * (shape[0] - 1)).split(",")]
    if len(names) != shape[0]:
        raise InputError(f"the header has {len(names)} `spectra names` for {shape[0]} spectra; correct it")
    title = header.get("z plot titles", "").partition(",")[0]
    return names, envi.band_axis(header, title, shape[1]), values
