"""The sweep stage: a fit for every number of classes K, covariance structure and penalty."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.em import PROPORTIONS, DegenerateFitError, Fit, Model, Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.model.starts import Starts, pilot_run
from warpmix.mixture.proportions.quadtree import leaf_costs
from warpmix.mixture.select.maps import by_falling_size, class_maps
from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.cubes import Sweep

SHORT_STEPS = 2
CELL = ("k", "structure", "penalty")
# Each variable's own dimensions, its value where a fit failed, and its description.
RECORDS: dict[str, tuple[tuple[str, ...], Any, str]] = {
    "log_likelihood": ((), np.nan, "Log-likelihood"),
    "entropy": ((), np.nan, "Entropy of the posteriors"),
    "border_cost": ((), np.nan, "What the neighbour prior charges for borders"),
    "dimension": ((), np.nan, "Free parameters"),
    "proportion_dimension": ((), np.nan, "Free parameters of the proportions"),
    "leaves": ((), 0, "Leaves of the partition"),
    "iterations": ((), 0, "EM steps"),
    "failed": ((), 1, "The fit is degenerate"),
    "means": (("gaussian", "component"), np.nan, "Means"),
    "variances": (("gaussian", "axis"), np.nan, "Eigenvalues of the covariances"),
    "bases": (("gaussian", "component", "axis"), np.nan, "Eigenvectors of the covariances"),
}


@serial_blas()
def sweep_block(features: xr.Dataset, ks: Sequence[int], settings: Sweep, seed: int) -> xr.Dataset:
    """The parameters and scores of every cell whose number of classes is in `ks`."""
    pixels = Pixels(features["features"].values)
    penalties = settings.penalty_grid()
    starts = Starts(pixels, ks, seed, settings)
    sizes = {"gaussian": max(ks), "component": pixels.d, "axis": pixels.d}
    shape = (len(ks), len(settings.structures), len(penalties))
    table = {
        name: np.full(shape + tuple(sizes[dim] for dim in dims), fill)
        for name, (dims, fill, _) in RECORDS.items()
    }

    def fill(task: tuple[int, int]) -> None:
        i, p = task
        for s, record in _fit_structures(pixels, starts(ks[i]), penalties[p], settings).items():
            for name, value in record.items():
                cell = table[name][i, s, p, ...]
                cell[tuple(slice(n) for n in np.shape(value))] = value

    map_threads(fill, reversed(list(np.ndindex(len(ks), len(penalties)))))  # The slowest go first.
    return xr.Dataset(
        {name: (CELL + dims, table[name], {"long_name": text}) for name, (dims, _, text) in RECORDS.items()},
        {
            "k": ("k", list(ks), {"long_name": "Number of classes"}),
            "structure": ("structure", list(settings.structures), {"long_name": "Covariance structure"}),
            "penalty": (
                "penalty",
                list(penalties),
                {"long_name": "λ₀, or the Potts strength (0: estimated)"},
            ),
        },
        {"title": f"Fits of {min(ks)} to {max(ks)} Gaussians, with {settings.proportions} proportions"},
    )


@serial_blas()
def map_of_cell(
    features: xr.Dataset, block: xr.Dataset, k: int, structure: str, penalty: float, settings: Sweep
) -> xr.Dataset:
    """`labels` and `posterior` under the Gaussians that `block` holds for one cell."""
    _, fit = fit_of_cell(Pixels(features["features"].values), block, k, structure, penalty, settings)
    maps = class_maps(by_falling_size(fit), features)
    return maps.assign_attrs(title=f"Map of {k} Gaussians of structure {structure}, penalty {penalty:g}")


def fit_of_cell(
    pixels: Pixels, block: xr.Dataset, k: int, structure: str, penalty: float, settings: Sweep
) -> tuple[Model, Fit]:
    """A cell's model, and the proportions and posteriors that go with its Gaussians."""
    model = model_for(pixels, structure, penalty, settings)
    return model, model.decode(
        gaussians_of_cell(block, k, structure, penalty), settings.max_iter, settings.tol
    )


def gaussians_of_cell(block: xr.Dataset, k: int, structure: str, penalty: float) -> Gaussians:
    try:
        cell = block.sel(k=k, structure=structure, penalty=penalty)
    except KeyError:
        held = "; ".join(f"{dim}: {', '.join(map(str, block[dim].values))}" for dim in CELL)
        raise InputError(f"the block has no cell ({k}, {structure}, {penalty}); it holds {held}") from None
    if cell["failed"]:
        raise InputError(f"the fit of {k} classes of structure {structure} failed; pick another cell")
    return Gaussians(*(cell[name].values[:k] for name in Gaussians._fields))


def model_for(pixels: Pixels, structure: str, penalty: float, settings: Sweep) -> Model:
    proportions = PROPORTIONS[settings.proportions](pixels.valid, penalty, settings.max_depth)
    return Model(pixels, Structure.named(structure), proportions, settings.variance_floor * pixels.variance)


def scores(model: Model, fit: Fit) -> dict[str, Any]:
    """What a criterion needs to know of a fit."""
    k, d = fit.gaussians.means.shape
    return {
        "log_likelihood": fit.log_likelihood,
        "entropy": leaf_costs(fit.posterior.reshape(k, -1), 0.0).sum(),
        "border_cost": fit.prior.cost if fit.prior.partition is None else 0.0,
        "dimension": fit.prior.dimension + model.structure.dimension(k, d),
        "proportion_dimension": fit.prior.dimension,
        "leaves": fit.prior.leaves,
        "iterations": fit.n_iter,
        "failed": 0,
    }


def _fit_structures(
    pixels: Pixels, starts: Iterable[Start], penalty: float, settings: Sweep
) -> dict[int, dict]:
    """The record of each structure that does not fail. All go on from one pilot run."""
    start = pilot_run(model_for(pixels, "EEE", penalty, settings), starts, settings.tol)
    if start is None:
        return {}
    records = {}
    for s, structure in enumerate(settings.structures):
        model = model_for(pixels, structure, penalty, settings)
        with suppress(DegenerateFitError):
            fit = model.fit(start, settings.max_iter if settings.exhaustive else SHORT_STEPS, settings.tol)
            records[s] = scores(model, fit) | fit.gaussians._asdict()
    return records
