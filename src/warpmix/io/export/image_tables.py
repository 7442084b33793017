"""Results with a value for each image, as CSV: distances, cluster memberships, predictions."""

from pathlib import Path

import pandas as pd
import xarray as xr

from warpmix.io.export.csv_table import write_table


def export_image_table(result: xr.Dataset, path: str | Path) -> None:
    """A row for each image: its file, its class if any has one, and each of its values in `result`."""
    names = [name for name in ("file", "label") if name in result.coords and any(result[name].values)]
    names += [str(name) for name, data in result.items() if data.dims == ("image",)]
    columns = {name: result[name].values for name in ("image", *names)}
    if "score" in result:
        scores = result["score"].dropna("mode", how="all").transpose("mode", "image").values
        columns |= {f"mode_{number}": score for number, score in enumerate(scores, start=1)}
    write_table(pd.DataFrame(columns), path)
