"""Whole-process wall times and the peak memory of any job, through the workflow and the command.

    ./run python benchmarks/workflow.py [usual] [examples] [compiling] [cores] [sizes]

Run it on a quiet machine. `sizes` needs 15 GB of scratch space.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
import yaml
from scipy import ndimage
from skimage.data import camera
from skimage.transform import resize
from timing import print_table

Row = tuple[str, float, str]
KINDS = ["images", "cube"]


def warpmix(folder: Path, *arguments: object) -> tuple[float, str]:
    """Wall seconds of the command, and the job that took the most memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "warpmix", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    logs = [log for log in folder.glob("results/*/logs/*.log") if log.stat().st_mtime > time.time() - seconds]
    peaks = [(yaml.safe_load(log.read_text())["peak_mb"], log.stem) for log in logs]
    return seconds, "{} ({})".format(*max(peaks)) if peaks else ""


def fresh_run(folder: Path, *arguments: object) -> tuple[float, str]:
    shutil.rmtree(folder / "results", ignore_errors=True)
    return warpmix(folder, *arguments)


def write_images(folder: Path, count: int, side: int, n_classes: int = 1) -> Path:
    """Noisy, smoothly warped copies of a photograph; each class is another quarter turn of it."""
    rng = np.random.default_rng(1)
    photograph = resize(camera(), (side, side), preserve_range=True).astype(np.float32)
    upsampling = ndimage.zoom(np.eye(4), (side / 4, 1), order=3, mode="nearest")
    images = folder / f"images_{count}_{side}"
    for number in range(count):
        displacement = upsampling @ rng.normal(0, 0.02 * side, (2, 4, 4)) @ upsampling.T
        turned = np.rot90(photograph, number % n_classes)
        image = ndimage.map_coordinates(
            turned, np.indices(turned.shape) + displacement, order=1, mode="nearest"
        )
        file = images / f"class_{number % n_classes}" / f"{number}.tif"
        file.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(file, (image + rng.normal(0, 10, image.shape)).clip(0, 255).astype(np.uint8))
    return images


def write_cube(folder: Path, height: int, width: int, bands: int) -> Path:
    """An ENVI cube of six materials in smooth patches, whose spectra also vary within a material."""
    rng = np.random.default_rng(2)
    fields = ndimage.zoom(rng.normal(size=(6, 8, 8)), (1, height / 8, width / 8))
    spectra = ndimage.gaussian_filter1d(rng.normal(size=(18, bands)), bands / 100).astype(np.float32)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
    header = folder / f"cube_{height}_{width}.hdr"
    header.write_text(
        f"ENVI\nlines = {height}\nsamples = {width}\nbands = {bands}\ndata type = 4\ninterleave = bil\n"
    )
    with header.with_suffix(".img").open("wb") as data:
        for labels in fields.argmax(0):
            row = 10 + 4 * spectra[labels] + rng.normal(size=(width, 12)) @ spectra[6:]
            data.write((row + 0.5 * rng.standard_normal(row.shape, np.float32)).T.astype("<f4").tobytes())
    return header


def usual(folder: Path) -> Iterator[Row]:
    images = write_images(folder, 20, 128)
    yield "`warpmix template`, 20 images of 128²", *fresh_run(folder, "template", images)
    yield "The same again, with nothing to do", *warpmix(folder, "template", images)
    yield "`warpmix segment`, 100×100×200", *fresh_run(folder, "segment", write_cube(folder, 100, 100, 200))


def examples(folder: Path) -> Iterator[Row]:
    yield "All examples", *fresh_run(folder, "run")
    yield "All examples again, with nothing to do", *warpmix(folder, "run")


def compiling(folder: Path) -> Iterator[Row]:
    code = f"from warpmix.pipeline.preparation import compile_kernels; compile_kernels({KINDS})"
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True)
    yield "Compiling the kernels for pictures and cubes", time.perf_counter() - start, ""


def cores(folder: Path) -> Iterator[Row]:
    yield from stage(folder, "Template, 1,600 images of 512²", write_images(folder, 1600, 512), "template.nc")
    images = write_images(folder, 8000, 64, n_classes=4)
    yield from stage(folder, "Classification, 8,000 images of 64²", images, "classification.nc")


def stage(folder: Path, what: str, images: Path, target: str) -> Iterator[Row]:
    """On one core and on two. The images are read first, which is not timed."""
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"datasets": [{"name": "data", "images": str(images)}]})
    )
    for count in (1, 2):
        run = ["run", "--configfile", "config.yaml", f"--cores={count}"]
        fresh_run(folder, *run, "results/data/images.nc")
        yield f"{what}, `--cores {count}`", *warpmix(folder, *run, f"results/data/{target}")


def sizes(folder: Path) -> Iterator[Row]:
    for height, width in ((250, 400), (1000, 1000)):
        cube = write_cube(folder, height, width, 1024)
        yield (
            f"`warpmix segment`, {height * width:,} pixels × 1,024 bands",
            *fresh_run(folder, "segment", cube),
        )
    for count, side in ((10_000, 32), (200, 1024)):
        images = write_images(folder, count, side)
        yield f"`warpmix template`, {count:,} images of {side}²", *fresh_run(folder, "template", images)


def rows(names: list[str]) -> Iterator[Row]:
    for benchmark in (usual, examples, compiling, cores, sizes):
        if benchmark.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                yield from benchmark(Path(folder))


if __name__ == "__main__":
    from warpmix.pipeline.preparation import compile_kernels

    compile_kernels(KINDS)
    print_table(["Task", "Wall s", "Peak MB (job)"], rows(sys.argv[1:]))
