"""Group comparisons: their rate of false findings, their speed beside SciPy's, and large volumes."""

import resource
import sys
from collections.abc import Iterator

from timing import print_table, timed

# isort: split
import numpy as np
import xarray as xr
from scipy import ndimage, stats

import warpmix
from warpmix.lazy import lazy_variable
from warpmix.settings.images import Matching, Simulation
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.morphometry.permutation import Design, permutation_test
from warpmix.warp.simulation import simulate


def error_rows(n_sets: int = 20, n_draws: int = 50) -> Iterator[tuple]:
    """Labels that mean nothing, on templates of simulated images."""
    rng = np.random.default_rng(0)
    designs = {
        "7 against 13": np.arange(20) < 7,
        "Four groups": np.arange(20) % 4,
        "A number": np.arange(20.0),
    }
    errors: dict[str, list] = {name: [] for name in designs}
    camera = warpmix.read_images("example:camera", max_side=32)
    for seed in range(n_sets):
        images = simulate(camera, Simulation(n_images=20), seed)["images"]
        fit = warpmix.TemplateEstimator().fit(images)
        for draw in range(n_draws):
            for name, values in designs.items():
                found = warpmix.compare_groups(
                    fit, rng.permutation(values), images, n_permutations=200, random_state=draw
                )
                errors[name].append(
                    [found[p].min() <= 0.05 for p in ("p", "intensity_p", "size_p", "overall_p")]
                )
    for name, trials in errors.items():
        yield name, *(100 * np.mean(trials, axis=0)).tolist()


def speed_rows() -> Iterator[tuple]:
    def largest_t(first: np.ndarray, second: np.ndarray) -> float:
        return np.abs(stats.ttest_ind(values[first], values[second]).statistic).max()

    def with_scipy() -> None:
        groups = np.arange(len(values)).reshape(2, -1)
        stats.permutation_test(groups, largest_t, n_resamples=2000, alternative="greater", rng=0)

    for count, pixels in ((24, 2**14), (40, 2**16)):
        values = np.random.default_rng(0).random((count, pixels), np.float32)
        design = Design.of(np.arange(count) < count // 2, numeric=False)
        ours = timed(permutation_test, {"": values}, design, 2000, 0)[1]
        yield f"{count} × {pixels:,}", ours, timed(with_scipy)[1]


def large_rows(count: int = 40, side: int = 256) -> Iterator[tuple]:
    """Random warps of volumes that are made when they are read, as those of a run are."""
    rng = np.random.default_rng(0)
    shape = (side,) * 3
    volume = ndimage.zoom(rng.random((16, 16, 16), np.float32), side / 16, order=1)
    dims = ("image", "z", "y", "x")
    images = lazy_variable(
        dims, (count, *shape), np.float32, lambda rows: np.tile(volume, (rows.stop - rows.start, 1, 1, 1))
    )
    basis = Basis.for_images(shape, Matching())
    coefficients = basis.resized(rng.normal(0, 0.001, (count, 3, 6, 6, 6)))
    variables = {
        "template": (dims[1:], volume),
        "coefficients": (("image", "axis", "function_z", "function_y", "function_x"), coefficients),
        "outlier": ("image", np.zeros(count, bool)),
    }
    result = xr.Dataset(variables, attrs=basis.attrs)
    for what, given in (("Local size", None), ("Local size and intensity", xr.DataArray(images))):
        seconds = timed(warpmix.compare_groups, result, np.arange(count) % 2, given)[1]
        yield f"{what}, {count} × {side}³", seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    if "--large" in sys.argv:
        print_table(["Compared", "CPU s", "Peak GB"], large_rows())
    else:
        print_table(["False findings, %", "Local size", "Intensity", "Overall size", "Any"], error_rows())
        print_table(["2,000 permutations of", "warpmix, CPU s", "SciPy, CPU s"], speed_rows())
