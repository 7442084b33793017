"""HDF5, with the conventions of NeXus and HyperSpy. Nothing outside the file itself is read."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import CF_PACKING, Axis, Stored
from warpmix.io.units import split_units

_MOST_LINKS = 8
_KEPT_ATTRS = ("units", "MATLAB_class", *CF_PACKING)
_NO_DATA = r"(?i)data.?ignore.?value|no.?data(.?value)?"


def read_hdf5(path: Path) -> list[Stored]:
    file = h5py.File(path, "r", locking=False)  # Closed when the last of its arrays is dropped.
    arrays: dict[Any, Stored] = {}
    in_attributes: dict[str, Stored] = {}
    outside = []
    default = _default_group(file)
    for group, members, elsewhere in _groups(file):
        outside += elsewhere
        for name, dataset in members.items():
            array = _stored(group, name, members)
            array.rank += array.rank and group == default
            key = array.name if dataset.ndim == 1 else dataset.id  # NeXus gives its signal several names.
            arrays[key] = max(arrays.get(key, array), array, key=_how_well_described)
            if dataset.ndim > 2:
                in_attributes |= _attribute_vectors(group, dataset)
    if outside and all(len(array.shape) < 3 for array in arrays.values()):
        raise _lies_outside(outside)
    return list((in_attributes | arrays).values())


def refuse_other_files(path: Path) -> None:
    """For readers that would follow a link out of the file."""
    with h5py.File(path, "r", locking=False) as file:
        if outside := [name for _, _, elsewhere in _groups(file) for name in elsewhere]:
            raise _lies_outside(outside)


def _default_group(file: h5py.File) -> Any:
    """Where NeXus's chain of `default` attributes ends. It starts at the root, or at the only entry."""
    entries = [_follow(file, name) for name in file]
    group = entries[0] if len(entries) == 1 and "default" not in file.attrs else file["/"]
    for _ in range(_MOST_LINKS):
        if isinstance(inner := _follow(group, str(_attr(group, "default"))), h5py.Group):
            group = inner
    return group


def _how_well_described(array: Stored) -> tuple[int, int]:
    return array.rank, sum(axis.values is not None for axis in array.axes)


def _lies_outside(files: list[str]) -> InputError:
    names = guards.listed(sorted(set(files)))
    return InputError(f"its data lies in other files ({names}), and links are not followed; give that file")


def _groups(file: h5py.File) -> Iterator[tuple[h5py.Group, dict[str, h5py.Dataset], list[str]]]:
    """Each group once, with its own arrays and the other files that it points to."""
    pending = [file["/"]]
    seen = {file["/"].id}
    while pending:
        group = pending.pop(0)
        members = {}
        elsewhere = []
        for name in group:
            item = _follow(group, name)
            if isinstance(item, str):
                elsewhere.append(item)
            elif isinstance(item, h5py.Group) and item.id not in seen and not name.startswith("#"):
                seen.add(item.id)
                pending.append(item)
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                elsewhere += (files := _other_files(item))
                if not files:
                    members[name] = item
        yield group, members, elsewhere


