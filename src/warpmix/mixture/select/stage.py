"""The selection stage: the default's nested classes, or the best fit of a sweep."""

from collections.abc import Sequence

import xarray as xr

from warpmix.annotations import Annotations
from warpmix.mixture.classes.guided import guide_classes
from warpmix.mixture.classes.stage import find_classes
from warpmix.mixture.reduce.features import reduction_state
from warpmix.mixture.select.selection import select_model
from warpmix.mixture.select.sweep import sweep_block
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, swept_counts


@serial_blas()
def select_classes(
    features: xr.Dataset,
    settings: CubeSettings,
    blocks: Sequence[xr.Dataset] = (),
    annotations: Annotations | None = None,
) -> xr.Dataset:
    """The chosen map and model, a map for every K in the range, and the evidence for the choice.

    `blocks` are the fits of the sweep, if `settings` use it and they have been made already.
    """
    settings.check_annotations(annotations is not None)
    if annotations is not None:
        selection = guide_classes(features, annotations, settings.new_classes, settings.seed)
    elif settings.uses_sweep:
        ks = swept_counts(settings.n_classes)
        blocks = blocks or [sweep_block(features, ks, settings.sweep, settings.seed)]
        selection = select_model(features, blocks, settings.n_classes, settings.sweep, settings.selection)
    else:
        selection = find_classes(features, settings.n_classes, settings.seed)
    return selection.assign(reduction_state(features).data_vars).assign_attrs(title="Selected model")
