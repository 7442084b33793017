"""Unmixing, identification, particles and band images in the formats of other programs."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from warpmix.io.export.class_tables import heading, spectra_table
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.envi import write_envi, write_envi_library
from warpmix.io.export.files import gdal_metadata, write_raster

# A spreadsheet holds no more rows, so a larger map is given as TIFF and ENVI alone.
MOST_ROWS = 2**20 - 1


def export_endmembers(unmixing: xr.Dataset, folder: Path) -> None:
    """`endmembers` as CSV and as an ENVI library. Either can be given back as the endmembers of a cube."""
    names = unmixing["component_name"].values.tolist()
    write_table(spectra_table(unmixing["band"], (names, unmixing["endmembers"])), folder / "endmembers.csv")
    write_envi_library(folder / "endmembers", unmixing["endmembers"], names)


def export_unmixing(unmixing: xr.Dataset, folder: Path) -> None:
    """The endmembers; and the abundances, brightness and residual as TIFF, ENVI and a row for each pixel."""
    export_endmembers(unmixing, folder)
    names = unmixing["component_name"].values.tolist()
    abundances = np.moveaxis(unmixing["abundances"].values, -1, 0)
    _write_maps(folder / "abundances", abundances, names, unmixing)
    for name in ("brightness", "residual"):
        _write_maps(folder / name, unmixing[name].values[None], [name], unmixing)
    layers = [*abundances, unmixing["brightness"].values, unmixing["residual"].values]
    _write_pixels(folder / "abundances.csv", layers, [*names, "brightness", "residual"], unmixing)


def export_band_images(images: xr.Dataset, folder: Path) -> None:
    """One TIFF and one ENVI file with a band for each image, and a row for each pixel."""
    folder.mkdir(parents=True, exist_ok=True)
    names = images["band_image"].values.tolist()
    _write_maps(folder / "band_images", images["band_images"].values, names, images)
    _write_pixels(folder / "band_images.csv", list(images["band_images"].values), names, images)


def export_identification(identification: xr.Dataset, folder: Path) -> None:
    """A row for each of the best matches of each class and component."""
    table = identification[["match", "score", "overlap"]].to_dataframe(["query", "rank"]).reset_index()
    table["accepted"] = table["score"] >= identification.attrs["least_score"]
    columns = ["kind", "number", "name", "rank", "match", "score", "accepted", "overlap"]
    write_table(table[columns].round(4), folder / "matches.csv")


def export_particles(particles: xr.Dataset, folder: Path) -> None:
    """A row for each particle, a summary for each class, and the map of the particles' numbers."""
    write_table(particle_table(particles), folder / "particles.csv")
    write_table(particle_summary(particles), folder / "particle_counts.csv")
    write_raster(folder / "particles.tif", particles["particle_map"].values, particles)


def particle_table(particles: xr.Dataset) -> pd.DataFrame:
    classes = particles["particle_class"].values
    columns = {
        "particle": particles["particle"].values,
        "class": classes,
        "name": particles["class_name"].values[classes - 1],
    }
    for name in ("pixels", "area", "length", "width", "diameter", "centre_x", "centre_y", "on_edge"):
        columns[heading(name.removeprefix("centre_"), particles[name])] = particles[name].values
    return pd.DataFrame(columns)


def particle_summary(particles: xr.Dataset) -> pd.DataFrame:
    columns = {"class": particles["class"].values, "name": particles["class_name"].values}
    for name in ("count", "total_area", "median_area", "median_length", "largest_length"):
        columns[heading(name.replace("_", " "), particles[name])] = particles[name].values
    return pd.DataFrame(columns)


def _write_maps(stem: Path, bands: np.ndarray, names: list[str], grid: xr.Dataset) -> None:
    write_raster(stem.with_suffix(".tif"), bands, grid, extratags=[gdal_metadata(names)])
    write_envi(stem, bands, grid, {"band names": names})


def _write_pixels(path: Path, layers: list[np.ndarray], names: list[str], grid: xr.Dataset) -> None:
    has_data = np.any([np.isfinite(layer) for layer in layers], axis=0)
    if has_data.sum() > MOST_ROWS:
        return
    rows, columns = np.nonzero(has_data)
    values = [grid["x"].values[columns], grid["y"].values[rows], *(layer[has_data] for layer in layers)]
    table = pd.DataFrame(dict(enumerate(values)))
    write_table(table.set_axis([heading("x", grid["x"]), heading("y", grid["y"]), *names], axis=1), path)