def _other_files(dataset: h5py.Dataset) -> list[str]:
    sources = [source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
    return [name for name in sources if name != "."] + [name for name, _, _ in dataset.external or ()]


def _follow(item: Any, path: str, depth: int = 0) -> Any:
    """The object at `path`; the other file's name if a link leads out; None if it leads nowhere."""
    item = item["/"] if path.startswith("/") else item
    for name in filter(None, path.split("/")):
        link = item.get(name, getlink=True) if isinstance(item, h5py.Group) and depth < _MOST_LINKS else None
        if link is None or isinstance(link, h5py.ExternalLink):
            return link and link.filename
        item = _follow(item, link.path, depth + 1) if isinstance(link, h5py.SoftLink) else item[name]
    return item


def _stored(group: h5py.Group, name: str, members: dict[str, h5py.Dataset]) -> Stored:
    dataset = members[name]
    if dataset.compression == "unknown":
        import hdf5plugin  # noqa: F401  Importing it gives HDF5 the filters Bitshuffle, LZ4, Blosc and others.
    attrs = {key: _attr(dataset, key) for key in _KEPT_ATTRS if key in dataset.attrs}
    markers = [_attr(dataset, key) for key in dataset.attrs if re.fullmatch(_NO_DATA, key)]
    attrs = {"missing_value": [value for value in markers if isinstance(value, int | float)]} | attrs
    if not dataset.ndim:
        return Stored.whole(f"{group.name}/{name}".lstrip("/"), (1,), dataset.dtype, lambda: dataset[()])
    is_hyperspy = name == "data" and isinstance(_follow(group, "axis-0"), h5py.Group)
    is_nexus = _attr(group, "signal") == name or str(_attr(dataset, "signal")) == "1"
    axes = []
    if is_hyperspy:
        axes = _hyperspy_axes(group, dataset)
        attrs["units"] = split_units(_attr(_follow(group, "metadata/Signal"), "quantity") or "")[1]
    elif dataset.ndim > 1:
        axes = _named_axes(group, dataset, members, is_nexus)
    chunks = dataset.chunks or (1,) * (dataset.ndim - 1) + dataset.shape[-1:]
    path = f"{group.name}/{name}".lstrip("/")
    return Stored.sliced(
        path, dataset, axes=axes, attrs=attrs, chunks=chunks, rank=int(is_hyperspy or is_nexus)
    )


def _attribute_vectors(group: h5py.Group, dataset: h5py.Dataset) -> dict[str, Stored]:
    """Scripts often keep the wavelengths in an attribute of the cube or of its group."""
    vectors = {}
    for holder in (group, dataset):
        for key in holder.attrs:
            header = holder.attrs.get_id(key)
            if header.dtype.kind in "iuf" and header.shape in [
                (n,) for n in dataset.shape if n > dataset.ndim
            ]:
                name = f"{group.name}/{key}".lstrip("/")
                vectors[name] = Stored.sliced(name, holder.attrs[key])
    return vectors


def _hyperspy_axes(group: h5py.Group, dataset: h5py.Dataset) -> list[Axis]:
    """The spectral axis is the odd one out: the signal of a map of spectra, or the index of a stack."""
    entries = [_follow(group, f"axis-{index}") for index in range(dataset.ndim)]
    navigates = [bool(_attr(entry, "navigate")) for entry in entries]
    axes = []
    for entry, navigate, length in zip(entries, navigates, dataset.shape, strict=True):
        guards.PIXELS.check(length)
        if isinstance(listed := _follow(entry, "axis"), h5py.Dataset):
            values = _vector(listed, length)
        elif (scale := _attr(entry, "scale")) is not None:
            values = (_attr(entry, "offset") or 0) + scale * np.arange(length)
        else:
            values = _attr(entry, "axis")
        is_alone = navigates.count(navigate) == 1
        axes.append(Axis(str(_attr(entry, "name") or ""), values, str(_attr(entry, "units") or ""), is_alone))
    return axes


def _named_axes(
    group: h5py.Group, dataset: h5py.Dataset, members: dict[str, h5py.Dataset], is_signal: bool
) -> list[Axis]:
    """From NeXus's `axes`, its older `axis` numbers, or HDF5's dimension scales and labels."""
    declared = _attr(dataset, "axes") or (_attr(group, "axes") if is_signal else None) or []
    names = re.split(r"[:,]\s*", declared.strip("[]")) if isinstance(declared, str) else list(declared)
    scales = [dim[0] if len(dim) else None for dim in dataset.dims]
    if len(names) != dataset.ndim:
        names = [dim.label or (dim[0].name.rpartition("/")[2] if len(dim) else "") for dim in dataset.dims]
        for name, member in members.items():
            for index, length in enumerate(dataset.shape):
                is_numbered = member.shape == (length,) and str(_attr(member, "axis")) == str(index + 1)
                if is_numbered and (not names[index] or _attr(member, "primary")):
                    names[index] = name
            indices = _attr(group, f"{name}_indices")
            if is_signal and member.ndim == 1 and indices in range(dataset.ndim) and not names[indices]:
                names[indices] = name
    spectral = dataset.ndim - 1 if _attr(dataset, "interpretation") == "spectrum" else None
    axes = []
    for index, (name, scale, length) in enumerate(zip(names, scales, dataset.shape, strict=True)):
        vector = members.get(name, scale)
        axes.append(Axis(name, _vector(vector, length), str(_attr(vector, "units") or ""), index == spectral))
    return axes


def _vector(dataset: h5py.Dataset | None, length: int) -> np.ndarray | None:
    """An axis's values; NeXus may give the edges of bins."""
    if dataset is None or dataset.shape not in ((length,), (length + 1,)):
        return None
    if _other_files(dataset):
        return None
    guards.PIXELS.check(length)
    if dataset.dtype.kind not in "iuf" or "not a netCDF variable" in str(_attr(dataset, "NAME")):
        return None
    attrs = {key: _attr(dataset, key) for key in CF_PACKING if key in dataset.attrs}
    values = Stored.sliced("", dataset, attrs=attrs).decoded([0], float)
    return values if len(values) == length else (values[1:] + values[:-1]) / 2


def _attr(item: Any, key: str) -> Any:
    """An attribute as plain Python, whichever way its writer wrapped it."""
    value = item.attrs.get(key) if isinstance(item, h5py.HLObject) else None
    if value is None or isinstance(value, h5py.Empty):
        return None
    items = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in np.ravel(value).tolist()]
    return items[0] if len(items) == 1 else items
