"""Reading the mask or the reference labels of a cube."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io.read.map_files import read_map_file
from warpmix.io.read.spectral_maps.examples import example_scene
from warpmix.io.sources import EXAMPLE_CUBES, example_name


def read_map(path: str | Path, shape: Sequence[int]) -> np.ndarray:
    """Whole numbers of shape (y, x), from a file or an example's labels. 0 is masked or unlabelled."""
    if not (name := example_name(path, EXAMPLE_CUBES)):
        return read_map_file(path, shape[:2])
    labels = example_scene(name)["labels"].values.astype(int)
    if labels.shape != tuple(shape[:2]):
        raise InputError(
            f"{path} labels {labels.shape} pixels, not {tuple(shape[:2])}; use it with its own cube"
        )
    return labels
