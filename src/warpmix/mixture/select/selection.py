"""The choice among the fits of a sweep: run the best to convergence, and take one."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.classes.hierarchy import Hierarchy
from warpmix.mixture.classes.stage import count_classes, notes_on_choice, reason
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.select.contenders import (
    Cell,
    Finisher,
    FullRun,
    contending_cells,
    ranked_cells,
    with_full_runs,
)
from warpmix.mixture.select.criteria import NAMES, calibrate, large_models
from warpmix.mixture.select.maps import class_maps, label_map
from warpmix.notes import merged_notes
from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.cubes import ClassRange, Selection, Sweep, class_counts, swept_counts


@serial_blas()
def select_model(
    features: xr.Dataset,
    blocks: Sequence[xr.Dataset],
    n_classes: int | ClassRange,
    sweep: Sweep,
    selection: Selection,
) -> xr.Dataset:
    """The chosen map and model, the best map of every K in the range, and the evidence for the choice."""
    pixels = Pixels(features["features"].values)
    wanted = class_counts(n_classes)
    table = xr.concat([block.drop_dims("gaussian") for block in blocks], "k")
    table = table.sel(k=list(swept_counts(n_classes))).load()
    if table["failed"].sel(k=list(wanted)).all():
        raise InputError(
            f"the {pixels.count:,} valid pixels cannot be divided into {wanted[0]} classes: a class is left "
            "with too few of them; lower n_classes"
        )
    finisher = Finisher(pixels, blocks, sweep)
    if selection.criterion in ("slope", "jump") and not sweep.exhaustive:  # Short runs understate a slope.
        large = ranked_cells(table["dimension"].where(large_models(table)))
        table = with_full_runs(table, finisher.run(large))
    criterion, evidence = calibrate(table, pixels.count, selection)
    ranking = criterion(table).sel(k=list(wanted)).dropna("k", how="all")
    leading = ranking["k"].values.tolist()
    hierarchy = count_classes(features, n_classes) if selection.criterion == "elbow" else None
    if hierarchy:
        leading = [min(leading, key=lambda k: abs(k - hierarchy.n_classes))]
    runs = sorted(finisher.run(contending_cells(ranking, leading)), key=lambda run: criterion(run.scores))
    best = next(run for run in runs if run.cell.k in leading)
    fit = finisher.decode(best.cell, best.gaussians)
    table = with_full_runs(table, runs)
    table["criterion"] = criterion(table).assign_attrs(long_name="Penalised criterion; lower is better")

    maps = class_maps(fit, features)
    notes = list(notes_on_choice(maps, wanted, hierarchy.n_classes if hierarchy else best.cell.k))
    if selection.criterion in ("slope", "jump") and criterion.name == "bic":
        notes.append(f"There were too few fits for {NAMES[selection.criterion]}, so BIC was used.")
    parts = [maps, _maps_by_k(finisher, runs), table, evidence, _model(best, fit.gaussians)]
    return xr.merge(parts, combine_attrs="override").assign_attrs(
        n_classes=best.cell.k,
        structure=best.cell.structure,
        proportions=sweep.proportions,
        criterion_name="elbow" if hierarchy else criterion.name,
        reason=_reason(best.cell, wanted, NAMES[criterion.name], hierarchy),
        notes=merged_notes(features, more=notes),
        sweep_settings=sweep.model_dump_json(),
    )


def _maps_by_k(finisher: Finisher, best_first: Sequence[FullRun]) -> xr.Dataset:
    ks, runs = zip(*sorted({run.cell.k: run for run in reversed(best_first)}.items()), strict=True)
    maps = map_threads(lambda run: label_map(finisher.decode(run.cell, run.gaussians).posterior), runs)
    return xr.Dataset(
        {"labels_by_k": (("n_classes", "y", "x"), np.array(maps), {"long_name": "Class; 0 is no data"})},
        {"n_classes": ("n_classes", list(ks), {"long_name": "Number of classes"})},
    )


def _model(best: FullRun, gaussians: Gaussians) -> xr.Dataset:
    vector = ("class", "component")
    matrix = ("class", "component", "component_2")
    return xr.Dataset(
        {
            "gaussian_mean": (vector, gaussians.means, {"long_name": "Mean of the features"}),
            "gaussian_covariance": (
                matrix,
                gaussians.covariances,
                {"long_name": "Covariance of the features"},
            ),
            "chosen_k": ((), best.cell.k, {"long_name": "Number of classes of the chosen fit"}),
            "chosen_penalty": ((), best.cell.penalty, {"long_name": "Penalty of the chosen fit"}),
        }
    )


def _reason(cell: Cell, wanted: range, rule: str, hierarchy: Hierarchy | None) -> str:
    structure = f"Structure {cell.structure} scores best under {rule}."
    if hierarchy:
        return f"{reason(hierarchy, wanted)} {structure}"
    if len(wanted) == 1:
        return f"The number of classes was given. {structure}"
    return f"Among all the fits, K = {cell.k} with structure {cell.structure} scores best under {rule}."
