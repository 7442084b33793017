"""Particles: the connected regions of each class, measured in physical units."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import ndimage

from warpmix.errors import InputError
from warpmix.mixture.describe.editing import class_names
from warpmix.mixture.describe.variables import PixelSize, georeferencing, pixel_size, variable
from warpmix.settings.study import Particles

# Calipers are turned in steps of 2°, which leaves a length at most 0.02% short.
N_ANGLES = 90
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


def measure_particles(segmentation: xr.Dataset, settings: Particles) -> xr.Dataset:
    """A row along `particle` for each region, by class and then by falling area; and each class's `count`.

    Pixels that touch at a corner are connected, so that a thin diagonal fibre is one particle.
    """
    if "labels" not in segmentation:
        raise InputError("particles are regions of a map; give a result of `segment` or `apply_model`")
    labels = segmentation["labels"].values
    regions = np.zeros(labels.shape, np.int32)
    owners = [0]
    for number in np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1:
        found, count = ndimage.label(labels == number, EIGHT_NEIGHBOURS)
        regions += np.where(found > 0, found + len(owners) - 1, 0)
        owners += [int(number)] * count
    classes = np.array(owners)
    pixels = np.bincount(regions.ravel(), minlength=len(classes))
    order = np.lexsort((-pixels, classes))
    order = order[(classes[order] > 0) & (pixels[order] >= settings.least_pixels)]
    numbers = np.zeros(len(classes), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    regions = numbers[regions]
    classes = classes[order]
    pixels = pixels[order]

    def centres(positions: np.ndarray) -> np.ndarray:
        weights = np.broadcast_to(positions, labels.shape).ravel()
        return np.bincount(regions.ravel(), weights, len(order) + 1)[1:] / pixels

    pixel = pixel_size(segmentation)
    length, width = _feret_diameters(regions, pixel)
    frame = np.concatenate([regions[[0, -1]].ravel(), regions[:, [0, -1]].ravel()])
    y = segmentation["y"]
    x = segmentation["x"]
    area = pixels * pixel.area
    n_classes = segmentation.sizes["class"]
    by_class = np.split(np.arange(len(order)), np.searchsorted(classes, np.arange(2, n_classes + 1)))

    def summary(function: Callable, values: np.ndarray) -> np.ndarray:
        return np.array([function(values[rows]) if rows.size else np.nan for rows in by_class])

    measures = {
        "particle_class": variable("particle", classes, "Class"),
        "pixels": variable("particle", pixels, "Number of pixels"),
        "area": variable("particle", area, "Area", pixel.area_units),
        "length": variable("particle", length, "Largest Feret diameter", pixel.units),
        "width": variable("particle", width, "Smallest Feret diameter", pixel.units),
        "diameter": variable(
            "particle", 2 * np.sqrt(area / np.pi), "Diameter of a disc of equal area", pixel.units
        ),
        "centre_x": variable("particle", centres(x.values), "Centroid", x.attrs.get("units") or "px"),
        "centre_y": variable(
            "particle", centres(y.values[:, None]), "Centroid", y.attrs.get("units") or "px"
        ),
        "on_edge": variable("particle", np.isin(numbers[order], frame), "Touches the edge of the map"),
        "count": variable("class", np.bincount(classes, minlength=n_classes + 1)[1:], "Number of particles"),
        "total_area": variable("class", np.nan_to_num(summary(np.sum, area)), "Area", pixel.area_units),
        "median_area": variable("class", summary(np.median, area), "Median area", pixel.area_units),
        "median_length": variable("class", summary(np.median, length), "Median length", pixel.units),
        "largest_length": variable("class", summary(np.max, length), "Largest length", pixel.units),
        "particle_map": variable("y x", regions, "Particle; 0 where there is none"),
    }
    coords = {
        "particle": numbers[order],
        "class": np.arange(1, n_classes + 1),
        "class_name": ("class", np.array(class_names(segmentation), object)),
        "y": y.variable,
        "x": x.variable,
    }
    attrs = {"title": "Particles", "least_pixels": settings.least_pixels}
    return xr.Dataset(measures, coords, attrs | georeferencing(segmentation))


def _feret_diameters(regions: np.ndarray, pixel: PixelSize) -> tuple[np.ndarray, np.ndarray]:
    """The largest and the smallest distance between calipers about each region, its pixels as rectangles."""
    padded = np.pad(regions, 1)
    ends_row = (regions != padded[1:-1, :-2]) | (regions != padded[1:-1, 2:])
    ends_column = (regions != padded[:-2, 1:-1]) | (regions != padded[2:, 1:-1])
    rows, columns = np.nonzero(ends_row & ends_column & (regions > 0))  # Only these can be on the hull.
    order = np.argsort(regions[rows, columns], kind="stable")
    starts = np.flatnonzero(np.diff(regions[rows, columns][order], prepend=0))
    y = rows[order] * pixel.height
    x = columns[order] * pixel.width
    largest = np.zeros(len(starts))
    smallest = np.full(len(starts), np.inf)
    for angle in np.arange(N_ANGLES) * np.pi / N_ANGLES:
        along = x * np.cos(angle) + y * np.sin(angle)
        one_pixel = pixel.width * abs(np.cos(angle)) + pixel.height * np.sin(angle)
        extent = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts) + one_pixel
        np.maximum(largest, extent, out=largest)
        np.minimum(smallest, extent, out=smallest)
    return largest, smallest
