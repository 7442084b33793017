"""Where the groups differ, in a report of images: the maps, and the groups on the first modes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from warpmix.geometry import is_rgb, spacing_of, spatial_dims
from warpmix.plots.measurements import LEVEL, peak_of, plot_effect, plot_p, plot_scores
from warpmix.plots.pages.html import listing, percent
from warpmix.plots.pages.report import Report
from warpmix.plots.style import PAGE_INCHES, literal
from warpmix.warp.layout import matched_channel

MOST_CHANNELS = 4
MOST_GROUP_MAPS = 12
BAR_INCHES = 0.9


@dataclass(frozen=True)
class Finding:
    """The maps of one quantity."""

    what: str
    units: str
    effect: np.ndarray
    p: np.ndarray

    @property
    def least_p(self) -> float:
        return float(np.nanmin(self.p))

    @property
    def peak(self) -> tuple[int, ...]:
        return peak_of(self.effect, self.p)


def add_comparison(report: Report, comparison: xr.Dataset, result: xr.Dataset) -> None:
    """Add the section, its figures, and its finding to the headline."""
    template = np.asarray(matched_channel(result))
    groups = comparison["group"].values.tolist() if "group" in comparison.coords else []
    number = report.settings.get("compare_by") or "the class's number"
    findings = _findings(comparison)
    _draw_differences(report, comparison, template, findings, _effect_label(groups, number))
    if "group_effect" in comparison:
        _draw_groups(report, comparison, template, findings[0].peak)
    _draw_scores(report, comparison, result.sel(image=comparison["image"].values), number)
    overall_p = float(comparison["overall_p"])
    report.scores["p of any difference"] = overall_p
    rows: list[dict[str, Any]] = [
        {
            "what": each.what,
            "effect": _effect_text(each.effect[each.peak], each.units),
            "p": each.least_p,
            "share": float((each.p <= LEVEL).sum() / np.isfinite(each.p).sum()),
        }
        for each in findings
    ]
    overall = {
        "effect": _effect_text(float(comparison["size_effect"]), "log"),
        "p": float(comparison["size_p"]),
    }
    rows.append({"what": "Overall size", **overall, "share": None})
    differing = [str(row["what"]) for row in rows if row["p"] <= LEVEL]
    report.findings.append(_headline(groups, number, overall_p, differing))
    report.files["exports/comparison/"] = "The maps of effects and of p"
    content = {
        "groups": {group: int((comparison["compared"] == group).sum()) for group in groups},
        "number": number,
        "rows": rows,
        "n_images": comparison.sizes["image"],
        "n_permutations": comparison.attrs["n_permutations"],
        "is_volume": template.ndim == 3,
    }
    report.add("images/comparison.html", comparison=content)


def _findings(comparison: xr.Dataset) -> list[Finding]:
    """Local size, and the channels that differ most; of red, green and blue, one."""
    findings = [Finding("Local size", "log", comparison["effect"].values, comparison["p"].values)]
    effect = comparison["intensity_effect"]
    p = comparison["intensity_p"]
    units = effect.attrs.get("units", "")
    if "channel" not in effect.dims:
        return [*findings, Finding("Intensity", units, effect.values, p.values)]
    order = np.argsort(p.min(spatial_dims(p)).fillna(np.inf).values, kind="stable")
    for index in sorted(order[: 1 if is_rgb(effect) else MOST_CHANNELS]):
        name = f"Intensity ({effect['channel'].values[index]})"
        if p[..., index].notnull().any():
            findings.append(Finding(name, units, effect[..., index].values, p[..., index].values))
    return findings


def _headline(groups: list[str], number: str, p: float, differing: list[str]) -> str:
    names = [what[0].lower() + what[1:] for what in differing]
    where = f" in {listing(names)}" if names else ""
    subject = f"groups {groups[0]} and {groups[1]}" if len(groups) == 2 else f"{len(groups)} groups"
    if p > LEVEL:
        what = f"difference between the {subject}" if groups else f"change with {number}"
        return f"No {what} stands out from chance (p = {p:.2g})."
    what = f"{subject} differ" if groups else f"specimens change with {number}"
    return f"The {what}{where} (p = {p:.2g})."


def _effect_label(groups: list[str], number: str) -> str:
    if len(groups) == 2:
        return f"{literal(groups[1], 14)} − {literal(groups[0], 14)}"
    return "Range of the groups' means" if groups else f"Slope on {literal(number, 20)}"


def _effect_text(effect: float, units: str) -> str:
    text = f"{100 * np.expm1(effect):+.3g}%" if units == "log" else f"{effect:+.3g} {units}"
    return text.replace("-", "−").strip()


def _planes(values: np.ndarray, point: tuple[int, ...]) -> list[np.ndarray]:
    """A picture, or a volume's three planes through `point`, with the head up."""
    if values.ndim == 2:
        return [values]
    return [values[point[0]], values[::-1, point[1]], values[::-1, :, point[2]]]


