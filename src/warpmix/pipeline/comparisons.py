"""What a data set's images are compared by."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from warpmix.errors import InputError
from warpmix.io.read.class_tables import read_classes
from warpmix.warp.morphometry.comparison import compare

_MISSING = r"(?i)n/?a|#n/a|nan|null|\?|-"


def compare_as_set(result: xr.Dataset, images: xr.DataArray, settings: Mapping[str, Any]) -> xr.Dataset:
    """Compare by the column `compare_by`, or else by class. Classes that cannot be compared stop no run."""
    options = {"n_permutations": settings["n_permutations"], "seed": settings["seed"]}
    if not (column := settings["compare_by"]):
        try:
            return compare(result, result["label"].values, images, numeric=None, **options)
        except InputError as error:
            return xr.Dataset(
                attrs={"title": "No comparison", "notes": f"The classes were not compared: {error}."}
            )
    cells = pd.Series(
        read_classes(settings["classes"], images["file"].values.tolist(), column), images["image"]
    )
    values = _numbers_or_groups(cells.mask(cells.str.fullmatch(_MISSING)), column)
    values = values.loc[result["image"].values].to_numpy()
    return compare(result, values, images, numeric=values.dtype.kind == "f", **options)


def _numbers_or_groups(cells: pd.Series, column: str) -> pd.Series:
    """One mistyped number must not turn a column of ages into groups."""
    if cells.str.fullmatch(r"[1-9]\d{0,2},\d{3}|[^,]*")[cells.notna()].all():
        numbers = pd.to_numeric(cells, errors="coerce")  # These commas may part thousands.
    else:
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    texts = cells[cells.notna() & ~np.isfinite(numbers)]
    if texts.empty:
        return numbers.astype(float)
    if len(texts) < cells.count() / 2 or texts.str.fullmatch(r"[\d,]+").all():
        raise InputError(
            f"the column {column!r} holds numbers, and also {texts.iloc[0]!r}; write 1234.5, or NA"
        )
    return cells.astype(object)
