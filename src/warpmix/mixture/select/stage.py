"""The selection stage: the default's nested classes, or the best fit of a sweep."""

from collections.abc import Sequence

import xarray as xr

from warpmix.mixture.classes.stage import find_classes
from warpmix.mixture.reduce.features import reduction_state
from warpmix.mixture.select.selection import select_model
from warpmix.mixture.select.sweep import sweep_block
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, swept_counts


@serial_blas()
def select_classes(
    features: xr.Dataset, settings: CubeSettings, blocks: Sequence[xr.Dataset] = ()
) -> xr.Dataset:
    """The chosen map and model, a map for every K in the range, and the evidence for the choice.

    `blocks` are the fits of the sweep, if `settings` use it and they have been made already.
    """
    if settings.uses_sweep:
        ks = swept_counts(settings.n_classes)
        blocks = blocks or [sweep_block(features, ks, settings.sweep, settings.seed)]
        selection = select_model(features, blocks, settings.n_classes, settings.sweep, settings.selection)
    else:
        selection = find_classes(features, settings.n_classes, settings.seed)
    return selection.assign(reduction_state(features).data_vars).assign_attrs(title="Selected model")
