"""The tables of a segmentation: each class's area, spectra and distinctive bands."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from warpmix.mixture.describe.editing import class_names
from warpmix.mixture.preprocess.chain import settings_from
from warpmix.palette import class_colours


def heading(name: str, data: xr.DataArray) -> str:
    """A column's heading, with the units of `data`."""
    return f"{name} ({units})" if (units := data.attrs.get("units")) else name


def spectra_table(band: xr.DataArray, *columns: tuple[Iterable[str], xr.DataArray]) -> pd.DataFrame:
    """The spectral axis, then for each pair of names and spectra (spectrum, band) a column for each."""
    headings = [heading(band.attrs.get("long_name", "band"), band)]
    headings += [heading(name, spectra) for names, spectra in columns for name in names]
    return pd.DataFrame(np.vstack([band.values, *(spectra for _, spectra in columns)]).T, columns=headings)


def class_areas(segmentation: xr.Dataset) -> pd.DataFrame:
    n_classes = segmentation.sizes["class"]
    pixels = np.bincount(segmentation["labels"].values.ravel(), minlength=n_classes + 1)[1:]
    columns = {
        "class": np.arange(1, n_classes + 1),
        "pixels": pixels,
        "fraction": pixels / max(1, pixels.sum()),
    }
    if "area" in segmentation:
        columns[heading("area", segmentation["area"])] = segmentation["area"].values
    return pd.DataFrame(columns | {"colour": class_colours(n_classes), "name": class_names(segmentation)})


def class_spectra(result: xr.Dataset, mean: str, spread: str) -> pd.DataFrame:
    """Each class's mean, then each one's standard deviation, from the variables of these names."""
    names = class_names(result)
    return spectra_table(
        result[result[mean].dims[-1]],
        ([f"{name} mean" for name in names], result[mean]),
        ([f"{name} sd" for name in names], result[spread]),
    )


def class_differences(result: xr.Dataset) -> pd.DataFrame:
    """Each class's preprocessed spectrum less the mean of all the classes' spectra."""
    spectra = result["preprocessed_spectrum"]
    differences = spectra.copy(data=spectra.values - spectra.mean("class").values)
    return spectra_table(result["preprocessed_band"], (class_names(result), differences))


def class_bands(result: xr.Dataset) -> pd.DataFrame:
    table = _bands(result["distinctive_bands"], result["distinctive_contrast"])
    table.insert(1, "name", np.array(class_names(result))[table["class"] - 1])
    return table


def tables_by_k(segmentation: xr.Dataset) -> dict[str, pd.DataFrame]:
    """The areas, mean spectra and bands of the maps of every number of classes, by file name."""
    counts = segmentation["n_classes"].values
    level, index = np.nonzero(segmentation["class_by_k"].values <= counts[:, None])
    pixels = segmentation["pixels_by_k"].values
    area = segmentation["area_by_k"]
    areas = {
        "n_classes": counts[level],
        "class": index + 1,
        "pixels": pixels[level, index],
        "fraction": pixels[level, index] / np.maximum(pixels.sum(axis=1), 1)[level],
        heading("area", area): area.values[level, index],
        "colour": np.array(class_colours(pixels.shape[1]))[index],
    }
    names = [f"K{k} class {number}" for k, number in zip(counts[level], index + 1, strict=True)]

    def spectra(name: str) -> pd.DataFrame:
        stored = segmentation[name]
        rows = xr.DataArray(stored.values[level, index], attrs=stored.attrs)
        return spectra_table(segmentation[stored.dims[-1]], (names, rows))

    tables = {
        "class_areas": pd.DataFrame(areas),
        "class_bands": _bands(
            segmentation["distinctive_bands_by_k"], segmentation["distinctive_contrast_by_k"]
        ),
        "class_spectra": spectra("mean_spectrum_by_k"),
    }
    if has_steps(segmentation):
        tables["class_spectra_preprocessed"] = spectra("preprocessed_spectrum_by_k")
    return tables


def has_steps(segmentation: xr.Dataset) -> bool:
    """Whether the spectra were changed by more than repairs."""
    return bool(settings_from(segmentation).steps)


def _bands(positions: xr.DataArray, contrasts: xr.DataArray) -> pd.DataFrame:
    """A row for each band that a class has or lacks. The arrays are ([n_classes,] class, rank)."""
    where = np.nonzero(np.isfinite(positions.values))
    contrast = contrasts.values[where]
    columns = {"n_classes": positions["n_classes"].values[where[0]]} if positions.ndim == 3 else {}
    columns["class"] = where[-2] + 1
    columns[heading("band", positions)] = positions.values[where]
    return pd.DataFrame(
        columns | {"kind": np.where(contrast > 0, "has", "lacks"), "contrast": contrast.round(3)}
    )
