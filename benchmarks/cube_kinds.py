"""Cubes with known classes, one of each kind that the default segmentation is meant for.

Each function takes a random generator and gives a cube (y, x, band) and its labels, 0 where there is none.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import softmax

import warpmix
from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.simulation import varnish

Random = np.random.Generator
Scene = tuple[np.ndarray, np.ndarray]
SIDE = 64
KINDS: dict[str, Callable[[Random], Scene]] = {}


def kind(make: Callable[[Random], Scene]) -> Callable[[Random], Scene]:
    KINDS[make.__name__.replace("_", " ")] = make
    return make


def fields(rng: Random, n: int, width: float) -> np.ndarray:
    """Smooth random maps (y, x, n) of unit variance."""
    values = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE, n)), (width, width, 0))
    return (values - values.mean((0, 1))) / values.std((0, 1))


def patches(rng: Random, n: int, width: float = 5) -> np.ndarray:
    return 1 + fields(rng, n, width).argmax(2)


def spectra(rng: Random, n: int, bands: int = 100, width: float = 0.025) -> np.ndarray:
    """Five Lorentzian peaks each, for the labels 0 to `n`."""
    offsets = np.linspace(0, 1, bands) - rng.random((n + 1, 5, 1))
    return (rng.uniform(0.3, 1, (n + 1, 5, 1)) / (1 + (offsets / width) ** 2)).sum(1)


def noisy(rng: Random, cube: np.ndarray, level: float = 0.03) -> np.ndarray:
    return cube + rng.normal(0, level, cube.shape)


def painted(rng: Random, table: np.ndarray, classes: np.ndarray) -> Scene:
    """Patches whose every pixel is a row of `table` from the patch's class."""
    names = np.unique(classes)
    labels = patches(rng, len(names), width=7)
    cube = np.empty((SIDE, SIDE, table.shape[1]))
    for label, name in enumerate(names, 1):
        cube[labels == label] = rng.choice(table[classes == name], np.sum(labels == label))
    return noisy(rng, cube, 0.02 * table.std(0).mean()), labels


@cache
def pines() -> Scene:
    cube = warpmix.read_cube("example:indian_pines").values
    return cube, read_map("example:indian_pines", cube.shape[:2])


@kind
def indian_pines(rng: Random) -> Scene:
    return pines()


@kind
def part_of_indian_pines(rng: Random) -> Scene:
    top, left = rng.integers(145 - SIDE, size=2)
    cube, labels = (array[top : top + SIDE, left : left + SIDE] for array in pines())
    return cube, labels


@kind
def painted_with_crops(rng: Random) -> Scene:
    cube, labels = pines()
    chosen = np.isin(labels, rng.choice([2, 5, 6, 8, 10, 11, 13, 14, 15], 5, replace=False))
    return painted(rng, cube[chosen], labels[chosen])


@kind
def painted_with_digits(rng: Random) -> Scene:
    from sklearn.datasets import load_digits

    table, digits = load_digits(return_X_y=True)
    chosen = np.isin(digits, rng.choice(10, 6, replace=False))
    return painted(rng, table[chosen], digits[chosen])


@kind
def mixed_ground_under_relief(rng: Random) -> Scene:
    """Crops, grass, woods and steel blend at their borders, and are lit as hills are."""
    cube, labels = pines()
    pure = np.array([cube[labels == label].mean(0) - 1000 for label in (11, 8, 14, 16)])
    abundances = softmax(4 * (fields(rng, 4, 4) + 0.3 * fields(rng, 4, 1)), axis=2)
    return noisy(rng, abundances @ pure * np.exp(0.2 * fields(rng, 1, 2)), 30), 1 + abundances.argmax(2)


@kind
def varnish_at_one_scan(rng: Random) -> Scene:
    sample = varnish(1, seed=int(rng.integers(100)))
    return sample["cube"].values, sample["labels"].values


@kind
def faint_regions(rng: Random) -> Scene:
    labels = patches(rng, 5)
    return noisy(rng, 20 + spectra(rng, 5)[labels], 1.3), labels


@kind
def thin_layer_and_pores(rng: Random) -> Scene:
    depth = np.arange(SIDE)[:, None] + 3 * fields(rng, 1, 8)[..., 0]
    labels = 1 + np.digitize(depth, [36, 39, 46])
    labels[(labels == 1) & (fields(rng, 1, 1.5)[..., 0] > 1.1)] = 5
    return noisy(rng, 20 + spectra(rng, 5)[labels], 0.8), labels


@kind
def sparse_counts(rng: Random) -> Scene:
    labels = patches(rng, 4)
    lines = spectra(rng, 4, bands=600, width=0.002)
    return rng.poisson(30 * (lines / lines.sum(1, keepdims=True))[labels]), labels


@kind
def element_maps(rng: Random) -> Scene:
    """Eight elements in grains, of which one mineral makes most and two are rare."""
    labels = 1 + (fields(rng, 6, 2) + np.array([1.5, 0, 0, 0, -1.2, -1.2])).argmax(2)
    yields = rng.gamma(0.7, 40, (7, 8))
    return rng.poisson(ndimage.gaussian_filter(yields[labels], (0.5, 0.5, 0))), labels


@kind
def particles_of_one_pixel(rng: Random) -> Scene:
    labels = np.ones((SIDE, SIDE), int)
    labels.flat[rng.choice(labels.size, 12, replace=False)] = 2 + np.arange(12) % 3
    return noisy(rng, spectra(rng, 4)[labels]), labels


@kind
def uneven_light(rng: Random) -> Scene:
    labels = patches(rng, 2)
    return noisy(rng, spectra(rng, 2)[labels] * np.exp(0.2 * fields(rng, 1, 25))), labels


@kind
def rough_thickness(rng: Random) -> Scene:
    """Of four materials that share most of their spectrum."""
    labels = patches(rng, 4)
    shapes = spectra(rng, 4)
    return noisy(rng, (shapes[0] + 0.25 * shapes[labels]) * np.exp(0.25 * fields(rng, 1, 2)), 0.01), labels


@kind
def drifting_baseline(rng: Random) -> Scene:
    labels = patches(rng, 3)
    baseline = (0.5 + 0.15 * fields(rng, 1, 20)) * np.linspace(0, 1, 100) ** 2
    return noisy(rng, spectra(rng, 3)[labels] + baseline), labels


@kind
def steps_in_brightness(rng: Random) -> Scene:
    labels = patches(rng, 3)
    return noisy(rng, spectra(rng, 0)[0] * labels[..., None]), labels


@kind
def marbling_under_a_rim(rng: Random) -> Scene:
    """Fine, blurred grains of a second material, and a smooth change from the centre outwards."""
    share = softmax(3 * fields(rng, 1, 1.2) * [1, -1], axis=2)
    shapes = spectra(rng, 2, bands=20, width=0.15)
    rim = np.sum((np.indices((SIDE, SIDE)) / SIDE - 0.5) ** 2, axis=0)[..., None]
    return noisy(rng, share @ shapes[1:] + 0.3 * rim * shapes[0], 0.01), 1 + share.argmax(2)


@kind
def pure_noise(rng: Random) -> Scene:
    return rng.normal(size=(SIDE, SIDE, 60)), np.ones((SIDE, SIDE), int)
