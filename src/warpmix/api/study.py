"""From a map to a study, as users call it: these functions take files as well as arrays."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import xarray as xr

from warpmix.annotations import Annotations
from warpmix.api.cubes import as_annotations, as_cube, as_map, segment
from warpmix.errors import InputError
from warpmix.io.read.spectra import spectra_from, unmixing_with_spectra, with_spectra
from warpmix.io.results import open_result
from warpmix.io.samples import find_samples, for_sample, pool_shares
from warpmix.io.sources import existing
from warpmix.mixture.describe.band_images import integrate_bands
from warpmix.mixture.describe.identification import identify_spectra
from warpmix.mixture.describe.particles import measure_particles
from warpmix.mixture.preprocess.stage import preprocess
from warpmix.mixture.samples.excerpts import take_excerpt
from warpmix.mixture.samples.labelling import label_sample, preprocess_sample
from warpmix.mixture.samples.pooling import pool_excerpts
from warpmix.mixture.samples.summary import summarise_samples
from warpmix.mixture.unmix.unmixing import unmix_cube
from warpmix.progress import progress
from warpmix.settings.cubes import seed_from
from warpmix.settings.preprocessing import Preprocessing
from warpmix.settings.study import Identification, Particles, StudySettings, Unmixing


def segment_samples(
    cubes: Any,
    n_classes: int | dict[str, int] | None = None,
    random_state: int = 0,
    *,
    mask: Any = None,
    annotations: Any = None,
    match_brightness: bool = True,
    preprocessing: Any = (),
    **options: Any,
) -> list[xr.Dataset]:
    """Map many cubes with one set of classes.

    The samples may differ in size, brightness and spectral axis. The classes are fitted on a bounded
    excerpt of each, and files are read one at a time.

    Parameters
    ----------
    cubes : list, dict, str or Path
        Arrays (y, x, band) or files; or a mapping from names to those; or a folder or a pattern. Files are
        named by their stems, and arrays `sample_1`, `sample_2` and so on.
    n_classes : int or dict, optional
        The number of classes, or a range `{"min": 2, "max": 12}`. By default it is chosen.
    random_state : int
        Seeds every random draw.
    mask, annotations : dict, optional
        As for `segment`, by the name of the sample. Samples may be left out.
    match_brightness : bool
        Divide each sample by its brightness, as measured on the materials that it shares with others.
    preprocessing : list or dict
        The steps, as in the config. They run after the samples are brought onto one axis.
    **options
        The other options of `segment`, such as `class_names`.

    Returns
    -------
    list of xarray.Dataset
        For each sample, what `segment` returns, with the attribute `sample` and the `shift` of its axis and
        its `gain`. `compare_samples` makes one table of them.

    Examples
    --------
    >>> import warpmix
    >>> first, second = warpmix.segment_samples(["example:section_1", "example:section_2"], 4)
    >>> second.attrs["sample"], second["labels"].shape, round(float(second["shift"]))
    ('section_2', (44, 60), 2)
    """
    samples = _named(cubes)
    settings = with_spectra(Preprocessing.parse(preprocessing))

    def own_map(given: Any, key: str, name: str, cube: xr.DataArray) -> Any:
        return as_map(for_sample(given, name, samples, key), cube)

    excerpts = {}
    for name, source in progress(samples.items(), "reading samples"):
        cube = as_cube(source)
        marks = as_annotations(for_sample(annotations, name, samples, "annotations"), cube)
        maps = own_map(mask, "mask", name, cube), marks
        excerpts[name] = take_excerpt(cube, pool_shares(len(samples)), *maps)
    pool = pool_excerpts(excerpts, settings.align, match_brightness)
    excerpts.clear()
    if annotations is not None:
        options["annotations"] = Annotations.from_variable(pool["annotations"])
    model = segment(pool["cube"], n_classes, random_state, preprocessing=settings, **options)
    pool = pool.drop_dims(["y", "x"])
    results = []
    for name, source in progress(samples.items(), "labelling samples"):
        cube = as_cube(source)
        preprocessed = preprocess_sample(cube, name, pool, model, own_map(mask, "mask", name, cube))
        results.append(label_sample(cube, preprocessed, model))
    return results


def compare_samples(results: Sequence[Any]) -> xr.Dataset:
    """Make one table of samples and classes.

    Parameters
    ----------
    results : list of xarray.Dataset or of paths
        What `segment_samples` returned, or the samples' `segmentation.nc`.

    Returns
    -------
    xarray.Dataset
        `pixels`, `fraction` and `area` (sample, class); each class's `sample_spectrum` in each sample; and
        its `preprocessed_spectrum` and `distinctive_bands` over all samples.

    Examples
    --------
    >>> import warpmix
    >>> results = warpmix.segment_samples(["example:section_1", "example:section_2"], 4)
    >>> warpmix.compare_samples(results)["fraction"].to_pandas().shape
    (2, 4)
    """
    return summarise_samples(map(_result, results))


def unmix(
    cube: Any,
    n_components: int | None = None,
    random_state: int = 0,
    *,
    endmembers: Any = None,
    mask: Any = None,
    preprocessing: Any = (),
) -> xr.Dataset:
    """Find the pure spectra of a cube, and each pixel's shares of them.

    A spectrum is modelled as brightness × Σ abundance × endmember, with abundances that are not negative and
    sum to 1. No pixel need be pure, and a file may be larger than memory.

    Parameters
    ----------
    cube : array (y, x, band), str or Path
        The cube, or its file.
    n_components : int, optional
        The number of pure spectra. By default, as many as the data show.
    random_state : int
        Seeds the sample of pixels and the starts.
    endmembers : array (component, band), str or Path, optional
        Pure spectra to use in place of finding them, on any axis that covers the cube's. They go through the
        same preprocessing.
    mask : array (y, x), str or Path, optional
        Zero at the pixels to leave out.
    preprocessing : list or dict
        The steps, as in the config.

    Returns
    -------
    xarray.Dataset
        `endmembers` (component, band), `abundances` (y, x, component), and the maps `brightness` and
        `residual`. Bands are those that the preprocessing leaves, on a rising axis.
        Pixels without data are NaN.

    Examples
    --------
    >>> import numpy as np, warpmix
    >>> rng = np.random.default_rng(0)
    >>> pure = rng.random((3, 60))
    >>> cube = rng.dirichlet([1, 1, 1], (30, 30)) @ pure + rng.normal(0, 0.002, (30, 30, 60))
    >>> warpmix.unmix(cube)["abundances"].shape
    (30, 30, 3)
    """
    settings = unmixing_with_spectra(Unmixing.parse({"n_components": n_components, "endmembers": endmembers}))
    return unmix_cube(_preprocessed(cube, preprocessing, mask), settings, seed_from(random_state))


def identify(result: Any, library: Any, **options: Any) -> xr.Dataset:
    """Match each class or component against a library of spectra.

    Parameters
    ----------
    result : xarray.Dataset, str or Path
        What `segment`, `compare_samples` or `unmix` returned, or its file.
    library : xarray.DataArray (spectrum, band), str or Path
        Named spectra on any axis that overlaps the cube's, or a file that `read_spectra` reads. They go
        through the preprocessing of `result`.
    **options
        `n_matches`, how many matches to keep (3); and `least_score`, below which nothing matches (0.9).

    Returns
    -------
    xarray.Dataset
        For each `query`, its `identity`, which is empty if nothing matches; and by `rank` the `match`, its
        `score` and the `match_spectrum` to lay over the query's `spectrum`.

    Examples
    --------
    >>> import warpmix
    >>> result = warpmix.segment("example:section_1", 4)
    >>> sorted(warpmix.identify(result, "example:substances")["identity"].values)
    ['oil', 'oil', 'polyester', 'wood']
    """
    return identify_spectra([_result(result)], spectra_from(library), Identification.parse(options))


def find_particles(segmentation: Any, *, least_pixels: int = 1) -> xr.Dataset:
    """Measure the connected regions of each class.

    Parameters
    ----------
    segmentation : xarray.Dataset, str or Path
        What `segment` or `apply_model` returned, or its file.
    least_pixels : int
        Smaller regions are left out.

    Returns
    -------
    xarray.Dataset
        Along `particle`: `particle_class`, `area`, `length`, `width`, `diameter`, `centre_x`, `centre_y` and
        `on_edge`, in the cube's units. Along `class`: the `count` and typical sizes. And the `particle_map`.

    Examples
    --------
    >>> import warpmix
    >>> result = warpmix.segment("example:section_4", 5)
    >>> int(warpmix.find_particles(result)["count"].max())
    6
    """
    return measure_particles(_result(segmentation), Particles.parse({"least_pixels": least_pixels}))


def band_images(
    cube: Any, images: Mapping[str, Any], *, mask: Any = None, preprocessing: Any = ()
) -> xr.DataArray:
    """Make images of a band's integral, or of the ratio of two.

    Parameters
    ----------
    cube : array (y, x, band), str or Path
        The cube, or its file.
    images : dict
        By name: a range to integrate above the line between its ends; one position; or a mapping with `band`,
        and optionally `over` to divide by and `baseline: "zero"`.
    mask : array (y, x), str or Path, optional
        Zero at the pixels to leave out.
    preprocessing : list or dict
        The steps, as in the config.

    Returns
    -------
    xarray.DataArray
        (band_image, y, x), with the names along `band_image`.

    Examples
    --------
    >>> import warpmix
    >>> wanted = {"ester": [1690, 1780], "ratio": {"band": [1690, 1780], "over": [2800, 3000]}}
    >>> warpmix.band_images("example:section_1", wanted).sel(band_image="ratio").shape
    (56, 72)
    """
    settings = StudySettings.parse({"band_images": images})
    return integrate_bands(_preprocessed(cube, preprocessing, mask), settings.band_images)["band_images"]


def _named(cubes: Any) -> Mapping[str, Any]:
    if isinstance(cubes, str | PathLike):
        return find_samples(str(cubes))
    if getattr(cubes, "ndim", 4) != 4:
        raise InputError("give a list of cubes; `segment` takes a single one")
    if not isinstance(cubes, Mapping):
        cubes = list(cubes)
        if all(isinstance(cube, str | PathLike) for cube in cubes):
            return find_samples(cubes)
        cubes = {f"sample_{number}": cube for number, cube in enumerate(cubes, 1)}
    if not cubes:
        raise InputError("there is no sample; give a list of cubes, a folder or a pattern")
    return {str(name): cube for name, cube in cubes.items()}


def _result(result: Any) -> xr.Dataset:
    return open_result(existing(str(result))) if isinstance(result, str | PathLike) else result


def _preprocessed(cube: Any, steps: Any, mask: Any) -> xr.Dataset:
    cube = as_cube(cube)
    return preprocess(cube, with_spectra(Preprocessing.parse(steps)), as_map(mask, cube))
