"""Templates and pairs beside elastix, ANTs and demons. With `--large`: memory and threads on big sets."""

import os
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from timing import print_table, timed

# isort: split
import numpy as np
import xarray as xr
from scipy import ndimage

import warpmix
from warpmix.settings.images import ImageSettings, Simulation
from warpmix.warp.matching.coarse_to_fine import match_pairs
from warpmix.warp.morphometry.modes import describe_shapes
from warpmix.warp.simulation import simulate
from warpmix.warp.stack import Stack
from warpmix.warp.template.refinement import build_template
from warpmix.warp.warmup import warm_up

DEFAULT, PAPER = (ImageSettings.parse({"method": method}) for method in ("default", "paper"))


def example(name: str) -> xr.DataArray:
    return warpmix.read_images(f"example:{name}")


def simulated(name: str, side: int, count: int, noise: float = 20, seed: int = 0) -> xr.Dataset:
    image = example(name).values[0]
    if len(image) > side:
        image = ndimage.gaussian_filter(image, 0.4 * len(image) / side)
    source = xr.DataArray(ndimage.zoom(image, side / len(image), order=1)[None], dims=("image", "y", "x"))
    return simulate(source, Simulation(n_images=count, noise=noise), seed)


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def our_template(images: np.ndarray, method: str = "default") -> np.ndarray:
    return warpmix.TemplateEstimator(method=method).fit(images).template_


def elastix_template(images: np.ndarray) -> np.ndarray:
    import itk

    stages = itk.ParameterObject.New()
    stages.AddParameterMap(stages.GetDefaultParameterMap("groupwise", 3, 16.0))
    for key, value in {
        "ImagePyramidSchedule": "4 4 0 2 2 0 1 1 0",
        "MaximumNumberOfIterations": "50",
        "NumberOfSpatialSamples": "512",
        "SubtractMean": "true",
        "UseZeroAverageDisplacementConstraint": "true",
    }.items():
        stages.SetParameter(key, value.split())
    volume = itk.image_from_array(images)
    return np.mean(itk.elastix_registration_method(volume, volume, parameter_object=stages)[0], axis=0)


def ants_template(images: np.ndarray) -> np.ndarray:
    import ants

    members, terminal = [ants.from_numpy(image) for image in images], os.dup(1)
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):  # ANTs prints thousands of lines.
        os.dup2(nowhere.fileno(), 1)
        try:
            return ants.build_template(
                image_list=members, gradient_step=0.5, blending_weight=0.9, type_of_transform="SyNOnly"
            ).numpy()
        finally:
            os.dup2(terminal, 1)


