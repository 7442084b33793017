"""The selection stage: finish the sweep's contenders, and choose the classes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.criteria import NAMES, Criterion, calibrate
from warpmix.mixture.em import DegenerateFitError
from warpmix.mixture.expectation import Pixels
from warpmix.mixture.gaussians import Gaussians
from warpmix.mixture.maps import class_maps, label_map, numbered_by_size
from warpmix.mixture.reduction import reduction_state
from warpmix.mixture.starts import pooled_posterior
from warpmix.mixture.sweep import CELL, fit_of_cell, model_for, scores
from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.cubes import ClassRange, Selection, Sweep, class_counts, gaussian_counts


class Contender(NamedTuple):
    cell: dict[str, Any]
    scores: dict[str, Any]
    gaussians: Gaussians
    labels: np.ndarray


@serial_blas()
def select_model(
    features: xr.Dataset,
    blocks: Sequence[xr.Dataset],
    n_classes: int | ClassRange,
    sweep: Sweep,
    selection: Selection,
) -> xr.Dataset:
    pixels, wanted = Pixels(features["features"].values), class_counts(n_classes)
    if wanted[0] > pixels.count:
        raise InputError(f"{wanted[0]} classes need more than {pixels.count} pixels; lower n_classes")
    block_of = {k: block for block in blocks for k in block["k"].values}
    table = xr.concat([block.drop_dims("gaussian") for block in blocks], "k")
    table = table.sel(k=list(gaussian_counts(n_classes))).load()
    criterion, evidence = calibrate(table, pixels.count, selection)
    ranking = criterion(table)

    def finish(k: int) -> Contender | None:
        row = ranking.sel(k=k)
        for index in np.argsort(row.values, axis=None)[: int(row.count())]:
            s, p = np.unravel_index(index, row.shape)
            cell = {"k": k, "structure": sweep.structures[s], "penalty": sweep.penalty_grid()[p]}
            with suppress(DegenerateFitError):
                model, fit = fit_of_cell(pixels, block_of[k], **cell, settings=sweep)
                fit = model.fit(fit, sweep.max_iter, sweep.tol)
                labels = label_map(
                    pooled_posterior(fit.posterior, numbered_by_size(fit.posterior, np.arange(k)))
                )
                return Contender(cell, scores(model, fit), fit.gaussians, labels)
        return None

    contenders = [c for c in map_threads(finish, wanted) if c]
    for c in contenders:
        for name, value in c.scores.items():
            table[name].loc[c.cell] = value
    best = min(contenders, key=lambda c: criterion(c.scores))
    k, structure, penalty = best.cell.values()
    fit = model_for(pixels, structure, penalty, sweep).decode(best.gaussians, sweep.max_iter, sweep.tol)
    classes = numbered_by_size(fit.posterior, np.arange(k))
    result = class_maps(fit, classes, features).assign(table.data_vars).assign(evidence.data_vars)
    result = result.assign(reduction_state(features).data_vars)
    result["criterion"] = criterion(table).assign_attrs(long_name="Penalised criterion")
    result["labels_by_k"] = (
        ("n_classes", "y", "x"),
        np.array([c.labels for c in contenders]),
        {"long_name": "Class"},
    )
    result["n_classes"] = ("n_classes", [c.cell["k"] for c in contenders], {"long_name": "Number of classes"})
    result["chosen_k"] = ((), k, {"long_name": "Number of Gaussians"})
    result["chosen_penalty"] = ((), penalty, {"long_name": "Penalty of the chosen fit"})
    result["gaussian_mean"] = (("gaussian", "component"), best.gaussians.means, {"long_name": "Means"})
    result["gaussian_covariance"] = (
        ("gaussian", "component", "component_2"),
        best.gaussians.covariances,
        {"long_name": "Covariances"},
    )
    result["gaussian_class"] = ("gaussian", classes + 1, {"long_name": "Class of each Gaussian"})
    return result.assign_attrs(
        title="Selected model",
        n_classes=k,
        structure=structure,
        proportions=sweep.proportions,
        criterion_name=criterion.name,
        reason=f"{k} classes score best under {NAMES[criterion.name]}.",
        notes=features.attrs["notes"],
        sweep_settings=sweep.model_dump_json(),
    )
