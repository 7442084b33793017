"""Results with a value for each image, as CSV: distances, sizes, cluster memberships, predictions."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from warpmix.io.export.csv_table import write_table


def export_image_table(result: xr.Dataset, path: str | Path) -> None:
    """A row for each image: its names, and each of its values in `result`."""
    columns = naming_columns(result)
    for name, data in result.items():
        if data.dims == ("image",):
            columns[str(name)] = data.values
        if name == "size":
            columns["units"] = data.attrs["units"]
    if "score" in result:
        scores = result["score"].dropna("mode", how="all").transpose("mode", "image").values
        columns |= {f"mode_{number}": score for number, score in enumerate(scores, start=1)}
    write_table(pd.DataFrame(columns), path)


def naming_columns(result: xr.Dataset) -> dict[str, Any]:
    """Each image's number, its file, and its class if any has one."""
    names = [name for name in ("file", "label") if name in result.coords and any(result[name].values)]
    return {name: result[name].values for name in ("image", *names)}