def demons_pair(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Diffeomorphic demons, from about 14 pixels up, with few iterations at full size."""
    import SimpleITK as sitk

    demons, arguments = sitk.DiffeomorphicDemonsRegistrationFilter(), []
    for factor in reversed([2**k for k in range(8) if k == 0 or min(fixed.shape) >= 14 * 2**k]):
        pair = [sitk.BinShrink(sitk.GetImageFromArray(image), (factor, factor)) for image in (fixed, moving)]
        starts = [sitk.Resample(field, pair[0], useNearestNeighborExtrapolator=True) for field in arguments]
        demons.SetNumberOfIterations(3 if factor == 1 else 10)
        arguments = [demons.Execute(*pair, *starts)]
    return sitk.GetArrayFromImage(arguments[0]).transpose(2, 0, 1)[::-1]


def demons_template(images: np.ndarray) -> np.ndarray:
    mean = images.mean(0)
    for _ in range(4):
        fields = np.array([demons_pair(mean, image) for image in images])
        mean = np.mean(list(map(partial(warped, order=3), images, fields - fields.mean(0))), axis=0)
    return mean


def our_pair(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    return warpmix.register(fixed, moving).displacement


def warped(image: np.ndarray, displacement: np.ndarray, order: int = 1) -> np.ndarray:
    return ndimage.map_coordinates(image, np.indices(image.shape) + displacement, order=order, mode="nearest")


def template_rows() -> Iterator[tuple]:
    sets = [simulated("phantom", 128, 20), simulated("camera", 128, 20)]
    builders = {
        "warpmix": our_template,
        "warpmix, `method: paper`": partial(our_template, method="paper"),
        "elastix groupwise": elastix_template,
        "demons, recentred": demons_template,
        "`ants.build_template`": ants_template,
        "naive mean": partial(np.mean, axis=0),
    }
    for name, build in builders.items():
        build(sets[0]["images"].values[: 2 if "ants" in name else 8])
        runs = [timed(build, made["images"].values, repeats=3 if "warpmix" in name else 1) for made in sets]
        errors = [
            rms(found - made["reachable_truth"].values) for (found, _), made in zip(runs, sets, strict=True)
        ]
        yield name, *errors, np.mean([seconds for _, seconds in runs])


def pairs_within_classes(name: str, count: int) -> list[np.ndarray]:
    images, rng = example(name), np.random.default_rng(0)
    values, labels = images.values, images["label"].values
    return [
        values[rng.permutation(np.flatnonzero(labels == label))[:2]] for label in rng.choice(labels, count)
    ]


def pair_rows() -> Iterator[tuple]:
    photos = simulated("camera", 512, 12, noise=0)
    sets = {
        "digits, 28×28": pairs_within_classes("digits", 100),
        "faces, 112×92": pairs_within_classes("faces", 40),
        "photograph, 512×512": [(image, photos["truth"].values) for image in photos["images"].values],
    }
    for name, pairs in sets.items():
        for tool, solve in {"warpmix": our_pair, "demons": demons_pair}.items():
            solve(*pairs[0])
            figures = []
            for fixed, moving in pairs:
                field, seconds = timed(solve, fixed, moving)
                left = (rms(warped(moving, field) - fixed) / rms(moving - fixed)) ** 2
                jacobian = np.linalg.det(
                    np.eye(2) + np.transpose(np.gradient(field, axis=(1, 2)), (2, 3, 1, 0))
                )
                figures.append((1e3 * seconds, left, jacobian.min()))
            milliseconds, shares, jacobians = np.transpose(figures)
            yield name, tool, np.median(milliseconds), shares.mean(), jacobians.min()


def digit_rows() -> Iterator[tuple]:
    digits = example("digits").values[::25] / 255
    pairs = np.random.default_rng(0).integers(len(digits), size=(500, 2))
    patient = {"max_steps": 200, "tolerance": 1e-4}
    choices = {
        "Gauss-Newton, as preset": {},
        "Gauss-Newton, to convergence": patient,
        "gradient descent, to convergence": patient | {"optimiser": "gradient"},
        "the same with no pyramid, as published": patient | {"optimiser": "gradient", "pyramid": False},
    }
    for name, changes in choices.items():
        matching = PAPER.matching.model_copy(update=changes)
        found, seconds = timed(match_pairs, digits, digits, pairs, matching)
        yield name, 1e3 * seconds / len(pairs), found.criterion.mean()


def growth_rows() -> Iterator[tuple]:
    for side, count in ((16, 20), (28, 200), (128, 20), (128, 200), (400, 20), (2048, 4)):
        made = simulated("camera", side, count)
        images, truth = made["images"].values, made["reachable_truth"].values
        found, seconds = timed(build_template, images, DEFAULT.matching, DEFAULT.template)
        modes = timed(describe_shapes, found.to_dataset("template", Stack(images, True)), 8)[1]
        yield f"{count} × {side}²", rms(images.mean(0) - truth), rms(found.mean - truth), seconds, modes


def large_run(side: int, count: int, threads: int) -> tuple[float, float]:
    """Wall seconds, and the peak gigabytes of this process, which holds the images too."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    warm_up()
    images = np.tile(simulated("camera", side, 20)["images"].values, (count // 20, 1, 1))
    start = time.perf_counter()
    our_template(images)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def large_rows() -> Iterator[tuple]:
    for side, count in ((28, 10_000), (1024, 200)):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            (one, _), (two, peak) = fresh.map(partial(large_run, side, count), (1, 2))
        yield f"{count} × {side}²", one, two, one / two, peak


if __name__ == "__main__":
    warm_up()
    if "--large" in sys.argv:
        print_table(["Images", "One thread, s", "Two threads, s", "Speed-up", "Peak GB"], large_rows())
    else:
        print_table(
            ["Template of 20 × 128², noise 20", "Phantom RMSE", "Photograph RMSE", "CPU s"], template_rows()
        )
        print_table(["Pair", "Tool", "CPU ms", "Squared error left", "Least Jacobian"], pair_rows())
        print_table(["Published digit match", "CPU ms", "Mean criterion"], digit_rows())
        print_table(
            ["Images", "Naive RMSE", "Template RMSE", "Template, CPU s", "Modes, CPU s"], growth_rows()
        )
