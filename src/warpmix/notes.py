"""Remarks for the user, which a result carries in its attribute `notes`, one to a line."""

from collections.abc import Iterable

import xarray as xr


def notes_of(results: Iterable[xr.Dataset | xr.DataArray]) -> list[str]:
    """The remarks of all `results`, in order, each once."""
    lines = (line for result in results for line in str(result.attrs.get("notes", "")).splitlines())
    return list(dict.fromkeys(filter(None, lines)))


def merged_notes(*results: xr.Dataset | xr.DataArray, more: Iterable[str] = ()) -> str:
    """The attribute `notes` of a result that is made from `results`, and has `more` to say."""
    return "\n".join([*notes_of(results), *filter(None, more)])
