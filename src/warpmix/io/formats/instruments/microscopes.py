"""The maps of microscopes, through RosettaSciIO (the extra `microscopy`, under the GPL)."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.formats.numpy_files import read_npz
from warpmix.io.sources import MICROSCOPES
from warpmix.io.units import split_units

_OPTIONS: dict[str, dict[str, Any]] = {"bruker": {"index": "all"}}  # By default it gives only the first map.


def read_microscope(path: Path) -> list[Stored]:
    """Where the plugin can wait with the values, their size is checked before they are read."""
    guards.require("rsciio", "microscopy")
    import_module("rsciio").set_log_level("ERROR")
    plugin = MICROSCOPES[path.suffix.lower()]
    if plugin == "emd":
        from warpmix.io.formats.hdf5 import refuse_other_files

        refuse_other_files(path)
    try:
        read = partial(import_module(f"rsciio.{plugin}").file_reader, str(path), **_OPTIONS.get(plugin, {}))
        try:
            signals = _read_panta_rhei(path, read) if plugin == "pantarhei" else read(lazy=True)
        except NotImplementedError:
            guards.VALUES_AT_ONCE.check(path.stat().st_size // 4)
            signals = read(lazy=False)
    except ImportError as error:
        raise InputError(f"RosettaSciIO needs another library for it ({error}); install that") from None
    titles = [str(signal["metadata"].get("General", {}).get("title") or "map") for signal in signals]
    names = [title if titles.count(title) == 1 else f"{title} {n}" for n, title in enumerate(titles, 1)]
    return [_stored(name, signal) for name, signal in zip(names, signals, strict=True)]


def _read_panta_rhei(path: Path, read: Callable[..., list[Any]]) -> list[Any]:
    """It is an `.npz`, which the plugin would map as if it were never compressed.

    Older files pickle their metadata. The plugin then takes the first axis for an index, whatever it is.
    """
    guards.VALUES_AT_ONCE.check(sum(math.prod(array.shape) for array in read_npz(path)))
    return [signal if signal["original_metadata"] else signal | {"axes": []} for signal in read(lazy=False)]


def _stored(name: str, signal: dict[str, Any]) -> Stored:
    """The spectral axis is the odd one out: the signal of a map of spectra, or the index of a stack."""
    data = signal["data"]
    entries = signal["axes"]  # In the array's order. `index_in_array` may be missing, or -1.
    if len(entries) != data.ndim:
        entries = [{}] * data.ndim
    navigates = [bool(entry.get("navigate")) for entry in entries]
    if navigates == [True, False]:  # A line scan.
        data = data[None]
        entries = [{}, *entries]
        navigates = [True, *navigates]
    axes = [
        _axis(entry, length, navigates.count(navigate) == 1)
        for entry, length, navigate in zip(entries, data.shape, navigates, strict=True)
    ]
    attrs = {"units": split_units(str(signal["metadata"].get("Signal", {}).get("quantity") or ""))[1]}
    if getattr(data, "npartitions", 1) > 1:
        return Stored.sliced(name, data, axes=axes, attrs=attrs, chunks=data.chunksize)
    return Stored.whole(name, data.shape, data.dtype, lambda: np.asarray(data), axes=axes, attrs=attrs)


def _axis(entry: dict[str, Any], length: int, is_spectral: bool) -> Axis:
    guards.PIXELS.check(length)
    values = entry.get("axis")
    if values is None and entry.get("scale") is not None:
        values = (entry.get("offset") or 0) + entry["scale"] * np.arange(length)
    units = str(entry.get("units") or "")
    if is_spectral and units == "mm" and values is not None:  # Digital Surf gives all lengths so.
        return Axis(str(entry.get("name") or ""), 1e6 * np.asarray(values), "nm", spectral=True)
    return Axis(str(entry.get("name") or ""), values, units, is_spectral)
