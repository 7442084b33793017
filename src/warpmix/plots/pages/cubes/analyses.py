"""The sections that follow a map: stacked spectra, unmixing, identification, particles, band images."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr

from warpmix.palette import class_colours
from warpmix.plots.analyses import plot_match, plot_quantity, plot_sizes, plot_stack
from warpmix.plots.maps import MapFrame
from warpmix.plots.pages.cubes.charts import chart_of
from warpmix.plots.pages.cubes.levels import Classes
from warpmix.plots.pages.html import count, listing
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import Limits, grey_limits, thin
from warpmix.plots.spectra import pretty_units
from warpmix.plots.style import INK, LETTER_INCHES, PAGE_INCHES, Margins

MOST_STACKED = 24
MOST_OVERLAID = 16
MOST_MAPS = 24
MOST_IN_HEADLINE = 6
MOST_SHARED = 4
MOST_SAMPLES = 12


def add_analyses(report: Report, results: Mapping[str, xr.Dataset]) -> None:
    """A section for each analysis that is among `results`."""
    sections = {
        "unmixing": _unmixing,
        "identification": _identification,
        "particles": _particles,
        "band_images": _band_images,
    }
    for name, draw in sections.items():
        if name in results:
            report.add(f"cubes/{name}.html", **draw(report, results[name]))


def draw_stacked_spectra(report: Report, result: xr.Dataset) -> None:
    """The preprocessed spectra of the first classes, stacked and as differences."""
    shown, names, colours = Classes.of(result, MOST_STACKED)
    spectra = result["preprocessed_spectrum"].compute()
    differences = spectra.copy(data=spectra.values - np.nanmean(spectra.values, axis=0))
    present = np.where(result["distinctive_contrast"].values > 0, result["distinctive_bands"].values, np.nan)
    size = (PAGE_INCHES, stack_inches(len(names)))
    right_margin = 0.15 + 1.2 * LETTER_INCHES * min(24, max(map(len, names)))
    margins = Margins(left=0.25, right=right_margin, top=0.25, between=0.4)
    with report.figure("stacked_spectra", 1, 2, size=size, margins=margins) as (left, right):
        plot_stack(left, spectra[shown], [""] * len(names), colours=colours, marked=present[shown])
        plot_stack(right, differences[shown], names, colours=colours, zero_lines=True)
        left.set_title("Mean spectra")
        right.set_title("Less the mean of the classes")


def _unmixing(report: Report, unmixing: xr.Dataset) -> dict[str, Any]:
    names = unmixing["component_name"].values.tolist()
    endmembers = unmixing["endmembers"].compute()
    with report.figure("endmembers", size=(5.2, stack_inches(len(names)))) as ax:
        plot_stack(ax, endmembers, names, colours=[INK] * len(names))
    content = {"names": names, "reason": unmixing.attrs["reason"], "has_maps": "abundances" in unmixing}
    content["chart"] = chart_of(endmembers, names, [INK] * len(names))
    report.files["exports/endmembers.csv"] = "The pure spectra; also as an ENVI library"
    if content["has_maps"]:
        report.files["exports/abundances.tif"] = "Each component's share, a band for each; also as ENVI"
        report.files["exports/residual.tif"] = "What the unmixing leaves; also as ENVI"
        maps = [unmixing["abundances"][..., index] for index in range(len(names))]
        limits = [(0.0, float(each.max()) or 1.0) for each in maps]
        maps += [unmixing["brightness"], unmixing["residual"]]
        _draw_maps(report, "abundances", maps, [*names, "Brightness", "Residual"], limits)
        content["means"] = unmixing["mean_abundance"].values
        content["lack_of_fit"] = float(unmixing["lack_of_fit"])
    return content


def _identification(report: Report, identification: xr.Dataset) -> dict[str, Any]:
    identification = identification.compute()
    is_accepted = identification["score"].values >= identification.attrs["least_score"]
    rows = []
    for index in range(identification.sizes["query"]):
        query = identification.isel(query=index)
        kind = query["kind"].item()
        number = query["number"].item()
        matches = zip(query["match"].values, query["score"].values, is_accepted[index], strict=True)
        rows.append(
            {
                "name": query["name"].item(),
                "colour": class_colours(number)[-1] if kind == "class" else None,
                "identity": query["identity"].item(),
                "matches": [match for match in matches if np.isfinite(match[1])],
            }
        )
    report.findings.append(_identities(identification))
    report.files["exports/matches.csv"] = "The best matches in the library, with their scores"
    shown = rows[:MOST_OVERLAID]
    grid = (-(-len(shown) // 2), 2)
    with report.figure("matches", *grid, size=(PAGE_INCHES, 0.2 + 1.6 * grid[0]), squeeze=False) as axes:
        for index, row in enumerate(shown):
            title = f"{row['name']}: {row['identity'] or 'nothing matches'}"
            plot_match(axes.flat[index], identification.isel(query=index), title, is_accepted[index])
        for ax in axes.flat[len(shown) :]:
            ax.set_visible(False)
    return {"rows": rows, "shown": len(shown), "least_score": identification.attrs["least_score"]}


def _identities(identification: xr.Dataset) -> str:
    """What the library makes of the classes, in a sentence."""
    identities = identification["identity"].values[identification["kind"].values == "class"].tolist()
    found = list(dict.fromkeys(filter(None, identities)))
    if not found:
        return "No class matches the library."
    what = listing(found) if len(found) <= MOST_IN_HEADLINE else f"{len(found)} substances"
    unmatched = f", and nothing for {count(identities.count(''), 'class')}" if "" in identities else ""
    return f"The library suggests {what}{unmatched}."


def _particles(report: Report, particles: xr.Dataset) -> dict[str, Any]:
    report.files["exports/particles.csv"] = "Each particle's class, area, length, width and position"
    report.files["exports/particle_counts.csv"] = "Each class's number of particles, and their sizes"
    if particles.sizes["particle"]:
        with report.figure("particle_sizes", size=(4.6, 2.8)) as ax:
            plot_sizes(ax, particles)
    columns = ["class_name", "count", "total_area", "median_area", "median_length", "largest_length"]
    table = {name: particles[name].values for name in columns}
    table["colour"] = np.array(class_colours(particles.sizes["class"]))
    return {
        "rows": [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
        "least_pixels": particles.attrs["least_pixels"],
        "units": pretty_units(particles["length"]),
        "area_units": pretty_units(particles["area"]),
    }


def _band_images(report: Report, images: xr.Dataset) -> dict[str, Any]:
    names = images["band_image"].values.tolist()
    _draw_maps(report, "band_images", list(images["band_images"][:MOST_MAPS]), names[:MOST_MAPS])
    report.files["exports/band_images.tif"] = "The band images, a band for each; also as ENVI"
    definitions = dict(zip(names, images["definition"].values, strict=True))
    return {"definitions": definitions, "shown": min(len(names), MOST_MAPS)}


def add_band_images_of_samples(report: Report, names: Sequence[str], results: Iterable[xr.Dataset]) -> None:
    """The first band images of the first samples, each image on one colour scale for all of them."""
    firsts = [
        result.isel(band_image=slice(MOST_SHARED)).compute() for result in islice(results, MOST_SAMPLES)
    ]
    images = firsts[0]["band_image"].values.tolist()
    for index in range(len(images)):
        maps = [result["band_images"][index] for result in firsts]
        limits = grey_limits(np.concatenate([thin(each, 256).ravel() for each in maps]), clipped=1)
        _draw_maps(report, f"band_image_{index + 1}", maps, names[: len(maps)], [limits] * len(maps))
    definitions = dict(zip(images, firsts[0]["definition"].values, strict=True))
    report.add("cubes/sample_band_images.html", definitions=definitions, shown=len(firsts), total=len(names))


def _draw_maps(
    report: Report,
    stem: str,
    maps: Sequence[xr.DataArray],
    titles: Sequence[str],
    limits: Sequence[Limits] = (),
) -> None:
    """`limits` are those of the first maps; the others take their own."""
    ratio = MapFrame.of(maps[0]).ratio
    columns = min(len(maps), 2 if ratio > 2 else 3)
    rows = -(-len(maps) // columns)
    cell = PAGE_INCHES / max(2, columns)
    size = (cell * columns, rows * (min((cell - 0.6) / ratio, 3.2) + 0.6))
    with report.figure(stem, rows, columns, size=size, squeeze=False) as axes:
        for index, (values, title) in enumerate(zip(maps, titles, strict=True)):
            plot_quantity(
                axes.flat[index], values.compute(), title, limits[index] if index < len(limits) else None
            )
        for ax in axes.flat[len(maps) :]:
            ax.set_visible(False)


def stack_inches(n_spectra: int) -> float:
    return 1.0 + 0.6 * max(2, n_spectra) ** 0.9
