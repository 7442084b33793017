"""Every reader and export, on a usual input and on one ten times its size.

With `--large`, a 4 GB cube in each layout, and 40 volumes of 256³, are copied into a result file instead,
by a fresh process whose peak memory is measured. That needs 8 GB of disk.
"""

import timing  # isort: skip

import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import nibabel
import numpy as np
import scipy.io
import SimpleITK as sitk
import tifffile
import xarray as xr
from PIL import Image
from pyimzml.ImzMLWriter import ImzMLWriter

import warpmix
from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.export.templates import export_templates
from warpmix.io.read.class_tables import read_classes
from warpmix.io.read.cube_maps import read_map
from warpmix.io.results import write_result
from warpmix.lazy import lazy_variable

WRITE = runpy.run_path(str(Path(__file__).parents[1] / "tests/io/conftest.py"))
RNG = np.random.default_rng(0)
Job = Callable[[], Any]


def save_hdf5(path: Path, cube: np.ndarray, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=cube, **options)


def save_text(path: Path, cube: np.ndarray, arrangement: str) -> None:
    y, x = np.indices(cube.shape[:2]).reshape(2, -1)
    spectra, bands = cube[y, x], 400 + np.arange(cube.shape[2])
    if arrangement == "row per pixel":
        head, rows = ["x", "y", *bands], np.column_stack([x, y, spectra])
    elif arrangement == "column per pixel":
        head, rows = ["band", *map("({}/{})".format, x, y)], np.column_stack([bands, spectra.T])
    else:
        columns = np.broadcast_arrays(x[:, None], y[:, None], bands, spectra)
        head, rows = ["x", "y", "band", "value"], np.reshape(columns, (4, -1)).T
    np.savetxt(path, rows, "%g", "\t", header="\t".join(map(str, head)), comments="")


def save_imzml(path: Path, cube: np.ndarray, mode: str) -> None:
    with ImzMLWriter(str(path), mode=mode) as writer:
        for y, x in np.ndindex(cube.shape[:2]):
            writer.addSpectrum(100.0 + np.arange(cube.shape[2]), cube[y, x], (x + 1, y + 1))


CUBE_WRITERS: dict[str, Callable[[Path, np.ndarray], Any]] = {
    **{f"ENVI {kind}.hdr": partial(WRITE["envi"], interleave=kind) for kind in ("bip", "bil", "bsq")},
    "NetCDF.nc": lambda path, cube: xr.DataArray(cube).to_netcdf(path),
    "HDF5.h5": save_hdf5,
    "HDF5, deflated by band.h5": lambda p, c: save_hdf5(p, c, chunks=(*c.shape[:2], 1), compression=1),
    "MATLAB.mat": lambda path, cube: scipy.io.savemat(path, {"cube": cube}),
    "MATLAB, compressed.mat": lambda path, cube: scipy.io.savemat(path, {"c": cube}, do_compression=True),
    "NumPy.npy": np.save,
    "NumPy.npz": np.savez,
    "TIFF.tif": lambda path, cube: tifffile.imwrite(path, cube.transpose(2, 0, 1)),
    "TIFF, LZW.tif": lambda path, cube: tifffile.imwrite(path, cube.transpose(2, 0, 1), compression="lzw"),
    "Renishaw.wdf": WRITE["wdf"],
    "agilent mosaic.dmt": partial(WRITE["agilent"], side=16),
    "OMNIC.map": WRITE["omnic"],
    "PerkinElmer.fsm": WRITE["fsm"],
    **{f"imzML, {mode}.imzML": partial(save_imzml, mode=mode) for mode in ("continuous", "processed")},
    **{
        f"text, {kind}.txt": partial(save_text, arrangement=kind)
        for kind in ("row per pixel", "column per pixel", "row per value")
    },
}


def cube_jobs(folder: Path, scale: int) -> Iterator[tuple[str, Job]]:
    for name, write in CUBE_WRITERS.items():
        shape = (16 * scale, 64, 200) if name.startswith(("text", "imzML")) else (32 * scale, 64, 500)
        write(folder / name, RNG.integers(0, 4000, shape).astype(np.float32) / 8)
        yield (
            f"read {name}, {shape[0] // scale} × 64 × {shape[2]}",
            lambda n=name: warpmix.read_cube(folder / n).values,
        )
    labels = RNG.integers(0, 9, (100 * scale, 1000), np.uint8)
    Image.fromarray(labels).save(folder / "mask.png")
    np.savetxt(folder / "mask.csv", labels, "%d", ",")
    for name in ("mask.png", "mask.csv"):
        yield f"read {name}, 100 × 1000", partial(read_map, folder / name, labels.shape)
    spectra = ("class", "band"), RNG.random((8, 1024))
    variables = {
        "labels": (("y", "x"), labels),
        "posterior": (("y", "x", "class"), np.eye(9, dtype=np.float32)[labels, 1:]),
        "labels_by_k": (("n_classes", "y", "x"), [np.minimum(labels, k) for k in range(1, 9)]),
    }
    result = xr.Dataset(variables | {"mean_spectrum": spectra, "spread": spectra}, {"n_classes": range(1, 9)})
    yield "export a segmentation, 100 × 1000", partial(export_segmentation, result, folder / "exports")


