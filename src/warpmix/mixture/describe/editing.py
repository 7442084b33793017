"""Splitting, naming and merging the classes of a map, with no new fit."""

import json

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.notes import merged_notes
from warpmix.settings.study import ClassEdits


def edit_classes(maps: xr.Dataset, edits: ClassEdits) -> xr.Dataset:
    """`maps` with its `labels` and `posterior` edited, and the coordinate `class_name`.

    Classes are split first, then named. Those of one name merge, and the numbers then close up. The result
    records what was done, for `repeat_edits`. Whatever else is given by class moves to `fitted_class`.
    """
    n_fitted = maps.sizes["class"]
    given = maps["class_name"].values.tolist() if "class_name" in maps.coords else []
    names = dict(enumerate(given, 1)) | {number: name.strip() for number, name in edits.class_names.items()}
    splits = _plan_splits(maps, edits.split)
    n_parts = n_fitted + len(splits)
    if beyond := [number for number in names if number > n_parts]:
        raise InputError(f"class_names names class {beyond[0]}, but the map has {n_parts}; remove that name")
    plan = {"splits": splits, "names": [names.get(number, "") for number in range(1, n_parts + 1)]}
    return _carry_out(maps, plan)


def repeat_edits(maps: xr.Dataset, model: xr.Dataset) -> xr.Dataset:
    """The edits of `model`, on the `maps` that its fitted classes give for another cube."""
    if "class_edits" not in model.attrs:
        return maps
    return _carry_out(maps, json.loads(model.attrs["class_edits"]))


def class_names(result: xr.Dataset) -> list[str]:
    """The name of each class of a result: the user's, or else `class 1`, `class 2` and so on."""
    given = result["class_name"].values if "class_name" in result.coords else [""] * result.sizes["class"]
    return [str(name) or f"class {number}" for number, name in enumerate(given, 1)]


def _plan_splits(maps: xr.Dataset, wanted: tuple[int, ...]) -> list[tuple[int, int]]:
    """For each class that is `wanted`, its number and the class of a finer map that is taken out of it."""
    if not wanted:
        return []
    if "parent" not in maps:
        raise InputError("split needs the nested maps of the default method; raise n_classes instead")
    n_fitted = maps.sizes["class"]
    parents = dict(enumerate(maps["parent"].values.tolist(), 1))
    finer = [k for k in maps["n_classes"].values.tolist() if k > n_fitted]
    in_finer_maps = list(range(1, n_fitted + 1))
    splits = []
    for number in wanted:
        if number > len(in_finer_maps):
            raise InputError(f"split names class {number}, but the map has {len(in_finer_maps)}")
        children = [k for k in finer if parents[k] == in_finer_maps[number - 1] and k not in in_finer_maps]
        if not children:
            raise InputError(
                f"class {number} stays whole in the maps of up to {max([n_fitted, *finer])} classes, so it "
                "cannot be split; raise n_classes.max, or annotate its two parts"
            )
        in_finer_maps.append(children[0])
        splits.append((number, children[0]))
    return splits


def _carry_out(maps: xr.Dataset, plan: dict) -> xr.Dataset:
    names = plan["names"]
    first_alike = [names.index(name) if name else index for index, name in enumerate(names)]
    kept, merged = np.unique(first_alike, return_inverse=True)
    named = {"class_name": ("class", np.array(names, object)[kept], {"long_name": "Name, if it has one"})}
    if not plan["splits"] and len(kept) == len(names):
        return maps.assign_coords(named).assign_attrs(class_edits=json.dumps(plan))

    labels = maps["labels"].values.copy()
    layers = list(np.moveaxis(maps["posterior"].values, -1, 0))
    notes = []
    for number, child in plan["splits"]:
        moves = (labels == number) & (maps["labels_by_k"].sel(n_classes=child).values == child)
        layers.append(layers[number - 1] * moves)
        layers[number - 1] = layers[number - 1] * ~moves
        labels[moves] = len(layers)
        notes.append(f"Class {number} of the fit was split, and its new part numbered {len(layers)}.")
    members = [np.flatnonzero(merged == index) for index in range(len(kept))]
    posterior = np.stack([sum(layers[part] for part in parts) for parts in members], axis=-1)
    labels = np.append(0, merged + 1).astype(labels.dtype)[labels]
    if len(kept) < len(names):
        sums = [f"{number} = {' + '.join(map(str, parts + 1))}" for number, parts in enumerate(members, 1)]
        notes.append(f"Classes of one name were merged. In the numbers of the config: {'; '.join(sums)}.")

    rest = maps.drop_vars(["labels", "posterior", "class_name"], errors="ignore").rename(
        {"class": "fitted_class"}
    )
    edited = rest.assign(
        labels=(("y", "x"), labels, maps["labels"].attrs),
        posterior=(("y", "x", "class"), posterior, maps["posterior"].attrs),
    )
    edited = edited.assign_coords(
        named | {"class": ("class", np.arange(1, len(kept) + 1), maps["class"].attrs)}
    )
    return edited.assign_attrs(
        n_classes=len(kept), class_edits=json.dumps(plan), notes=merged_notes(maps, more=notes)
    )
