"""Randomly warped, noisy copies of an image: the model (2.3) to (2.5)."""

import numpy as np
import xarray as xr

from warpmix.geometry import SPATIAL_DIMS
from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings, Simulation
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.layout import checked, dims_of, grid_shape, grid_spacing

N_KERNELS = {2: 12, 3: 32}
"""For each dimension, about as many as cover the frame once."""
KERNEL_WIDTH = 0.15
"""In image sides."""
CARRIERS = {2: 48, 3: 16}
"""The beam modes along an axis that carry the kernels; 16 already follow one to within 1%."""


@serial_blas()
def simulate(images: xr.DataArray, settings: Simulation, seed: int) -> xr.Dataset:
    """`images` made from the first of those given, with the `truth` and each `displacement` of it.

    No estimator can tell the sample's mean deformation from the truth, so `reachable_truth` includes it.
    """
    source = checked(images)
    truth = np.asarray(source[0], np.float32)
    count = settings.n_images
    rng = np.random.default_rng(seed)
    basis, coefficients = random_velocities(grid_shape(source), grid_spacing(source), settings, rng)
    warps = [Warp(basis, velocity) for velocity in coefficients]
    copies = np.stack(map_threads(lambda warp: warp.apply(truth, fill=None), warps))
    copies += settings.noise * rng.standard_normal(copies.shape, np.float32)

    dims = dims_of(source)
    axes = SPATIAL_DIMS[-basis.ndim :]
    attrs = {key: value for key, value in images.attrs.items() if key != "notes"}
    units = {"units": attrs["units"]} if "units" in attrs else {}
    reachable = Warp(basis, coefficients.mean(0)).apply(truth, fill=None)
    variables = {
        "images": (dims, copies, attrs | {"long_name": "simulated images", "source_dtype": "float32"}),
        "truth": (dims[1:], truth, {"long_name": "true template", **units}),
        "reachable_truth": (
            dims[1:],
            reachable,
            {"long_name": "true template, moved by the mean deformation", **units},
        ),
        "displacement": (
            ("image", "axis", *axes),
            np.stack([warp.displacement for warp in warps]),
            {"long_name": "true displacement: image(p) = truth(p + displacement(p)) + noise", "units": "px"},
        ),
    }
    coords = {
        "image": np.arange(count),
        "axis": list(axes),
        "file": ("image", [f"simulated_{number}" for number in range(count)]),
        "label": ("image", [""] * count),
    } | {dim: images[dim].variable for dim in dims[1:] if dim in images.coords}
    notes = (
        f"The {count} images are simulated: random warps of one image, with noise of SD {settings.noise:g}."
    )
    return xr.Dataset(variables, coords, {"title": "Simulated images", "notes": notes})


def random_velocities(
    shape: tuple[int, ...], spacing: tuple[float, ...], settings: Simulation, rng: np.random.Generator
) -> tuple[Basis, np.ndarray]:
    """A basis and random coefficients on it, (image, d, ...), for fields that vanish at the border."""
    ndim = len(shape)
    if settings.field == "basis":
        basis = Basis.for_images(shape, ImageSettings.parse({"method": "paper"}).matching)
        draws = rng.uniform(-1, 1, (settings.n_images, 2, *basis.size))
        return basis, settings.amplitude * draws * basis.used
    basis = Basis("beam", shape, (CARRIERS[ndim],) * ndim, (2 * CARRIERS[ndim] + 1,) * ndim, spacing)
    positions = np.linspace(0, 1, 200)
    centres = rng.uniform(0.15, 0.85, (ndim, settings.n_images, N_KERNELS[ndim], 1))
    taper = np.minimum(1, 2 * np.sin(np.pi * positions))
    profiles = taper * (2 - taper) * np.exp(-(((positions - centres) / KERNEL_WIDTH) ** 2) / 2)
    factors = profiles @ np.linalg.pinv(basis.functions(0, positions)).T
    amplitudes = settings.amplitude * rng.uniform(-1, 1, (settings.n_images, ndim, N_KERNELS[ndim]))
    axes = "zyx"[-ndim:]
    products = f"nck,{','.join(f'nk{axis}' for axis in axes)}->nc{axes}"
    return basis, np.einsum(products, amplitudes * (basis.shape / basis.unit)[:, None], *factors)