def image_jobs(folder: Path, scale: int) -> Iterator[tuple[str, Job]]:
    images = RNG.integers(0, 256, (50 * scale, 128, 128), np.uint8)
    for suffix in ("png", "jpg", "tif", "pgm", "bmp", "nii"):
        (folder / suffix).mkdir()
        for index, image in enumerate(images):
            path = folder / suffix / f"{index}.{suffix}"
            if suffix == "nii":
                nibabel.save(nibabel.Nifti1Image(image, np.eye(4)), path)
            else:
                Image.fromarray(image).save(path)
        yield f"read a folder of {suffix}, 50 × 128²", partial(warpmix.read_images, folder / suffix)
    yield (
        "read and shrink a folder of png, 50 × 128²",
        partial(warpmix.read_images, folder / "png", max_side=100),
    )
    digits = RNG.integers(0, 256, (1001 * scale, 28, 28), np.uint8)
    for name, write in {"a.npy": np.save, "a.tif": tifffile.imwrite, "a-idx3-ubyte.gz": WRITE["idx"]}.items():
        write(folder / name, digits)
        yield f"read the stack {name}, 1001 × 28²", partial(warpmix.read_images, folder / name)
    files = [f"{index}.png" for index in range(1000 * scale)]
    (folder / "classes.csv").write_text("".join(f"{file};healthy\n" for file in files))
    yield "read a class table, 1000 rows", partial(read_classes, folder / "classes.csv", files)
    for name, size in (("png", "50 × 128²"), ("a.npy", "1001 × 28²")):
        aligned = warpmix.read_images(folder / name)
        result = warpmix.TemplateEstimator(pose={"search": False}).fit(aligned).result_
        yield (
            f"export aligned images and warps, {size}",
            partial(export_templates, result, aligned, folder / "exports"),
        )


def volume_jobs(folder: Path, scale: int) -> Iterator[tuple[str, Job]]:
    volume = sitk.GetImageFromArray(RNG.integers(0, 4000, (64, 64, 64), np.int16))
    for suffix in ("nii.gz", "nrrd", "mha", "tif"):
        (volumes := folder / f"volumes of {suffix}").mkdir()
        for index in range(4 * scale):
            sitk.WriteImage(volume, volumes / f"{index}.{suffix}")
        yield f"read a folder of {suffix}, 4 × 64³", lambda path=volumes: warpmix.read_images(path).values


def seconds_by_job(scale: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = (job for kind in (cube_jobs, image_jobs, volume_jobs) for job in kind(Path(scratch), scale))
        return {name: timing.timed(job, repeats=2 if scale == 1 else 1)[1] for name, job in jobs}


COPY = """
import os, sys, time, warpmix
from warpmix.io.results import write_result
read = warpmix.read_images if os.path.isdir(sys.argv[1]) else warpmix.read_cube
write_result(read(sys.argv[1]).to_dataset(), sys.argv[2])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time(), int(peak.split()[1]) // 1024)
"""


def large_copies(
    folder: Path, shape: tuple[int, int, int] = (1000, 1000, 1024)
) -> Iterator[tuple[str, float, str]]:
    def copy(layout: str, name: str) -> tuple[str, float, str]:
        command = [sys.executable, "-c", COPY, folder / name, folder / "cube.nc"]
        seconds, megabytes = subprocess.run(
            command, check=True, capture_output=True, text=True
        ).stdout.split()
        (folder / "cube.nc").unlink()
        return layout, float(seconds), megabytes

    row = RNG.random(shape[1:], np.float32)
    with (folder / "a.npy").open("wb") as file:
        header = {"shape": shape, "descr": "<f4", "fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)
        offset = file.tell()
        file.writelines(row.data for _ in range(shape[0]))
    yield copy(".npy", "a.npy")
    with (folder / "a.npy").open("r+b") as file:
        np.lib.format.write_array_header_1_0(file, header | {"fortran_order": True})
    yield copy(".npy, column-major", "a.npy")
    (folder / "a.npy").rename(folder / "a.img")
    for interleave in ("bip", "bil", "bsq"):
        entries = dict(zip(("lines", "samples", "bands"), shape, strict=True))
        entries |= {"header offset": offset, "data type": 4, "interleave": interleave}
        (folder / "a.hdr").write_text(
            "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
        )
        yield copy(f"ENVI {interleave}", "a.hdr")
    (folder / "a.img").unlink()
    cube = lazy_variable(
        ("y", "x", "band"), shape, "f4", lambda rows: np.tile(row, (rows.stop - rows.start, 1, 1))
    )
    write_result(xr.Dataset({"cube": cube}), folder / "a.nc")
    yield copy("NetCDF", "a.nc")
    yield copy("HDF5", (folder / "a.nc").rename(folder / "a.h5").name)
    (folder / "a.h5").unlink()
    (folder / "volumes").mkdir()
    for index in range(40):
        volume = np.full((256, 256, 256), index, np.int16)
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), folder / f"volumes/{index}.nii")
    yield copy("40 NIfTI volumes of 256³", "volumes")


if __name__ == "__main__":
    if "--large" in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            timing.print_table(("4 GB cube, or volumes", "CPU s", "peak MB"), large_copies(Path(scratch)))
    else:
        usual, tenfold = seconds_by_job(1), seconds_by_job(10)
        rows = ((name, usual[name], tenfold[name], tenfold[name] / usual[name]) for name in usual)
        timing.print_table(("job, usual size", "CPU s", "CPU s at 10×", "ratio"), rows)
