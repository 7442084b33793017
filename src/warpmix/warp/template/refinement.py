"""The template of section 5.1: by turns, match it onto each image (5.1), then average (5.2) and denoise."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import Matching, Template
from warpmix.warp.matching.coarse_to_fine import Level, Matches, joined, levels_for, match_afresh
from warpmix.warp.matching.pyramid import pyramid
from warpmix.warp.morphometry.modes import principal_modes
from warpmix.warp.stack import Stack, channels_first, grey
from warpmix.warp.template.averaging import NO_GUIDE, Alignment, Guide, average
from warpmix.warp.template.denoising import denoise
from warpmix.warp.template.direct_mean import direct_mean
from warpmix.warp.template.result import Estimate


@serial_blas()
def estimate_template(images: Any, start: xr.Dataset, matching: Matching, template: Template) -> xr.Dataset:
    """The stage: one group's template, warps and modes, from the result of `compute_direct_mean`."""
    stack = Stack(images, matching.fit_intensity)
    direct = Estimate.from_dataset(start, "direct_mean")
    estimate = refine(stack, direct, matching, template)
    result = estimate.to_dataset(
        "template", images, naive_mean=start["naive_mean"].values, direct_mean=direct.mean
    )
    result = result.assign(principal_modes(estimate, template.n_modes))
    return result.assign_coords(mode=1 + np.arange(template.n_modes)).assign_attrs(
        title="Template", notes=_notes(result)
    )


@serial_blas()
def build_template(images: Any, matching: Matching, template: Template) -> Estimate:
    """Both stages on arrays, without the modes."""
    stack = Stack(images, matching.fit_intensity)
    return refine(stack, direct_mean(stack, matching), matching, template)


def refine(stack: Stack, start: Estimate, matching: Matching, template: Template) -> Estimate:
    """`template.rounds` rounds from the direct mean `start`, or from the naive mean."""
    if template.start == "naive":
        start = start._replace(mean=stack.naive_mean, coefficients=np.zeros_like(start.coefficients))
    if not template.rounds:
        denoised = denoise(channels_first(start.mean[None])[0], None, template.denoising)
        return start._replace(mean=stack.as_given(denoised), criterion=np.zeros(0))
    levels = levels_for(stack.shape, matching, start.caution)
    mean, coefficients, criterion = stack.standard(start.mean), start.coefficients, []
    for _ in range(template.rounds):
        matches = match_template(mean, stack, coefficients, levels)
        alignment = Alignment.of(matches, matching)
        guide = Guide.of(mean, np.median(matches.variance / matches.gain**2)) if matching.robust else NO_GUIDE
        update = average(stack.read, stack.blocks, alignment, levels[0], inverse=True, guide=guide)
        mean, coefficients = denoise(*update, template.denoising), alignment.coefficients
        criterion.append(matches.criterion.mean())
    return Estimate.restore(
        mean, stack, start.basis, alignment, matches.unexplained, criterion, start.caution
    )


def match_template(mean: np.ndarray, stack: Stack, starts: np.ndarray, levels: list[Level]) -> Matches:
    """(5.1) for each image. Starts that are all zero go through the whole pyramid."""
    afresh = not starts.any()
    levels = levels if afresh else levels[:1]
    sources = pyramid(grey(mean[None]), len(levels) - 1)

    def match(rows: slice) -> Matches:
        targets = pyramid(grey(stack.read(rows)), len(levels) - 1)
        pairs = np.arange(len(targets[0]))[:, None] * np.array([1, 0])
        if afresh:
            return match_afresh(levels, targets, sources, pairs)
        return levels[0].match(targets[0], sources[0], pairs, starts[rows])

    return joined(map_threads(match, stack.blocks))


def _notes(result: xr.Dataset) -> str:
    notes = []
    if result["caution"] > 1:
        factor = float(result["caution"])
        notes.append(
            f"The images differ by more than warps, so the warps were made {factor:g} times stiffer."
        )
    strays = result["file" if "file" in result.coords else "image"].values[result["outlier"].values]
    if len(strays):
        names = ", ".join(map(str, strays[:5])) + (", ..." if len(strays) > 5 else "")
        notes.append(
            f"Left out as unlike the rest: {len(strays)} of {result.sizes['image']} images ({names})."
        )
    return "\n".join(notes)
