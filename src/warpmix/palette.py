"""The colour of each class, the same in every figure and exported map."""

import colorsys

NO_DATA = "#ffffff"

# Okabe and Ito's seven colours, then those of Paul Tol's schemes that lie furthest from them
# under normal vision and under simulated protanopia and deuteranopia.
_SAFE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288",
    "#663333", "#dddddd", "#225522", "#aa4499", "#eedd88", "#222222", "#99ddff", "#999933",
    "#882255", "#44bb99", "#ee8866", "#777777",
)  # fmt: skip
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def class_colours(n_classes: int) -> list[str]:
    """`#rrggbb` of classes 1 to `n_classes`. A class's colour does not depend on their number."""
    return [_SAFE[index] if index < len(_SAFE) else _further(index) for index in range(n_classes)]


def _further(index: int) -> str:
    """Consecutive colours differ in lightness, which every reader sees, as well as in hue."""
    channels = colorsys.hls_to_rgb(index * _GOLDEN_RATIO % 1, (0.3, 0.55, 0.78)[index % 3], 0.6)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
