"""Randomly warped, noisy copies of an image: the model (2.3) to (2.5)."""

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings, Simulation
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.stack import DIMS, checked

N_KERNELS = 12
KERNEL_WIDTH = 0.15


@serial_blas()
def simulate(images: xr.DataArray, settings: Simulation, seed: int) -> xr.Dataset:
    """`images` made from the first of those given, with the `truth` and each `displacement` of it.

    No estimator can tell the sample's mean deformation from the truth, so `reachable_truth` includes it.
    """
    source = checked(images)[0]
    truth, count = np.asarray(source, np.float32), settings.n_images
    rng = np.random.default_rng(seed)
    basis, coefficients = random_velocities(truth.shape[:2], settings, rng)
    warps = [Warp(basis, velocity) for velocity in coefficients]
    copies = np.stack(map_threads(lambda warp: warp.apply(truth), warps))
    copies += settings.noise * rng.standard_normal(copies.shape, np.float32)

    dims = DIMS[: copies.ndim]
    attrs = {key: value for key, value in images.attrs.items() if key != "notes"}
    units = {"units": attrs["units"]} if "units" in attrs else {}
    reachable = Warp(basis, coefficients.mean(0)).apply(truth)
    variables = {
        "images": (dims, copies, attrs | {"long_name": "simulated images", "source_dtype": "float32"}),
        "truth": (dims[1:], truth, {"long_name": "true template", **units}),
        "reachable_truth": (
            dims[1:],
            reachable,
            {"long_name": "true template, moved by the mean deformation", **units},
        ),
        "displacement": (
            ("image", "axis", "y", "x"),
            np.stack([warp.displacement for warp in warps]),
            {"long_name": "true displacement: image(p) = truth(p + displacement(p)) + noise", "units": "px"},
        ),
    }
    coords = {
        "image": np.arange(count),
        "axis": ["y", "x"],
        "file": ("image", [f"simulated_{number}" for number in range(count)]),
        "label": ("image", [""] * count),
    } | {dim: images[dim].variable for dim in dims[1:] if dim in images.coords}
    notes = (
        f"The {count} images are simulated: random warps of one image, with noise of SD {settings.noise:g}."
    )
    return xr.Dataset(variables, coords, {"title": "Simulated images", "notes": notes})


def random_velocities(
    shape: tuple[int, ...], settings: Simulation, rng: np.random.Generator
) -> tuple[Basis, np.ndarray]:
    """A basis and random coefficients on it, (image, 2, ky, kx), for fields that vanish at the border."""
    height, width = shape
    if settings.field == "basis":
        basis = Basis.for_images(shape, ImageSettings.parse({"method": "paper"}).matching)
        draws = rng.uniform(-1, 1, (settings.n_images, 2, *basis.size))
        return basis, settings.amplitude * draws * basis.used
    # The kernels are carried by beam modes, many more than a match uses.
    basis = Basis("beam", (height, width), (48, 48), (97, 97))
    positions = np.linspace(0, 1, 200)
    centres = rng.uniform(0.15, 0.85, (2, settings.n_images, N_KERNELS, 1))
    taper = np.minimum(1, 2 * np.sin(np.pi * positions))
    profiles = taper * (2 - taper) * np.exp(-(((positions - centres) / KERNEL_WIDTH) ** 2) / 2)
    rows, columns = profiles @ np.linalg.pinv(basis.functions(0, positions)).T
    amplitudes = settings.amplitude * rng.uniform(-1, 1, (settings.n_images, 2, N_KERNELS))
    return basis, np.einsum(
        "nck,nky,nkx->ncyx", amplitudes * (basis.shape / basis.unit)[:, None], rows, columns
    )