def _plane_sides(comparison: xr.Dataset) -> list[np.ndarray]:
    """The physical height and width of each of those planes."""
    extent = spacing_of(comparison) * comparison["p"].shape
    return [extent] if len(extent) == 2 else [np.delete(extent, axis) for axis in range(3)]


def _shape_box(ax: Axes, sides: np.ndarray) -> None:
    ax.set_aspect("auto")
    ax.set_box_aspect(sides[0] / sides[1])


def _draw_differences(
    report: Report, comparison: xr.Dataset, template: np.ndarray, findings: list[Finding], label: str
) -> None:
    sides = _plane_sides(comparison) * (2 if template.ndim == 2 else 1)
    widths = [width / height for height, width in sides]
    bars = BAR_INCHES * (2 if template.ndim == 2 else 1)
    height = min((PAGE_INCHES - bars) / sum(widths), 2.8)
    size = (height * sum(widths) + bars, (height + 0.3) * len(findings))
    options = {"size": size, "squeeze": False, "width_ratios": widths}
    with report.figure("differences", len(findings), len(sides), **options) as axes:
        for row, each in zip(axes, findings, strict=True):
            limit = max(np.nanpercentile(np.abs(each.effect), 99.9), abs(each.effect[each.peak]))
            planes = zip(
                *(_planes(values, each.peak) for values in (template, each.effect, each.p)), strict=True
            )
            for ax, pictures in zip(row, planes, strict=False):
                colours = plot_effect(ax, *pictures, limit=limit)
            bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
            bar.ax.set_ylim(bottom=0 if "group_effect" in comparison else None)
            if template.ndim == 2:
                colours = plot_p(row[1], template, each.p, 1 / comparison.attrs["n_permutations"])
                bar = ax.figure.colorbar(colours, cax=row[1].inset_axes((1.03, 0, 0.04, 1)), format="%g")
                bar.set_ticks([tick for tick in (0.05, 0.01, 0.001) if tick >= colours.get_clim()[0]])
                row[1].set_title("Family-wise p", loc="left")
            units = {"log": " (log Jacobian)", "": ""}.get(each.units, f" ({each.units})")
            row[0].set_title(literal(each.what + units), loc="left")
            for ax, plane in zip(row, sides, strict=True):
                _shape_box(ax, plane)


def _draw_groups(
    report: Report, comparison: xr.Dataset, template: np.ndarray, point: tuple[int, ...]
) -> None:
    """Each group's local size, on the plane of the largest difference."""
    shown = comparison["group_effect"][:MOST_GROUP_MAPS]
    effects = [_planes(effect.values, point)[0] for effect in shown]
    sides = _plane_sides(comparison)[0]
    columns = min(len(effects), 4)
    rows = -(-len(effects) // columns)
    height = min(6.2 / columns * sides[0] / sides[1], 2.2)
    size = (height * sides[1] / sides[0] * columns + 1, (height + 0.3) * rows)
    with report.figure("group_maps", rows, columns, size=size) as axes:
        for ax in axes.flat[len(effects) :]:
            ax.set_axis_off()
        for ax, effect, group in zip(axes.flat, effects, shown["group"].values, strict=False):
            colours = plot_effect(ax, _planes(template, point)[0], effect, limit=np.nanmax(np.abs(effects)))
            ax.set_title(literal(group, 20))
            _shape_box(ax, sides)
        ax.figure.colorbar(colours, ax=axes, label="Log Jacobian, less the mean", shrink=0.8)


def _draw_scores(report: Report, comparison: xr.Dataset, result: xr.Dataset, number: str) -> None:
    """Mode 2 against mode 1, and mode 3 against size."""
    scores = np.zeros((3, result.sizes["image"]))
    labels = [f"Mode {mode}" for mode in (1, 2, 3)]
    for index, share in enumerate(result["explained_variance"].dropna("mode").values[:3]):
        scores[index] = result["score"].isel(mode=index)
        labels[index] += f" (sd), {percent(share)} of the variance"
    with report.figure("group_scores", 1, 2, size=(PAGE_INCHES, 2.8)) as (left, right):
        plot_scores(left, scores[0], scores[1], comparison)
        left.set(xlabel=labels[0], ylabel=labels[1])
        plot_scores(right, result["size"], scores[2], comparison)
        right.set(xlabel=f"Size ({literal(result['size'].attrs['units'])})", ylabel=labels[2])
        if "group" in comparison.coords:
            right.legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)
        else:
            right.figure.colorbar(right.collections[0], label=literal(number))
