"""A segmentation in the formats of other programs."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from warpmix.io.export.csv_table import write_table
from warpmix.io.export.files import pixel_metres, write_raster
from warpmix.io.formats.envi import DATA_TYPES
from warpmix.io.georeference import envi_entries
from warpmix.palette import NO_DATA, class_colours

_GDAL_NODATA = 42113
_PALETTE_SIZE = 256


def export_segmentation(segmentation: xr.Dataset, folder: str | Path) -> None:
    """Write the maps, and as far as `segmentation` has them the classes' areas and spectra."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _write_labels(segmentation["labels"].values, segmentation.sizes["class"], segmentation, folder / "labels")
    posterior = np.moveaxis(segmentation["posterior"].values, -1, 0).astype(np.float32)
    write_raster(folder / "posterior.tif", posterior, segmentation)
    write_table(_areas(segmentation), folder / "class_areas.csv")
    if "mean_spectrum" in segmentation:
        write_table(_spectra(segmentation), folder / "class_spectra.csv")
    if "labels_by_k" in segmentation:
        (folder / "by_k").mkdir(exist_ok=True)
        for k, labels in zip(
            segmentation["n_classes"].values, segmentation["labels_by_k"].values, strict=True
        ):
            _write_labels(labels, int(k), segmentation, folder / "by_k" / f"labels_K{k:02}")


def _write_labels(labels: np.ndarray, n_classes: int, grid: xr.Dataset, stem: Path) -> None:
    labels = labels.astype("u1" if n_classes < _PALETTE_SIZE else "<u2")
    colours = np.array([list(bytes.fromhex(code[1:])) for code in (NO_DATA, *class_colours(n_classes))], "u1")
    _write_envi(labels, colours, grid, stem)

    tags = [(_GDAL_NODATA, "s", 0, "0", True)]
    colormap = np.zeros((3, _PALETTE_SIZE**labels.itemsize), "u2")
    colormap[:, : len(colours)] = colours.T.astype("u2") * 257
    write_raster(
        stem.with_suffix(".tif"), labels, grid, photometric="palette", colormap=colormap, extratags=tags
    )

    if n_classes < _PALETTE_SIZE:
        picture = Image.fromarray(labels)
        picture.putpalette(colours.tobytes())
        picture.save(stem.with_suffix(".png"), transparency=0)
    else:
        Image.fromarray(np.dstack([colours[labels], np.uint8(255) * (labels > 0)])).save(
            stem.with_suffix(".png")
        )


def _write_envi(labels: np.ndarray, colours: np.ndarray, grid: xr.Dataset, stem: Path) -> None:
    place = envi_entries(grid.attrs)
    pixel = None if place else pixel_metres(grid)
    scalars = {
        "samples": labels.shape[1],
        "lines": labels.shape[0],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Classification",
        "data type": next(code for code, kind in DATA_TYPES.items() if labels.dtype == f"<{kind}"),
        "interleave": "bsq",
        "byte order": 0,
        "classes": len(colours),
    }
    lists = {
        "class names": ", ".join(["Unclassified", *(f"Class {k}" for k in range(1, len(colours)))]),
        "class lookup": ", ".join(map(str, colours.ravel())),
        **place,
        "pixel size": pixel and f"{pixel[0]:.9g}, {pixel[1]:.9g}",
    }
    lines = ["ENVI", *(f"{key} = {value}" for key, value in scalars.items())]
    lines += [f"{key} = {{{value.strip('{}')}}}" for key, value in lists.items() if value]
    stem.with_suffix(".hdr").write_text("\n".join(lines) + "\n", encoding="utf-8")
    stem.with_suffix(".img").write_bytes(labels.tobytes())


def _areas(segmentation: xr.Dataset) -> pd.DataFrame:
    n_classes = segmentation.sizes["class"]
    pixels = np.bincount(segmentation["labels"].values.ravel(), minlength=n_classes + 1)[1:]
    columns = {
        "class": np.arange(1, n_classes + 1),
        "pixels": pixels,
        "fraction": pixels / max(1, pixels.sum()),
    }
    if "area" in segmentation:
        columns[_heading("area", segmentation["area"])] = segmentation["area"].values
    return pd.DataFrame(columns | {"colour": class_colours(n_classes)})


def _spectra(segmentation: xr.Dataset) -> pd.DataFrame:
    band = segmentation["band"]
    columns = {_heading(band.attrs.get("long_name", "band"), band): band.values}
    for name, word in (("mean_spectrum", "mean"), ("spread", "sd")):
        for k, spectrum in enumerate(segmentation[name].values, start=1):
            columns[_heading(f"class {k} {word}", segmentation[name])] = spectrum
    return pd.DataFrame(columns)


def _heading(name: str, data: xr.DataArray) -> str:
    return f"{name} ({units})" if (units := data.attrs.get("units")) else name
