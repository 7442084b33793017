"""A segmentation in the formats of other programs."""

from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from warpmix.io.export import class_tables
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.envi import write_envi
from warpmix.io.export.files import gdal_metadata, write_raster
from warpmix.mixture.describe.editing import class_names
from warpmix.palette import NO_DATA, class_colours

_GDAL_NODATA = 42113
_PALETTE_SIZE = 256


def export_segmentation(segmentation: xr.Dataset, folder: str | Path) -> None:
    """Write the maps, and as far as `segmentation` has them the classes' areas, spectra and bands."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    names = class_names(segmentation)
    _write_labels(segmentation["labels"].values, names, segmentation, folder / "labels")
    posterior = np.moveaxis(segmentation["posterior"].values, -1, 0).astype(np.float32)
    write_raster(folder / "posterior.tif", posterior, segmentation, extratags=[gdal_metadata(names)])
    write_table(class_tables.class_areas(segmentation), folder / "class_areas.csv")
    if "mean_spectrum" in segmentation:
        spectra = class_tables.class_spectra(segmentation, "mean_spectrum", "spread")
        write_table(spectra, folder / "class_spectra.csv")
    if "preprocessed_spectrum" in segmentation:
        export_class_spectra(segmentation, folder)
    if "labels_by_k" in segmentation:
        (folder / "by_k").mkdir(exist_ok=True)
        for labels in segmentation["labels_by_k"].compute():
            k = int(labels["n_classes"])
            numbered = [f"class {number}" for number in range(1, k + 1)]
            _write_labels(labels.values, numbered, segmentation, folder / "by_k" / f"labels_K{k:02}")
    if "pixels_by_k" in segmentation:
        for name, table in class_tables.tables_by_k(segmentation).items():
            write_table(table, folder / "by_k" / f"{name}.csv")


def export_class_spectra(result: xr.Dataset, folder: Path) -> None:
    """The classes' preprocessed spectra, their differences and their distinctive bands."""
    spectra = class_tables.class_spectra(result, "preprocessed_spectrum", "preprocessed_spread")
    write_table(spectra, folder / "class_spectra_preprocessed.csv")
    write_table(class_tables.class_differences(result), folder / "class_differences.csv")
    write_table(class_tables.class_bands(result), folder / "class_bands.csv")


def _write_labels(labels: np.ndarray, names: list[str], grid: xr.Dataset, stem: Path) -> None:
    is_small = len(names) < _PALETTE_SIZE
    labels = labels.astype("u1" if is_small else "<u2")
    colours = np.array(
        [list(bytes.fromhex(code[1:])) for code in (NO_DATA, *class_colours(len(names)))], "u1"
    )
    legend = {f"CLASS_{number}": name for number, name in enumerate(names, 1)}

    titles = [name.capitalize() if name == f"class {k}" else name for k, name in enumerate(names, 1)]
    entries = {
        "file type": "ENVI Classification",
        "classes": len(colours),
        "class names": ["Unclassified", *titles],
        "class lookup": colours.ravel().tolist(),
    }
    write_envi(stem, labels[None], grid, entries)

    tags = [(_GDAL_NODATA, "s", 0, "0", True), gdal_metadata(**legend)]
    colormap = np.zeros((3, _PALETTE_SIZE**labels.itemsize), "u2")
    colormap[:, : len(colours)] = colours.T.astype("u2") * 257
    write_raster(
        stem.with_suffix(".tif"), labels, grid, photometric="palette", colormap=colormap, extratags=tags
    )

    text = PngInfo()
    for key, name in legend.items():
        text.add_text(key, name)
    if is_small:
        picture = Image.fromarray(labels)
        picture.putpalette(colours.tobytes())
        picture.save(stem.with_suffix(".png"), transparency=0, pnginfo=text)
    else:
        picture = Image.fromarray(np.dstack([colours[labels], np.uint8(255) * (labels > 0)]))
        picture.save(stem.with_suffix(".png"), pnginfo=text)
