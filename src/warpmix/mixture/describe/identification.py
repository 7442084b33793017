"""Matching the spectra of classes and components against a library."""

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.describe.editing import class_names
from warpmix.mixture.describe.variables import variable
from warpmix.mixture.preprocess.chain import preprocess_spectra
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.preprocess.other_spectra import as_absorbance, as_spectra
from warpmix.parallel import serial_blas
from warpmix.settings.study import Identification

# A library spectrum that covers less of the cube's bands could match on one shared peak.
LEAST_OVERLAP = 1 / 3
# Spectra are compared as they are, unless absorbances match better by this much.
LEAST_IMPROVEMENT = 0.1
# The baseline is a polynomial of one degree for this many bands, up to the largest degree.
BANDS_PER_DEGREE = 30
LARGEST_DEGREE = 6


@serial_blas()
def identify_spectra(
    results: list[xr.Dataset], library: xr.DataArray, settings: Identification
) -> xr.Dataset:
    """The best matches in `library` for each class or component of `results`, which share a preprocessing.

    The library goes through that preprocessing. The score is the correlation of two spectra over the bands
    that both have, once a polynomial baseline is taken from each.
    """
    queries = xr.concat([_queries(result) for result in results], "query")
    axis = queries["band"].values
    library = as_spectra(library)
    references = preprocess_spectra(library, results[0], "the library")
    overlap = np.isfinite(references).mean(axis=1)
    is_usable = overlap >= LEAST_OVERLAP
    if not is_usable.any():
        raise InputError(
            f"the library covers {overlap.max():.0%} of the cube's bands ({axis[0]:g} to {axis[-1]:g}) "
            "at most; limit the cube to the library's range with the preprocessing step `keep`"
        )
    notes = []
    if not is_usable.all():
        notes.append(
            f"Library spectra that cover too little of the cube's axis, left out: {(~is_usable).sum():,}."
        )
    names = library["spectrum"].values[is_usable]
    references = references[is_usable]

    # One side may be a transmittance and the other an absorbance.
    forms = [(queries.values, references), (as_absorbance(queries.values), as_absorbance(references))]
    tables = [_correlations(axis, *form) for form in forms]
    improvement = np.nanmean(tables[1].max(axis=1) - tables[0].max(axis=1))
    is_converted = bool(improvement > LEAST_IMPROVEMENT)
    spectra, references = forms[is_converted]
    table = tables[is_converted]
    if is_converted:
        notes.append("Transmittance was turned into absorbance for the comparison with the library.")

    best = np.argsort(-table, axis=1, kind="stable")[:, : settings.n_matches]
    scores = np.take_along_axis(table, best, axis=1)
    overlays = [
        [_overlay(axis, spectrum, references[index]) for index in row]
        for spectrum, row in zip(spectra, best, strict=True)
    ]
    is_match = scores[:, 0] >= settings.least_score
    found = {
        "identity": variable(
            "query", np.where(is_match, names[best[:, 0]], "").astype(object), "Best match, if any"
        ),
        "match": variable("query rank", names[best].astype(object), "Name in the library"),
        "score": variable("query rank", scores, "Correlation, without the baseline"),
        "overlap": variable("query rank", overlap[is_usable][best], "Share of the bands that were compared"),
        "spectrum": variable("query band", spectra, "Spectrum that was matched"),
        "match_spectrum": variable(
            "query rank band", overlays, "Library spectrum, fitted in scale and baseline"
        ),
    }
    attrs = {"title": "Identification", "least_score": settings.least_score, "notes": "\n".join(notes)}
    return xr.Dataset(found, queries.coords, attrs).assign_coords(rank=np.arange(1, best.shape[1] + 1))


def _queries(result: xr.Dataset) -> xr.DataArray:
    if "endmembers" in result:
        kind = "component"
        spectra = result["endmembers"]
        names = result["component_name"].values.tolist()
    elif "preprocessed_spectrum" in result:
        kind = "class"
        spectra = result["preprocessed_spectrum"]
        names = class_names(result)
    else:
        raise InputError("give a result of `segment` or `unmix`, as this version of warpmix makes them")
    band = spectra[spectra.dims[1]]
    coords = {
        "kind": ("query", np.array([kind] * len(names), object)),
        "number": ("query", np.arange(1, len(names) + 1)),
        "name": ("query", np.array(names, object)),
        "band": ("band", band.values, band.attrs),
    }
    return xr.DataArray(spectra.values, coords, ("query", "band"))


def _baselines(axis: np.ndarray) -> np.ndarray:
    """Orthonormal polynomials (band, degree)."""
    degree = min(len(axis) // BANDS_PER_DEGREE, LARGEST_DEGREE)
    return np.linalg.qr(np.polynomial.legendre.legvander(np.interp(axis, axis[[0, -1]], (-1, 1)), degree)).Q


def _correlations(axis: np.ndarray, spectra: np.ndarray, references: np.ndarray) -> np.ndarray:
    """(spectrum, reference); NaN for the spectrum of an empty class."""
    table = np.empty((len(spectra), len(references)))
    alike: dict[bytes, list[int]] = {}
    for index, reference in enumerate(references):
        alike.setdefault(np.isfinite(reference).tobytes(), []).append(index)
    for members in alike.values():
        shared = np.isfinite(references[members[0]])
        baselines = _baselines(axis[shared])
        ours, theirs = (
            normalise(values - values @ baselines @ baselines.T)
            for values in (spectra[:, shared], references[members][:, shared])
        )
        table[:, members] = ours @ theirs.T
    return table


def _overlay(axis: np.ndarray, spectrum: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`reference` at the scale and on the baseline of `spectrum`. It is never turned over."""
    shared = np.isfinite(reference)
    baselines = _baselines(axis[shared])
    ours, theirs = (
        values[shared] - values[shared] @ baselines @ baselines.T for values in (spectrum, reference)
    )
    scale = np.linalg.norm(ours) / max(np.linalg.norm(theirs), np.finfo(float).tiny)
    result = np.full(len(axis), np.nan)
    result[shared] = spectrum[shared] - ours + scale * theirs
    return result
