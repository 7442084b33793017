"""Pairs and templates of simulated volumes, beside greedy and ANTs. With `--large`: memory at 256³."""

import io
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import print_table, timed

# isort: split
import numpy as np
import xarray as xr
from scipy import ndimage

import warpmix
from warpmix.io.results import open_result, write_result
from warpmix.lazy import lazy_variable
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate
from warpmix.warp.warmup import warm_up

AXES = ("z", "y", "x")
SHAPE = (72, 96, 78)
SPACING = np.array([2.5, 2.3, 2.3])
Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From fixed and moving to the displacement (3, z, y, x), in voxels."""


def textured_head(shape: tuple[int, ...]) -> np.ndarray:
    """The example head, with a texture that shows the warp between its edges."""
    head = warpmix.read_images("example:head").values[0]
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=head.shape), 1)
    head = head * (1 + 0.15 * texture / texture.std())
    return ndimage.zoom(head, np.divide(shape, head.shape), order=1).astype(np.float32)


def in_space(volumes: np.ndarray) -> xr.DataArray:
    coords = {axis: step * np.arange(size) for axis, step, size in zip(AXES, SPACING, SHAPE, strict=True)}
    return xr.DataArray(volumes, coords, ("image", *AXES)[-volumes.ndim :])


def warped(volume: np.ndarray, field: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(volume, np.indices(SHAPE) + field, order=1, mode="nearest")


def random_field(rng: np.random.Generator) -> np.ndarray:
    """Smoothed noise of 3 voxels' mean length, which belongs to no tool's basis."""
    field = ndimage.gaussian_filter(rng.normal(size=(3, *SHAPE)), (0, 10, 10, 10), mode="wrap")
    return 3 * field / np.linalg.norm(field, axis=0).mean()


def noisy(volume: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (volume + rng.normal(0, 8, volume.shape)).astype(np.float32)


@contextmanager
def silenced() -> Iterator[None]:
    """The peers print from C++."""
    terminal = os.dup(1)
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(terminal, 1)
            os.close(terminal)


def ours(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    return warpmix.register(in_space(fixed), in_space(moving)).displacement


def greedy(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Its affine and deformable stages, under local correlation."""
    import picsl_greedy
    import SimpleITK as sitk

    images = {"fixed": sitk.GetImageFromArray(fixed), "moving": sitk.GetImageFromArray(moving)}
    for image in images.values():
        image.SetSpacing(SPACING[::-1].tolist())
    tool = picsl_greedy.Greedy3D()
    match = "-threads 1 -V 0 -i fixed moving -m NCC 2x2x2"
    with silenced():
        tool.execute(
            f"{match} -a -ia-identity -n 100x50x0 -o affine", **images, affine=None, out=io.StringIO()
        )
        tool.execute(f"{match} -it affine -n 100x50x10 -s 2vox 0.5vox -o flow", flow=None, out=io.StringIO())
        tool.execute("-threads 1 -V 0 -rf fixed -r flow affine -rc both", both=None, out=io.StringIO())
    return np.moveaxis(sitk.GetArrayFromImage(tool["both"])[..., ::-1] / SPACING, -1, 0)


def syn(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """ANTs' default: an affine stage and SyN, under mutual information."""
    import ants

    images = [ants.from_numpy(volume, spacing=SPACING.tolist()) for volume in (fixed, moving)]
    with TemporaryDirectory() as folder, silenced():
        steps = ants.registration(*images, "SyN", outprefix=f"{folder}/")["fwdtransforms"]
        field = ants.image_read(ants.apply_transforms(*images, steps, compose=f"{folder}/all")).numpy()
    return np.moveaxis(field / SPACING, -1, 0)


TOOLS = {"warpmix": ours, "greedy": greedy, "ANTs SyN": syn}


def pair_rows() -> Iterator[tuple]:
    rng = np.random.default_rng(0)
    head = textured_head(SHAPE)
    contrasts = {"one contrast": head, "two contrasts": 255 * np.sin(np.pi * head / 200) ** 2}
    for name, other in contrasts.items():
        truth = random_field(rng)
        fixed = noisy(warped(head, truth), rng)
        moving = noisy(other, rng)
        for tool, solve in TOOLS.items():
            field, seconds = timed(solve, fixed, moving)
            error = np.linalg.norm(field - truth, axis=0)[warped(head, truth) > 20].mean()
            slopes = np.transpose(np.gradient(field, axis=(1, 2, 3)), (2, 3, 4, 1, 0))
            yield name, tool, error, np.linalg.det(np.eye(3) + slopes).min(), seconds


def by_pairs(solve: Solver, volumes: np.ndarray) -> np.ndarray:
    """The usual template: three rounds of matching onto the mean, less the mean warp."""
    mean = volumes.mean(0)
    for _ in range(3):
        fields = np.array([solve(mean, volume) for volume in volumes])
        mean = np.mean(list(map(warped, volumes, fields - fields.mean(0))), axis=0)
    return mean


def template_rows() -> Iterator[tuple]:
    made = simulate(in_space(textured_head(SHAPE)[None]), Simulation(n_images=6, noise=8), seed=0)
    builders = {
        "warpmix": lambda volumes: warpmix.TemplateEstimator().fit(in_space(volumes)).template_,
        "greedy, three rounds": lambda volumes: by_pairs(greedy, volumes),
        "ANTs SyN, three rounds": lambda volumes: by_pairs(syn, volumes),
        "naive mean": lambda volumes: volumes.mean(0),
    }
    for name, build in builders.items():
        found, seconds = timed(build, made["images"].values)
        yield name, float(np.sqrt(np.mean((found - made["reachable_truth"].values) ** 2))), seconds


def write_large(path: Path, count: int) -> None:
    """Shifted, noisy heads of 256³, made one at a time."""
    head = textured_head((256,) * 3)

    def one(number: int) -> np.ndarray:
        rng = np.random.default_rng(number)
        return np.roll(head, rng.integers(-8, 9, 3), (0, 1, 2)) + 8 * rng.standard_normal(head.shape, "f4")

    volumes = lazy_variable(
        ("image", *AXES),
        (count, *head.shape),
        "f4",
        lambda rows: np.stack([one(i) for i in range(count)[rows]]),
    )
    write_result(xr.Dataset({"images": volumes}), path)


def fit_large(path: Path, threads: int) -> tuple[float, float]:
    """Wall seconds and peak gigabytes."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    start = time.perf_counter()
    warpmix.TemplateEstimator().fit(open_result(path)["images"])
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def large_rows(counts: list[int]) -> Iterator[tuple]:
    """Eight threads, the most that a job of the workflow takes, need the most memory."""
    for count in counts:
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
        ):
            fresh.submit(write_large, Path(folder, "large.nc"), count).result()
            yield count, *fresh.submit(fit_large, Path(folder, "large.nc"), 8).result()


if __name__ == "__main__":
    warm_up(3)
    if "--large" in sys.argv:
        numbers = [int(word) for word in sys.argv[1:] if word.isdecimal()] or [10, 40]
        print_table(["Volumes of 256³", "Wall s", "Peak GB"], large_rows(numbers))
    else:
        print_table(["Pair", "Tool", "Error, voxels of 3", "Least Jacobian", "CPU s"], pair_rows())
        print_table(["Template of 6, noise 8", "RMSE", "CPU s"], template_rows())
