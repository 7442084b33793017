"""The selection stage: finish the sweep's contenders, and choose the map."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.contenders import Contender, final_fit, finish_contenders, ranked_cells, stored_gaussians
from warpmix.mixture.criteria import NAMES, calibrate
from warpmix.mixture.elbow import find_elbow
from warpmix.mixture.expectation import Pixels
from warpmix.mixture.gaussians import Gaussians
from warpmix.mixture.maps import class_maps
from warpmix.mixture.materials import Census, take_census
from warpmix.mixture.reduction import reduction_state
from warpmix.parallel import serial_blas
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
    pixels, wanted = Pixels(features["features"].values), class_counts(n_classes)
    table = xr.concat([block.drop_dims("gaussian") for block in blocks], "k")
    table = table.sel(k=list(swept_counts(n_classes))).load()
    if table["failed"].sel(k=list(wanted)).all():
        raise InputError(
            f"the {pixels.count:,} valid pixels cannot be divided into {wanted[0]} classes: a class is left "
            "with too few of them; lower n_classes"
        )
    criterion, evidence = calibrate(table, pixels.count, selection)
    ranking = criterion(table)

    def census_of_best(cells: xr.DataArray) -> Census:
        cell = ranked_cells(cells)[0]
        return take_census(final_fit(pixels, cell, stored_gaussians(blocks, cell), sweep), pixels)

    elbow = find_elbow(table, ranking, pixels, census_of_best) if selection.criterion == "elbow" else None
    ranking = (ranking.where(elbow.allowed) if elbow else ranking).sel(k=list(wanted))
    fitted = [k for k in wanted if ranking.sel(k=k).count()]
    leading = [min(fitted, key=lambda k: abs(k - elbow.k))] if elbow else fitted

    contenders = finish_contenders(pixels, blocks, ranking, leading, sweep)
    contenders.sort(key=lambda contender: criterion(contender.scores))
    best = next(contender for contender in contenders if contender.cell.k in leading)
    fit = final_fit(pixels, best.cell, best.gaussians, sweep)

    table = _with_full_runs(table, contenders)
    table["criterion"] = criterion(table).assign_attrs(long_name="Penalised criterion; lower is better")
    if elbow:
        table["gain"] = ("k", elbow.gains, {"long_name": "Gain over one class fewer", "units": "nats/pixel"})
    k, structure, _ = best.cell
    reason = f"Structure {structure} scores best under {NAMES[criterion.name]}."
    if len(wanted) == 1:
        reason = f"The number of classes was given. {reason}"
    elif elbow:
        reason = elbow.reason
    else:
        reason = f"{k} classes of structure {structure} score best under {NAMES[criterion.name]}."
    notes = [features.attrs["notes"], *_notes(best, wanted, elbow.k if elbow else k)]
    if selection.criterion in ("slope", "jump") and criterion.name == "bic":
        notes.append(f"There were too few fits for {NAMES[selection.criterion]}, so BIC was used.")
    parts = [table, evidence, _maps_by_k(contenders), _model(best, fit.gaussians), reduction_state(features)]
    return xr.merge([class_maps(fit, features), *parts], combine_attrs="override").assign_attrs(
        title="Selected model",
        n_classes=k,
        structure=structure,
        proportions=sweep.proportions,
        criterion_name="elbow" if elbow else criterion.name,
        reason=reason,
        notes="\n".join(filter(None, notes)),
        sweep_settings=sweep.model_dump_json(),
    )


def _with_full_runs(table: xr.Dataset, contenders: Sequence[Contender]) -> xr.Dataset:
    table = table.copy(deep=True)
    for cell, scores, _, _ in contenders:
        index = tuple(table.indexes[dim].get_loc(value) for dim, value in cell._asdict().items())
        for name, value in scores.items():
            table[name].values[index] = value + (table[name].values[index] if name == "iterations" else 0)
    return table


def _maps_by_k(best_first: Sequence[Contender]) -> xr.Dataset:
    ks, maps = zip(*sorted({c.cell.k: c.labels for c in reversed(best_first)}.items()), strict=True)
    return xr.Dataset(
        {"labels_by_k": (("n_classes", "y", "x"), np.array(maps), {"long_name": "Class; 0 is no data"})},
        {"n_classes": ("n_classes", list(ks), {"long_name": "Number of classes"})},
    )


def _model(best: Contender, gaussians: Gaussians) -> xr.Dataset:
    vector, matrix = ("class", "component"), ("class", "component", "component_2")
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


def _notes(best: Contender, wanted: range, preferred: int) -> list[str]:
    """`preferred` is the number of classes that the rule would take in any range."""
    k, notes = best.cell.k, []
    if len(wanted) > 1 and max(k, preferred) >= wanted[-1]:
        notes.append(
            f"The choice of {k} classes is at the top of the range; raise n_classes.max to see more."
        )
    elif len(wanted) > 1 and k == wanted[0] > 1:
        notes.append(
            f"The choice of {k} classes is at the bottom of the range; lower n_classes.min to see fewer."
        )
    if best.labels.max() < k:
        notes.append(f"Only {best.labels.max()} of the {k} classes are the likeliest at any pixel.")
    return notes
